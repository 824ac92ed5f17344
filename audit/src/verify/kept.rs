//! A checkpoint kept elsewhere: proof of how far the log once went.

use super::signature::Signed;
use crate::Error;
use crate::reader::Located;
use ed25519_dalek::VerifyingKey;
use pawl_abi::Digest;
use pawl_stage::disk::{Disk, RealDisk};
use pawl_stage::journal::Head;
use serde::{Deserialize, Serialize};
use std::error::Error as AnyError;
use std::fs::File;
use std::io::Read;
use std::path::Path;

const VERSION: u64 = 1;
/// A checkpoint is under 1 KiB, so a larger file is something else.
const FILE_BYTES_MAX: u64 = 64 << 10;

/// The head of a verified log, which may lie past its latest signature.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeptCheckpoint {
    pawl_checkpoint: u64,
    #[serde(with = "hex")]
    deployment: [u8; 32],
    batches: u64,
    records: u64,
    #[serde(with = "hex")]
    hash: Digest,
    signed: Option<Signed>,
}

impl KeptCheckpoint {
    pub(super) fn new(deployment: [u8; 32], Head { batches, records, hash }: Head, signed: Option<Signed>) -> Self {
        Self { pawl_checkpoint: VERSION, deployment, batches, records, hash, signed }
    }

    /// Reads the file that [`KeptCheckpoint::save`] wrote.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let load = || {
            let mut json = Vec::new();
            File::open(path)?.take(FILE_BYTES_MAX).read_to_end(&mut json)?;
            Self::decode(&json)
        };
        load().map_err(|why| Error::new(format!("cannot use the checkpoint {path:?}: {why}")))
    }

    fn decode(json: &[u8]) -> Result<Self, Box<dyn AnyError>> {
        let json: serde_json::Value = serde_json::from_slice(json)?;
        match json.get("pawl_checkpoint").and_then(serde_json::Value::as_u64) {
            Some(VERSION) => {}
            Some(other) => return Err(format!("it has version {other}, which this release does not know").into()),
            None => return Err("`pawl verify --save-checkpoint` did not write it".into()),
        }
        let kept: Self = serde_json::from_value(json)?;
        let key = VerifyingKey::from_bytes(&kept.deployment)?;
        if kept.signed.is_some_and(|signed| signed.batches >= kept.batches || !signed.is_by(&key)) {
            return Err("its signature is not the deployment's".into());
        }
        Ok(kept)
    }

    /// Writes it to `path`, whole or not at all.
    pub fn save(&self, path: &Path) -> Result<(), Error> {
        let save = || -> Result<_, Box<dyn AnyError>> {
            if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
                return Err("it is not a regular file; name one".into());
            }
            Ok(RealDisk
                .write_new(&std::path::absolute(path)?, (serde_json::to_string_pretty(self)? + "\n").as_bytes())?)
        };
        save().map(drop).map_err(|why| Error::new(format!("cannot write the checkpoint {path:?}: {why}")))
    }

    /// The number of the last record that it covers.
    pub fn records(&self) -> u64 {
        self.records
    }

    fn head(&self) -> Head {
        Head { batches: self.batches, records: self.records, hash: self.hash }
    }

    /// Checks one batch of the log. `is_oldest` marks the first that is present.
    pub(super) fn check_batch(&self, located: &Located<'_>, is_oldest: bool) -> Result<(), Error> {
        let before = located.batch.before();
        if *located.deployment != self.deployment {
            return Err(located.fault("the log belongs to another deployment than the kept checkpoint"));
        }
        if is_oldest && before.batches > self.batches {
            let why = "the kept checkpoint lies before this, the oldest segment: put the archived segments back";
            return Err(located.fault(why));
        }
        let differs = (before.batches == self.batches && before != self.head())
            || (before.batches.checked_add(1) == Some(self.batches) && located.batch.after() != self.head());
        if differs {
            return Err(located.fault("the log differs from the kept checkpoint: it was rewritten here or earlier"));
        }
        Ok(())
    }

    /// Checks that a log whose batches all passed goes far enough.
    pub(super) fn check_end(&self, end: Head) -> Result<(), String> {
        if end.batches < self.batches {
            let records = self.records;
            return Err(format!(
                "the log ends here, and the kept checkpoint covers {records} records: it is cut short, or an older copy"
            ));
        }
        Ok(())
    }
}
