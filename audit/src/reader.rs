//! Reading a journal as one chain across its segments, whether or not it is being written.

use crate::{Error, Place};
use pawl_abi::Digest;
use pawl_abi::disk::LogEntry;
use pawl_abi::item::{Item, PREFIX_BYTES};
use pawl_stage::journal::{self, Batch, BatchHeader, Format, Head, Segment, SegmentReader, Tail, is_being_written};
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// The segments in `folder`, oldest first. There is at least one.
pub(crate) fn segments(folder: &Path, format: &Format) -> Result<Vec<Segment>, Error> {
    let missing = format!("there is no {} in {folder:?}: check the path or `--home`, or restore it", format.noun);
    match journal::segments(folder, format) {
        Ok(segments) if !segments.is_empty() => Ok(segments),
        Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::unopened(folder, error)),
        _ => Err(Error::new(missing)),
    }
}

fn place(segment: &Segment, record: u64, offset: u64) -> Place {
    Place { record, file: segment.path.display().to_string(), offset }
}

/// A batch, and where it lies.
pub(crate) struct Located<'a> {
    pub batch: Batch<'a>,
    pub segment: &'a Segment,
    pub offset: u64,
    pub opens_segment: bool,
    /// The public key in the segment's header.
    pub deployment: &'a [u8; 32],
}

/// A record of a batch, and where it lies.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    pub item: Item<'a>,
    pub number: u64,
    segment: &'a Segment,
    offset: u64,
}

impl<'a> Located<'a> {
    pub fn records(&self) -> impl Iterator<Item = Record<'a>> + use<'a> {
        let (segment, mut number) = (self.segment, self.batch.header.records_before);
        let mut end = self.offset + size_of::<BatchHeader>() as u64;
        self.batch.items().map(move |item| {
            let offset = end;
            (number, end) = (number.saturating_add(1), end + (PREFIX_BYTES + item.body.len()) as u64);
            Record { item, number, segment, offset }
        })
    }

    /// Blames the batch as a whole.
    pub fn fault(&self, why: impl ToString) -> Error {
        Error::at(place(self.segment, self.batch.header.records_before.saturating_add(1), self.offset), why)
    }
}

impl<'a> Record<'a> {
    /// What it says, as a record of the frame log.
    pub fn entry(&self) -> Result<LogEntry<'a>, Error> {
        LogEntry::decode(self.item).ok_or_else(|| self.fault("it is no record of the frame log"))
    }

    pub fn fault(&self, why: impl ToString) -> Error {
        Error::at(place(self.segment, self.number, self.offset), why)
    }
}

/// How a journal ends.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// With a whole batch, or with one that a live writer has in hand.
    Whole,
    /// With part of a batch that nobody is writing.
    Unfinished(Error),
}

impl Ending {
    pub fn require_whole(self) -> Result<(), Error> {
        if let Self::Unfinished(error) = self { Err(error) } else { Ok(()) }
    }
}

/// Holds one batch at a time in memory.
pub(crate) struct JournalReader {
    folder: PathBuf,
    format: &'static Format,
    segment: Segment,
    reader: SegmentReader,
    /// Where the segment before this one ended, if it was read.
    before: Option<Head>,
    last_listed: u64,
}

impl JournalReader {
    /// Starts at the oldest segment in `folder`.
    pub fn whole(folder: &Path, format: &'static Format) -> Result<Self, Error> {
        Self::latest(folder, format, usize::MAX)
    }

    /// Starts at the oldest of the last `count` segments.
    pub fn latest(folder: &Path, format: &'static Format, count: usize) -> Result<Self, Error> {
        let listed = segments(folder, format)?;
        let mut chosen = listed.iter().rev().take(count).map(|segment| segment.number);
        let last_listed = chosen.next().unwrap_or(1);
        Self::at(folder, format, chosen.next_back().unwrap_or(last_listed), last_listed)
    }

    /// Starts at the segment with this number.
    pub fn starting_at(folder: &Path, format: &'static Format, number: u64) -> Result<Self, Error> {
        let last_listed = segments(folder, format)?.last().map_or(0, |last| last.number);
        Self::at(folder, format, number, last_listed)
    }

    fn at(folder: &Path, format: &'static Format, number: u64, last_listed: u64) -> Result<Self, Error> {
        let segment = Segment::numbered(folder, format, number);
        let reader = open(&segment, format, None)?;
        Ok(Self { folder: folder.to_owned(), format, segment, reader, before: None, last_listed })
    }

    /// Starts after the batch of `segment` that has this hash, if an unbroken chain leads to it.
    pub fn after(
        folder: &Path,
        format: &'static Format,
        segment: &Segment,
        hash: &Digest,
    ) -> Result<Option<Self>, Error> {
        let mut journal = match Self::starting_at(folder, format, segment.number) {
            Err(error) if error.place.is_some() => return Ok(None),
            opened => opened?,
        };
        while let Some(batch) = journal.reader.next_batch().map_err(|error| Error::unreadable(&segment.path, error))? {
            if batch.hash == *hash {
                return Ok(Some(journal));
            }
        }
        Ok(None)
    }

