//! The repositories, links and settings in one folder, and which of its files a sight hides in vain.

use super::Sight;
use super::credentials::{self, Credential};
use super::leaks::{Leak, Leaks};
use crate::repository::{Obeyed, Repository};
use anyhow::{Context, Result};
use pawl_law::kinds::files::{Cover, SCRATCH_PREFIX};
use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// Hidden files are hashed to learn whether git has a copy that no commit names, but not a whole hidden data set.
const HASHED_BYTES_MAX: u64 = 256 << 10;
const HASHED_FILES_MAX: usize = 4096;

/// How much of a content's id names it in the law.
const ID_CHARACTERS: usize = 12;
/// The ids of an empty file, by SHA-1 and by SHA-256.
const EMPTY_CONTENTS: [&str; 2] = ["e69de29bb2d1", "473a0f4c3be8"];

#[derive(Default)]
pub struct Survey {
    pub(super) root: PathBuf,
    /// Those in the root, at any depth, and those that hold it.
    repositories: Vec<Repository>,
    /// Relative to the root.
    pub(super) links: Vec<PathBuf>,
    /// The plain files and folders, each with whether it is a folder, and before those that it holds.
    entries: Vec<(PathBuf, bool)>,
    credentials: BTreeSet<Credential>,
    pub(super) obeyed: Vec<Obeyed>,
}

impl Survey {
    /// What this user cannot read is left out, as no agent can read it either. `root` has every link resolved.
    pub fn of(root: &Path) -> Self {
        let mut survey = Self::of_top(root);
        root.ancestors().skip(1).filter_map(Repository::at).for_each(|outer| survey.add(outer));
        survey.repositories.extend(Repository::at(root));
        let mut walk = WalkDir::new(root).min_depth(1).into_iter();
        while let Some(entry) = walk.next() {
            let Ok(entry) = entry else { continue };
            let (path, kind) = (entry.path(), entry.file_type());
            if entry.file_name() == ".cargo" {
                survey.credentials.extend(credentials::of_cargo(path));
            }
            if entry.file_name() == ".git" {
                let inner = path.parent().filter(|top| *top != root).and_then(Repository::at);
                inner.into_iter().for_each(|inner| survey.add(inner));
                if kind.is_dir() {
                    walk.skip_current_dir();
                    let hooks = fs::read_dir(path.join("hooks")).into_iter().flatten().flatten();
                    let links = hooks.map(|hook| hook.path()).chain(["hooks", "config"].map(|name| path.join(name)));
                    let links = links.filter(|link| link.is_symlink());
                    survey.links.extend(links.filter_map(|link| Some(link.strip_prefix(root).ok()?.to_owned())));
                }
            } else if kind.is_symlink() {
                survey.links.extend(path.strip_prefix(root).map(Path::to_owned));
            } else if kind.is_dir() || kind.is_file() {
                survey.entries.push((entry.into_path(), kind.is_dir()));
            }
        }
        if survey.repositories.is_empty() {
            survey.entries = Vec::new();
        }
        survey
    }

    /// Only the settings at the top of `root`, which may be a tool's home, a repository or a git folder.
    pub fn of_top(root: &Path) -> Self {
        let mut survey = Self { root: root.to_owned(), ..Self::default() };
        Repository::at(root).inspect(|repository| survey.add_settings(repository));
        if root.join("HEAD").is_file() && root.join("objects").is_dir() {
            survey.credentials.extend(credentials::of_git(root));
        }
        survey.credentials.extend(credentials::of_cargo(&root.join(".cargo")));
        if credentials::is_cargos(root) {
            survey.credentials.extend(credentials::of_cargo(root));
        }
        survey
    }

    fn add(&mut self, repository: Repository) {
        self.add_settings(&repository);
        self.repositories.push(repository);
    }

    fn add_settings(&mut self, repository: &Repository) {
        let obeyed = repository.obeyed();
        let includes = obeyed.iter().filter(|obeyed| obeyed.is_include());
        self.credentials.extend(includes.filter_map(|include| credentials::of_include(&include.path)));
        self.credentials.extend(credentials::of_git(&repository.common_folder));
        self.obeyed.extend(obeyed);
    }

    pub fn is_empty(&self) -> bool {
        self.repositories.is_empty() && self.links.is_empty() && self.credentials.is_empty() && self.obeyed.is_empty()
    }

    /// Those that can be read.
    pub fn credentials(&self, sight: &Sight) -> Vec<&Credential> {
        self.credentials.iter().filter(|credential| sight.exposes(Cover::Hidden, &credential.file, false)).collect()
    }

