//! This machine's users, folders and tokens, as a law in draft sees them.

use super::random_hex;
use anyhow::{Context, Result};
use nix::unistd::{AccessFlags, User, access};
use pawl_law::{Host, Identity, Root};
use pawl_stage::Home;
use pawl_stage::disk::{Disk, RealDisk};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// The links in one path, as in the kernel.
const LINKS_MAX: usize = 40;

pub struct Machine {
    home: Home,
    /// Where links in the home lead, each step of the way.
    linked_parts: Vec<PathBuf>,
    programs: PathBuf,
    /// Minted, and not yet written.
    new_tokens: Vec<(PathBuf, String)>,
}

impl Machine {
    pub fn new(home: &Home) -> Result<Self> {
        let home = Home::new(fs::canonicalize(home.path())?);
        let parts = [home.path().to_owned(), home.keys(), home.tokens()]
            .into_iter()
            .filter_map(|folder| fs::read_dir(folder).ok());
        let steps = |entry: fs::DirEntry| {
            std::iter::successors(link_target(&entry.path()), |link| link_target(link)).take(LINKS_MAX)
        };
        let linked_parts = parts.flatten().flatten().flat_map(steps).collect();
        Ok(Self { home, linked_parts, programs: programs_folder()?, new_tokens: Vec::new() })
    }

    pub fn write_new_tokens(self) -> Result<Vec<PathBuf>> {
        let write = |(path, token): (PathBuf, String)| {
            RealDisk
                .write_new(&path, format!("{token}\n").as_bytes())
                .with_context(|| format!("cannot write {path:?}"))?;
            Ok(path)
        };
        self.new_tokens.into_iter().map(write).collect()
    }
}

/// The folder of `pawl`, from which `pawl up` starts the stages.
pub fn programs_folder() -> io::Result<PathBuf> {
    std::env::current_exe().map(|pawl| pawl.with_file_name(""))
}

/// What `link` names, if it is a link. That may be another.
fn link_target(link: &Path) -> Option<PathBuf> {
    let target = link.parent()?.join(fs::read_link(link).ok()?);
    Some(resolved(target.parent()?).ok()?.join(target.file_name()?))
}

/// `path` with every link resolved, where its last parts may not exist yet.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    match (fs::canonicalize(path), path.parent(), path.file_name()) {
        (Err(error), Some(parent), Some(name)) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => {
            Ok(resolved(parent)?.join(name))
        }
        (other, ..) => other,
    }
}

impl Host for Machine {
    fn home(&self) -> &Path {
        self.home.path()
    }

    fn linked_parts(&self) -> &[PathBuf] {
        &self.linked_parts
    }

    fn programs(&self) -> &Path {
        &self.programs
    }

    fn uid_of(&self, user: &str) -> Option<u32> {
        Some(User::from_name(user).ok()??.uid.as_raw())
    }

    fn resolve(&self, path: &Path) -> Result<Root, String> {
        let written = match path.strip_prefix("~") {
            Ok(rest) => std::env::home_dir().ok_or("this user has no home folder for ~ to mean")?.join(rest),
            Err(_) => self.home().join(path),
        };
        Ok(Root {
            path: resolved(&written).map_err(|error| error.to_string())?,
            written: written.components().collect(),
        })
    }

    fn is_folder(&self, path: &Path) -> bool {
        path.is_dir()
    }

    fn is_barred(&self, folder: &Path, writes: bool) -> bool {
        let wanted =
            AccessFlags::R_OK | AccessFlags::X_OK | if writes { AccessFlags::W_OK } else { AccessFlags::empty() };
        folder.exists() && (!folder.is_dir() || access(folder, wanted).is_err())
    }

    fn token_identity(&mut self, agent: &str, sealed: Option<Identity>) -> Result<Identity, String> {
        let path = self.home.tokens().join(agent);
        let on_file = fs::read(&path).map(|token| Identity::of_token(token.trim_ascii())).ok();
        if let Some(identity) = sealed.filter(|_| sealed == on_file) {
            return Ok(identity);
        }
        let token = format!("pawl_{}", random_hex().map_err(|error| format!("cannot mint a token: {error}"))?);
        let identity = Identity::of_token(token.as_bytes());
        self.new_tokens.push((path, token));
        Ok(identity)
    }
}
