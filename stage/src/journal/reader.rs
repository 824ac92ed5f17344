//! Reading segments, whether or not they are being written.

use super::Format;
use super::batch::{Batch, BatchHeader, Head, SegmentHeader, whole_batches};
use crate::disk::{Disk, DiskFile, RealDisk};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use zerocopy::{FromZeros, IntoBytes};

const READ_BYTES: usize = 256 << 10;

/// One file of a journal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Segment {
    /// From 1.
    pub number: u64,
    /// The file.
    pub path: PathBuf,
}

impl Segment {
    /// The segment with this number, which need not exist.
    pub fn numbered(folder: &Path, format: &Format, number: u64) -> Self {
        Self { number, path: folder.join(format!("{number:010}.{}", format.extension)) }
    }
}

/// The segments in `folder`, oldest first.
pub fn segments(folder: &Path, format: &Format) -> io::Result<Vec<Segment>> {
    segments_on(&RealDisk, folder, format)
}

pub(super) fn segments_on(disk: &dyn Disk, folder: &Path, format: &Format) -> io::Result<Vec<Segment>> {
    let mut segments = Vec::new();
    for path in disk.list(folder)? {
        let number = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
        segments
            .extend(number.map(|number| Segment::numbered(folder, format, number)).filter(|found| found.path == path));
    }
    segments.sort_unstable();
    Ok(segments)
}

/// What follows the last whole batch of a segment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tail {
    /// Nothing, or the zeros that are written ahead.
    Empty,
    /// A whole batch, written since the last look. Read on.
    Grown,
    /// Bytes that nothing shows to have been synced, less trailing zeros: what a crash leaves.
    Unfinished(Vec<u8>),
    /// What no crash leaves.
    Damaged(&'static str),
}

/// Reads one segment's batches in order, holding one at a time in memory.
pub struct SegmentReader {
    file: Box<dyn DiskFile>,
    deployment: [u8; 32],
    head: Option<Head>,
    /// Where the next batch starts.
    offset: u64,
    /// From `start` on, the file's bytes from `offset` on.
    buffer: Vec<u8>,
    start: usize,
}

impl SegmentReader {
    /// Opens a segment and checks its header.
    pub fn open(path: &Path, format: &Format) -> io::Result<Self> {
        Self::new(Box::new(File::open(path)?), format)
    }

    /// The same, for a file that is open.
    pub fn new(file: Box<dyn DiskFile>, format: &Format) -> io::Result<Self> {
        let mut header = SegmentHeader::new_zeroed();
        if file.fill_at(header.as_mut_bytes(), 0)? < size_of::<SegmentHeader>() || header.magic != format.magic {
            return Err(io::Error::other(format!("it does not start as a {} does", format.noun)));
        }
        if header.version != format.version {
            let version = header.version;
            return Err(io::Error::other(format!("its format version, {version}, is damaged or from a later release")));
        }
        let offset = size_of::<SegmentHeader>() as u64;
        Ok(Self { file, deployment: header.deployment, head: None, offset, buffer: Vec::new(), start: 0 })
    }

    /// The public key of the deployment that wrote it.
    pub fn deployment(&self) -> &[u8; 32] {
        &self.deployment
    }

    /// Where the next batch starts.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The chain so far, once a batch has been read.
    pub fn head(&self) -> Option<Head> {
        self.head
    }

    /// Makes sure that what has been read would survive a power cut.
    pub fn sync(&self) -> io::Result<()> {
        self.file.sync()
    }

    /// The next batch, if it is whole and follows the one before. After `None`, a later call looks afresh.
    ///
    /// A segment's first batch has none before it here: the caller compares [`Batch::before`].
    pub fn next_batch(&mut self) -> io::Result<Option<Batch<'_>>> {
        self.fill(size_of::<BatchHeader>())?;
        let size = Batch::size(self.buffer.split_at(self.start).1).unwrap_or(0);
        self.fill(size)?;
        let batch = Batch::decode(self.buffer.split_at(self.start).1, &self.deployment);
        let batch = batch.filter(|batch| self.head.is_none_or(|head| head == batch.before()));
        match batch {
            Some(batch) => {
                (self.head, self.offset, self.start) =
                    (Some(batch.after()), self.offset + size as u64, self.start + size)
            }
            None => self.start = self.buffer.len(),
        }
        Ok(batch)
    }

    fn fill(&mut self, bytes: usize) -> io::Result<()> {
        if self.buffer.len() - self.start < bytes {
            self.buffer.drain(..std::mem::take(&mut self.start));
            read_more(&*self.file, self.offset, &mut self.buffer, bytes.max(READ_BYTES))?;
        }
        Ok(())
    }

    fn rest(&self) -> io::Result<Vec<u8>> {
        let mut rest = Vec::new();
        read_more(&*self.file, self.offset, &mut rest, usize::MAX).map(|()| rest)
    }

    /// Says what lies where [`SegmentReader::next_batch`] found no batch.
    pub fn tail(&mut self) -> io::Result<Tail> {
        let Some(head) = self.head else { return Ok(Tail::Damaged("the batch that opens the segment is damaged")) };
        let tail = classify(self.rest()?, head, &self.deployment);
        // A read can overtake a writer and see a later batch without this one, so look once more.
        let has_grown = tail != Tail::Empty && classify(self.rest()?, head, &self.deployment) == Tail::Grown;
        Ok(if has_grown { Tail::Grown } else { tail })
    }
}

/// Grows `buffer`, which holds the file's bytes from `offset` on, to `bytes` or to the end of the file.
fn read_more(file: &dyn DiskFile, offset: u64, buffer: &mut Vec<u8>, bytes: usize) -> io::Result<()> {
    let held = buffer.len();
    buffer.resize(bytes.min(file.size()?.saturating_sub(offset) as usize).max(held), 0);
    let read = file.fill_at(buffer.split_at_mut(held).1, offset + held as u64)?;
    buffer.truncate(held + read);
    Ok(())
}

fn classify(mut rest: Vec<u8>, head: Head, deployment: &[u8; 32]) -> Tail {
    let Some(last_set) = rest.iter().rposition(|&byte| byte != 0) else { return Tail::Empty };
    let follows = Batch::decode(&rest, deployment).map(|batch| batch.before() == head);
    let was_synced = || whole_batches(&rest, deployment).any(|batch| batch.header.durable > head.batches);
    match follows {
        Some(true) => Tail::Grown,
        Some(false) => {
            Tail::Damaged("a batch does not follow the one before it: batches were removed, moved or rewritten")
        }
        None if was_synced() => Tail::Damaged("a batch that had reached the disk no longer matches its hash"),
        None => {
            rest.truncate(last_set + 1);
            Tail::Unfinished(rest)
        }
    }
}
