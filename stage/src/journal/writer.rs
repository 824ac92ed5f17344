//! Appending to a journal. After any error the stage exits: a failed sync is never retried.

use super::batch::{self, Head, SegmentHeader};
use super::{Segment, Store};
use crate::disk::DiskFile;
use crate::{Fault, OrFault};
use std::io;
use zerocopy::IntoBytes;

/// Zeros written ahead of the last batch. A sync inside them changes no metadata, which halves its cost.
const ZEROS_AHEAD_BYTES: u64 = 256 << 10;

pub(super) struct Position {
    pub offset: u64,
    pub opening_end: u64,
    pub head: Head,
}

/// A journal, locked and open for writing.
pub struct Journal {
    pub(super) store: Store,
    _lock: Box<dyn Send>,
    segment: Segment,
    file: Box<dyn DiskFile>,
    file_bytes: u64,
    position: Position,
    durable: u64,
    buffer: Vec<u8>,
}

impl Store {
    /// Starts the journal, in a folder that holds none, with `opening` as its first batch.
    pub fn create(&self, time_us: u64, opening: &[u8]) -> io::Result<()> {
        if !self.segments()?.is_empty() {
            return Err(io::Error::new(
                io::ErrorKind::AlreadyExists,
                format!("it already holds a {}", self.format.noun),
            ));
        }
        self.write_segment(&Segment::numbered(&self.folder, self.format, 1), Head::default(), time_us, opening)
            .map(drop)
    }

    fn write_segment(
        &self,
        segment: &Segment,
        head: Head,
        time_us: u64,
        opening: &[u8],
    ) -> io::Result<(Box<dyn DiskFile>, Position)> {
        let header =
            SegmentHeader { magic: self.format.magic, version: self.format.version, deployment: self.deployment };
        let mut bytes = header.as_bytes().to_vec();
        let head = batch::encode(&mut bytes, &self.deployment, head, head.batches, time_us, opening);
        let end = bytes.len() as u64;
        Ok((self.disk.write_new(&segment.path, &bytes)?, Position { offset: end, opening_end: end, head }))
    }
}

impl Journal {
    pub(super) fn at(store: Store, lock: Box<dyn Send>, segment: Segment, position: Position) -> io::Result<Self> {
        let (file, durable) = (store.disk.open(&segment.path)?, position.head.batches);
        Ok(Self { store, _lock: lock, segment, file_bytes: file.size()?, file, position, durable, buffer: Vec::new() })
    }

    /// The chain so far.
    pub fn head(&self) -> Head {
        self.position.head
    }

    fn checked<T>(&self, result: io::Result<T>) -> Result<T, Fault> {
        let Store { folder, format, .. } = &self.store;
        result.or_lasting(format_args!(
            "cannot write the {} in {folder:?} (mend the disk, then start again)",
            format.noun
        ))
    }

    /// Writes `records` as one batch. It survives a kill at once, and a power cut after [`Journal::sync`].
    pub fn append(&mut self, time_us: u64, records: &[u8]) -> Result<(), Fault> {
        let Position { offset, head, .. } = self.position;
        self.buffer.clear();
        self.position.head =
            batch::encode(&mut self.buffer, &self.store.deployment, head, self.durable, time_us, records);
        self.position.offset += self.buffer.len() as u64;
        if self.position.offset > self.file_bytes {
            self.buffer.resize(self.buffer.len() + self.store.disk.scaled(ZEROS_AHEAD_BYTES) as usize, 0);
            self.file_bytes = offset + self.buffer.len() as u64;
        }
        self.checked(self.file.write_all_at(&self.buffer, offset))
    }

    /// Waits until every batch is on disk.
    pub fn sync(&mut self) -> Result<(), Fault> {
        if self.durable < self.position.head.batches {
            self.checked(self.file.sync())?;
            self.durable = self.position.head.batches;
        }
        Ok(())
    }

    /// Whether it is time for the next segment. A large snapshot is never more than half of one.
    pub fn is_full(&self) -> bool {
        let Position { offset, opening_end, .. } = self.position;
        offset - opening_end >= self.store.disk.scaled(self.store.format.segment_bytes).max(opening_end)
    }

    /// Ends this segment and starts the next, with `opening` as its first batch. All is on disk afterwards.
    pub fn roll(&mut self, time_us: u64, opening: &[u8]) -> Result<(), Fault> {
        self.trim()?;
        let next = Segment::numbered(&self.store.folder, self.store.format, self.segment.number + 1);
        (self.file, self.position) = self.checked(self.store.write_segment(&next, self.head(), time_us, opening))?;
        (self.file_bytes, self.durable) = (self.position.offset, self.position.head.batches);
        let ended = std::mem::replace(&mut self.segment, next);
        self.retire(&ended)
    }

    pub(super) fn retire(&self, segment: &Segment) -> Result<(), Fault> {
        if self.store.format.keeps_history { Ok(()) } else { self.checked(self.store.disk.remove(&segment.path)) }
    }

    /// Cuts the file at its last batch, and syncs it.
    pub fn trim(&mut self) -> Result<(), Fault> {
        self.checked(self.file.set_size(self.position.offset).and_then(|()| self.file.sync()))?;
        (self.file_bytes, self.durable) = (self.position.offset, self.position.head.batches);
        Ok(())
    }
}
