//! The folders of a deployment, and who may enter them, whatever the umask.

use anyhow::{Context, Result, ensure};
use nix::sys::stat::Mode;
use pawl_law::Law;
use pawl_stage::Home;
use std::fs::{self, DirBuilder, File, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;

/// For state.
const PRIVATE: u32 = 0o700;
/// For the folders on the way to `gate.sock`, which agents of other users pass through but cannot list.
const PASSABLE: u32 = 0o711;
const WRITABLE_BY_OTHERS: u32 = 0o022;

fn create(folder: &Path, mode: u32) -> Result<()> {
    (DirBuilder::new().recursive(true).mode(mode).create(folder))
        .and_then(|()| fs::set_permissions(folder, Permissions::from_mode(mode)))
        .with_context(|| format!("cannot create {folder:?}"))
}

pub fn create_home(home: &Home) -> Result<()> {
    if home.path().exists() { Ok(()) } else { create(home.path(), PASSABLE) }
}

/// Takes the home's lock, so that sealings take turns, and makes sure that only its owner can change it.
pub fn lock_home(home: &Home) -> Result<File> {
    let path = home.path();
    let folder = File::open(path)
        .and_then(|folder| folder.lock().map(|()| folder))
        .with_context(|| format!("cannot lock {path:?}"))?;
    let metadata = folder.metadata()?;
    let owner = metadata.uid();
    ensure!(owner == nix::unistd::geteuid().as_raw(), "{path:?} belongs to uid {owner}; run pawl as that user");
    ensure!(
        metadata.mode() & Mode::S_ISVTX.bits() == 0,
        "{path:?} is a shared folder; give the home a folder of its own"
    );
    folder.set_permissions(Permissions::from_mode(metadata.mode() & !WRITABLE_BY_OTHERS))?;
    Ok(folder)
}

/// A lost ledger or frame log is never made anew.
pub fn create_parts(home: &Home, is_new_deployment: bool) -> Result<()> {
    let journals = [home.ledger(), home.frames()].into_iter().filter(|folder| is_new_deployment || folder.exists());
    journals
        .chain([home.keys(), home.tokens(), home.refusals(), home.retries()])
        .try_for_each(|folder| create_private(&folder))?;
    // The file is the operator's own, and may be a link to one that Pawl cannot change.
    if fs::symlink_metadata(home.law_source())?.is_file() {
        let _ = fs::set_permissions(home.law_source(), Permissions::from_mode(0o600));
    }
    create_run(home)
}

pub fn create_private(folder: &Path) -> Result<()> {
    create(folder, PRIVATE)
}

pub fn create_run(home: &Home) -> Result<()> {
    create(&home.run(), PASSABLE)
}

pub fn create_workspaces(law: &Law) -> Result<()> {
    for (agent, workspace) in law.agents.iter().filter_map(|agent| Some((agent, &agent.workspace.as_ref()?.path))) {
        fs::create_dir_all(workspace).with_context(|| {
            format!(
                "cannot create {workspace:?}, the workspace of {}; create it, or change `workspace_root`",
                law.agent_name(agent.number)
            )
        })?;
    }
    Ok(())
}

pub fn holds_files(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
}
