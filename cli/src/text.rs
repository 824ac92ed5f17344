//! Wording that several commands share.

use pawl_audit::text::Escaped;
use std::fmt::Display;
use std::io::{self, Write};

/// Of an agent's or a publisher's text in a list, so that none can push the facts out of sight.
const SHOWN_CHARACTERS_MAX: usize = 200;

/// Tells the user, in one write, since the stages may share standard error.
pub fn try_remark(line: impl Display) -> io::Result<()> {
    io::stderr().write_all(format!("pawl: {}\n", Escaped(line)).as_bytes())
}

/// The same, where it does not matter if nobody hears.
pub fn remark(line: impl Display) {
    let _ = try_remark(line);
}

/// The start of `text`, escaped.
pub fn abridged(text: &str) -> Escaped<String> {
    let more = if text.chars().nth(SHOWN_CHARACTERS_MAX).is_some() { "…" } else { "" };
    Escaped(format!("{text:.SHOWN_CHARACTERS_MAX$}{more}"))
}

/// `count` and `noun`, in the plural if need be.
pub fn counted(count: impl Into<u128>, noun: &str) -> String {
    let count = count.into();
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
