//! The narrowest folders and variables with which a toolchain works in a jail.

use super::project::Project;
use crate::links;
use anyhow::{Context, Result, ensure};
use pawl_law::{SYSTEM_FOLDERS, SYSTEM_PATH};
use std::fmt;
use std::path::{Component, Path, PathBuf};
use toml::Value;

/// Folders in the user's home that many programs share, and that no jail is given whole.
const SHARED_FOLDERS: [&str; 5] = ["", ".local/share", ".local/state", ".config", ".cache"];

/// Whether a folder is an installation of one kind of toolchain, by the library that it holds.
pub type IsInstallation = fn(&Path) -> bool;

#[derive(Clone)]
pub struct Jail<'a> {
    project: &'a Project,
    read: Vec<PathBuf>,
    /// The folders of the programs that must be found by name.
    path: Vec<PathBuf>,
    env: Vec<(&'static str, String)>,
}

impl<'a> Jail<'a> {
    pub fn new(project: &'a Project, env: &[(&'static str, &str)]) -> Self {
        let env = env.iter().map(|&(name, value)| (name, value.to_owned())).collect();
        Self { project, read: Vec::new(), path: Vec::new(), env }
    }

    pub fn set(&mut self, name: &'static str, value: &Path) {
        self.env.push((name, self.spelt(value)));
    }

    /// Adds the program that a version manager gave for `name`, perhaps because a file of the project's said so.
    pub fn add_answer(&mut self, name: &str, program: &Path, is_installation: IsInstallation) -> Result<()> {
        match self.project.program(name) {
            Ok(own) if own == program || resolved(&own) == program => self.add_program(program),
            _ => self.add_checked(is_installation, |jail| jail.add_program(program)),
        }
    }

    /// For whatever the project has a say in: `add` may open only installations, and folders on the operator's `PATH`.
    pub fn add_checked(
        &mut self,
        is_installation: IsInstallation,
        add: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let before = self.read.clone();
        add(self)?;
        let on_path: Vec<_> = self.project.search_path().iter().map(|folder| resolved(folder)).collect();
        let is_homebrew = |prefix: &Path| prefix.join("Cellar").is_dir() && prefix.join("bin/brew").is_file();
        for folder in self.read.iter().filter(|folder| !before.contains(folder)).map(|folder| resolved(folder)) {
            let is_part = folder.ends_with("bin") || folder.ends_with("lib");
            ensure!(
                is_installation(&folder)
                    || (is_part && folder.parent().is_some_and(is_installation))
                    || on_path.contains(&folder)
                    || folder.ancestors().any(is_homebrew),
                "the project leads to {folder:?}, which is no toolchain's folder; \
                 if it is yours, put its programs first on PATH"
            );
        }
        Ok(())
    }

    /// Lets it find and run `program`, through each link on the way.
    pub fn add_program(&mut self, program: &Path) -> Result<()> {
        let mut steps: Vec<_> = links::chain(program).map(|step| tidy(&step)).collect();
        let real = program.canonicalize().with_context(|| format!("{program:?} leads nowhere"))?;
        steps.retain(|step| step.exists() && !step.starts_with("/etc/alternatives"));
        for step in steps.iter().chain([&real]) {
            let folder = step.parent().unwrap_or(step);
            // A link needs only its own folder. A program needs the libraries beside it.
            if step.is_symlink() && !real.starts_with(folder.with_file_name("")) {
                self.add_folder(folder)?;
            } else {
                self.add_installation(folder)?;
            }
        }
        self.path.extend(program.parent().filter(|folder| !self.path.iter().any(|own| own == folder)).map(Into::into));
        Ok(())
    }

    /// Lets it read what is installed with the programs in `folder`.
    pub fn add_installation(&mut self, folder: &Path) -> Result<()> {
        // Homebrew's packages link against each other.
        let prefix = folder.ancestors().find(|above| above.ends_with("Cellar"));
        let prefix = prefix.or(folder.ends_with("bin").then_some(folder)).and_then(Path::parent);
        match prefix {
            Some(prefix) if !self.sees(folder) && self.is_narrow(prefix) => self.add_folder(prefix),
            Some(prefix) if !self.sees(folder) => {
                self.add_folder(folder).and_then(|()| self.add_folder(&prefix.join("lib")))
            }
            _ => self.add_folder(folder),
        }
    }

    /// Lets it read `folder`, if that is there.
    pub fn add_folder(&mut self, folder: &Path) -> Result<()> {
        if folder.is_dir() && !self.sees(folder) {
            ensure!(
                self.is_narrow(folder),
                "they would have to read all of {folder:?}, which holds more than a toolchain"
            );
            ensure!(folder.to_str().is_some(), "{folder:?} is not UTF-8");
            self.read.retain(|own| !own.starts_with(folder) || own.canonicalize().is_ok_and(|real| real != *own));
            self.read.push(folder.to_owned());
        }
        Ok(())
    }

    /// Both as it is written and where it leads.
    fn sees(&self, path: &Path) -> bool {
        let real = self.read.iter().filter_map(|folder| folder.canonicalize().ok());
        let system = SYSTEM_FOLDERS.iter().map(PathBuf::from);
        let seen: Vec<_> = real.chain(self.read.clone()).chain(system).chain([self.project.folder.clone()]).collect();
        [path, &resolved(path)].iter().all(|path| seen.iter().any(|folder| path.starts_with(folder)))
    }

    fn is_narrow(&self, folder: &Path) -> bool {
        let Project { folder: workspace, user_home, pawl_home } = self.project;
        let shared = user_home.iter().flat_map(|home| SHARED_FOLDERS.map(|name| home.join(name)));
        let (folder, mut kept_out) = (resolved(folder), shared.chain([workspace.clone(), pawl_home.clone()]));
        !kept_out.any(|other| resolved(&other).starts_with(&folder)) && !folder.starts_with(resolved(pawl_home))
    }

    /// For a variable or a word of `argv`.
    pub fn spelt(&self, path: &Path) -> String {
        let within = path.strip_prefix(&self.project.folder).map(|rest| Path::new("{{agent_workspace}}").join(rest));
        within.as_deref().unwrap_or(path).to_string_lossy().into_owned()
    }
}

