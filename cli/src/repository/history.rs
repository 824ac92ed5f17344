//! Every version of every file that a branch, a tag, a stash or a reflog leads to.

use super::{PLAIN_FILE, Repository};
use anyhow::{Result, anyhow};
use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

/// How many commits one git process compares, which bounds what it prints.
const BATCH_COMMITS: usize = 5_000;
const THREADS_MAX: usize = 8;
const EVERY_COMMIT: [&str; 4] = ["rev-list", "--ignore-missing", "--all", "--reflog"];

/// For each path from the repository's top, the ids of the contents that it has had.
pub type Versions = HashMap<OsString, Vec<String>>;

/// A long history takes seconds to read, and one command may ask about it for several drafts, domains and worktrees.
static READ: Mutex<BTreeMap<PathBuf, Arc<Versions>>> = Mutex::new(BTreeMap::new());

impl Repository {
    pub fn history(&self) -> Result<Arc<Versions>> {
        let mut read = READ.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(versions) = read.get(&self.common_folder) {
            return Ok(Arc::clone(versions));
        }
        let versions = Arc::new(self.compare_commits().or_else(|_| self.name_objects())?);
        read.insert(self.common_folder.clone(), Arc::clone(&versions));
        Ok(versions)
    }

    fn compare_commits(&self) -> Result<Versions> {
        let listing = self.git(&EVERY_COMMIT)?;
        let commits = Vec::from_iter(listing.split_inclusive(|&byte| byte == b'\n'));
        let threads = thread::available_parallelism().map_or(1, usize::from).min(THREADS_MAX);
        let share = |first| {
            let mut versions = Versions::new();
            for batch in commits.chunks(BATCH_COMMITS).skip(first).step_by(threads) {
                // Unlike `git log`, this obeys no setting that checks signatures or converts text.
                let arguments = ["diff-tree", "--stdin", "--root", "-r", "-c", "--raw", "-z", "--no-commit-id"];
                add_changes(&mut versions, &self.git_with(&arguments, &batch.concat())?);
            }
            anyhow::Ok(versions)
        };
        thread::scope(|scope| {
            let mut all = Versions::new();
            for thread in Vec::from_iter((0..threads).map(|first| scope.spawn(move || share(first)))) {
                let versions = thread.join().map_err(|_| anyhow!("a reader of the history failed"))??;
                versions.into_iter().for_each(|(path, ids)| all.entry(path).or_default().extend(ids));
            }
            Ok(all)
        })
    }

    /// For a partial clone, which lacks trees to compare. A content that has had several names gets only one.
    fn name_objects(&self) -> Result<Versions> {
        let arguments = [&EVERY_COMMIT[..], &["--objects", "--missing=allow-any", "--filter=object:type=blob"]];
        let mut versions = Versions::new();
        for line in self.git(&arguments.concat())?.split(|&byte| byte == b'\n') {
            if let [id, path] = Vec::from_iter(line.splitn(2, |&byte| byte == b' '))[..] {
                add(&mut versions, path, id);
            }
        }
        Ok(versions)
    }
}

/// A change has a colon, a mode and an id for each parent, with the new mode and id after theirs. Its path follows.
fn add_changes(versions: &mut Versions, listing: &[u8]) {
    let mut fields = listing.split(|&byte| byte == 0);
    while let (Some(change), Some(path)) = (fields.find(|field| field.starts_with(b":")), fields.next()) {
        let parents = change.iter().take_while(|&&byte| byte == b':').count();
        let mut words = change.split(|&byte| byte == b' ');
        if let (Some(mode), Some(id)) = (words.nth(parents), words.nth(parents))
            && mode.starts_with(PLAIN_FILE)
        {
            add(versions, path, id);
        }
    }
}

fn add(versions: &mut Versions, path: &[u8], id: &[u8]) {
    versions.entry(OsStr::from_bytes(path).into()).or_default().push(String::from_utf8_lossy(id).into());
}
