//! The syntax of a search's `pattern` and `glob`. Only the actuator compiles them.

use globset::{Glob, GlobBuilder};

/// The length of a search's `pattern`, and of its `glob`.
pub const PATTERN_BYTES_MAX: usize = 2048;

/// Whether `pattern` parses as a regular expression. Unlike compiling it, that takes time linear in its length.
pub(super) fn is_regex(pattern: &str) -> bool {
    pattern.len() <= PATTERN_BYTES_MAX && regex_syntax::ast::parse::Parser::new().parse(pattern).is_ok()
}

/// Which files a search looks at.
#[derive(Clone, Debug)]
pub struct FileGlob {
    /// Matches a relative path. One written without a slash matches a name at any depth.
    pub glob: Glob,
    /// It began with `!`, so it names the files to leave out.
    pub negated: bool,
}

impl FileGlob {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let body = text.strip_prefix('!').unwrap_or(text);
        if body.is_empty() || text.len() > PATTERN_BYTES_MAX || text.contains('\0') {
            return None;
        }
        let anywhere = if body.trim_end_matches('/').contains('/') { "" } else { "**/" };
        let beneath = if body.ends_with('/') { "**" } else { "" };
        let anchored = body.trim_start_matches("./").trim_start_matches('/');
        let glob = GlobBuilder::new(&format!("{anywhere}{anchored}{beneath}")).literal_separator(true).build().ok()?;
        Some(Self { glob, negated: text.starts_with('!') })
    }
}
