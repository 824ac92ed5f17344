//! One folder as jails see it: its rules, its index, and the running jails that must hear of a new secret in it.

use crate::watcher::Watcher;
use nix::sys::statfs::{FUSE_SUPER_MAGIC, NFS_SUPER_MAGIC, SMB_SUPER_MAGIC, fstatfs};
use pawl_abi::bounds::EFFECT_TIME_MAX;
use pawl_actuator::{Index, Sight, Workspace};
use pawl_law::kinds::files::Rules;
use pawl_law::{Folder, Root};
use pawl_stage::jail::Jail;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Instant;

/// File systems that others can change with no word to inotify: NFS, SMB, FUSE, then CIFS, SMB2, 9P and Ceph.
const REMOTE: [u64; 7] = [
    NFS_SUPER_MAGIC.0 as u64,
    SMB_SUPER_MAGIC.0 as u64,
    FUSE_SUPER_MAGIC.0 as u64,
    0xff53_4d42,
    0xfe53_4d42,
    0x0102_1997,
    0x00c3_6400,
];

pub(crate) struct Tree {
    pub number: usize,
    pub rules: Rules,
    root: Root,
    masks_protected: bool,
    watcher: Arc<Watcher>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// With the identity of the folder that it describes.
    index: Option<(Index, (u64, u64))>,
    jails: Vec<Weak<Jail>>,
}

/// A tree at one moment.
pub(crate) struct Survey {
    pub workspace: Workspace,
    pub identity: (u64, u64),
    pub sight: Arc<Sight>,
}

impl Tree {
    pub fn new(folder: &Folder, watcher: Arc<Watcher>) -> io::Result<Self> {
        Ok(Self {
            number: watcher.enrol(),
            rules: Rules::layered(&folder.layers).map_err(io::Error::other)?,
            root: folder.root.clone(),
            masks_protected: !folder.changes.is_empty(),
            watcher,
            state: Mutex::default(),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.jails.retain(|jail| jail.strong_count() > 0);
        state
    }

    /// What must be masked now. From here on, `jail` is told of whatever else must be.
    pub fn survey(&self, jail: Option<&Arc<Jail>>) -> io::Result<Survey> {
        let mut state = self.state();
        let survey = self.update(&mut state)?;
        state.jails.extend(jail.map(Arc::downgrade));
        Ok(survey)
    }

    /// Reads what has changed, if a running jail needs to know.
    pub fn catch_up(&self) {
        let mut state = self.state();
        if !state.jails.is_empty()
            && let Err(error) = self.update(&mut state)
        {
            tracing::error!("{error}; the jails that see it are stopped");
        }
    }

    /// If the tree cannot be read, its jails are stopped, since nothing would mask a new secret in them.
    fn update(&self, state: &mut State) -> io::Result<Survey> {
        let updated = self.read(&mut state.index);
        for jail in state.jails.iter().filter_map(Weak::upgrade) {
            match &updated {
                Ok((survey, true)) => jail.mask(
                    &self.root.path,
                    &Vec::from_iter(survey.sight.masks.iter().filter(|mask| mask.hides).cloned()),
                ),
                Ok((_, false)) => {}
                Err(_) => jail.stop(),
            }
        }
        let explained =
            |error| io::Error::other(format!("cannot find what is hidden in {:?}: {error}", self.root.path));
        updated.map(|(survey, _)| survey).map_err(explained)
    }

    /// Also says whether anything hidden may be new.
    fn read(&self, kept: &mut Option<(Index, (u64, u64))>) -> io::Result<(Survey, bool)> {
        let (old, changes, workspace) = (kept.take(), self.watcher.take(self.number), Workspace::open(&self.root)?);
        let identity = nix::sys::stat::fstat(&workspace).map(|status| (status.st_dev, status.st_ino))?;
        let is_told =
            !changes.is_anywhere && !REMOTE.contains(&(fstatfs(workspace.as_fd())?.filesystem_type().0 as u64));
        let mut index = match old {
            Some((index, same)) if is_told && same == identity => index,
            _ => Index::new(self.masks_protected),
        };
        changes.folders.into_iter().for_each(|folder| index.note_change(folder));
        let watch = |folder: &File, path: &Path| self.watcher.watch(self.number, folder, path);
        let hides = index.update(&workspace, &self.rules, Instant::now() + EFFECT_TIME_MAX, &watch)?;
        let sight = index.sight().clone();
        *kept = Some((index, identity));
        Ok((Survey { workspace, identity, sight }, hides))
    }
}
