//! An operation that the law allows.

use super::{Cursor, FileGlob};
use crate::kinds::text::printable;
use std::path::{Path, PathBuf};

/// The matches on one page of a search that gives no `limit`.
pub const MATCHES_DEFAULT: usize = 500;
/// The largest `limit` of a search.
pub const MATCHES_MAX: usize = 10_000;

/// One operation. Its paths are relative to the root and hold no `.` or `..`; the root itself is the empty path.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "fields are named after the arguments, which `tools` describes")]
pub enum Op {
    /// Return part or all of a file.
    Read { path: PathBuf, span: Span },
    /// Create or replace a file.
    Write { path: PathBuf, bytes: Vec<u8> },
    /// Replace text in a file.
    Edit { path: PathBuf, old: String, new: String, all: bool },
    /// Name a folder's entries.
    List { path: PathBuf, after: Option<Cursor> },
    /// Find lines in a file, or beneath a folder.
    Search { path: PathBuf, query: Box<Query> },
    /// Describe a file, folder or link.
    Stat { path: PathBuf },
    /// Make a folder and its parents.
    Mkdir { path: PathBuf },
    /// Rename. `folder_only` is set when `to` was written with a slash at its end.
    Move { from: PathBuf, to: PathBuf, folder_only: bool },
    /// Remove a file, link or folder.
    Delete { path: PathBuf, recursive: bool },
    /// Another operation, whose links may lead only to these paths and beneath them.
    Within { paths: Vec<PathBuf>, op: Box<Op> },
}

/// The part of a file that a `read` asks for. It ends at whichever of `length` and `line_count` comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// Bytes to skip.
    pub offset: u64,
    /// Lines to skip after those.
    pub skip_lines: u64,
    /// The most bytes to return.
    pub length: Option<u64>,
    /// The most lines to return.
    pub line_count: Option<u64>,
}

/// What a `search` looks for.
#[derive(Clone, Debug)]
pub struct Query {
    /// A regular expression that parses. It may still be too large to compile.
    pub pattern: String,
    /// Whether case is ignored.
    pub ignore_case: bool,
    /// Which files to look at.
    pub glob: Option<FileGlob>,
    /// The most matches on the page, from 1 to [`MATCHES_MAX`].
    pub limit: usize,
    /// Where the last page ended.
    pub after: Option<Cursor>,
}

impl Op {
    /// One line for the frame log: the operation and its paths, and never text that is or may be in a file.
    pub fn summary(&self) -> String {
        match self {
            Self::Read { path, .. } => format!("read {}", shown(path)),
            Self::Write { path, bytes } => format!("write {} ({} bytes)", shown(path), bytes.len()),
            Self::Edit { path, .. } => format!("edit {}", shown(path)),
            Self::List { path, .. } => format!("list {}", shown(path)),
            Self::Search { path, .. } => format!("search {}", shown(path)),
            Self::Stat { path } => format!("stat {}", shown(path)),
            Self::Mkdir { path } => format!("mkdir {}", shown(path)),
            Self::Move { from, to, .. } => format!("move {} to {}", shown(from), shown(to)),
            Self::Delete { path, recursive: false } => format!("delete {}", shown(path)),
            Self::Delete { path, recursive: true } => format!("delete {} (recursive)", shown(path)),
            Self::Within { op, .. } => op.summary(),
        }
    }
}

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}
