//! Which paths are hidden, and which are protected.

use super::{Anchor, Layer};
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// How the actuator's half-written files are named. They are hidden under every law.
pub const SCRATCH_PREFIX: &str = ".pawl-scratch-";

/// What the rules can do to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cover {
    /// It cannot be seen.
    Hidden,
    /// It cannot be changed. Whatever is hidden is protected too.
    Protected,
}

/// A domain's `hide` and `protect` lists, compiled.
///
/// Paths are relative to the root, with no `.` or `..`. The root itself is never covered, whatever its name: the
/// operator chose it. As in git, the last match wins, and nothing beneath a matched folder can be lifted.
#[derive(Clone, Debug)]
pub struct Rules {
    /// Each list, with what it does and where it applies.
    lists: Vec<(Cover, Anchor, List)>,
    digest: [u8; 32],
}

impl Rules {
    /// Compiles the full lists, defaults included.
    pub fn new(hide: &[String], protect: &[String]) -> Result<Self, String> {
        Self::layered(&[Layer { anchor: Anchor::Here, hide: hide.to_vec(), protect: protect.to_vec() }])
    }

    /// Rules that cover whatever any of `layers` covers.
    pub fn layered(layers: &[Layer]) -> Result<Self, String> {
        let lists = layers.iter().flat_map(|layer| {
            [(Cover::Hidden, &layer.hide), (Cover::Protected, &layer.protect)]
                .map(|(cover, patterns)| Ok((cover, layer.anchor.clone(), List::new(patterns)?)))
        });
        let digest = blake3::hash(format!("{layers:?}").as_bytes()).into();
        Ok(Self { lists: lists.collect::<Result<_, String>>()?, digest })
    }

    /// Checks one entry of a list. Besides bad syntax, it refuses what gitignore would accept and never match.
    pub(super) fn check_pattern(pattern: &str) -> Result<(), String> {
        let body = pattern.strip_prefix('!').unwrap_or(pattern);
        let fix = if body.trim().trim_matches('/').is_empty() {
            "is empty; name a file or a folder, or use \"*\" for everything".to_owned()
        } else if pattern.contains(char::is_control) {
            "holds a control character; give each pattern its own entry".to_owned()
        } else if pattern.starts_with('#') {
            "would be a comment; put a backslash before the \"#\"".to_owned()
        } else if body.starts_with("~/") || body.contains("//") || body.split('/').any(|n| n == "." || n == "..") {
            "can never match; write it from the root, as in \"/config/secrets\", without \"~\", \".\" or \"..\""
                .to_owned()
        } else if body.starts_with("{{") || body.starts_with("$HOME/") {
            "is not filled in; write it from the root, as in \"/config/secrets\"".to_owned()
        } else if body.starts_with(char::is_whitespace) {
            "starts with a space; remove it, or put a backslash before it".to_owned()
        } else if body.contains(", ") || (body.contains("/,") && !body.contains('{')) {
            "looks like a list; give each pattern its own entry, or write a name's comma as \"[,]\"".to_owned()
        } else if let Err(error) = builder().add_line(None, &fold_text(pattern)) {
            format!("is not in gitignore syntax ({error}); put a backslash before a literal bracket or brace")
        } else {
            return Ok(());
        };
        Err(format!("the pattern {pattern:?} {fix}"))
    }

    /// Whether `path` is hidden, itself or by a folder above it.
    pub fn is_hidden(&self, path: &Path, is_folder: bool) -> bool {
        self.covers(Cover::Hidden, path, is_folder)
    }

    /// Whether `cover` applies to `path`, itself or by a folder above it.
    pub fn covers(&self, cover: Cover, path: &Path, is_folder: bool) -> bool {
        self.covering(cover, path, is_folder).is_some()
    }

    /// A pattern by which it does, as that is written.
    pub(super) fn covering(&self, cover: Cover, path: &Path, is_folder: bool) -> Option<&Path> {
        let path = fold_case(path);
        path.ancestors().enumerate().find_map(|(height, path)| self.matching(cover, path, is_folder || height > 0))
    }