    pub fn leaks(&self, sight: &Sight) -> Result<Leaks> {
        let is_open = |repository: &&Repository| {
            let objects = repository.common_folder.join("objects");
            sight.covers(Cover::Hidden, &objects.canonicalize().unwrap_or(objects), true) == Some(false)
        };
        let (open, mut leaks) = (Vec::from_iter(self.repositories.iter().filter(is_open)), Vec::new());
        let secrets = if open.is_empty() { Vec::new() } else { self.hidden_files(sight) };
        for repository in open {
            leaks.extend(self.leaks_of(repository, sight, &secrets).with_context(|| {
                format!(
                    "cannot learn whether {:?} tracks a hidden file; mend that, or add \".git\" to `hide`",
                    repository.top
                )
            })?);
        }
        Ok(Leaks::new(self.root.clone(), leaks))
    }

    fn leaks_of(&self, repository: &Repository, sight: &Sight, secrets: &[&Path]) -> Result<Vec<Leak>> {
        let is_hidden =
            |path: &Path, is_folder| sight.covers(Cover::Hidden, &self.root.join(path), is_folder) == Some(true);
        // What a hidden link leads to is hidden with it.
        let hidden_links = self.links.iter().filter(|link| is_hidden(link, self.root.join(link).is_dir()));
        let aliases: Vec<_> =
            hidden_links.filter_map(|link| Some((link, self.root.join(link).canonicalize().ok()?))).collect();
        let leak = |file: &Path| {
            let whole = repository.top.join(file);
            let path = whole.strip_prefix(&self.root).ok()?;
            let links = aliases.iter().filter(|(_, target)| whole.starts_with(target)).map(|(link, _)| link.as_path());
            let names = links.chain(is_hidden(path, false).then_some(path));
            // Pawl's half-written files are no secrets, and no pattern lifts them.
            let names = names.filter(|name| !name.to_string_lossy().contains(SCRATCH_PREFIX));
            let steps = names.flat_map(|name| name.ancestors().enumerate().map(|(height, step)| (step, height > 0)));
            let hidden: BTreeSet<_> = (steps.filter(|&(step, is_folder)| is_hidden(step, is_folder)))
                .map(|(step, is_folder)| (step.to_owned(), is_folder))
                .collect();
            let (top, git_folder) = (repository.top.clone(), repository.common_folder.clone());
            let leak = Leak { path: path.into(), old_copy: None, hidden, top, file: file.into(), git_folder };
            Some(leak).filter(|leak| !leak.hidden.is_empty())
        };
        let (tracked, history) = (repository.tracked_files()?, repository.history()?);
        let mut leaks = Vec::from_iter(tracked.keys().filter_map(|file| leak(file.as_ref())));

        // What was added and never committed has no name in git, and is found by its content.
        let own = Vec::from_iter(secrets.iter().copied().filter(|secret| secret.starts_with(&repository.top)));
        let mut strays = repository.copies_of(&own)?;
        let named: HashSet<_> = if strays.is_empty() { HashSet::new() } else { history.values().flatten().collect() };
        strays.retain(|(_, id)| !named.contains(id));
        let strays = strays.iter().filter_map(|(file, id)| {
            Some((file.strip_prefix(&repository.top).ok()?.as_os_str(), std::slice::from_ref(id)))
        });
        // A content that git tracks now is settled under that name.
        let current = tracked.values().flatten().map(|id| short(id));
        let settled: HashSet<_> = current.chain(sight.shown_copies()).chain(EMPTY_CONTENTS).collect();
        for (file, ids) in history.iter().map(|(file, ids)| (file.as_os_str(), &ids[..])).chain(strays) {
            if let Some(leak) = Some(file).filter(|file| !tracked.contains_key(*file)).and_then(|f| leak(f.as_ref())) {
                let open = ids.iter().map(|id| short(id)).filter(|id| !settled.contains(id));
                leaks.extend(open.map(|id| Leak { old_copy: Some(id.into()), ..leak.clone() }));
            }
        }
        Ok(leaks)
    }

    /// The small ones that this user can read, those nearest the root first.
    fn hidden_files(&self, sight: &Sight) -> Vec<&Path> {
        let (mut files, mut hidden_folder) = (Vec::new(), None::<&Path>);
        for (path, is_folder) in &self.entries {
            let is_within = hidden_folder.is_some_and(|folder| path.starts_with(folder));
            let is_named =
                || sight.locate(path).is_some_and(|(seen, at)| seen.rules.covers_entry(Cover::Hidden, at, *is_folder));
            match (is_within || is_named(), is_folder) {
                (true, false) => files.push(path.as_path()),
                (true, true) if !is_within => hidden_folder = Some(path),
                _ => {}
            }
        }
        files.sort_by_cached_key(|file| file.components().count());
        let size = |file: &Path| File::open(file).and_then(|file| file.metadata()).map(|file| file.len());
        files
            .into_iter()
            .filter(|file| size(file).is_ok_and(|size| size <= HASHED_BYTES_MAX))
            .take(HASHED_FILES_MAX)
            .collect()
    }
}

fn short(id: &str) -> &str {
    id.get(..ID_CHARACTERS).unwrap_or(id)
}
