//! An open root, and the only ways to reach what lies beneath it.

use super::fault::{Fault, Result};
use super::survey::Surveys;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2};
use nix::sys::stat::Mode;
use pawl_law::Root;
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

/// A domain's root, held open so that renaming or replacing its path changes nothing.
#[derive(Debug)]
pub struct Workspace {
    folder: OwnedFd,
    pub(super) root: Root,
    pub(super) surveys: Surveys,
}

impl Workspace {
    /// Opens `root.path`, which must be a folder with no link in its path, and its sealed owner's. Call it before confinement.
    pub fn open(root: &Root) -> std::io::Result<Self> {
        super::search::warm_up();
        let how = OpenHow::new().flags(FOLDER | OFlag::O_CLOEXEC).resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
        let folder = openat2(AT_FDCWD, &root.path, how)?;
        // systemd follows links as it mounts a worker's folders, so a link to another user's does not show as one.
        if root.owner.is_some_and(|owner| !nix::sys::stat::fstat(&folder).is_ok_and(|found| found.st_uid == owner)) {
            return Err(std::io::Error::other("it has another owner than when the law was sealed"));
        }
        Ok(Self { folder, root: root.clone(), surveys: Surveys::default() })
    }
}

impl AsFd for Workspace {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.folder.as_fd()
    }
}

/// Opens a folder to work in, not to list.
pub(super) const FOLDER: OFlag = OFlag::O_PATH.union(OFlag::O_DIRECTORY);
/// Opens a folder to list.
pub(super) const LISTING: OFlag = OFlag::O_RDONLY.union(OFlag::O_DIRECTORY);
/// Opens whatever is there, a link included, without touching it.
pub(super) const ITSELF: OFlag = OFlag::O_PATH.union(OFlag::O_NOFOLLOW);
/// Opens a file to read. Should a FIFO or a terminal have taken its place, this neither waits nor adopts it.
pub(super) const READING: OFlag = OFlag::O_RDONLY.union(OFlag::O_NONBLOCK).union(OFlag::O_NOCTTY);

/// Opens `path` beneath `folder`, following no link. The empty path is `folder` itself.
pub(super) fn open(folder: impl AsFd, path: impl AsRef<Path>, flags: OFlag) -> nix::Result<File> {
    open_how(folder, path.as_ref(), flags, Mode::empty(), ResolveFlag::empty())
}

/// Like [`open`], but fails with `EXDEV` at a mount point.
pub(super) fn open_unmounted(folder: impl AsFd, name: &OsStr, flags: OFlag) -> nix::Result<File> {
    open_how(folder, name.as_ref(), flags, Mode::empty(), ResolveFlag::RESOLVE_NO_XDEV)
}

/// Creates a file that did not exist, and opens it to write.
pub(super) fn create(folder: impl AsFd, name: &OsStr, mode: Mode) -> nix::Result<File> {
    open_or_create(folder, name, OFlag::O_WRONLY | OFlag::O_EXCL, mode)
}

/// Opens a file, which is created if it does not exist.
pub(super) fn open_or_create(folder: impl AsFd, name: &OsStr, flags: OFlag, mode: Mode) -> nix::Result<File> {
    open_how(folder, name.as_ref(), flags | OFlag::O_CREAT, mode, ResolveFlag::empty())
}

fn open_how(folder: impl AsFd, path: &Path, flags: OFlag, mode: Mode, more: ResolveFlag) -> nix::Result<File> {
    let resolve = ResolveFlag::RESOLVE_BENEATH | ResolveFlag::RESOLVE_NO_SYMLINKS | more;
    let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
    openat2(folder, path, OpenHow::new().flags(flags | OFlag::O_CLOEXEC).mode(mode).resolve(resolve)).map(File::from)
}

/// What is at `path` beneath `folder`. A link is described, not followed.
pub(super) fn metadata(folder: impl AsFd, path: impl AsRef<Path>) -> Result<Metadata> {
    Ok(open(folder, path, ITSELF)?.metadata()?)
}

/// Fails unless `metadata` is that of a regular file.
pub(super) fn require_file(metadata: &Metadata) -> Result<()> {
    if metadata.is_file() {
        Ok(())
    } else if metadata.is_dir() {
        Err(Errno::EISDIR.into())
    } else {
        Err(Fault::failed("the path is not a regular file, but a FIFO, a socket or a device"))
    }
}

/// The folder that holds `path`, and its name there. The root has neither.
pub(super) fn split(path: &Path) -> Result<(&Path, &OsStr)> {
    path.parent().zip(path.file_name()).ok_or(Errno::EISDIR.into())
}
