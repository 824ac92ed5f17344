//! Files that need hiding or protecting for what leads to them, whatever their own names.

use super::leaks::literal;
use super::{Sight, Survey};
use crate::repository::end;
use pawl_audit::text::Escaped;
use pawl_law::kinds::files::{Cover, DEFAULT_PROTECT, Rules};
use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use walkdir::WalkDir;

/// The levels of covered folders in which the actuator notices a link by itself, from a folder above its target.
const NOTICED_DEPTH_MAX: usize = 2;

/// For each pattern that is lacking, the reason.
pub type Gaps = BTreeMap<String, String>;

impl Survey {
    /// What git would run or obey, and the agent can change.
    pub fn obeyed_gaps(&self, sight: &Sight) -> Gaps {
        let mut gaps = Gaps::new();
        for obeyed in &self.obeyed {
            // A link on the way could be replaced, so the path counts as it is written too.
            let is_folder = obeyed.key == "core.hookspath";
            for path in [obeyed.path.components().collect(), end(&obeyed.path)] {
                if let Some(within) = self.beneath(&path)
                    && sight.exposes(Cover::Protected, &path, is_folder)
                    && !is_protected_by_default(within, is_folder)
                {
                    let (file, line, key) = (Escaped(obeyed.file.display()), obeyed.line, &obeyed.key);
                    gaps.insert(literal(within), format!("git runs or obeys {within:?}, by {key} in {file}:{line}"));
                }
            }
        }
        gaps
    }

    /// What covered links lead to, from where a `files` domain does not look for them.
    pub fn link_gaps(&self, sight: &Sight, cover: Cover) -> Gaps {
        let mut gaps = Gaps::new();
        let is_covered = |path: &Path, is_folder| sight.covers(cover, path, is_folder) == Some(true);
        for link in self.links.iter().map(|link| self.root.join(link)) {
            let is_whole = is_covered(&link, link.is_dir());
            let is_passed = || sight.locate(&link).is_some_and(|(seen, link)| seen.rules.passes_through(cover, link));
            let Some(target) = (is_whole || is_passed()).then(|| end(&link)) else { continue };
            let mut holders = link.ancestors().skip(1).take(NOTICED_DEPTH_MAX + 1);
            let turn = holders.find(|folder| target.starts_with(folder) || !is_covered(folder, true));
            let is_noticed = turn.is_some_and(|folder| target.starts_with(folder));
            // A link to a folder above itself would cover everything around it.
            if is_noticed || link.starts_with(&target) || self.beneath(&target).is_none() {
                continue;
            }
            let parts = WalkDir::new(&target).min_depth(1).into_iter().flatten().map(|entry| entry.into_path());
            let parts: Vec<PathBuf> = if is_whole { vec![target.clone()] } else { parts.collect() };
            for path in parts {
                let name = PathBuf::from_iter(link.iter().chain(path.strip_prefix(&target).unwrap_or(&path)));
                if let (Some(name_within), Some(within)) = (self.beneath(&name), self.beneath(&path))
                    && is_covered(&name, path.is_dir())
                    && sight.exposes(cover, &path, path.is_dir())
                {
                    let state = if cover == Cover::Hidden { "hidden" } else { "protected" };
                    gaps.insert(literal(within), format!("{name_within:?} is {state}, and leads to {within:?}"));
                }
            }
        }
        gaps
    }

    fn beneath<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let is_plain = |within: &&Path| within.components().all(|part| matches!(part, Component::Normal(_)));
        path.strip_prefix(&self.root).ok().filter(|within| !within.as_os_str().is_empty()).filter(is_plain)
    }
}

/// If such a path can be changed, the law has lifted its pattern on purpose.
fn is_protected_by_default(path: &Path, is_folder: bool) -> bool {
    let defaults = Rules::new(&[], &Vec::from_iter(DEFAULT_PROTECT.iter().map(|&pattern| pattern.into())));
    defaults.is_ok_and(|rules| rules.covers(Cover::Protected, path, is_folder))
}