/// Its lines of the law.
impl fmt::Display for Jail<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.read.is_empty() {
            let short = |folder: &PathBuf| {
                let in_home = self.project.user_home.as_ref().and_then(|home| folder.strip_prefix(home).ok());
                in_home.map_or(folder.clone(), |rest| Path::new("~").join(rest)).to_string_lossy().into_owned()
            };
            writeln!(f, "read = {}", Value::from(Vec::from_iter(self.read.iter().map(short))))?;
        }
        let usual = self.read.iter().map(|folder| folder.join("bin")).chain(SYSTEM_PATH.map(PathBuf::from));
        if !self.path.iter().all(|folder| usual.clone().any(|usual| usual == *folder)) {
            let rest = usual.filter(|folder| folder.is_dir() && !self.path.contains(folder));
            let folders: Vec<_> = self.path.iter().cloned().chain(rest).map(|folder| self.spelt(&folder)).collect();
            writeln!(f, "env.PATH = {}", Value::from(folders.join(":")))?;
        }
        self.env.iter().try_for_each(|(name, value)| writeln!(f, "env.{name} = {}", Value::from(value.as_str())))
    }
}

/// `path` with every link resolved, as far as it exists.
fn resolved(path: &Path) -> PathBuf {
    let found =
        path.ancestors().find_map(|above| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?)));
    found.unwrap_or_else(|| path.to_owned())
}

/// `path` without `..`.
fn tidy(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut tidy, part| {
        if part == Component::ParentDir {
            tidy.pop();
        } else {
            tidy.push(part);
        }
        tidy
    })
}
