//! What a jailed program has written to an overlay, carried over to the folder beneath by the checks of `files`.
//!
//! The overlay's upper folder holds each file that was written, and a mark for each that was removed. `plan` judges
//! all of it before `steps` changes anything, since a change can make an untouched file look changed. For a program
//! that runs long this is repeated, and `follow` carries the folder's own changes the other way.

mod follow;
mod plan;
mod removal;
mod stamp;
mod steps;

use super::guard::Guard;
use super::index::Sight;
use super::workspace::Workspace;
use foldhash::{HashMap, HashSet};
use pawl_law::kinds::files::Rules;
use plan::Plan;
use stamp::{Content, Judged, Stamp, Time, look};
use std::collections::BTreeSet;
use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;
use steps::{Folders, Step};

/// The discarded changes that are named.
const DISCARDED_MAX: usize = 32;

/// One overlay, and what has been carried over from it.
pub struct Overlay {
    upper: File,
    /// What may change, relative to the folder.
    changes: Vec<PathBuf>,
    /// The program has seen every change that others made before this.
    since: Time,
    /// The folder as it was then.
    sight: Arc<Sight>,
    /// Later changes that it has seen too, or made.
    agreed: HashMap<PathBuf, Stamp>,
    /// What of the upper folder has been dealt with.
    judged: HashMap<PathBuf, Judged>,
    /// The upper folder's files and links that were not carried over.
    stranded: HashMap<PathBuf, (Stamp, Option<Content>)>,
    /// Whether a real file has been removed or replaced, so that a stranded one may be all that is left of it.
    has_taken: bool,
    discarded: BTreeSet<PathBuf>,
    /// Where the real folder has won over the program, which must be shown that.
    overruled: BTreeSet<PathBuf>,
}

impl Overlay {
    /// Call it before the program starts, while `upper` is empty.
    pub fn new(upper: &Path, changes: Vec<PathBuf>, sight: Arc<Sight>) -> io::Result<Self> {
        let (agreed, judged, stranded, discarded, overruled) = Default::default();
        Ok(Self {
            upper: File::open(upper)?,
            changes,
            since: stamp::now(),
            sight,
            agreed,
            judged,
            stranded,
            has_taken: false,
            discarded,
            overruled,
        })
    }

    /// Carries over all that is left, once nothing runs in the jail. It moves files out of the upper folder.
    pub fn finish(&mut self, workspace: &Workspace, rules: &Rules, deadline: Instant) -> io::Result<()> {
        self.apply(&Guard { workspace, rules, deadline, within: None }, true)
    }

    /// Copies over what the running program has changed. Then `changed` says what others have changed since the last
    /// call and makes the overlay forget it, and whatever of that the overlay still hides is copied into `merged`.
    pub fn exchange(
        &mut self,
        workspace: &Workspace,
        rules: &Rules,
        deadline: Instant,
        merged: &File,
        changed: impl FnOnce(bool) -> io::Result<(BTreeSet<PathBuf>, Arc<Sight>)>,
    ) -> io::Result<()> {
        let guard = &Guard { workspace, rules, deadline, within: None };
        self.apply(guard, false)?;
        let (now, mut paths) = (stamp::now(), BTreeSet::new());
        paths.append(&mut self.overruled);
        let (mut changed, sight) = changed(!paths.is_empty())?;
        paths.append(&mut changed);
        self.sight = sight;
        paths.iter().try_for_each(|path| self.follow(guard, merged, path))?;
        self.since = now;
        self.agreed.retain(|_, stamp| stamp.changed >= now);
        Ok(())
    }

    /// The first of the paths at which a change was not kept, since the last call.
    pub fn take_discarded(&mut self) -> BTreeSet<PathBuf> {
        std::mem::take(&mut self.discarded)
    }

    /// What is left in the upper folder after `finish` that may be the only copy of what the real folder has lost.
    pub fn leftovers(&self) -> impl Iterator<Item = &Path> {
        self.stranded.keys().filter(|_| self.has_taken).map(PathBuf::as_path)
    }

    fn strand(&mut self, path: &Path, entry: &Metadata) {
        if entry.is_symlink() || Content::of(entry).is_some() {
            self.stranded.insert(path.to_owned(), (Stamp::of(entry), Content::of(entry)));
        }
    }

    fn discard(&mut self, path: &Path) {
        if self.discarded.len() < DISCARDED_MAX {
            self.discarded.insert(path.to_owned());
        }
    }

    /// Keeps the real `path` as it is, against the program's change.
    fn overrule(&mut self, path: &Path) {
        self.discard(path);
        self.overruled.insert(path.to_owned());
    }

    /// If it is cut short, nothing counts as dealt with. Doing a step twice is harmless.
    fn apply(&mut self, guard: &Guard<'_>, is_last: bool) -> io::Result<()> {
        let _still = guard.hold_folders_still()?;
        // One that has changed is judged anew.
        self.stranded.retain(|path, (stamp, _)| {
            look(&self.upper, path).map_or(true, |entry| entry.is_some_and(|entry| Stamp::of(&entry) == *stamp))
        });
        let (Plan { steps, mut judged, .. }, mut folders) = (plan::plan(self, guard, is_last)?, Folders::default());
        // A removal of the same content is the other half of a rename.
        let mut contents: HashSet<_> = self.stranded.values().filter_map(|&(_, content)| content).collect();
        // What only takes away comes last, when it is known which files have arrived.
        let (adding, taking): (Vec<_>, Vec<_>) = steps.iter().partition(|(_, step)| !step.can_wait());
        for (path, step) in adding.into_iter().chain(taking) {
            guard.check_deadline()?;
            if matches!(step, Step::Remove { content: Some(content), .. } if contents.contains(content)) {
                self.overrule(path);
                continue;
            }
            match step.take(guard.workspace, &self.upper, path, is_last, &mut folders) {
                Ok(stamp) => {
                    self.agreed.extend(stamp.filter(|_| !is_last).map(|stamp| (path.clone(), stamp)));
                    matches!(step, Step::Put { .. }).then(|| (self.discarded.remove(path), self.stranded.remove(path)));
                    self.has_taken |=
                        matches!(step, Step::Put { replaces: true, .. } | Step::Remove { is_folder: false, .. });
                }
                // Something in it was kept, and is named.
                Err(super::fault::Fault::Os(nix::errno::Errno::ENOTEMPTY)) => {}
                Err(_) => {
                    if let Ok(Some(entry)) = look(&self.upper, path) {
                        self.strand(path, &entry);
                        contents.extend(Content::of(&entry));
                    }
                    is_last.then(|| self.discard(path));
                    // The next exchange tries again.
                    for undone in path.ancestors() {
                        match self.judged.get(undone) {
                            Some(&old) => judged.insert(undone.to_owned(), old),
                            None => judged.remove(undone),
                        };
                    }
                }
            }
        }
        self.judged = judged;
        Ok(())
    }
}
