//! Reading one folder.

use super::fault::{Fault, Result};
use super::workspace;
use nix::errno::Errno;
use rustix::fs::{FileType, RawDir};
use serde::Serialize;
use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;

/// The entries of one folder. They are sorted in memory.
const ENTRIES_MAX: usize = 1_000_000;

/// One read of a folder.
const BUFFER_BYTES: usize = 32 << 10;

/// What an entry is, by the name that results use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    File,
    Dir,
    Symlink,
    Other,
}

impl Kind {
    pub fn of(metadata: &Metadata) -> Self {
        match metadata.file_type() {
            kind if kind.is_file() => Self::File,
            kind if kind.is_dir() => Self::Dir,
            kind if kind.is_symlink() => Self::Symlink,
            _ => Self::Other,
        }
    }

    /// Whether `covered(is_folder)` holds for this kind. A link can stand for a file or for a folder.
    pub fn satisfies(self, covered: impl Fn(bool) -> bool) -> bool {
        covered(self == Self::Dir) || (self == Self::Symlink && covered(true))
    }
}

#[derive(Debug)]
pub(super) struct Entry {
    pub name: OsString,
    pub kind: Kind,
    pub inode: u64,
}

/// The entries of a folder that was just opened for listing, sorted by the bytes of their names.
pub(super) fn entries(folder: &File) -> Result<Vec<Entry>> {
    let (mut entries, mut buffer) = (Vec::new(), [MaybeUninit::uninit(); BUFFER_BYTES]);
    let mut listing = RawDir::new(folder, &mut buffer);
    while let Some(entry) = listing.next() {
        let entry = match entry.map_err(|errno| Errno::from_raw(errno.raw_os_error())) {
            // The folder has been removed, so it is empty.
            Err(Errno::ENOENT) => break,
            entry => entry?,
        };
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name == "." || name == ".." {
            continue;
        }
        if entries.len() == ENTRIES_MAX {
            return Err(Fault::failed(format!("a folder holds more than {ENTRIES_MAX} entries")));
        }
        let kind = match entry.file_type() {
            FileType::RegularFile => Kind::File,
            FileType::Directory => Kind::Dir,
            FileType::Symlink => Kind::Symlink,
            FileType::Unknown => workspace::metadata(folder, name).map_or(Kind::Other, |metadata| Kind::of(&metadata)),
            _ => Kind::Other,
        };
        entries.push(Entry { name: name.to_owned(), kind, inode: entry.ino() });
    }
    entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}
