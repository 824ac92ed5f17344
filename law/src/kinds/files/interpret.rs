//! From a request's `op` and `args` to an operation, or a denial.

use super::{Cover, Cursor, FileGlob, MATCHES_DEFAULT, MATCHES_MAX, Op, Query, Rules, Span, args, path, pattern};
use crate::kinds::text::excerpt;
use crate::{Denial, Root};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pawl_abi::Reason;
use serde::de::DeserializeOwned;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};

/// What one agent may reach through one `files` domain.
#[derive(Clone, Copy, Debug)]
pub struct Scope<'a> {
    /// The folder that every path stays beneath.
    pub root: &'a Root,
    /// What is hidden and protected there.
    pub rules: &'a Rules,
    /// Whether anything may change.
    pub write: bool,
}

/// Parses `args`, the JSON text of an object, and checks each path by its text against `scope`.
pub fn interpret(op: &str, args: &str, scope: &Scope<'_>) -> Result<Op, Denial> {
    let request = Request { op, args, scope };
    match op {
        "read" => request.read(),
        "write" => request.write(),
        "edit" => request.edit(),
        "list" => request.list(),
        "search" => request.search(),
        "stat" => request.stat(),
        "mkdir" => request.mkdir(),
        "move" => request.rename(),
        "delete" => request.delete(),
        _ => Err(Denial::malformed(format!("unknown op {}", excerpt(op)))),
    }
}

/// What an operation takes its path for. A pattern that ends in a slash matches only folders.
#[derive(Clone, Copy)]
enum Shape {
    File,
    Folder,
    /// Only the actuator can tell, so the path is denied here only if it is covered both ways.
    Either,
}

struct Request<'a> {
    op: &'a str,
    args: &'a str,
    scope: &'a Scope<'a>,
}

impl Request<'_> {
    fn read(&self) -> Result<Op, Denial> {
        let args: args::Read = self.parse()?;
        let span = Span {
            offset: args.offset.unwrap_or(0),
            skip_lines: args.start_line.map_or(0, |line| line.get() - 1),
            length: args.length.map(NonZeroU64::get),
            line_count: args.line_count.map(NonZeroU64::get),
        };
        Ok(Op::Read { path: self.visible(&args.path, Shape::File)?, span })
    }

    fn write(&self) -> Result<Op, Denial> {
        let args: args::Write = self.parse()?;
        let path = self.changeable(&args.path, Shape::File)?;
        if args.path.ends_with('/') {
            return Err(self.malformed("path ends in a slash"));
        }
        let bytes = match (args.content, args.base64) {
            (Some(content), None) => content.into_bytes(),
            (None, Some(encoded)) => STANDARD.decode(encoded).map_err(|_| self.malformed("bad base64"))?,
            _ => return Err(self.malformed("needs exactly one of content and base64")),
        };
        Ok(Op::Write { path, bytes })
    }

    fn edit(&self) -> Result<Op, Denial> {
        let args::Edit { path, old, new, all } = self.parse()?;
        if old.is_empty() {
            return Err(self.malformed("old is empty"));
        }
        Ok(Op::Edit { path: self.changeable(&path, Shape::File)?, old, new, all: all.unwrap_or(false) })
    }

    fn list(&self) -> Result<Op, Denial> {
        let args::List { path, after } = self.parse()?;
        Ok(Op::List { after: self.cursor(after)?, path: self.visible(&path.unwrap_or_default(), Shape::Folder)? })
    }

    fn search(&self) -> Result<Op, Denial> {
        let args::Search { pattern, path, glob, ignore_case, limit, after } = self.parse()?;
        if !pattern::is_regex(&pattern) {
            return Err(self.malformed("pattern is too long, or is not a regular expression"));
        }
        let glob = glob.map(|glob| FileGlob::parse(&glob).ok_or_else(|| self.malformed("bad glob"))).transpose()?;
        let limit = limit.map_or(MATCHES_DEFAULT, NonZeroUsize::get);
        if limit > MATCHES_MAX {
            return Err(self.malformed(&format!("limit is above {MATCHES_MAX}")));
        }
        let query =
            Query { pattern, ignore_case: ignore_case.unwrap_or(false), glob, limit, after: self.cursor(after)? };
        Ok(Op::Search { path: self.visible(&path.unwrap_or_default(), Shape::Either)?, query: Box::new(query) })
    }

    fn stat(&self) -> Result<Op, Denial> {
        let args::PathOnly { path } = self.parse()?;
        Ok(Op::Stat { path: self.visible(&path, Shape::Either)? })
    }

    fn mkdir(&self) -> Result<Op, Denial> {
        let args::PathOnly { path } = self.parse()?;
        Ok(Op::Mkdir { path: self.changeable(&path, Shape::Folder)? })
    }

    fn rename(&self) -> Result<Op, Denial> {
        let args::Move { from, to } = self.parse()?;
        Ok(Op::Move { from: self.removable(&from)?, to: self.removable(&to)?, folder_only: to.ends_with('/') })
    }

    fn delete(&self) -> Result<Op, Denial> {
        let args::Delete { path, recursive } = self.parse()?;
        Ok(Op::Delete { path: self.removable(&path)?, recursive: recursive.unwrap_or(false) })
    }

    fn parse<T: DeserializeOwned>(&self) -> Result<T, Denial> {
        args::parse(self.args).map_err(|fault| self.malformed(&fault))
    }

    fn cursor(&self, after: Option<String>) -> Result<Option<Cursor>, Denial> {
        after.map(|text| Cursor::decode(&text).ok_or_else(|| self.malformed("after is not from a page"))).transpose()
    }

    fn visible(&self, text: &str, shape: Shape) -> Result<PathBuf, Denial> {
        let path = path::beneath(self.scope.root, text).map_err(|(reason, words)| self.deny(reason, words, text))?;
        self.require_clear(Cover::Hidden, &path, shape, text).map(|()| path)
    }

    fn changeable(&self, text: &str, shape: Shape) -> Result<PathBuf, Denial> {
        if !self.scope.write {
            return Err(self.deny(Reason::ReadOnly, "", text));
        }
        let path = self.visible(text, shape)?;
        self.require_clear(Cover::Protected, &path, shape, text).map(|()| path)
    }

    /// A path that may come or go, which the root may not.
    fn removable(&self, text: &str) -> Result<PathBuf, Denial> {
        let path = self.changeable(text, Shape::Either)?;
        if path.as_os_str().is_empty() { Err(self.deny(Reason::Protected, "the root: ", text)) } else { Ok(path) }
    }

    /// Denies `path`, which was written as `text`, if `cover` applies to it.
    fn require_clear(&self, cover: Cover, path: &Path, shape: Shape, text: &str) -> Result<(), Denial> {
        let covering = |is_folder| self.scope.rules.covering(cover, path, is_folder);
        let pattern = match shape {
            Shape::File => covering(false),
            Shape::Folder => covering(true),
            Shape::Either => covering(false).filter(|_| covering(true).is_some()),
        };
        let Some(pattern) = pattern else { return Ok(()) };
        let reason = if cover == Cover::Hidden { Reason::Hidden } else { Reason::Protected };
        Err(Denial::new(reason, format!("{} {}, matched by {pattern:?}", self.op, excerpt(text))))
    }

    fn deny(&self, reason: Reason, words: &str, path: &str) -> Denial {
        Denial::new(reason, format!("{} {words}{}", self.op, excerpt(path)))
    }

    fn malformed(&self, fault: &str) -> Denial {
        Denial::malformed(format!("{}: {fault}", self.op))
    }
}
