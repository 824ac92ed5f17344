//! Who owns each part of a deployment, and who may read it. `seal` makes it so, and `doctor` checks it.

use anyhow::{Context, Result};
use nix::unistd::{Gid, Uid, geteuid};
use pawl_stage::disk::{Disk, RealDisk};
use pawl_stage::system::{self, AUDITORS, OPERATORS, STAGES};
use pawl_stage::{Home, Stage};
use std::fs::{self, DirBuilder, Metadata, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

pub const WRITABLE_BY_OTHERS: u32 = 0o022;

/// A file or folder, and how it should be.
#[derive(Clone)]
pub struct Part {
    pub path: PathBuf,
    pub owner: Uid,
    /// Absent where the mode gives the group nothing of its own.
    pub group: Option<Gid>,
    pub mode: u32,
}

pub struct Layout {
    pub law_source: Part,
    pub sealed_law: Part,
    pub vault: Part,
    pub operator_key: Part,
    /// The ledger's folder and the frame log's, which are never made anew once lost.
    pub journals: [Part; 2],
    /// The other folders whose files are all the folder's owner's.
    pub stores: Vec<Part>,
    /// Folders that others pass through, and cannot list.
    pub passages: Vec<Part>,
    /// The folder of the plugins. Their process reads all in it, as the stages read the sealed law, and changes nothing.
    pub plugins: Part,
}

impl Layout {
    pub fn of(home: &Home) -> Result<Self> {
        let is_system = home.is_system();
        let own =
            |path, mode| Part { path, owner: if is_system { Uid::from_raw(0) } else { geteuid() }, group: None, mode };
        // In the system deployment, a part may be a stage's and a group may read it.
        let part = |path, mode: u32, stage: Option<Stage>, group: Option<&str>| -> Result<Part> {
            let (stage, group) = (stage.filter(|_| is_system), group.filter(|_| is_system));
            let mut part = own(path, if group.is_some() { mode } else { mode & 0o700 });
            part.owner = stage.map_or(Ok(part.owner), system::user_of)?;
            Ok(Part { group: group.map(system::group).transpose()?, ..part })
        };
        Ok(Self {
            law_source: part(home.law_source(), 0o640, None, Some(OPERATORS))?,
            sealed_law: part(home.sealed_law(), 0o640, None, Some(STAGES))?,
            vault: own(home.vault(), 0o600),
            operator_key: part(home.operator_key(), 0o640, None, Some(OPERATORS))?,
            journals: [
                part(home.ledger(), 0o700, Some(Stage::Shield), None)?,
                part(home.frames(), 0o2750, Some(Stage::Actuator), Some(AUDITORS))?,
            ],
            stores: vec![
                own(home.keys(), 0o700),
                own(home.tokens(), 0o700),
                part(home.retries(), 0o700, Some(Stage::Actuator), None)?,
                part(home.refusals(), 0o2750, Some(Stage::Membrane), Some(AUDITORS))?,
            ],
            plugins: part(home.plugins(), 0o750, None, Some(STAGES))?,
            passages: match is_system {
                true => vec![
                    own(home.briefs(), 0o711),
                    own(home.all_jails(), 0o711),
                    // Each auditor makes a folder here, which no other can remove.
                    part(pawl_audit::index::system_folder(), 0o1730, None, Some(AUDITORS))?,
                ],
                false => vec![own(home.run(), 0o711)],
            },
        })
    }

    /// Makes the folders that are missing. A lost ledger or frame log stays lost, unless the deployment `is_new`.
    pub fn create(&self, is_new: bool) -> Result<()> {
        let journals = self.journals.iter().filter(|journal| is_new || journal.path.exists());
        journals.chain(&self.stores).chain(&self.passages).try_for_each(Part::create)
    }

    /// Every part that exists, and every file in a journal or a store, and all among the plugins.
    pub fn present(&self) -> Vec<Part> {
        let folders = || self.journals.iter().chain(&self.stores);
        let files = folders().flat_map(|folder| {
            let entries = fs::read_dir(&folder.path).into_iter().flatten().flatten();
            let files = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
            files.map(|entry| folder.file(&entry.path()))
        });
        // `law.toml` is the operator's own, and may be a link to a file that Pawl cannot change.
        let source = Some(&self.law_source).filter(|source| !source.path.is_symlink());
        let named = source
            .into_iter()
            .chain([&self.sealed_law, &self.vault, &self.operator_key])
            .chain(folders())
            .chain(&self.passages);
        let plugins = WalkDir::new(&self.plugins.path).into_iter().flatten().filter_map(|entry| {
            let (is_folder, is_file) = (entry.depth() == 0 || entry.file_type().is_dir(), entry.file_type().is_file());
            let folder = is_folder.then(|| self.plugins.folder(entry.path()));
            folder.or_else(|| is_file.then(|| self.plugins.file(entry.path())))
        });
        named.filter(|part| part.path.exists()).cloned().chain(files).chain(plugins).collect()
    }

    /// Gives everything its owner and mode, such as the files that root has just written for a stage.
    pub fn enforce(&self) -> Result<()> {
        self.present().iter().try_for_each(|part| match part.enforce() {
            // A running stage has retired it, or it is a `law.toml` that someone else keeps.
            Err(error) if error.kind() == io::ErrorKind::NotFound || part.path == self.law_source.path => Ok(()),
            other => other.with_context(|| format!("cannot set the owner and mode of {:?}", part.path)),
        })
    }
}

impl Part {
    pub fn of_root(path: PathBuf, mode: u32) -> Self {
        Self { path, owner: Uid::from_raw(0), group: None, mode }
    }

    /// A folder beneath this one.
    pub fn folder(&self, path: &Path) -> Self {
        Self { path: path.to_owned(), ..*self }
    }

    /// A file beneath this folder.
    pub fn file(&self, path: &Path) -> Self {
        Self { path: path.to_owned(), mode: self.mode & 0o666, ..*self }
    }

    pub fn is_like(&self, found: &Metadata) -> bool {
        found.uid() == self.owner.as_raw()
            && self.group.is_none_or(|group| found.gid() == group.as_raw())
            && found.mode() & 0o7777 == self.mode
    }

    /// By descriptor, and never through a link in a file's place, since the folder may be a stage's.
    fn enforce(&self) -> io::Result<()> {
        use std::os::unix::fs::{OpenOptionsExt, fchown};
        if self.is_like(&fs::metadata(&self.path)?) {
            return Ok(());
        }
        if self.mode & 0o100 != 0 {
            chown(&self.path, Some(self.owner.as_raw()), self.group.map(Gid::as_raw))?;
            return fs::set_permissions(&self.path, Permissions::from_mode(self.mode));
        }
        let file = fs::File::options()
            .read(true)
            .custom_flags(nix::libc::O_NOFOLLOW | nix::libc::O_NONBLOCK)
            .open(&self.path)?;
        fchown(&file, Some(self.owner.as_raw()), self.group.map(Gid::as_raw))?;
        file.set_permissions(Permissions::from_mode(self.mode))
    }

    /// Makes this folder, whatever the umask.
    pub fn create(&self) -> Result<()> {
        let made = DirBuilder::new().recursive(true).mode(self.mode).create(&self.path);
        made.and_then(|()| self.enforce()).with_context(|| format!("cannot create {:?}", self.path))
    }

    /// [`Self::write`], unless it is already so. The file may be a user's, so no more of it is read than could match.
    pub fn update(&self, bytes: &[u8]) -> Result<()> {
        let mut found = Vec::new();
        let read = fs::File::open(&self.path)
            .and_then(|file| (&file).take(bytes.len() as u64 + 1).read_to_end(&mut found).and(file.metadata()));
        if read.is_ok_and(|metadata| self.is_like(&metadata)) && found == bytes { Ok(()) } else { self.write(bytes) }
    }

    /// Puts `bytes` in this file, whole or not at all, durably, and never with another owner or mode.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        let draft = Self { path: self.path.with_added_extension("new"), ..self.clone() };
        let folder = self.path.parent().unwrap_or(Path::new("/"));
        (RealDisk.write_new(&draft.path, bytes).and_then(|_| draft.enforce()))
            .and_then(|()| RealDisk.rename(&draft.path, &self.path))
            .and_then(|()| RealDisk.sync_folder(folder))
            .with_context(|| format!("cannot write {:?}", self.path))
    }
}
