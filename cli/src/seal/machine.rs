//! This machine's users, folders and tokens, as a law in draft sees them.

use super::{TOKEN_PREFIX, random_hex};
use crate::operator::key;
use crate::system::owners::owner_of;
use anyhow::{Context, Result};
use base64::prelude::*;
use nix::unistd::{AccessFlags, Uid, User, access};
use pawl_abi::stamp::Key;
use pawl_actuator::Vault;
use pawl_audit::text::Escaped;
use pawl_law::kinds::plugin::{Pin, Version};
use pawl_law::{Host, Identity, Root};
use pawl_package::Store;
use pawl_stage::disk::{Disk, RealDisk};
use pawl_stage::system::Login;
use pawl_stage::{Home, resolved, system};
use rustls::RootCertStore;
use std::fs;
use std::path::{Path, PathBuf};

/// Up to here each token is synced by itself. More share one sync of the file system, which waits for all its files.
const SINGLY_SYNCED_MAX: usize = 16;

pub struct Machine {
    home: Home,
    /// Where links in the home lead, each step of the way.
    linked_parts: Vec<PathBuf>,
    programs: PathBuf,
    spare_owner: Option<u32>,
    /// Or why the vault cannot be read, which matters only to a law that names one.
    secret_names: Result<Vec<String>, String>,
    /// Packages that stay, whatever has been installed since. The highest version comes last.
    kept_packages: Vec<Pin>,
    /// The agents whose tokens are replaced, though they are on file.
    pub rotated: Vec<String>,
    /// Minted, and not yet written.
    new_tokens: Vec<(PathBuf, String)>,
    /// The text of its file, if it is minted and not yet written.
    pub new_operator_key: Option<String>,
}

impl Machine {
    pub fn new(home: &Home, key: &Key, kept_packages: Vec<Pin>) -> Result<Self> {
        let spare_owner = home.is_system().then(|| system::user(system::SPARE_OWNER)).transpose()?.map(Uid::as_raw);
        let home = if home.is_system() { home.clone() } else { Home::new(fs::canonicalize(home.path())?) };
        Ok(Self {
            linked_parts: home.linked_parts(),
            secret_names: Vault::load(&home, key)
                .map(|vault| vault.0.into_keys().collect())
                .map_err(|fault| fault.to_string()),
            home,
            programs: crate::programs::folder()?,
            spare_owner,
            kept_packages,
            rotated: Vec::new(),
            new_tokens: Vec::new(),
            new_operator_key: None,
        })
    }

