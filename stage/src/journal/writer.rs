//! Appending to a journal. After any error the stage exits: a failed sync is never retried.

use super::batch::{self, Head, SegmentHeader};
use super::{Format, Segment};
use crate::{Fault, OrFault};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use zerocopy::IntoBytes;

/// Zeros written ahead of the last batch. A sync inside them changes no metadata, which halves its cost.
const ZEROS_AHEAD_BYTES: usize = 256 << 10;

pub(super) struct Position {
    pub offset: u64,
    pub opening_end: u64,
    pub head: Head,
}

/// A journal, locked and open for writing.
pub struct Journal {
    _lock: File,
    pub(super) folder: PathBuf,
    pub(super) format: &'static Format,
    deployment: [u8; 32],
    segment: Segment,
    file: File,
    file_bytes: u64,
    position: Position,
    durable: u64,
    buffer: Vec<u8>,
}

/// Puts `bytes` at `path`, whole or not at all, durably, for the owner alone.
pub fn write_new(path: &Path, bytes: &[u8]) -> io::Result<File> {
    let partial = path.with_added_extension("partial");
    fs::remove_file(&partial)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&partial)?;
    file.write_all(bytes)?;
    file.sync_all()?;
    fs::rename(&partial, path)?;
    File::open(path.parent().unwrap_or(path))?.sync_all()?;
    Ok(file)
}

fn write_segment(
    path: &Path,
    format: &Format,
    deployment: &[u8; 32],
    head: Head,
    time_us: u64,
    opening: &[u8],
) -> io::Result<(File, Position)> {
    let mut bytes =
        SegmentHeader { magic: format.magic, version: format.version, deployment: *deployment }.as_bytes().to_vec();
    let head = batch::encode(&mut bytes, deployment, head, head.batches, time_us, opening);
    Ok((write_new(path, &bytes)?, Position { offset: bytes.len() as u64, opening_end: bytes.len() as u64, head }))
}

impl Journal {
    /// Starts a journal in the empty `folder`, with `opening` as its first batch.
    pub fn create(
        folder: &Path,
        format: &Format,
        deployment: &[u8; 32],
        time_us: u64,
        opening: &[u8],
    ) -> io::Result<()> {
        if !super::segments(folder, format)?.is_empty() {
            return Err(io::Error::new(io::ErrorKind::AlreadyExists, format!("it already holds a {}", format.noun)));
        }
        write_segment(&Segment::numbered(folder, format, 1).path, format, deployment, Head::default(), time_us, opening)
            .map(drop)
    }

    pub(super) fn at(
        lock: File,
        folder: &Path,
        format: &'static Format,
        deployment: &[u8; 32],
        segment: Segment,
        position: Position,
    ) -> io::Result<Self> {
        let file = File::options().write(true).open(&segment.path)?;
        Ok(Self {
            _lock: lock,
            folder: folder.to_owned(),
            format,
            deployment: *deployment,
            segment,
            file_bytes: file.metadata()?.len(),
            file,
            durable: position.head.batches,
            position,
            buffer: Vec::new(),
        })
    }

    /// The chain so far.
    pub fn head(&self) -> Head {
        self.position.head
    }

    fn checked<T>(&self, result: io::Result<T>) -> Result<T, Fault> {
        result.or_lasting(format_args!(
            "cannot write the {} in {:?} (mend the disk, then start again)",
            self.format.noun, self.folder
        ))
    }

    /// Writes `records` as one batch. It survives a kill at once, and a power cut after [`Journal::sync`].
    pub fn append(&mut self, time_us: u64, records: &[u8]) -> Result<(), Fault> {
        let Position { offset, head, .. } = self.position;
        self.buffer.clear();
        self.position.head = batch::encode(&mut self.buffer, &self.deployment, head, self.durable, time_us, records);
        self.position.offset += self.buffer.len() as u64;
        if self.position.offset > self.file_bytes {
            self.buffer.resize(self.buffer.len() + ZEROS_AHEAD_BYTES, 0);
            self.file_bytes = offset + self.buffer.len() as u64;
        }
        self.checked(self.file.write_all_at(&self.buffer, offset))
    }

    /// Waits until every batch is on disk.
    pub fn sync(&mut self) -> Result<(), Fault> {
        if self.durable < self.position.head.batches {
            self.checked(self.file.sync_data())?;
            self.durable = self.position.head.batches;
        }
        Ok(())
    }

    /// Whether it is time for the next segment. A large snapshot is never more than half of one.
    pub fn is_full(&self) -> bool {
        self.position.offset - self.position.opening_end >= self.format.segment_bytes.max(self.position.opening_end)
    }

    /// Ends this segment and starts the next, with `opening` as its first batch. All is on disk afterwards.
    pub fn roll(&mut self, time_us: u64, opening: &[u8]) -> Result<(), Fault> {
        self.trim()?;
        let next = Segment::numbered(&self.folder, self.format, self.segment.number + 1);
        (self.file, self.position) =
            self.checked(write_segment(&next.path, self.format, &self.deployment, self.head(), time_us, opening))?;
        (self.file_bytes, self.durable) = (self.position.offset, self.position.head.batches);
        let ended = std::mem::replace(&mut self.segment, next);
        self.retire(&ended)
    }

    pub(super) fn retire(&self, segment: &Segment) -> Result<(), Fault> {
        if self.format.keeps_history { Ok(()) } else { self.checked(fs::remove_file(&segment.path)) }
    }

    /// Cuts the file at its last batch, and syncs it.
    pub fn trim(&mut self) -> Result<(), Fault> {
        self.checked(self.file.set_len(self.position.offset).and_then(|()| self.file.sync_all()))?;
        (self.file_bytes, self.durable) = (self.position.offset, self.position.head.batches);
        Ok(())
    }
}
