//! The syntax of a search's `pattern` and `glob`. Only the actuator compiles them.

use globset::{Glob, GlobBuilder};
use grep_regex::RegexMatcherBuilder;

/// The length of a search's `pattern`, and of its `glob`.
pub const PATTERN_BYTES_MAX: usize = 2048;

/// Whether `pattern` parses as a regular expression, in time linear in its length.
///
/// The builder parses the whole text, then expands its classes from left to right, then compiles. The last two steps
/// can take long on a short pattern, so a class that does not exist goes first and ends the build after the parse.
pub(super) fn is_regex(pattern: &str) -> bool {
    pattern.len() <= PATTERN_BYTES_MAX
        && RegexMatcherBuilder::new()
            .build_many(&[r"\p{NoSuchClass}", pattern])
            .is_err_and(|error| error.to_string().ends_with("Unicode property not found"))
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
