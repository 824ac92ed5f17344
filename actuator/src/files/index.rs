//! What a jail must mask in one folder. It is read whole once, and after that only where it is said to have changed.

use super::aliases::Aliases;
use super::fault::{Fault, Result};
use super::folder::{Entry, Kind};
use super::guard::Guard;
use super::replace::is_scratch;
use super::scan::{Scan, Scanner, Watch};
use super::survey::{Identity, identity};
use super::workspace::{self, Workspace};
use foldhash::{HashMap, HashSet};
use nix::errno::Errno;
use pawl_law::kinds::files::{Cover, Rules};
use pawl_stage::jail::Mask;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::hash::BuildHasher;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

/// The covered entries of one tree.
#[derive(Default)]
pub struct Index {
    /// Whether protected entries are masked too, and not only hidden ones.
    masks_protected: bool,
    /// By path. Bytes compare faster than components, and put a folder before what is in it all the same.
    folders: BTreeMap<OsString, Listing>,
    stale: BTreeSet<OsString>,
    /// Other names for what is hidden, as of the last reading.
    aliases: Option<Aliases>,
    /// The hidden files, by inode number, against which a hard link shows.
    secrets: HashMap<u64, Identity>,
    /// Those of them that had other names at the last reading.
    shared: BTreeSet<Identity>,
    /// The folders that could not be read. No event tells when they can be.
    closed: BTreeSet<OsString>,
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
        let top = OsString::new();
        Self {
            masks_protected,
            folders: [(top.clone(), Listing::default())].into(),
            stale: [top].into(),
            ..Self::default()
        }
    }

    /// Notes that the folder at `path` has gained or lost an entry.
    pub fn note_change(&mut self, path: PathBuf) {
        self.stale.insert(path.into());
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
        watch: &Watch<'_>,
    ) -> io::Result<bool> {
        let (guard, mut hides) = (&Guard { workspace, rules, deadline, within: None }, false);
        let scanner = Scanner { guard, watch, finds_protected: self.masks_protected };
        self.stale.append(&mut self.closed);
        while !self.stale.is_empty() {
            while !self.stale.is_empty() {
                hides |= self.read_stale(&scanner)?;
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
        match self.closed.contains(OsStr::new("")) {
            false => Ok(hides),
            true => Err(io::Error::other("it cannot be listed, or holds too many entries")),
        }
    }

    /// Reads the folders that are stale now, which may make those within them so. Says whether any holds something hidden.
    fn read_stale(&mut self, scanner: &Scanner<'_>) -> io::Result<bool> {
        let known = std::mem::take(&mut self.stale).into_iter().filter(|path| self.folders.contains_key(path));
        let paths = Vec::from_iter(known.map(PathBuf::from));
        let (mut rest, mut hides) = (paths.as_slice(), false);
        while !rest.is_empty() {
            let scans = scanner.scan_some(rest)?;
            let scanned;
            (scanned, rest) = rest.split_at(scans.len());
            for (path, scan) in scanned.iter().zip(scans) {
                hides |= self.take(scanner.guard, path, scan);
            }
        }
        Ok(hides)
    }

    /// Takes a folder's new listing, and says whether it holds something hidden.
    fn take(&mut self, guard: &Guard<'_>, path: &Path, scan: Result<Scan>) -> bool {
        let Some(old) = self.folders.remove(path.as_os_str()) else { return false };
        let (mut listing, mut inner) = (Listing { cover: old.cover, ..Listing::default() }, Vec::new());
        let classified = scan.and_then(|Scan { inode, entries }| {
            listing.key = folder_key(path, inode);
            entries.into_iter().try_for_each(|entry| self.classify(guard, path, entry, &mut listing, &mut inner))
        });
        match classified {
            Ok(()) => {}
            Err(Fault::Os(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP)) => self.look_again(path),
            // It is masked whole, since a name in it might still be guessed.
            Err(_) => {
                self.closed.insert(path.into());
                let masks =
                    Vec::from_iter((old.cover != Some(Cover::Hidden)).then(|| Mask { path: path.into(), hides: true }));
                (listing, inner) = (Listing { cover: old.cover, masks, ..Listing::default() }, Vec::new());
            }
        }

        // Both lists are sorted by name.
        for (name, _) in old.folders.iter().filter(|folder| listing.folders.binary_search(folder).is_err()) {
            let gone = path.join(name);
            self.folders.remove(gone.as_os_str());
            let is_beneath = |path: &&OsString| Path::new(path).starts_with(&gone);
            let beneath =
                self.folders.range(gone.join("").into_os_string()..).map(|(path, _)| path).take_while(is_beneath);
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
        self.folders.insert(path.into(), listing);
        hides
    }

    /// For a folder that may have been renamed. If it comes back, the folder above will look as it did.
    fn look_again(&mut self, path: &Path) {
        self.closed.extend(path.parent().map(|_| path.into()));
    }

    fn classify(
        &mut self,
        guard: &Guard<'_>,
        parent: &Path,
        (Entry { name, kind, inode }, named): (Entry, Option<Cover>),
        listing: &mut Listing,
        inner: &mut Vec<(OsString, Option<Cover>)>,
    ) -> Result<()> {
        // It holds nothing secret, and a mask would follow it to its real name.
        if kind == Kind::File && is_scratch(&name) {
            return Ok(());
        }
        let is_plain = (kind, named, listing.cover) == (Kind::File, None, None);
        if is_plain && self.aliases.is_none() && !self.secrets.contains_key(&inode) {
            return Ok(());
        }
        let (path, rules) = (parent.join(&name), guard.rules);
        let is_hidden = listing.cover == Some(Cover::Hidden)
            || named == Some(Cover::Hidden)
            || self.aliases.as_ref().is_some_and(|aliases| aliases.cover_path(rules, &path, kind));
        let mut is_twin = false;
        if kind == Kind::File && (is_hidden || self.secrets.contains_key(&inode)) {
            match workspace::metadata(guard.workspace, &path) {
                Ok(found) if is_hidden => {
                    listing.secrets.push((identity(&found), found.nlink() > 1));
                    self.secrets.insert(found.ino(), identity(&found));
                }
                Ok(found) => is_twin = found.nlink() > 1 && self.secrets.get(&inode) == Some(&identity(&found)),
                Err(Fault::Os(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP)) => self.look_again(parent),
                Err(fault) => return Err(fault),
            }
        }
        // A socket or a FIFO is a way to a program outside.
        let cover = if is_hidden || is_twin || kind == Kind::Other {
            Some(Cover::Hidden)
        } else {
            listing.cover.or(named.filter(|_| kind != Kind::Symlink))
        };
        if cover != listing.cover {
            listing.masks.push(Mask { path: path.clone().into(), hides: cover == Some(Cover::Hidden) });
        }
        match kind {
            Kind::Symlink if is_hidden || rules.passes_through(Cover::Hidden, &path) => listing.links.push(path),
            Kind::Dir => {
                listing.folders.push((name, inode));
                inner.push((path.into(), cover));
            }
            _ => {}
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pawl_law::Root;
    use std::fs;

    #[test]
    fn a_folder_that_was_away_while_it_was_read_keeps_its_masks() {
        for leaves_when_watched in [false, true] {
            let folder = tempfile::tempdir().unwrap();
            let top = folder.path().canonicalize().unwrap();
            let (here, away) = (top.join("d"), top.join("away"));
            fs::create_dir(&here).unwrap();
            fs::write(here.join(".env"), "").and(fs::hard_link(here.join(".env"), here.join("twin"))).unwrap();
            let workspace = Workspace::open(&Root { path: top.clone(), written: top.clone(), owner: None }).unwrap();
            let (rules, mut index) = (Rules::new(&[".env".into()], &[]).unwrap(), Index::new(false));
            let mut update = |changed: &str, watch: &Watch<'_>| {
                index.note_change(changed.into());
                index.update(&workspace, &rules, Instant::now() + pawl_abi::bounds::EFFECT_TIME_MAX, watch).unwrap();
                index.sight().masks.len()
            };
            assert_eq!(update("", &|_, _| Ok(())), 2);
            (!leaves_when_watched).then(|| fs::rename(&here, &away).unwrap());
            update("d", &|_, _| fs::rename(&here, &away));
            fs::rename(&away, &here).unwrap();
            assert_eq!(update("", &|_, _| Ok(())), 2, "{leaves_when_watched}");
        }
    }
}