    /// All are on disk when it returns. One that a crash tears is in no law, so the next sealing replaces it.
    pub fn write_new_tokens(&self) -> Result<Vec<PathBuf>> {
        let are_many = self.new_tokens.len() > SINGLY_SYNCED_MAX;
        for (path, token) in &self.new_tokens {
            let line = format!("{token}\n");
            let written = match are_many {
                true => RealDisk.remove(path).and_then(|()| RealDisk.create(path)?.write_all_at(line.as_bytes(), 0)),
                false => RealDisk.write_new(path, line.as_bytes()).map(drop),
            };
            written.with_context(|| format!("cannot write {path:?}"))?;
        }
        if are_many {
            let folder = self.home.tokens();
            (fs::File::open(&folder).and_then(|folder| Ok(rustix::fs::syncfs(folder)?)))
                .with_context(|| format!("cannot sync {folder:?}"))?;
        }
        Ok(self.new_tokens.iter().map(|(path, _)| path.clone()).collect())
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

    fn spare_owner(&self) -> Option<u32> {
        self.spare_owner
    }

    fn user_home(&self) -> Option<PathBuf> {
        std::env::home_dir().and_then(|home| resolved(&home).ok()).filter(|home| home.to_str().is_some())
    }

    fn search_path(&self) -> Vec<PathBuf> {
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect()
    }

    fn program(&self, path: &Path) -> Option<PathBuf> {
        fs::canonicalize(path).ok().filter(|real| real.is_file() && access(real, AccessFlags::X_OK).is_ok())
    }

    fn uid_of(&self, user: &str) -> Option<u32> {
        Some(User::from_name(user).ok()??.uid.as_raw())
    }

    fn resolve(&self, path: &Path) -> Result<Root, String> {
        let written = match path.strip_prefix("~") {
            Ok(rest) => std::env::home_dir().ok_or("this user has no home folder for ~ to mean")?.join(rest),
            Err(_) => self.home().join(path),
        };
        let path = resolved(&written).map_err(|error| error.to_string())?;
        let owner = self.spare_owner.map(|spare| owner_of(&written, &path, spare)).transpose()?;
        Ok(Root { path, written: written.components().collect(), owner })
    }

    fn is_folder(&self, path: &Path) -> bool {
        path.is_dir()
    }

    fn exists(&self, path: &Path) -> bool {
        path.symlink_metadata().is_ok()
    }

    fn is_barred(&self, folder: &Path, writes: bool, user: Option<u32>) -> bool {
        let wanted =
            AccessFlags::R_OK | AccessFlags::X_OK | if writes { AccessFlags::W_OK } else { AccessFlags::empty() };
        let is_barred = || !folder.is_dir() || access(folder, wanted).is_err();
        // An agent's own user may have no account. Then it cannot use `pawl run` at all.
        let login = user.and_then(|uid| Login::of(uid).ok());
        folder.exists() && login.map_or_else(is_barred, |login| login.within(is_barred).unwrap_or(true))
    }

    fn secret_names(&self) -> Result<&[String], String> {
        self.secret_names.as_deref().map_err(String::clone)
    }

    fn certificates(&self, path: &Path) -> Result<Vec<String>, String> {
        let file = fs::read(path).map_err(|error| format!("cannot read {path:?}: {error}"))?;
        let blocks = pem::parse_many(file).unwrap_or_default().into_iter().filter(|block| block.tag() == "CERTIFICATE");
        let usable = |block: pem::Pem| {
            RootCertStore::empty().add(block.contents().into()).ok().map(|()| BASE64_STANDARD.encode(block.contents()))
        };
        let certificates = blocks.map(usable).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty());
        certificates.ok_or_else(|| format!("{path:?} is not a PEM file of certificates; export the authority's as one"))
    }

    fn plugin(&self, id: &str, version: Option<&Version>) -> Result<Pin, String> {
        let is_meant = |pin: &&Pin| pin.manifest.id == id && version.is_none_or(|own| *own == pin.manifest.version);
        let (store, kept) = (Store::of(&self.home), self.kept_packages.iter().rfind(is_meant));
        let package = kept.map_or_else(|| store.open(id, version), |pin| store.pinned(pin));
        package.map(|package| package.pin).map_err(|why| Escaped(why).to_string())
    }

    fn token_identity(&mut self, agent: &str, sealed: Option<Identity>) -> Result<Identity, String> {
        let path = self.home.tokens().join(agent);
        let on_file = fs::read(&path).map(|token| Identity::of_token(token.trim_ascii())).ok();
        if let Some(identity) = sealed.filter(|_| sealed == on_file && !self.rotated.iter().any(|name| name == agent)) {
            return Ok(identity);
        }
        let token = format!("{TOKEN_PREFIX}{}", random_hex().map_err(|error| format!("cannot mint a token: {error}"))?);
        let identity = Identity::of_token(token.as_bytes());
        self.new_tokens.push((path, token));
        Ok(identity)
    }

    fn operator_key(&mut self) -> Result<[u8; 32], String> {
        let path = self.home.operator_key();
        let mut mint = || key::generate().inspect(|new| self.new_operator_key = Some(key::encode(new)));
        let key = if path.exists() { key::load(&path) } else { mint() };
        key.map(|key| key.verifying_key().to_bytes()).map_err(|error| format!("{error:#}"))
    }
}
