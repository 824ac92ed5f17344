//! The ignore files of a folder and of those above it, up to the root.

use crate::files::folder::Kind;
use crate::files::guard::Guard;
use crate::files::resolve::LastLink;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

/// One ignore file. A larger one is not honoured.
const IGNORE_BYTES_MAX: u64 = 256 << 10;
/// All the patterns in force in one folder. Lines past it are not honoured.
const WEIGHT_MAX: usize = 256 << 10;
/// A pattern weighs its length, and this much more if it needs an automaton of its own, which takes some 20 KiB.
const WILDCARD_WEIGHT: usize = 256;
/// From the weakest to the strongest.
const IGNORE_FILES: [&str; 4] = [".git/info/exclude", ".gitignore", ".ignore", ".rgignore"];

/// The library counts cores, from `/proc` and `/sys`, when it builds its first list.
pub(super) fn warm_up() {
    GitignoreBuilder::new(".").add_line(None, "a").and_then(|builder| builder.build()).ok();
}

/// The lists in force in one folder, outermost first, each with the length of its own folder's path and slash.
#[derive(Clone, Default)]
pub(super) struct Ignores {
    lists: Vec<(usize, Arc<Gitignore>)>,
    weight: usize,
}

fn weight(line: &str) -> usize {
    let is_plain = |text: &str| !text.contains(['*', '?', '[', '{', '\\', '/']);
    let name = line.trim_start_matches(['!', '/']).trim_end_matches('/');
    match name.strip_prefix("*.").unwrap_or(name) {
        _ if line.starts_with('#') => 0,
        rest if is_plain(rest) => line.len() + WILDCARD_WEIGHT / 16,
        _ => line.len() + WILDCARD_WEIGHT,
    }
}

impl Ignores {
    /// Adds the lists of `folder`. `may_hold` saves looking for names that are known to be absent.
    pub fn add(&mut self, guard: &Guard<'_>, folder: &Path, may_hold: impl Fn(&OsStr) -> bool) {
        let mut builder = GitignoreBuilder::new(".");
        for file in IGNORE_FILES.map(Path::new).into_iter().filter(|file| file.iter().next().is_some_and(&may_hold)) {
            let bytes = read(guard, &folder.join(file)).unwrap_or_default();
            for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
                self.weight += weight(line);
                if self.weight > WEIGHT_MAX {
                    break;
                }
                // As in git, a bad line spoils only itself.
                builder.add_line(None, line).ok();
            }
        }
        if let Some(list) = builder.build().ok().filter(|list| !list.is_empty()) {
            self.lists.push((folder.join("").as_os_str().len(), Arc::new(list)));
        }
    }

    /// Whether the innermost list that speaks of `path` ignores it.
    pub fn ignore(&self, path: &Path, kind: Kind) -> bool {
        let path = path.as_os_str().as_bytes();
        let mut verdicts = self.lists.iter().rev().map(|(prefix_bytes, list)| {
            list.matched(OsStr::from_bytes(path.get(*prefix_bytes..).unwrap_or_default()), kind == Kind::Dir)
        });
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

/// Reads as the agent could, so that a hidden file's lines cannot be learnt from what a search leaves out.
fn read(guard: &Guard<'_>, path: &Path) -> Option<Vec<u8>> {
    let (file, metadata) = guard.open_file(&guard.visible(path, LastLink::Follow).ok()?).ok()?;
    let mut bytes = Vec::new();
    if metadata.len() <= IGNORE_BYTES_MAX {
        file.take(IGNORE_BYTES_MAX).read_to_end(&mut bytes).ok()?;
    }
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::Workspace;
    use pawl_law::{Root, kinds::files::Rules};

    #[test]
    fn the_patterns_in_force_are_bounded_however_many_files_hold_them() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        std::fs::write(root.join(".ignore"), (0..600).map(|n| format!("*a{n}?*.x\n")).collect::<String>()).unwrap();
        let workspace = Workspace::open(&Root { path: root.clone(), written: root, owner: None }).unwrap();
        let deadline = std::time::Instant::now() + pawl_abi::bounds::EFFECT_TIME_MAX;
        let (guard, mut ignores) = (
            Guard { workspace: &workspace, rules: &Rules::new(&[], &[]).unwrap(), deadline, within: None },
            Ignores::default(),
        );
        (0..5).for_each(|_| ignores.add(&guard, Path::new(""), |_| true));
        assert!((900..1024).contains(&ignores.lists.iter().map(|(_, list)| list.len()).sum::<usize>()));
    }
}
