//! Lists folders for an index, and holds each name against the patterns. No folder depends on another, so all cores help.

use super::cores;
use super::fault::{Fault, Result};
use super::folder::{self, Entry};
use super::guard::Guard;
use super::workspace::{self, LISTING};
use nix::errno::Errno;
use pawl_law::kinds::files::{Cover, PATH_BYTES_MAX, PATH_DEPTH_MAX};
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

/// Leaves room for one more name in a path.
const FOLDER_BYTES_MAX: usize = PATH_BYTES_MAX - 256;
/// Fewer folders are not worth a thread.
const SHARED_FOLDERS_MIN: usize = 32;
/// Once this many entries are in memory, no further folder is begun.
const ENTRIES_ENOUGH: usize = 1 << 15;

/// Starts to watch a folder, which is open and has this path. It is called before the folder is read.
pub type Watch<'a> = dyn Fn(&File, &Path) -> io::Result<()> + Sync + 'a;

/// One folder, as it was listed.
pub(super) struct Scan {
    pub inode: u64,
    /// Each with what its own name is covered by.
    pub entries: Vec<(Entry, Option<Cover>)>,
}

pub(super) struct Scanner<'a> {
    pub guard: &'a Guard<'a>,
    pub watch: &'a Watch<'a>,
    /// Whether protected entries matter too, and not only hidden ones.
    pub finds_protected: bool,
}

impl Scanner<'_> {
    /// Scans the first of `paths`, one at least, in order. The outer error ends the whole index.
    pub fn scan_some(&self, paths: &[PathBuf]) -> io::Result<Vec<Result<Scan>>> {
        let (next, entries) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let work = || {
            let places = std::iter::repeat(()).take_while(|()| entries.load(Ordering::Relaxed) < ENTRIES_ENOUGH);
            let scans = places.map(|()| next.fetch_add(1, Ordering::Relaxed)).map_while(|place| {
                let scan = self.scan(paths.get(place)?);
                entries.fetch_add(scan.iter().flatten().map(|scan| scan.entries.len()).sum(), Ordering::Relaxed);
                Some((place, scan))
            });
            Vec::from_iter(scans)
        };
        let mut scans = if paths.len() < SHARED_FOLDERS_MIN { work() } else { cores::on_each(work) };
        scans.sort_unstable_by_key(|&(place, _)| place);
        scans.into_iter().map(|(_, scan)| scan).collect()
    }

    fn scan(&self, path: &Path) -> io::Result<Result<Scan>> {
        self.guard.check_deadline()?;
        let is_too_far = path.as_os_str().len() > FOLDER_BYTES_MAX || path.iter().count() > PATH_DEPTH_MAX;
        let opened =
            if is_too_far { Err(Errno::ENAMETOOLONG) } else { workspace::open(self.guard.workspace, path, LISTING) };
        let folder = match opened {
            Ok(folder) => folder,
            Err(errno) => return Ok(Err(Fault::Os(errno))),
        };
        (self.watch)(&folder, path)?;
        let (inode, mut inner) = (folder.metadata()?.ino(), PathBuf::new());
        let covers: &[_] = if self.finds_protected { &[Cover::Hidden, Cover::Protected] } else { &[Cover::Hidden] };
        let judge = |entry: Entry| {
            path.clone_into(&mut inner);
            inner.push(&entry.name);
            let is_named = |&cover: &Cover| {
                entry.kind.satisfies(|is_folder| self.guard.rules.covers_entry(cover, &inner, is_folder))
            };
            let cover = covers.iter().copied().find(is_named);
            (entry, cover)
        };
        Ok(folder::entries(&folder).map(|entries| Scan { inode, entries: entries.into_iter().map(judge).collect() }))
    }
}
