//! The durable journal beneath the ledger and the frame log: hash-chained batches of records, in segment files.
//!
//! Each segment opens with a snapshot, so a start reads only the last one. `specs/disk.md` has the format.

mod batch;
mod reader;
mod recovery;
#[cfg(test)]
mod tests;
mod writer;

pub use batch::{Batch, BatchHeader, Head};
pub use reader::{Segment, SegmentReader, Tail, segments};
pub use recovery::{Recovered, is_being_written};
pub use writer::{Journal, write_new};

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
    segment_bytes: 8 << 20,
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
