//! Telling that a file has not changed, without reading it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

/// Longer than the tick of any file system's clock. A younger file could change again and keep its time.
pub(super) const SETTLING: Duration = Duration::from_secs(2);

pub(super) fn stamp(file: &Metadata) -> String {
    format!("{} {} {}.{}", file.ino(), file.len(), file.mtime(), file.mtime_nsec())
}

/// The stamp, if the next write is sure to change it.
pub(super) fn settled_stamp(file: &Metadata) -> Option<String> {
    let distance = file.modified().ok()?.elapsed().unwrap_or_else(|ahead| ahead.duration());
    (distance >= SETTLING).then(|| stamp(file))
}
