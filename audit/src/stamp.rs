//! Telling that a file has not changed, without reading it.

use std::fmt::{self, Display};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

/// Longer than the tick of any file system's clock. A younger file could change again and keep its time.
pub(crate) const SETTLING: Duration = Duration::from_secs(2);

/// No write leaves this as it was: unlike the time of modification, that of the last change cannot be set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub file: (u64, u64),
    bytes: u64,
    changed_ns: i128,
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        let changed_ns = i128::from(file.ctime()) * 1_000_000_000 + i128::from(file.ctime_nsec());
        Self { file: (file.dev(), file.ino()), bytes: file.len(), changed_ns }
    }

    /// Whether the next write is sure to change it.
    pub fn is_settled(&self) -> bool {
        self.changed_ns.abs_diff(i128::from(pawl_stage::now_us()) * 1000) >= SETTLING.as_nanos()
    }
}

/// Without the device, whose number a reboot may change.
impl Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.file.1, self.bytes, self.changed_ns)
    }
}

/// The stamp as text, if it is settled.
pub(crate) fn settled_stamp(file: &Metadata) -> Option<String> {
    Some(Stamp::of(file)).filter(Stamp::is_settled).map(|stamp| stamp.to_string())
}
