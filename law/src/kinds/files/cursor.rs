//! Where the last page of a `list` or a `search` ended.

use super::PATH_BYTES_MAX;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The length of an encoded cursor.
pub(super) const CURSOR_BYTES_MAX: usize = (size_of::<u64>() + PATH_BYTES_MAX).div_ceil(3) * 4;

/// The last item of a page. It is only ever compared, never opened, so a forged one gains nothing.
///
/// Agents see it encoded, because a name need not be UTF-8.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cursor {
    /// The entry's name, or the matching file's path.
    pub path: PathBuf,
    /// The matching line, or 0 in a `list`.
    pub line: u64,
}

impl Cursor {
    /// The value of `after`.
    pub fn encode(&self) -> String {
        URL_SAFE_NO_PAD.encode([&self.line.to_le_bytes(), self.path.as_os_str().as_bytes()].concat())
    }

    pub(super) fn decode(text: &str) -> Option<Self> {
        if text.len() > CURSOR_BYTES_MAX {
            return None;
        }
        let bytes = URL_SAFE_NO_PAD.decode(text).ok()?;
        let (line, path) = bytes.split_first_chunk()?;
        Some(Self { path: OsStr::from_bytes(path).into(), line: u64::from_le_bytes(*line) })
    }
}