    /// [`Self::covers`] for a walk, which already knows that the folders above `path` are not covered.
    pub fn covers_entry(&self, cover: Cover, path: &Path, is_folder: bool) -> bool {
        self.matching(cover, &fold_case(path), is_folder).is_some()
    }

    /// Whether a pattern passes through `path` on its way, as `deploy/keys` passes through `deploy`.
    /// A link there decides what the pattern covers.
    pub fn passes_through(&self, cover: Cover, path: &Path) -> bool {
        self.lists(cover, &fold_case(path)).any(|(list, path)| list.stems.matched(&path, true).is_ignore())
    }

    /// The same for equal lists, and different otherwise.
    pub fn digest(&self) -> [u8; 32] {
        self.digest
    }

    fn matching(&self, cover: Cover, folded: &Path, is_folder: bool) -> Option<&Path> {
        if folded.file_name()?.as_bytes().starts_with(SCRATCH_PREFIX.as_bytes()) {
            return Some(SCRATCH_PREFIX.as_ref());
        }
        self.lists(cover, folded).find_map(|(list, path)| match list.patterns.matched(&path, is_folder) {
            Match::Ignore(pattern) => Some(pattern.from().unwrap_or(pattern.original().as_ref())),
            Match::Whitelist(_) | Match::None => None,
        })
    }

    /// The lists that bear on `cover` and reach `folded`, each with the path as it sees it.
    fn lists<'a>(&self, cover: Cover, folded: &'a Path) -> impl Iterator<Item = (&List, Cow<'a, Path>)> {
        let bearing = self.lists.iter().filter(move |(own, ..)| cover == Cover::Protected || *own == cover);
        bearing.filter_map(move |(_, anchor, list)| Some((list, anchor.rebase(folded)?)))
    }
}

#[derive(Clone, Debug)]
struct List {
    patterns: Gitignore,
    /// The leading parts of every pattern that has several.
    stems: Gitignore,
}

impl List {
    fn new(lines: &[String]) -> Result<Self, String> {
        let (mut patterns, mut stems) = (builder(), builder());
        for written in lines {
            Rules::check_pattern(written)?;
            let line = fold_text(written);
            // Where the line is from is the line before folding, which a denial quotes.
            patterns.add_line(Some(written.into()), &line).map_err(|error| error.to_string())?;
            for stem in stems_of(&line) {
                // A slash inside braces or brackets gives half a pattern, which names no folder.
                stems.add_line(None, &format!("/{stem}")).ok();
            }
        }
        let build = |list: GitignoreBuilder| list.build().map_err(|error| format!("{error}; use fewer patterns"));
        Ok(Self { patterns: build(patterns)?, stems: build(stems)? })
    }
}

fn builder() -> GitignoreBuilder {
    let mut builder = GitignoreBuilder::new(".");
    builder.allow_unclosed_class(false);
    builder
}

fn stems_of(line: &str) -> impl Iterator<Item = &str> {
    let body = if line.starts_with('!') { "" } else { line.trim_matches('/') };
    body.match_indices('/').filter_map(|(slash, _)| body.get(..slash)).filter(|stem| *stem != "**")
}

/// One spelling for the names that a case-folding file system takes for the same.
pub fn fold_case(path: &Path) -> Cow<'_, Path> {
    let bytes = path.as_os_str().as_bytes();
    if !bytes.is_ascii() {
        Cow::Owned(PathBuf::from(fold_text(&path.to_string_lossy())))
    } else if bytes.iter().any(u8::is_ascii_uppercase) {
        Cow::Owned(PathBuf::from(OsStr::to_ascii_lowercase(path.as_os_str())))
    } else {
        Cow::Borrowed(path)
    }
}

/// Going through upper case also folds `ſ`, `ß` and ligatures to the ASCII letters that they stand for.
fn fold_text(text: &str) -> String {
    let visible = text.chars().filter(|&character| !is_invisible(character));
    visible.flat_map(char::to_lowercase).flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
}

/// Joiners, direction marks and the like, which some file systems skip when they compare names.
fn is_invisible(character: char) -> bool {
    matches!(
        character,
        '\u{ad}' | '\u{34f}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
            | '\u{fe00}'..='\u{fe0f}' | '\u{feff}'
    )
}
