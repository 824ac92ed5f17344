//! The folder that holds an index: where it is, who may enter it, and its lock.

use crate::Error;
use nix::unistd::{User, geteuid};
use pawl_stage::Home;
use pawl_stage::system::{AUDITORS, STATE};
use std::fmt::Display;
use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// In the system deployment, where each auditor has a folder.
pub fn system_folder() -> PathBuf {
    Path::new(STATE).join("index")
}

/// This user's index of `home`. It lies among the deployment's parts, which no domain or jail can reach.
pub fn default_folder(home: &Home) -> PathBuf {
    if home.is_system() { system_folder().join(geteuid().to_string()) } else { home.path().join("index") }
}

pub(super) fn unwritable(path: &Path, why: impl Display) -> Error {
    Error::new(format!("cannot write {path:?}: {why}"))
}

/// Makes `folder` if need be, for this user alone.
pub(super) fn make_private(folder: &Path, home: &Home) -> Result<(), Error> {
    claim(folder, home, folder.parent() == Some(&system_folder()))
}

/// If `is_shared`, other users can make entries beside `folder`.
fn claim(folder: &Path, home: &Home, is_shared: bool) -> Result<(), Error> {
    let is_own = |found: &fs::Metadata| found.uid() == geteuid().as_raw();
    let make = || {
        // Root must not leave a folder in a user's home that the user cannot enter.
        if !is_shared && folder == default_folder(home) && home.path().metadata().is_ok_and(|home| !is_own(&home)) {
            return Err(io::Error::other("the home belongs to another user"));
        }
        if !folder.exists() {
            DirBuilder::new()
                .recursive(!is_shared)
                .mode(0o700)
                .create(folder)
                .or_else(|error| if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })?;
        }
        // Another auditor could have put a link under this one's name.
        let found = if is_shared { folder.symlink_metadata() } else { folder.metadata() }?;
        if !found.is_dir() || !is_own(&found) {
            return Err(io::Error::other("it is not a folder of this user's"));
        }
        if found.mode() & 0o777 != 0o700 {
            if found.mode() & 0o077 != 0 && !folder.join(LOCK).exists() && folder.read_dir()?.next().is_some() {
                return Err(io::Error::other("it holds other files, and others may enter it"));
            }
            fs::set_permissions(folder, Permissions::from_mode(0o700))?;
        }
        Ok(())
    };
    make().map_err(|error| {
        let fix = match folder.symlink_metadata() {
            _ if !is_shared => "Name".into(),
            Ok(found) if !is_own(&found) => {
                let name = User::from_uid(found.uid().into()).ok().flatten().map(|user| format!(" ({})", user.name));
                format!("It belongs to user {}{}: have root remove it, or name", found.uid(), name.unwrap_or_default())
            }
            Ok(_) => "Remove it, or name".into(),
            Err(_) => format!("Join {AUDITORS} and have root run `pawl seal`, or name"),
        };
        Error::new(format!("cannot keep an index in {folder:?}: {error}. {fix} a folder of your own with --index"))
    })
}

/// Opens a file to read and append, and makes it if need be, for this user alone whatever the umask.
pub(super) fn open_private(path: &Path) -> Result<File, Error> {
    let open = || {
        let file = File::options().read(true).append(true).create(true).mode(0o600).open(path)?;
        if file.metadata()?.mode() & 0o777 != 0o600 {
            file.set_permissions(Permissions::from_mode(0o600))?;
        }
        Ok(file)
    };
    open().map_err(|error: io::Error| unwritable(path, error))
}

pub(super) const LOCK: &str = "lock";

/// Whoever changes anything in the folder holds this. `waiting` is called if another process has it.
pub(super) fn lock(folder: &Path, waiting: impl FnOnce()) -> Result<File, Error> {
    let path = folder.join(LOCK);
    let file = open_private(&path)?;
    let locked = file.try_lock().or_else(|error| match error {
        TryLockError::Error(error) => Err(error),
        TryLockError::WouldBlock => {
            waiting();
            file.lock()
        }
    });
    locked.map(|()| file).map_err(|error| unwritable(&path, error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_among_the_auditors_folders_is_not_followed() {
        let shared = tempfile::tempdir().unwrap();
        let (home, link, target) = (Home::new(shared.path()), shared.path().join("7"), shared.path().join("target"));
        claim(&target, &home, true).unwrap();
        std::os::unix::fs::symlink(&target, &link).unwrap();
        assert!(claim(&link, &home, true).unwrap_err().why.contains("not a folder of this user's. Remove it"));
        assert_eq!(claim(&link, &home, false), Ok(()));
    }
}
