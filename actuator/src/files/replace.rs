//! Puts new content under a name in one step: a synced scratch file is renamed over it.

use super::fault::{Fault, Result};
use super::guard::Guard;
use super::survey::identity;
use super::workspace;
use crate::room::Claim;
use nix::errno::Errno;
use nix::fcntl::{RenameFlags, renameat, renameat2};
use nix::sys::stat::Mode;
use nix::unistd::{UnlinkatFlags, unlinkat};
use pawl_law::kinds::files::SCRATCH_PREFIX;
use pawl_stage::disk::DiskFile;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata, Permissions};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use xattr::FileExt;

/// The mode of a new file, before the umask.
const FILE_MODE: Mode = Mode::from_bits_truncate(0o666);
/// The mode of a replacement until it takes that of the original, which may be private.
const PRIVATE_MODE: Mode = Mode::from_bits_truncate(0o600);
/// Every agent's next sync may wait behind this much, on the same disk.
const UNSYNCED_BYTES_MAX: usize = 512 << 10;
/// How the attributes start in which an overlay keeps its own notes.
pub(super) const OVERLAY_ATTRIBUTES: &str = "user.overlay.";
/// How the attributes start that the kernel derives from a file's content and inode.
const DERIVED_ATTRIBUTES: [&str; 3] = ["security.ima", "security.evm", OVERLAY_ATTRIBUTES];

/// The file that is being replaced, as it was when it was opened.
pub(super) type Original = (File, Metadata);

pub(super) fn is_scratch(name: &OsStr) -> bool {
    name.as_bytes().starts_with(SCRATCH_PREFIX.as_bytes())
}

pub(super) fn scratch_name() -> Result<OsString> {
    Ok(format!("{SCRATCH_PREFIX}{:016x}", getrandom::u64().map_err(|_| Errno::EIO)?).into())
}

/// Gives `name` in `folder` the content `bytes`. On an error, the folder is as it was.
pub(super) fn put(guard: &Guard<'_>, folder: &File, name: &OsStr, bytes: &[u8], old: Option<&Original>) -> Result<()> {
    old.map_or(Ok(()), |(_, metadata)| require_replaceable(metadata))?;
    let _room = Claim::take(bytes.len() as u64, || DiskFile::free_bytes(folder))?;
    let scratch_name = scratch_name()?;
    let mut scratch = workspace::create(folder, &scratch_name, if old.is_some() { PRIVATE_MODE } else { FILE_MODE })?;
    let mut fill_and_rename = || {
        for (nth, part) in bytes.chunks(UNSYNCED_BYTES_MAX).enumerate() {
            (nth > 0).then(|| scratch.sync_all()).transpose()?;
            scratch.write_all(part)?;
        }
        old.map_or(Ok(()), |original| inherit(&scratch, original, !libc::S_IFMT))?;
        scratch.sync_all()?;
        guard.check_deadline()?;
        match old {
            None => rename_to_new(folder, &scratch_name, folder, name),
            Some((_, before)) => {
                require_unchanged(before, &workspace::metadata(folder, name)?)?;
                Ok(renameat(folder, scratch_name.as_os_str(), folder, name)?)
            }
        }
    };
    fill_and_rename().inspect_err(|_| {
        unlinkat(folder, scratch_name.as_os_str(), UnlinkatFlags::NoRemoveDir).ok();
    })
}

/// Renames, unless something has the new name.
pub(super) fn rename_to_new(from_folder: &File, from: &OsStr, to_folder: &File, to: &OsStr) -> Result<()> {
    match renameat2(from_folder, from, to_folder, to, RenameFlags::RENAME_NOREPLACE) {
        // NFS and some FUSE file systems lack the flag. There, only another process can slip in between.
        Err(Errno::EINVAL) => match workspace::metadata(to_folder, to) {
            Err(Fault::Os(Errno::ENOENT)) => Ok(renameat(from_folder, from, to_folder, to)?),
            found => found.and(Err(Errno::EEXIST.into())),
        },
        other => Ok(other?),
    }
}

/// A rename needs no permission on the file itself, so its mode is honoured here.
fn require_replaceable(metadata: &Metadata) -> Result<()> {
    if metadata.mode() & libc::S_IWUSR == 0 {
        Err(Fault::failed("the file is read-only"))
    } else if metadata.mode() & (libc::S_ISUID | libc::S_ISGID) != 0 {
        Err(Fault::failed("the file is set-user-ID or set-group-ID, which new content must not inherit"))
    } else {
        Ok(())
    }
}

/// Turns bind only this process. This narrows the time in which another's change could be lost to one system call.
fn require_unchanged(before: &Metadata, now: &Metadata) -> Result<()> {
    let version = |file: &Metadata| (identity(file), file.len(), file.mtime(), file.mtime_nsec(), file.mode());
    if version(before) == version(now) {
        Ok(())
    } else {
        Err(Fault::failed("another program changed the file meanwhile; read it again"))
    }
}

/// Gives `scratch` the owner, group, attributes (ACLs among them) and those `bits` of the mode of the original.
pub(super) fn inherit(scratch: &File, (file, wanted): &Original, bits: u32) -> Result<()> {
    let lost = |what: &str| Fault::failed(format!("the file's {what} could not be kept, so it was not changed"));
    let made = scratch.metadata()?;
    if (made.uid(), made.gid()) != (wanted.uid(), wanted.gid()) {
        fchown(scratch, Some(wanted.uid()), Some(wanted.gid())).map_err(|_| lost("owner and group"))?;
    }
    copy_attributes(file, scratch).map_err(|_| lost("extended attributes"))?;
    if scratch.metadata()?.mode() & !libc::S_IFMT != wanted.mode() & bits {
        scratch.set_permissions(Permissions::from_mode(wanted.mode() & bits)).map_err(|_| lost("mode"))?;
    }
    Ok(())
}

fn copy_attributes(from: &File, to: &File) -> std::io::Result<()> {
    // A new file may have been given some by its folder, such as a default ACL or a security label.
    let (wanted, given) = (attributes(from)?, attributes(to)?);
    given.keys().filter(|name| !wanted.contains_key(*name)).try_for_each(|name| to.remove_xattr(name))?;
    let mut differing = wanted.iter().filter(|&(name, value)| given.get(name) != Some(value));
    differing.try_for_each(|(name, value)| to.set_xattr(name, value))
}

fn attributes(file: &File) -> std::io::Result<BTreeMap<OsString, Vec<u8>>> {
    let names = match file.list_xattr() {
        Err(error) if error.raw_os_error() == Some(libc::EOPNOTSUPP) => return Ok(BTreeMap::new()),
        other => other?,
    };
    let kept =
        names.filter(|name| !DERIVED_ATTRIBUTES.iter().any(|derived| name.as_bytes().starts_with(derived.as_bytes())));
    kept.filter_map(|name| file.get_xattr(&name).map(|value| value.map(|value| (name, value))).transpose()).collect()
}
