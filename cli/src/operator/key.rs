//! The file that holds an operator's private key: one line, with the format, its version and the key in hex.

use anyhow::{Context, Result, bail};
use ed25519_dalek::SigningKey;
use std::path::Path;

const FORMAT_NAME: &str = "pawl-operator-key";
const FORMAT_VERSION: &str = "1";

pub fn generate() -> Result<SigningKey> {
    Ok(SigningKey::from_bytes(&crate::seal::keys::random_bytes()?))
}

/// The text of its file.
pub fn encode(key: &SigningKey) -> String {
    format!("{FORMAT_NAME} {FORMAT_VERSION} {}\n", hex::encode(key.as_bytes()))
}

pub fn load(path: &Path) -> Result<SigningKey> {
    let file = std::fs::read(path).with_context(|| format!("cannot read the operator's key {path:?}"))?;
    let text = String::from_utf8_lossy(&file);
    let words: Vec<_> = text.trim_start_matches('\u{feff}').split_whitespace().collect();
    match (&words[..], words.last().and_then(|key| hex::FromHex::from_hex(key).ok())) {
        ([FORMAT_NAME, FORMAT_VERSION, _], Some(key)) => Ok(SigningKey::from_bytes(&key)),
        ([FORMAT_NAME, version, ..], _) if *version != FORMAT_VERSION => {
            bail!("{path:?} was written by a later release; upgrade Pawl")
        }
        _ => bail!("{path:?} is not an operator's key; restore it, or remove it and make a new one"),
    }
}
