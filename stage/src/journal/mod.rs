//! The durable journal beneath the ledger and the frame log: hash-chained batches of records, in segment files.
//!
//! Each segment opens with a snapshot, so a start reads only the last one. `specs/disk.md` has the format.

mod batch;
mod reader;
mod recovery;
mod salvage;
#[cfg(test)]
mod tests;
mod writer;

pub use batch::{Batch, BatchHeader, Head};
pub use reader::{Segment, SegmentReader, Tail, segments};
pub use recovery::{Recovered, is_being_written};
pub use writer::Journal;

use crate::Home;
use crate::disk::{Disk, RealDisk};
use pawl_law::Law;
use std::path::PathBuf;
use std::sync::Arc;

/// Where a journal is kept, and whose it is.
#[derive(Clone)]
pub struct Store {
    /// The disk.
    pub disk: Arc<dyn Disk>,
    /// The folder on it.
    pub folder: PathBuf,
    /// Which journal it is.
    pub format: &'static Format,
    /// The public key of its deployment.
    pub deployment: [u8; 32],
}

impl Store {
    /// The ledger in `home`.
    pub fn ledger(home: &Home, law: &Law) -> Self {
        Self { disk: Arc::new(RealDisk), folder: home.ledger(), format: &LEDGER, deployment: law.deployment }
    }

    /// The frame log in `home`.
    pub fn frame_log(home: &Home, law: &Law) -> Self {
        Self { folder: home.frames(), format: &FRAME_LOG, ..Self::ledger(home, law) }
    }

    /// Its segments, oldest first.
    pub fn segments(&self) -> std::io::Result<Vec<Segment>> {
        reader::segments_on(&*self.disk, &self.folder, self.format)
    }
}

/// Which journal a folder holds.
#[derive(Debug, PartialEq, Eq)]
pub struct Format {
    /// Starts each segment.
    pub magic: [u8; 8],
    /// The format's version.
    pub version: u64,
    /// Ends each segment's name.
    pub extension: &'static str,
    /// What to call it in a message.
    pub noun: &'static str,
    /// How much a segment holds, after its snapshot, before the next begins. It bounds the time to start.
    pub segment_bytes: u64,
    /// Whether a segment stays once the next has begun.
    pub keeps_history: bool,
}

/// The shield's journal.
pub const LEDGER: Format = Format {
    magic: *b"PAWLLEDG",
    version: 1,
    extension: "ledger",
    noun: "ledger",
    segment_bytes: 4 << 20,
    keeps_history: false,
};

/// The actuator's journal.
pub const FRAME_LOG: Format = Format {
    magic: *b"PAWLFRAM",
    version: 1,
    extension: "log",
    noun: "frame log",
    segment_bytes: 16 << 20,
    keeps_history: true,
};
