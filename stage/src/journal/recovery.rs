//! Opening a journal at a start. Nothing is changed until all five stages have agreed to go on.

use super::writer::{Journal, Position, write_new};
use super::{Format, Segment, SegmentReader, Tail, segments};
use crate::{Fault, OrFault};
use pawl_abi::{disk::SetAside, item::Item};
use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

/// How long a start waits for the last writer to finish dying.
const LOCK_WAIT: Duration = Duration::from_secs(3);

/// A journal that has been read to its end, and whose lock is held.
pub struct Recovered {
    journal: Journal,
    unfinished: Option<Vec<u8>>,
    older: Vec<Segment>,
}

impl Recovered {
    /// Locks the journal in `folder` and hands each record of its last segment to `replay`.
    pub fn open(
        folder: &Path,
        format: &'static Format,
        deployment: &[u8; 32],
        mut replay: impl FnMut(Item<'_>) -> Result<(), String>,
    ) -> Result<Self, Fault> {
        let noun = format.noun;
        let refuse = |path: &Path, why: &dyn ToString| {
            let why = why.to_string();
            Fault::Lasting(format!(
                "the {noun} at {path:?} {why}. Pawl will not guess what was spent: restore the latest {noun}"
            ))
        };
        let missing = |error: &dyn ToString| refuse(folder, &format!("is missing: {}", error.to_string()));
        let lock = lock(File::open(folder).map_err(|error| missing(&error))?, noun)?;
        let mut older = segments(folder, format).map_err(|error| missing(&error))?;
        let segment = older.pop().ok_or_else(|| missing(&"the folder holds no segment"))?;
        let unreadable = |error| refuse(&segment.path, &format!("is damaged or unreadable: {error}"));
        let damaged = |offset: u64, why: &str| refuse(&segment.path, &format!("is damaged at byte {offset}: {why}"));

        let mut reader = SegmentReader::open(&segment.path, format).map_err(unreadable)?;
        let mut opening_end = None;
        loop {
            let offset = reader.offset();
            let Some(batch) = reader.next_batch().map_err(unreadable)? else { break };
            batch.items().try_for_each(&mut replay).map_err(|why| damaged(offset, &why))?;
            opening_end.get_or_insert(reader.offset());
        }
        let unfinished = match reader.tail().map_err(unreadable)? {
            Tail::Empty => None,
            Tail::Unfinished(bytes) => Some(bytes),
            Tail::Damaged(why) => return Err(damaged(reader.offset(), why)),
            Tail::Grown => return Err(damaged(reader.offset(), "something else is writing to it")),
        };
        if reader.deployment() != deployment {
            return Err(refuse(&segment.path, &"belongs to another deployment"));
        }
        // A killed writer may have left whole batches in the page cache alone, and this start is about to rely on them.
        reader.sync().map_err(unreadable)?;
        let position = Position {
            offset: reader.offset(),
            opening_end: opening_end.unwrap_or(0),
            head: reader.head().unwrap_or_default(),
        };
        let journal = Journal::at(lock, folder, format, deployment, segment.clone(), position).map_err(unreadable)?;
        Ok(Self { journal, unfinished, older })
    }

    /// Whether a crash left part of a batch.
    pub fn is_torn(&self) -> bool {
        self.unfinished.is_some()
    }

    /// Moves any unfinished batch to a file of its own, and gives the journal for writing.
    pub fn resume(self) -> Result<(Journal, Option<SetAside>), Fault> {
        let Self { mut journal, unfinished, older } = self;
        older.iter().try_for_each(|segment| journal.retire(segment))?;
        let Some(bytes) = unfinished else { return Ok((journal, None)) };
        let digest = pawl_abi::digest(&bytes);
        let path = journal.folder.join(format!("set-aside-{}", blake3::Hash::from_bytes(digest)));
        write_new(&path, &bytes).or_lasting(format_args!("cannot write {path:?}"))?;
        journal.trim()?;
        tracing::warn!("a crash left an unfinished batch in the {}; it is set aside in {path:?}", journal.format.noun);
        Ok((journal, Some(SetAside { bytes: bytes.len() as u64, digest })))
    }
}

fn lock(folder: File, noun: &str) -> Result<File, Fault> {
    let give_up = Instant::now() + LOCK_WAIT;
    loop {
        match folder.try_lock() {
            Err(TryLockError::WouldBlock) if Instant::now() < give_up => std::thread::sleep(Duration::from_millis(5)),
            other => {
                return other
                    .map(|()| folder)
                    .or_lasting(format!("another process is writing the {noun}; stop it first"));
            }
        }
    }
}

/// Whether a running stage has the journal in `folder` open for writing.
pub fn is_being_written(folder: &Path) -> bool {
    File::open(folder).is_ok_and(|folder| matches!(folder.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
