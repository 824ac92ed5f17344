//! What a jail must mask in one folder. It is read whole once, and after that only where it is said to have changed.

use super::aliases::Aliases;
use super::fault::{Fault, Result};
use super::folder::{self, Entry, Kind};
use super::guard::Guard;
use super::replace::is_scratch;
use super::survey::{Identity, identity};
use super::workspace::{self, LISTING, Workspace};
use foldhash::{HashMap, HashSet};
use nix::errno::Errno;
use pawl_law::kinds::files::{Cover, PATH_BYTES_MAX, PATH_DEPTH_MAX, Rules};
use pawl_stage::jail::Mask;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::hash::BuildHasher;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

/// Leaves room for one more name in a path.
const FOLDER_BYTES_MAX: usize = PATH_BYTES_MAX - 256;

/// Starts to watch a folder, which is open and has this path. It is called before the folder is read.
pub type Watch<'a> = dyn FnMut(&File, &Path) -> io::Result<()> + 'a;

/// The covered entries of one tree.
#[derive(Default)]
pub struct Index {
    /// Whether protected entries are masked too, and not only hidden ones.
    masks_protected: bool,
    folders: BTreeMap<PathBuf, Listing>,
    stale: BTreeSet<PathBuf>,
    /// Other names for what is hidden, as of the last reading.
    aliases: Option<Aliases>,
    /// The hidden files, by inode number, against which a hard link shows.
    secrets: HashMap<u64, Identity>,
    /// Those of them that had other names at the last reading.
    shared: BTreeSet<Identity>,
    /// The folders that could not be read. No event tells when they can be.
    closed: BTreeSet<PathBuf>,
    sight: Arc<Sight>,
}

/// A tree as an index last saw it.
#[derive(Default)]
pub struct Sight {
    /// Each before any that lies within it.
    pub masks: Vec<Mask>,
    hidden: HashSet<PathBuf>,
    /// A hash of each folder's path and inode number.
    folders: HashSet<u64>,
}

fn folder_key(path: &Path, inode: u64) -> u64 {
    foldhash::quality::FixedState::default().hash_one((path, inode))
}

impl Sight {
    pub(super) fn hides(&self, path: &Path) -> bool {
        !self.hidden.is_empty() && path.ancestors().any(|path| self.hidden.contains(path))
    }

    pub(super) fn has_folder(&self, path: &Path, inode: u64) -> bool {
        self.folders.contains(&folder_key(path, inode))
    }
}

/// What matters in one folder.
#[derive(Default)]
struct Listing {
    /// What covers the folder itself, and so all that is in it.
    cover: Option<Cover>,
    /// Its [`folder_key`].
    key: u64,
    /// Each with its inode number.
    folders: Vec<(OsString, u64)>,
    masks: Vec<Mask>,
    /// Links that are hidden, or that a pattern passes through.
    links: Vec<PathBuf>,
    /// The hidden files, and whether each has other names.
    secrets: Vec<(Identity, bool)>,
}

impl Index {
    /// An index that has read nothing yet.
    pub fn new(masks_protected: bool) -> Self {
        let top = PathBuf::new();
        Self {
            masks_protected,
            folders: [(top.clone(), Listing::default())].into(),
            stale: [top].into(),
            ..Self::default()
        }
    }

    /// Notes that the folder at `path` has gained or lost an entry.
    pub fn note_change(&mut self, path: PathBuf) {
        self.stale.insert(path);
    }

    /// The tree as of the last update.
    pub fn sight(&self) -> &Arc<Sight> {
        &self.sight
    }

    /// Reads the folders that have changed, and says whether any of them holds something hidden.
    /// After an error, start a new index.
    pub fn update(
        &mut self,
        workspace: &Workspace,
        rules: &Rules,
        deadline: Instant,
        watch: &mut Watch<'_>,
    ) -> io::Result<bool> {
        let (guard, mut hides) = (&Guard { workspace, rules, deadline, within: None }, false);
        self.stale.append(&mut self.closed);
        while !self.stale.is_empty() {
            while let Some(path) = self.stale.pop_first() {
                guard.check_deadline()?;
                hides |= self.read(guard, path, watch)?;
            }
            let listings = || self.folders.values();
            let mut aliases = Aliases::new(Cover::Hidden);
            listings().flat_map(|listing| &listing.links).for_each(|link| aliases.add_link(guard, link));
            let secrets = || listings().flat_map(|listing| &listing.secrets);
            let shared: BTreeSet<_> =
                secrets().filter(|(_, is_shared)| *is_shared).map(|(secret, _)| *secret).collect();
            let aliases = Some(aliases).filter(Aliases::has_names);
            // A second name can be anywhere, and nothing leads to it from the first.
            if aliases != self.aliases || !shared.is_subset(&self.shared) {
                self.stale.extend(self.folders.keys().cloned());
            }
            self.secrets = secrets().map(|(secret, _)| (secret.1, *secret)).collect();
            let masks: Vec<_> = listings().flat_map(|listing| &listing.masks).cloned().collect();
            let hidden = masks.iter().filter(|mask| mask.hides).map(|mask| PathBuf::from(&mask.path)).collect();
            self.sight = Arc::new(Sight { masks, hidden, folders: listings().map(|listing| listing.key).collect() });
            (self.aliases, self.shared) = (aliases, shared);
        }
        match self.closed.contains(Path::new("")) {
            false => Ok(hides),
            true => Err(io::Error::other("it cannot be listed, or holds too many entries")),
        }
    }

