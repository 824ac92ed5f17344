//! A deployment's installed packages, each at `<id>/<version>/`.

use crate::{CODE_FILE, Error, MANIFEST_FILE, Package, SIGNATURE_FILE, Trust, read};
use pawl_law::kinds::plugin::{Pin, Version, is_id};
use pawl_stage::Home;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

const TRUST_BYTES_MAX: usize = 16 << 20;
const COMPILED_BYTES_MAX: usize = 1 << 30;

/// The folder of the plugins.
pub struct Store(PathBuf);

fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok())
}

/// What is barred is neither missing nor damaged, and has another fix.
fn require_access(path: &Path) -> Result<(), Error> {
    // Opening anything else could wait for ever.
    let open = |found: fs::Metadata| (found.is_dir() || found.is_file()).then(|| fs::File::open(path)).transpose();
    match fs::metadata(path).and_then(open) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            Err(Error(format!("cannot read {path:?}: {error}; `pawl doctor` says how to mend its owner and mode")))
        }
        _ => Ok(()),
    }
}

impl Store {
    /// That of `home`.
    pub fn of(home: &Home) -> Self {
        Self(home.plugins())
    }

    /// Where a package lies.
    pub fn folder(&self, id: &str, version: &Version) -> PathBuf {
        self.0.join(id).join(version.to_string())
    }

    /// Where its machine code lies.
    pub fn compiled_path(&self, pin: &Pin) -> PathBuf {
        self.folder(&pin.manifest.id, &pin.manifest.version).join("compiled")
    }

    /// That file, which is yet to be checked. Empty if it cannot be read.
    pub fn compiled(&self, pin: &Pin) -> Vec<u8> {
        read(&self.compiled_path(pin), COMPILED_BYTES_MAX).unwrap_or_default()
    }

    /// Where the trust is kept. No id has a dot.
    pub fn trust_path(&self) -> PathBuf {
        self.0.join("trust.toml")
    }

    /// Nobody is trusted until the operator says so.
    pub fn trust(&self) -> Result<Trust, Error> {
        let path = self.trust_path();
        require_access(&path)?;
        if path.try_exists().is_ok_and(|exists| !exists) {
            return Ok(Trust::default());
        }
        Trust::decode(&read(&path, TRUST_BYTES_MAX)?).map_err(|why| Error(format!("{path:?} {why}")))
    }

    /// The installed versions of a plugin, lowest first.
    pub fn versions(&self, id: &str) -> Vec<Version> {
        let mut versions = Vec::from_iter(names_in(&self.0.join(id)).filter_map(|name| Version::parse(&name).ok()));
        versions.sort();
        versions
    }

    /// The id and the version of every package, in order.
    pub fn installed(&self) -> Vec<(String, Version)> {
        let ids = names_in(&self.0).filter(|id| is_id(id));
        let mut all =
            Vec::from_iter(ids.flat_map(|id| self.versions(&id).into_iter().map(move |one| (id.clone(), one))));
        all.sort();
        all
    }

    /// An installed package, if it is whole, in its own place and trusted. With no `version`, the highest.
    pub fn open(&self, id: &str, version: Option<&Version>) -> Result<Package, Error> {
        require_access(&self.0.join(id))?;
        let Some(version) = self.versions(id).into_iter().rfind(|own| version.is_none_or(|wanted| own == wanted))
        else {
            let version = version.map(|version| format!(" {version}")).unwrap_or_default();
            return Err(Error(format!("the plugin {id}{version} is not installed; run `pawl plugin install`")));
        };
        let fix = format!("`pawl plugin remove {id} {version}` makes room for it");
        let folder = self.folder(id, &version);
        [MANIFEST_FILE, CODE_FILE, SIGNATURE_FILE].iter().try_for_each(|name| require_access(&folder.join(name)))?;
        let package = Package::open(&folder).map_err(|why| Error(format!("{why}. {fix}")))?;
        if (&*package.pin.manifest.id, &package.pin.manifest.version) != (id, &version) {
            return Err(Error(format!("{folder:?} holds another package; install the right one. {fix}")));
        }
        self.trust()?.check(&package.pin).map(|()| package)
    }

    /// The very package that a law has pinned, if it is still whole and trusted.
    pub fn pinned(&self, pin: &Pin) -> Result<Package, Error> {
        let (id, version) = (&pin.manifest.id, &pin.manifest.version);
        Some(self.open(id, Some(version))?).filter(|package| package.pin == *pin).ok_or_else(|| {
            Error(format!(
                "{id} {version} is not the package that the law pins; `pawl seal` pins it, and shows how it differs"
            ))
        })
    }
}
