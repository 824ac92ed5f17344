//! Makes the folders that a change needs, and removes them if the change fails.

use super::fault::Result;
use super::workspace::{self, FOLDER, Workspace};
use nix::errno::Errno;
use nix::sys::stat::{Mode, mkdirat};
use nix::unistd::{UnlinkatFlags, unlinkat};
use std::fs::File;
use std::path::Path;

/// The mode of a new folder, before the umask.
const FOLDER_MODE: Mode = Mode::from_bits_truncate(0o777);

/// Runs `change` in the folder at `path`, making it and its parents as needed.
pub(super) fn in_folder<T>(workspace: &Workspace, path: &Path, change: impl FnOnce(&File) -> Result<T>) -> Result<T> {
    let mut made = Vec::new();
    let outcome = open_or_make(workspace, path, &mut made).and_then(|folder| change(&folder));
    if outcome.is_err() {
        // One that someone else has put something in stays.
        made.into_iter().rev().try_for_each(|folder| remove(workspace, folder)).ok();
    }
    outcome
}

fn open_or_make<'a>(workspace: &Workspace, path: &'a Path, made: &mut Vec<&'a Path>) -> Result<File> {
    match workspace::open(workspace, path, FOLDER) {
        Err(Errno::ENOENT) => {}
        other => return Ok(other?),
    }
    let (parent, name) = workspace::split(path)?;
    let parent = open_or_make(workspace, parent, made)?;
    match mkdirat(&parent, name, FOLDER_MODE) {
        Ok(()) => made.push(path),
        Err(Errno::EEXIST) => {}
        Err(errno) => return Err(errno.into()),
    }
    Ok(workspace::open(&parent, name, FOLDER)?)
}

fn remove(workspace: &Workspace, path: &Path) -> Result<()> {
    let (parent, name) = workspace::split(path)?;
    Ok(unlinkat(workspace::open(workspace, parent, FOLDER)?, name, UnlinkatFlags::RemoveDir)?)
}