    fn read(&mut self, guard: &Guard<'_>, path: PathBuf, watch: &mut Watch<'_>) -> io::Result<bool> {
        let Some(old) = self.folders.remove(&path) else { return Ok(false) };
        let (mut listing, mut inner) = (Listing { cover: old.cover, ..Listing::default() }, Vec::new());
        let is_too_far = path.as_os_str().len() > FOLDER_BYTES_MAX || path.iter().count() > PATH_DEPTH_MAX;
        let opened =
            if is_too_far { Err(Errno::ENAMETOOLONG) } else { workspace::open(guard.workspace, &path, LISTING) };
        if let Ok(folder) = &opened {
            watch(folder, &path)?;
            listing.key = folder_key(&path, folder.metadata()?.ino());
        }
        let classified = opened.map_err(Fault::Os).and_then(|folder| {
            let entries = folder::entries(&folder)?;
            entries
                .into_iter()
                .try_for_each(|entry| self.classify(guard, &folder, &path, entry, &mut listing, &mut inner))
        });
        match classified {
            // It has gone, and the folder above will be read for that.
            Ok(()) | Err(Fault::Os(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP)) => {}
            // It is masked whole, since a name in it might still be guessed.
            Err(_) => {
                self.closed.insert(path.clone());
                let masks = Vec::from_iter(
                    (old.cover != Some(Cover::Hidden)).then(|| Mask { path: path.clone().into(), hides: true }),
                );
                (listing, inner) = (Listing { cover: old.cover, masks, ..Listing::default() }, Vec::new());
            }
        }

        // Both lists are sorted by name.
        for (name, _) in old.folders.iter().filter(|folder| listing.folders.binary_search(folder).is_err()) {
            let gone = path.join(name);
            let beneath =
                self.folders.range(gone.clone()..).map(|(path, _)| path).take_while(|path| path.starts_with(&gone));
            beneath.cloned().collect::<Vec<_>>().iter().for_each(|path| drop(self.folders.remove(path)));
        }
        for (path, cover) in inner {
            let is_new = !self.folders.contains_key(&path);
            let known = self.folders.entry(path.clone()).or_default();
            if is_new || known.cover != cover {
                known.cover = cover;
                self.stale.insert(path);
            }
        }
        let hides = listing.masks.iter().any(|mask| mask.hides);
        self.folders.insert(path, listing);
        Ok(hides)
    }

    fn classify(
        &mut self,
        guard: &Guard<'_>,
        folder: &File,
        parent: &Path,
        Entry { name, kind, inode }: Entry,
        listing: &mut Listing,
        inner: &mut Vec<(PathBuf, Option<Cover>)>,
    ) -> Result<()> {
        // It holds nothing secret, and a mask would follow it to its real name.
        if kind == Kind::File && is_scratch(&name) {
            return Ok(());
        }
        let (path, rules) = (parent.join(&name), guard.rules);
        let is_named = |cover| kind.satisfies(|is_folder| rules.covers_entry(cover, &path, is_folder));
        let is_hidden = listing.cover == Some(Cover::Hidden)
            || is_named(Cover::Hidden)
            || self.aliases.as_ref().is_some_and(|aliases| aliases.cover_path(rules, &path, kind));
        let mut is_twin = false;
        if kind == Kind::File && (is_hidden || self.secrets.contains_key(&inode)) {
            match workspace::metadata(folder, &name) {
                Ok(found) if is_hidden => {
                    listing.secrets.push((identity(&found), found.nlink() > 1));
                    self.secrets.insert(found.ino(), identity(&found));
                }
                Ok(found) => is_twin = found.nlink() > 1 && self.secrets.get(&inode) == Some(&identity(&found)),
                Err(Fault::Os(Errno::ENOENT)) => {}
                Err(fault) => return Err(fault),
            }
        }
        // A socket or a FIFO is a way to a program outside.
        let cover = if is_hidden || is_twin || kind == Kind::Other {
            Some(Cover::Hidden)
        } else {
            let is_protected = || self.masks_protected && kind != Kind::Symlink && is_named(Cover::Protected);
            listing.cover.or_else(|| is_protected().then_some(Cover::Protected))
        };
        if cover != listing.cover {
            listing.masks.push(Mask { path: path.clone().into(), hides: cover == Some(Cover::Hidden) });
        }
        match kind {
            Kind::Symlink if is_hidden || rules.passes_through(Cover::Hidden, &path) => listing.links.push(path),
            Kind::Dir => {
                listing.folders.push((name, inode));
                inner.push((path, cover));
            }
            _ => {}
        }
        Ok(())
    }
}
