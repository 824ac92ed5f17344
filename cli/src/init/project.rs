//! The folder to be guarded, and the operator's own programs as they behave in it.

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::{AccessFlags, access};
use pawl_stage::Home;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Where version managers look for a version, in a folder and those above it.
const VERSION_FILES: [&str; 6] =
    [".tool-versions", ".python-version", ".node-version", ".nvmrc", ".go-version", ".rust-version"];
/// Mise obeys more than a version in these only once you have trusted them.
const MISE_FILES: [&str; 4] = ["mise.toml", ".mise.toml", "mise.local.toml", ".mise.local.toml"];

pub struct Project {
    /// With every link resolved.
    pub folder: PathBuf,
    pub user_home: Option<PathBuf>,
    pub pawl_home: PathBuf,
}

impl Project {
    pub fn new(folder: PathBuf, home: &Home) -> Self {
        Self { folder, user_home: std::env::home_dir(), pawl_home: home.path().to_owned() }
    }

    pub fn has_any(&self, files: &[&str]) -> bool {
        files.iter().any(|file| self.folder.join(file).is_file())
    }

    /// The program of this name on `PATH`. None in the project counts, since `init` runs nothing of the project's.
    pub fn program(&self, name: &str) -> Result<PathBuf> {
        let found = self.search_path().into_iter().map(|folder| folder.join(name)).find(|path| is_program(path));
        found.with_context(|| format!("there is no `{name}` on PATH"))
    }

    pub fn search_path(&self) -> Vec<PathBuf> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let is_outside = |folder: &PathBuf| folder.canonicalize().is_ok_and(|real| !real.starts_with(&self.folder));
        std::env::split_paths(&path).filter(|folder| folder.is_absolute()).filter(is_outside).collect()
    }

    /// The lines that `command` prints in the project's folder, where version managers look for its choice.
    pub fn ask(&self, command: &mut Command) -> Result<Vec<String>> {
        let program = command.get_program().to_owned();
        if let Some((file, line)) = self.own_toolchain() {
            bail!(
                "{}:{line} names a path or a template in place of a version, so asking {program:?} could run \
                 the project's own program, unjailed",
                file.display()
            );
        }
        command.current_dir(&self.folder).env("PATH", std::env::join_paths(self.search_path())?);
        let output = command.output().with_context(|| format!("cannot run {program:?}"))?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{program:?} failed: {}", complaint.lines().next().unwrap_or_default());
        Ok(String::from_utf8(output.stdout)?.lines().map(str::to_owned).collect())
    }

    /// A file and line by which a version manager's shim would run what the project chooses. The user's own are trusted.
    fn own_toolchain(&self) -> Option<(PathBuf, usize)> {
        let user_home = self.user_home.as_ref().and_then(|home| home.canonicalize().ok());
        let is_users = |folder: &Path| user_home.as_ref().is_some_and(|home| home.starts_with(folder));
        let names = || VERSION_FILES.iter().chain(&MISE_FILES);
        let folders = self.folder.ancestors().take_while(|folder| !is_users(folder));
        folders.flat_map(|folder| names().map(move |name| (folder.join(name), name))).find_map(|(file, name)| {
            let content = file.is_file().then(|| fs::read(&file).ok())??;
            let is_own =
                |line: &str| if MISE_FILES.contains(name) { line.contains("path:") } else { is_no_version(line) };
            let index = String::from_utf8_lossy(&content).lines().position(is_own)?;
            Some((file, index + 1))
        })
    }

    /// The program whose path `command` prints.
    pub fn ask_for_program(&self, command: &mut Command) -> Result<PathBuf> {
        let path = PathBuf::from(self.ask(command)?.pop().unwrap_or_default());
        ensure!(
            path.is_absolute() && is_program(&path),
            "{:?} names {path:?}, which is no program",
            command.get_program()
        );
        Ok(path)
    }
}

/// A version is joined to the manager's own folder, so `..` in one leads out of that.
fn is_no_version(line: &str) -> bool {
    let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
    let is_path = |word: &str| word.split(':').any(|part| part.starts_with(['/', '.']));
    let is_template = ["{{", "{%"].iter().any(|mark| line.contains(mark));
    is_template || words.any(|word| word.contains("path:") || word.contains("..") || is_path(word))
}

pub fn is_program(path: &Path) -> bool {
    path.is_file() && access(path, AccessFlags::X_OK).is_ok()
}
