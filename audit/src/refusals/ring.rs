//! Reading the refusal log, a ring that the membrane may be writing.

use crate::Error;
use pawl_abi::disk::{RefusalHeader, RefusalSlot};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use zerocopy::FromBytes;

/// Slots read at once.
const READ_SLOTS: u64 = 256;

/// The refusal log as it stood when it was opened.
pub(super) struct Ring {
    path: PathBuf,
    file: Option<File>,
    pub header: RefusalHeader,
}

impl Ring {
    /// A log that the membrane has yet to start is empty.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let opened = File::open(path).and_then(|file| Ok((RefusalHeader::read_from_io(&file)?, file)));
        let (header, file) = match opened {
            Ok((header, file)) if header.is_known() => (header, Some(file)),
            Ok(_) => {
                return Err(Error::unreadable(path, "it is damaged or from a later release; a start begins a new one"));
            }
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof) => {
                (RefusalHeader::EMPTY, None)
            }
            Err(error) => return Err(Error::unopened(path, error)),
        };
        Ok(Self { path: path.to_owned(), file, header })
    }

    /// The numbers of the refusals that are still there.
    pub fn kept(&self) -> Range<u64> {
        self.header.written.saturating_sub(RefusalHeader::SLOTS)..self.header.written
    }

    /// The refusals with these numbers, less any that have been overwritten since.
    pub fn slots(&self, numbers: Range<u64>) -> Result<Vec<RefusalSlot>, Error> {
        let Some(file) = &self.file else { return Ok(Vec::new()) };
        read(file, numbers).map_err(|error| Error::unreadable(&self.path, error))
    }
}

fn read(file: &File, mut numbers: Range<u64>) -> io::Result<Vec<RefusalSlot>> {
    let (mut slots, mut bytes) = (Vec::new(), Vec::new());
    while !numbers.is_empty() {
        let until_wrap = RefusalHeader::SLOTS - numbers.start % RefusalHeader::SLOTS;
        let count = (numbers.end - numbers.start).min(until_wrap).min(READ_SLOTS);
        bytes.resize(count as usize * size_of::<RefusalSlot>(), 0);
        file.read_exact_at(&mut bytes, RefusalHeader::offset(numbers.start))?;
        let found = bytes.chunks(size_of::<RefusalSlot>()).filter_map(|slot| RefusalSlot::read_from_bytes(slot).ok());
        slots.extend(found.zip(numbers.clone()).filter_map(|(slot, number)| (slot.sequence == number).then_some(slot)));
        numbers.start += count;
    }
    Ok(slots)
}
