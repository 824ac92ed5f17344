//! Opening a journal at a start. Nothing is changed until all five stages have agreed to go on.

use super::writer::{Journal, Position};
use super::{Segment, SegmentReader, Store, Tail};
use crate::{Fault, OrFault};
use pawl_abi::{disk::SetAside, item::Item};
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::Path;

/// A journal that has been read to its end, and whose lock is held.
pub struct Recovered {
    journal: Journal,
    unfinished: Option<Vec<u8>>,
    older: Vec<Segment>,
}

impl Store {
    /// Locks the journal and hands each record of its last segment to `replay`.
    pub fn recover(self, mut replay: impl FnMut(Item<'_>) -> Result<(), String>) -> Result<Recovered, Fault> {
        let (disk, folder, noun) = (self.disk.clone(), self.folder.clone(), self.format.noun);
        let refuse = |path: &Path, why: &str| {
            Fault::Lasting(format!("the {noun} at {path:?} {why}. Restore the latest {noun}, or run `pawl repair`"))
        };
        let unusable = |path: &Path, error: io::Error| match (error.kind(), error.raw_os_error()) {
            (ErrorKind::WouldBlock, _) => {
                Fault::Lasting(format!("another process is writing the {noun}; stop it first"))
            }
            (ErrorKind::NotFound, _) => refuse(path, "is missing"),
            (_, None) => refuse(path, &format!("is damaged: {error}")),
            (_, Some(_)) => {
                Fault::Lasting(format!("cannot use the {noun} at {path:?} (mend the disk, then start again): {error}"))
            }
        };
        let lock = disk.lock(&folder).map_err(|error| unusable(&folder, error))?;
        let mut older = self.segments().map_err(|error| unusable(&folder, error))?;
        let segment = older.pop().ok_or_else(|| refuse(&folder, "is missing"))?;
        let unusable = |error| unusable(&segment.path, error);
        let damaged = |offset: u64, why: &str| refuse(&segment.path, &format!("is damaged at byte {offset}: {why}"));

        let mut reader = self.read(&segment).map_err(unusable)?;
        let mut opening_end = None;
        loop {
            let offset = reader.offset();
            let Some(batch) = reader.next_batch().map_err(unusable)? else { break };
            batch.items().try_for_each(&mut replay).map_err(|why| damaged(offset, &why))?;
            opening_end.get_or_insert(reader.offset());
        }
        let unfinished = match reader.tail().map_err(unusable)? {
            Tail::Empty => None,
            Tail::Unfinished(bytes) => Some(bytes),
            Tail::Damaged(why) => return Err(damaged(reader.offset(), why)),
            Tail::Grown => return Err(damaged(reader.offset(), "something else is writing to it")),
        };
        if *reader.deployment() != self.deployment {
            return Err(refuse(&segment.path, "belongs to another deployment"));
        }
        // A killed writer may have left batches, or a segment's name, in memory alone. This start will rely on them.
        reader.sync().and_then(|()| disk.sync_folder(&folder)).map_err(unusable)?;
        let position = Position {
            offset: reader.offset(),
            opening_end: opening_end.unwrap_or(0),
            head: reader.head().unwrap_or_default(),
        };
        let journal = Journal::at(self, lock, segment.clone(), position).map_err(unusable)?;
        Ok(Recovered { journal, unfinished, older })
    }

    /// Opens one segment, as its writer.
    pub fn read(&self, segment: &Segment) -> io::Result<SegmentReader> {
        SegmentReader::new(self.disk.open(&segment.path)?, self.format)
    }
}

impl Recovered {
    /// Whether a crash left part of a batch.
    pub fn is_torn(&self) -> bool {
        self.unfinished.is_some()
    }

    /// Moves any unfinished batch to a file of its own, and gives the journal for writing.
    pub fn resume(self) -> Result<(Journal, Option<SetAside>), Fault> {
        let Self { mut journal, unfinished, older } = self;
        older.iter().try_for_each(|segment| journal.retire(segment))?;
        let Some(bytes) = unfinished else { return Ok((journal, None)) };
        let (store, digest) = (&journal.store, pawl_abi::digest(&bytes));
        let path = store.folder.join(format!("set-aside-{}", blake3::Hash::from_bytes(digest)));
        store.disk.write_new(&path, &bytes).or_lasting(format_args!("cannot write {path:?}"))?;
        tracing::warn!("a crash left an unfinished batch in the {}; it is set aside in {path:?}", store.format.noun);
        journal.trim()?;
        Ok((journal, Some(SetAside { bytes: bytes.len() as u64, digest })))
    }
}

/// Whether a running stage has the journal in `folder` open for writing.
pub fn is_being_written(folder: &Path) -> bool {
    File::open(folder).is_ok_and(|folder| matches!(folder.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
