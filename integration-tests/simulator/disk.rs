//! A disk in memory that keeps apart what has been synced and what has not.

use fastrand::Rng;
use pawl_stage::disk::{Disk, DiskFile};
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

/// The pieces in which a write can survive a power cut. Far smaller than a sector, so that short batches tear.
const PIECE_BYTES: usize = 48;

#[derive(Debug)]
enum Change {
    Write(usize, Vec<u8>),
    Resize(usize),
}

impl Change {
    fn apply(&self, content: &mut Vec<u8>) {
        match self {
            Self::Resize(bytes) => content.resize(*bytes, 0),
            Self::Write(offset, bytes) => {
                content.resize(content.len().max(offset + bytes.len()), 0);
                content[*offset..][..bytes.len()].copy_from_slice(bytes);
            }
        }
    }
}

#[derive(Debug, Default)]
struct Content {
    seen: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Change>,
}

/// One atomic change of names: each now names that file, or none.
type Renaming = Vec<(PathBuf, Option<usize>)>;
type Names = BTreeMap<PathBuf, usize>;

fn rename(names: &mut Names, renaming: &Renaming) {
    for (path, file) in renaming {
        match file {
            Some(file) => names.insert(path.clone(), *file),
            None => names.remove(path),
        };
    }
}

#[derive(Debug, Default)]
struct State {
    files: Vec<Content>,
    seen: Names,
    durable: Names,
    unsynced: Vec<Renaming>,
    /// Changes left before the process that uses the disk dies in the middle of one.
    fuse: Option<u32>,
}

impl State {
    fn spend_fuse(&mut self) -> io::Result<()> {
        self.fuse = self.fuse.map(|left| left.saturating_sub(1));
        if self.fuse == Some(0) { Err(io::Error::from_raw_os_error(libc::EIO)) } else { Ok(()) }
    }

    fn change(&mut self, file: usize, change: Change) {
        change.apply(&mut self.files[file].seen);
        self.files[file].unsynced.push(change);
    }

    fn rename(&mut self, renaming: Renaming) -> io::Result<()> {
        self.spend_fuse()?;
        rename(&mut self.seen, &renaming);
        self.unsynced.push(renaming);
        Ok(())
    }

    fn find(&self, path: &Path) -> io::Result<usize> {
        self.seen.get(path).copied().ok_or(ErrorKind::NotFound.into())
    }
}

#[derive(Clone, Debug)]
pub struct FakeDisk {
    state: Arc<Mutex<State>>,
    shrink_by: u64,
}

impl FakeDisk {
    pub fn new(shrink_by: u64) -> Self {
        Self { state: Arc::default(), shrink_by }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// With `Some(n)`, the nth change from now is cut short, and nothing works after it.
    pub fn set_fuse(&self, fuse: Option<u32>) {
        self.state().fuse = fuse;
    }

    pub fn has_blown(&self) -> bool {
        self.state().fuse == Some(0)
    }

    /// Keeps any part of what was not synced: later writes without earlier ones, and pieces of each.
    pub fn cut_power(&self, rng: &mut Rng) {
        let (state, odds) = (&mut *self.state(), [0.0, 0.5, 0.9][rng.usize(..3)]);
        for file in &mut state.files {
            for change in file.unsynced.drain(..) {
                let pieces = match change {
                    Change::Write(offset, bytes) if rng.bool() => {
                        let starts = (offset..).step_by(PIECE_BYTES);
                        bytes
                            .chunks(PIECE_BYTES)
                            .zip(starts)
                            .map(|(piece, at)| Change::Write(at, piece.to_vec()))
                            .collect()
                    }
                    whole => vec![whole],
                };
                pieces.iter().filter(|_| rng.f32() < odds).for_each(|piece| piece.apply(&mut file.durable));
            }
            file.seen.clone_from(&file.durable);
        }
        state
            .unsynced
            .drain(..)
            .filter(|_| rng.f32() < odds)
            .for_each(|renaming| rename(&mut state.durable, &renaming));
        state.seen.clone_from(&state.durable);
    }

    /// Whether `bytes` are in a file in `folder` that no power cut could take them from.
    pub fn holds_durably(&self, folder: &Path, bytes: &[u8]) -> bool {
        let (state, finder) = (self.state(), memchr::memmem::Finder::new(bytes));
        state
            .durable
            .iter()
            .rev()
            .any(|(path, &file)| path.starts_with(folder) && finder.find(&state.files[file].durable).is_some())
    }

    /// Copies the files to the real disk, below `root`.
    pub fn export(&self, root: &Path) {
        let state = self.state();
        for (path, &file) in &state.seen {
            std::fs::create_dir_all(root.join(path.parent().unwrap())).unwrap();
            std::fs::write(root.join(path), &state.files[file].seen).unwrap();
        }
    }
}

#[derive(Debug)]
struct FakeFile(FakeDisk, usize);

impl DiskFile for FakeFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let state = self.0.state();
        let rest = state.files[self.1].seen.get(offset as usize..).unwrap_or_default();
        // A short read, now and then.
        let bytes = rest.len().min(if offset.is_multiple_of(3) { buffer.len().div_ceil(2) } else { buffer.len() });
        buffer[..bytes].copy_from_slice(&rest[..bytes]);
        Ok(bytes)
    }

    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let mut state = self.0.state();
        let written = match state.fuse {
            Some(0) => 0,
            Some(1) => (offset as usize / 8 * 31) % (bytes.len() + 1),
            _ => bytes.len(),
        };
        if written > 0 {
            state.change(self.1, Change::Write(offset as usize, bytes[..written].to_vec()));
        }
        state.spend_fuse()
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.0.state().files[self.1].seen.len() as u64)
    }

    fn set_size(&self, bytes: u64) -> io::Result<()> {
        let mut state = self.0.state();
        state.spend_fuse().map(|()| state.change(self.1, Change::Resize(bytes as usize)))
    }

    fn free_bytes(&self) -> u64 {
        u64::MAX
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.0.state();
        state.spend_fuse()?;
        let Content { durable, unsynced, .. } = &mut state.files[self.1];
        unsynced.drain(..).for_each(|change| change.apply(durable));
        Ok(())
    }
}

impl Disk for FakeDisk {
    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(FakeFile(self.clone(), self.state().find(path)?)))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        let mut state = self.state();
        assert!(state.find(path).is_err(), "{path:?} exists");
        let file = state.files.len();
        state.files.push(Content::default());
        state.rename(vec![(path.into(), Some(file))])?;
        Ok(Box::new(FakeFile(self.clone(), file)))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.state();
        let file = state.find(from)?;
        state.rename(vec![(from.into(), None), (to.into(), Some(file))])
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.state().rename(vec![(path.into(), None)])
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        Ok(self.state().seen.keys().filter(|path| path.starts_with(folder)).cloned().collect())
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        let state = &mut *self.state();
        state.spend_fuse()?;
        let synced = state.unsynced.extract_if(.., |renaming| renaming[0].0.starts_with(folder));
        synced.for_each(|renaming| rename(&mut state.durable, &renaming));
        Ok(())
    }

    fn lock(&self, _: &Path) -> io::Result<Box<dyn Send>> {
        Ok(Box::new(()))
    }

    fn scaled(&self, usual: u64) -> u64 {
        (usual / self.shrink_by).max(4)
    }
}
