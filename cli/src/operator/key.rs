//! The file that holds an operator's private key: one line, with the format, its version and the key.
//!
//! That is in base64, so that it cannot be taken for the public key and pasted into the law.

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::*;
use ed25519_dalek::SigningKey;
use pawl_law::Law;
use pawl_stage::Home;
use pawl_stage::disk::{Disk, RealDisk};
use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

const FORMAT_NAME: &str = "pawl-operator-key";
const FORMAT_VERSION: &str = "1";

pub fn generate() -> Result<SigningKey> {
    Ok(SigningKey::from_bytes(&crate::seal::keys::random_bytes()?))
}

/// The text of its file.
pub fn encode(key: &SigningKey) -> String {
    format!("{FORMAT_NAME} {FORMAT_VERSION} {}\n", BASE64_STANDARD.encode(key.as_bytes()))
}

pub fn load(path: &Path) -> Result<SigningKey> {
    let file = std::fs::read(path).with_context(|| format!("cannot read the operator's key {path:?}"))?;
    let text = String::from_utf8_lossy(&file);
    let words: Vec<_> = text.trim_start_matches('\u{feff}').split_whitespace().collect();
    match (&words[..], words.last().and_then(|key| BASE64_STANDARD.decode(key).ok()?.try_into().ok())) {
        ([FORMAT_NAME, FORMAT_VERSION, _], Some(key)) => Ok(SigningKey::from_bytes(&key)),
        ([FORMAT_NAME, version, ..], _) if *version != FORMAT_VERSION => {
            bail!("{path:?} was written by a later release; upgrade Pawl")
        }
        _ => bail!("{path:?} is not an operator's key; restore it, or remove it and make a new one"),
    }
}

/// Where `pawl operator` puts a key. Every domain hides a file of this name.
pub fn personal_path() -> Option<PathBuf> {
    Some(crate::places::user_folder("XDG_CONFIG_HOME", ".config")?.join("operator.key"))
}

/// Writes a key's file, and any folders above it, for this user alone.
pub fn write_private(path: &Path, text: &str) -> Result<()> {
    ensure!(
        path.extension().is_some_and(|end| end == "key"),
        "give the file a name that ends in .key, which every domain hides"
    );
    let path = std::path::absolute(path)?;
    let folder = path.parent().map(|folder| DirBuilder::new().recursive(true).mode(0o700).create(folder));
    let written = folder.transpose().and_then(|_| RealDisk.write_new(&path, text.as_bytes()));
    written.map(drop).with_context(|| format!("cannot write {path:?}"))
}

pub fn load_or_create(path: &Path) -> Result<SigningKey> {
    if !path.exists() {
        write_private(path, &encode(&generate()?))?;
    }
    load(path)
}

/// A key, and its owner's position among the law's operators.
pub struct Signer {
    pub key: SigningKey,
    pub position: u32,
}

/// The key in `named`, or else the first of this user's and the home's that `law` names.
pub fn find(named: Option<&Path>, home: &Home, law: &Law) -> Result<Signer> {
    let signer = |path: &Path| {
        let key = load(path)?;
        ensure!(
            path.metadata()?.mode() & 0o004 == 0,
            "every user can read {path:?}; make a new key, or run `chmod o-r` on it"
        );
        let position = law.operators.iter().position(|operator| operator.key == key.verifying_key().to_bytes());
        let unnamed =
            || format!("the law does not name the key in {path:?}; `pawl operator NAME` prints the lines to add");
        Ok(Signer { key, position: position.with_context(unnamed)? as u32 })
    };
    match (named, personal_path().filter(|path| path.exists())) {
        (Some(path), _) => signer(path),
        (None, Some(personal)) => signer(&personal).or_else(|error| signer(&home.operator_key()).or(Err(error))),
        (None, None) => signer(&home.operator_key()),
    }
}