    /// The public key in the header of the segment in hand.
    pub fn deployment(&self) -> &[u8; 32] {
        self.reader.deployment()
    }

    /// How much of that segment has been read.
    pub fn offset(&self) -> u64 {
        self.reader.offset()
    }

    /// Whether the file of that name still has the last batch where it was read.
    pub fn is_in_place(&self) -> bool {
        let (mut hash, at) = (Digest::default(), self.offset().saturating_sub(size_of::<Digest>() as u64));
        File::open(&self.segment.path).and_then(|file| file.read_exact_at(&mut hash, at)).is_ok()
            && hash == self.head().hash
    }

    /// The chain so far.
    pub fn head(&self) -> Head {
        self.reader.head().or(self.before).unwrap_or_default()
    }

    /// Blames whatever should come next.
    pub fn fault(&self, why: impl ToString) -> Error {
        Error::at(place(&self.segment, self.head().records.saturating_add(1), self.reader.offset()), why)
    }

    /// Makes sure that what has been read would survive a power cut. Ended segments already would.
    pub fn sync(&self) -> Result<(), Error> {
        match self.reader.sync() {
            Err(error) if !matches!(error.kind(), ErrorKind::ReadOnlyFilesystem | ErrorKind::InvalidInput) => {
                Err(Error::new(format!("cannot sync {:?}: {error}", self.segment.path)))
            }
            _ => Ok(()),
        }
    }

    /// Visits at least every batch that was written before the call. A later call goes on from there.
    pub fn read<E: From<Error>>(&mut self, mut visit: impl FnMut(&Located<'_>) -> Result<(), E>) -> Result<Ending, E> {
        let mut was_unfinished = false;
        loop {
            // Looked for first: once the next segment exists, this one no longer changes.
            let next = Segment::numbered(&self.folder, self.format, self.segment.number.saturating_add(1));
            let has_ended = next != self.segment && next.path.exists();
            self.drain(&mut visit)?;
            let tail = self.reader.tail().map_err(|error| Error::unreadable(&self.segment.path, error))?;
            match tail {
                Tail::Damaged(why) => return Err(self.fault(why).into()),
                _ if has_ended => self.enter(next)?,
                _ if self.segment.number < self.last_listed => {
                    return Err(self.fault(format!("the next segment, {:?}, is missing", next.path)).into());
                }
                _ if next != self.segment && next.path.exists() => {}
                Tail::Empty => return Ok(Ending::Whole),
                _ if is_being_written(&self.folder) => return Ok(Ending::Whole),
                Tail::Unfinished(_) if was_unfinished => return Ok(Ending::Unfinished(self.unfinished())),
                // The writer may have finished the batch, and stopped, since the look at the tail.
                Tail::Unfinished(_) => was_unfinished = true,
                Tail::Grown => {}
            }
        }
    }

    fn unfinished(&self) -> Error {
        let noun = self.format.noun;
        self.fault(format!(
            "the last batch of the {noun} is unfinished or damaged. If a crash left it, a start (`pawl up`) will set it aside"
        ))
    }

    fn drain<E: From<Error>>(&mut self, visit: &mut impl FnMut(&Located<'_>) -> Result<(), E>) -> Result<(), E> {
        let (segment, deployment) = (&self.segment, &{ *self.reader.deployment() });
        loop {
            let (offset, opens_segment) = (self.reader.offset(), self.reader.head().is_none());
            let batch = self.reader.next_batch().map_err(|error| Error::unreadable(&segment.path, error))?;
            let Some(batch) = batch else { return Ok(()) };
            if opens_segment {
                let is_first = batch.before() == Head::default();
                if is_first != (segment.number == 1) || self.before.is_some_and(|before| before != batch.before()) {
                    let record = self.before.unwrap_or(batch.before()).records.saturating_add(1);
                    let why = "the segment does not follow the one before it: one was cut, renamed or replaced";
                    return Err(Error::at(place(segment, record, offset), why).into());
                }
            }
            visit(&Located { batch, segment, offset, opens_segment, deployment })?;
        }
    }

    fn enter(&mut self, next: Segment) -> Result<(), Error> {
        // A ledger's ended segment may be gone by now.
        if self.segment.path.metadata().is_ok_and(|file| file.len() != self.reader.offset()) {
            return Err(self.fault("the segment has ended, yet bytes that are no whole batch follow here"));
        }
        self.before = self.reader.head();
        (self.reader, self.segment) = (open(&next, self.format, self.before)?, next);
        Ok(())
    }
}

fn open(segment: &Segment, format: &Format, before: Option<Head>) -> Result<SegmentReader, Error> {
    SegmentReader::open(&segment.path, format).map_err(|error| match error.raw_os_error() {
        Some(_) => Error::unopened(&segment.path, error),
        None => Error::at(place(segment, before.unwrap_or_default().records.saturating_add(1), 0), error),
    })
}
