//! The folders of a deployment, and who may enter them, whatever the umask.

use super::layout::{Part, WRITABLE_BY_OTHERS};
use anyhow::{Context, Result, ensure};
use nix::sys::stat::Mode;
use nix::unistd::geteuid;
use pawl_law::Law;
use pawl_stage::Home;
use pawl_stage::system::Login;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

/// For state and workspaces.
const PRIVATE: u32 = 0o700;
/// For the folders on the way to `gate.sock`, which agents of other users pass through but cannot list.
const PASSABLE: u32 = 0o711;

fn create(folder: &Path, mode: u32) -> Result<()> {
    Part { path: folder.to_owned(), owner: geteuid(), group: None, mode }.create()
}

pub fn create_home(home: &Home) -> Result<()> {
    if home.path().exists() { Ok(()) } else { create(home.path(), PASSABLE) }
}

/// Takes the home's lock, so that sealings take turns, and makes sure that only its owner can change it.
pub fn lock_home(home: &Home) -> Result<File> {
    let path = home.path();
    let folder = File::open(path).with_context(|| format!("cannot open {path:?}"))?;
    // Anyone can open the system deployment's folders, and so could hold a lock on one.
    let lock = match home.is_system() {
        true => File::options().append(true).create(true).mode(0o600).open(path.join(".lock")),
        false => folder.try_clone(),
    };
    let lock = lock.and_then(|lock| lock.lock().map(|()| lock)).with_context(|| format!("cannot lock {path:?}"))?;
    let metadata = folder.metadata()?;
    let owner = metadata.uid();
    ensure!(owner == geteuid().as_raw(), "{path:?} belongs to uid {owner}; run pawl as that user");
    ensure!(
        metadata.mode() & Mode::S_ISVTX.bits() == 0,
        "{path:?} is a shared folder; give the home a folder of its own"
    );
    folder.set_permissions(Permissions::from_mode(metadata.mode() & !WRITABLE_BY_OTHERS))?;
    Ok(lock)
}

pub fn create_private(folder: &Path) -> Result<()> {
    create(folder, PRIVATE)
}

pub fn create_run(home: &Home) -> Result<()> {
    // systemd makes that of the system deployment at each boot.
    if home.is_system() && home.run().exists() { Ok(()) } else { create(&home.run(), PASSABLE) }
}

/// Each is private to its owner, but for the users as whom the law has it read.
pub fn create_workspaces(law: &Law) -> Result<()> {
    let mut users = BTreeMap::<&Path, BTreeSet<u32>>::new();
    for way in law.spare_owner.iter().flat_map(|_| law.ways()) {
        users.entry(&way.root.path).or_default().extend(law.user_of(&way));
    }
    for (agent, workspace) in law.agents.iter().filter_map(|agent| Some((agent, agent.workspace.as_ref()?))) {
        let path = &workspace.path;
        let readers = path.ancestors().filter_map(|folder| users.get(folder)).flatten().copied();
        let readers = readers.filter(|&user| Some(user) != workspace.owner).collect();
        let create = || {
            path.parent().map(fs::create_dir_all).transpose()?;
            DirBuilder::new().mode(PRIVATE).create(path).and_then(|()| let_read(path, &readers))
        };
        let made = match workspace.owner {
            _ if path.exists() => Ok(()),
            None => create(),
            // Its way is root's, and must be open to its worker whatever the umask.
            owner if owner == law.spare_owner => {
                let mut missing: Vec<_> = path.ancestors().take_while(|folder| !folder.exists()).collect();
                let above = missing.drain(1..).rev().try_for_each(|folder| create_for(None, folder, 0o755));
                above.and_then(|()| create_for(owner, path, PRIVATE)).and_then(|()| let_read(path, &readers))
            }
            // Root never writes where another user could have left a link.
            Some(owner) => Login::of(owner).and_then(|login| login.within(create)?),
        };
        let name = law.agent_name(agent.number);
        made.with_context(|| {
            format!("cannot create {path:?}, the workspace of {name}; create it, or change `workspace_root`")
        })?;
    }
    Ok(())
}

/// Follows no link in the folder's place, since a group may be able to write the one above.
fn create_for(owner: Option<u32>, path: &Path, mode: u32) -> io::Result<()> {
    DirBuilder::new().mode(PRIVATE).create(path)?;
    let folder = File::options().read(true).custom_flags(nix::libc::O_NOFOLLOW | nix::libc::O_DIRECTORY).open(path)?;
    folder.set_permissions(Permissions::from_mode(mode)).and_then(|()| fchown(&folder, owner, None))
}

/// Opens a private `folder` to `users`, with an access list as the kernel stores one.
fn let_read(folder: &Path, users: &BTreeSet<u32>) -> io::Result<()> {
    const VERSION: u32 = 2;
    const NO_ID: u32 = u32::MAX;
    let [owner, user, group, mask, others] = [0x01_u16, 0x02, 0x04, 0x10, 0x20];
    if users.is_empty() {
        return Ok(());
    }
    let named = users.iter().map(|&uid| (user, 0o5, uid));
    let rest = [(group, 0, NO_ID), (mask, 0o5, NO_ID), (others, 0, NO_ID)];
    let mut list = VERSION.to_le_bytes().to_vec();
    for (tag, rights, id) in [(owner, 0o7_u16, NO_ID)].into_iter().chain(named).chain(rest) {
        list.extend([&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat());
    }
    let set = rustix::fs::lsetxattr(folder, "system.posix_acl_access", &list, rustix::fs::XattrFlags::empty());
    // Left behind, it would pass for one that the operator has made.
    Ok(set.inspect_err(|_| drop(fs::remove_dir(folder)))?)
}

pub fn holds_files(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
}

#[test]
fn the_kernel_takes_the_access_list_and_others_stay_out() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let_read(folder.path(), &[geteuid().as_raw()].into())?;
    // The group's bits show the list's mask.
    assert_eq!(fs::metadata(folder.path())?.mode() & 0o777, 0o750);
    Ok(())
}
