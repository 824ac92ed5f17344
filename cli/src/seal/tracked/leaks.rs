//! Hidden files that git has copies of, and the lines that would settle them. No I/O.

use crate::text::counted;
use pawl_audit::text::Escaped;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

const FILES_SHOWN: usize = 5;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Leak {
    /// Relative to the root.
    pub path: PathBuf,
    /// If git no longer tracks it, the short id of a content that it had.
    pub old_copy: Option<String>,
    /// The paths that hide it, each with whether it is a folder on the way.
    pub hidden: BTreeSet<(PathBuf, bool)>,
    /// The top of its repository.
    pub top: PathBuf,
    /// Relative to that.
    pub file: PathBuf,
    /// Where git keeps its content.
    pub git_folder: PathBuf,
}

pub struct Leaks {
    root: PathBuf,
    leaks: BTreeSet<Leak>,
}

impl Leaks {
    pub(super) fn new(root: PathBuf, leaks: Vec<Leak>) -> Self {
        Self { root, leaks: leaks.into_iter().collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.leaks.is_empty()
    }

    /// Whether git tracks any of them now.
    pub fn has_tracked(&self) -> bool {
        self.tracked().next().is_some()
    }

    fn tracked(&self) -> impl Iterator<Item = &Leak> {
        self.leaks.iter().filter(|leak| leak.old_copy.is_none())
    }

    /// What [`Self::lifts`] would show.
    pub fn shown(&self) -> &'static str {
        if self.has_tracked() { "such a file" } else { "git's old copies alone, if they are harmless by now" }
    }

    /// Patterns that show these files and no others. A hidden folder is opened, and what is in it hidden again.
    /// One for an old copy matches no file, since the one that has that name now may hold a new secret.
    pub fn lifts(&self) -> Vec<String> {
        let steps: BTreeSet<_> = self.tracked().flat_map(|leak| &leak.hidden).collect();
        let patterns = steps.into_iter().flat_map(|(path, is_folder)| {
            let literal = literal(path);
            [Some(format!("!{literal}")), is_folder.then(|| format!("{literal}/*"))]
        });
        let old = self.leaks.iter().map(|leak| Some(format!("!{}@{}", literal(&leak.path), leak.old_copy.as_ref()?)));
        patterns.chain(old).flatten().collect()
    }

    /// Patterns that hide git's copies, or else a folder of git's that lies outside the root.
    pub fn git_patterns(&self) -> Result<Vec<String>, &Path> {
        let patterns = (self.leaks.iter()).map(|leak| {
            leak.git_folder.strip_prefix(&self.root).map(git_pattern).map_err(|_| leak.git_folder.as_path())
        });
        Ok(patterns.collect::<Result<BTreeSet<_>, _>>()?.into_iter().collect())
    }

    /// How to make git forget the files and leave them in place, with a shell's commands for each repository.
    pub fn removal(&self) -> String {
        if !self.has_tracked() {
            return "rewrite the history without them, then expire the reflogs and run `git gc --prune=now`".into();
        }
        let mut files = BTreeMap::<_, Vec<_>>::new();
        self.tracked().for_each(|leak| files.entry(&leak.top).or_default().push(shell_word(&leak.file)));
        let commands = files.into_iter().map(|(top, files)| {
            let (git, files) = (format!("\n    git -C {}", shell_word(top)), files.join(" "));
            format!("{git} --literal-pathspecs rm --cached --ignore-unmatch -- {files}{git} commit")
        });
        format!(
            "take each out of git, commit that, and rotate the secret. \
             Pawl then asks about the old copy that git keeps{}",
            String::from_iter(commands)
        )
    }
}

impl fmt::Display for Leaks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let paths = |is_old| {
            let leaks = self.leaks.iter().filter(|leak| leak.old_copy.is_some() == is_old);
            BTreeSet::from_iter(leaks.map(|leak| &leak.path))
        };
        let kinds = [("tracks", paths(false)), ("keeps old copies of", paths(true))];
        for (index, (verb, paths)) in kinds.iter().filter(|(_, paths)| !paths.is_empty()).enumerate() {
            let shown: Vec<_> = paths.iter().take(FILES_SHOWN).map(|path| format!("{path:?}")).collect();
            let (subject, files) =
                (if index == 0 { "git" } else { "; it" }, counted(paths.len() as u64, "hidden file"));
            write!(f, "{subject} {verb} {files} in {:?}: {}", self.root, Escaped(shown.join(", ")))?;
            if paths.len() > FILES_SHOWN {
                write!(f, " and {} more", paths.len() - FILES_SHOWN)?;
            }
        }
        Ok(())
    }
}

fn git_pattern(folder: &Path) -> String {
    if folder.iter().any(|name| name == ".git") { ".git".to_owned() } else { literal(folder) }
}

fn is_printable(character: char) -> bool {
    character != char::REPLACEMENT_CHARACTER && Escaped(character).to_string().chars().eq([character])
}

/// A pattern for `path` alone. A character that no pattern can hold becomes a wildcard.
pub fn literal(path: &Path) -> String {
    let (mut pattern, text) = (String::from("/"), path.to_string_lossy());
    for (at, character) in text.char_indices() {
        match character {
            '*' | '?' | '[' | ']' | '{' | '}' | '\\' => pattern.extend(['\\', character]),
            ',' => pattern.push_str("[,]"),
            ' ' if at + 1 == text.len() => pattern.push_str("\\ "),
            _ if is_printable(character) => pattern.push(character),
            _ if pattern.ends_with('*') => {}
            _ => pattern.push('*'),
        }
    }
    pattern
}

fn shell_word(path: &Path) -> String {
    match path.to_str().filter(|text| text.chars().all(is_printable)).map(shlex::try_quote) {
        Some(Ok(quoted)) => quoted.into_owned(),
        _ => format!("$'{}'", path.as_os_str().as_encoded_bytes().escape_ascii()),
    }
}
