//! Whether a folder still holds the segments that were indexed.

use crate::Error;
use crate::reader::{JournalReader, segments};
use crate::stamp::settled_stamp;
use pawl_abi::Digest;
use pawl_stage::journal::{FRAME_LOG, Segment};
use rusqlite::Connection;
use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// A segment as it was before any of it was read.
pub(super) struct Found {
    pub segment: Segment,
    pub inode: u64,
    bytes: u64,
    pub stamp: Option<String>,
}

/// A segment as the index remembers it.
pub(super) struct Known {
    /// Of the last batch that was read.
    pub hash: Digest,
    pub stamp: Option<String>,
}

pub(super) struct Survey {
    folder: PathBuf,
    pub found: BTreeMap<u64, Found>,
    pub known: BTreeMap<u64, Known>,
}

pub(super) fn known(connection: &Connection, log: i64) -> rusqlite::Result<BTreeMap<u64, Known>> {
    let mut statement = connection.prepare_cached("SELECT number, hash, stamp FROM segments WHERE log = ?")?;
    statement.query_map([log], |row| Ok((row.get(0)?, Known { hash: row.get(1)?, stamp: row.get(2)? })))?.collect()
}

impl Survey {
    pub fn new(folder: &Path, known: BTreeMap<u64, Known>) -> Result<Self, Error> {
        let mut found = BTreeMap::new();
        for segment in segments(folder, &FRAME_LOG)? {
            let file = segment.path.metadata().map_err(|error| Error::unreadable(&segment.path, error))?;
            let (inode, bytes, stamp) = (file.ino(), file.len(), settled_stamp(&file));
            found.insert(segment.number, Found { segment, inode, bytes, stamp });
        }
        Ok(Self { folder: folder.to_owned(), found, known })
    }

    /// The segment in which the index stopped.
    pub fn last_known(&self) -> Option<(&Found, &Known)> {
        let (number, known) = self.known.last_key_value()?;
        Some((self.found.get(number)?, known))
    }

    /// Whether every segment is indexed to its end, and none has changed since.
    pub fn is_unchanged(&self) -> bool {
        self.has_no_hole() && self.found.values().all(|found| self.is_as_known(found))
    }

    fn is_as_known(&self, found: &Found) -> bool {
        found.stamp.is_some() && self.known.get(&found.segment.number).is_some_and(|known| known.stamp == found.stamp)
    }

    /// Only the oldest segments may have gone, and no older one may have come back.
    fn has_no_hole(&self) -> bool {
        self.found.keys().next().is_some_and(|first| {
            self.known.contains_key(first)
                && self.known.range(first..).all(|(number, _)| self.found.contains_key(number))
        })
    }

    /// Whether the segments before the last known one are as they were. It reads those whose stamps do not say so.
    pub fn confirms_ended(&self) -> Result<bool, Error> {
        if !self.has_no_hole() {
            return Ok(false);
        }
        for (number, known) in self.known.iter().rev().skip(1) {
            if let Some(found) = self.found.get(number).filter(|found| !self.is_as_known(found))
                && self.reader_after(found, known)?.is_none_or(|reader| reader.offset() != found.bytes)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn reader_after(&self, found: &Found, known: &Known) -> Result<Option<JournalReader>, Error> {
        JournalReader::after(&self.folder, &FRAME_LOG, &found.segment, &known.hash)
    }
}
