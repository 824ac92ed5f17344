//! Which publisher a deployment trusts for each plugin, and which it has revoked. No I/O.

use crate::{Error, PublicKey};
use pawl_law::kinds::plugin::Pin;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

const FORMAT_VERSION: i64 = 1;

/// The content of `trust.toml`. Keys are in hex.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trust {
    format: i64,
    revoked: BTreeSet<String>,
    /// By the plugin's id.
    publishers: BTreeMap<String, String>,
}

impl Default for Trust {
    fn default() -> Self {
        Self { format: FORMAT_VERSION, revoked: BTreeSet::new(), publishers: BTreeMap::new() }
    }
}

impl Trust {
    pub(crate) fn decode(file: &[u8]) -> Result<Self, String> {
        let damaged = |error: toml::de::Error| format!("is damaged ({}); restore it from a backup", error.message());
        let table: toml::Table = toml::from_slice(file).map_err(damaged)?;
        if table.get("format").and_then(toml::Value::as_integer).is_some_and(|format| format > FORMAT_VERSION) {
            return Err("was written by a later release; upgrade Pawl".into());
        }
        table.try_into().map_err(damaged)
    }

    /// The text of its file.
    pub fn encode(&self) -> Result<String, Error> {
        toml::to_string(self).map_err(|error| Error(error.to_string()))
    }

    /// The key of the publisher that is trusted for each plugin, by its id.
    pub fn publishers(&self) -> &BTreeMap<String, String> {
        &self.publishers
    }

    /// The keys that are revoked.
    pub fn revoked(&self) -> &BTreeSet<String> {
        &self.revoked
    }

    /// Fails unless the publisher of `pin` is the one that is trusted for it.
    pub fn check(&self, pin: &Pin) -> Result<(), Error> {
        let (key, id) = (hex::encode(pin.publisher), &pin.manifest.id);
        Err(Error(match self.publishers.get(id) {
            _ if self.revoked.contains(&key) => {
                format!("the publisher of {id}, {key}, is revoked; take it out of the law, or install another's")
            }
            Some(trusted) if *trusted == key => return Ok(()),
            Some(trusted) => {
                format!("{id} is pinned to the publisher {trusted}, and this is signed by {key}; get theirs")
            }
            None => format!(
                "the publisher of {id} is not trusted for it; if you know this key to be theirs, run \
                 `pawl plugin trust {key} {id}`"
            ),
        }))
    }

    /// Trusts `key`, and no other, for the plugin `id`.
    pub fn pin(&mut self, id: &str, key: &PublicKey) -> Result<(), Error> {
        let key = hex::encode(key);
        if self.revoked.contains(&key) {
            return Err(Error(format!("{key} is revoked for good; ask its publisher to sign with a new key")));
        }
        self.publishers.insert(id.to_owned(), key);
        Ok(())
    }

    /// Revokes `key` for good, and gives the ids that it was trusted for.
    pub fn revoke(&mut self, key: &PublicKey) -> Vec<String> {
        let key = hex::encode(key);
        let ids = self.publishers.extract_if(.., |_, trusted| *trusted == key).map(|(id, _)| id).collect();
        self.revoked.insert(key);
        ids
    }
}
