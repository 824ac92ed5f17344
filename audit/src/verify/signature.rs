//! The actuator's signature on a stretch of the log.

use ed25519_dalek::{Signature, VerifyingKey};
use pawl_abi::Digest;
use pawl_abi::disk::{Checkpoint, checkpoint_message};
use pawl_stage::journal::BatchHeader;
use serde::{Deserialize, Serialize};

/// A checkpoint record, with all that it signs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Signed {
    /// How many batches it covers.
    pub batches: u64,
    pub time_us: u64,
    /// Of the last of them.
    #[serde(with = "hex")]
    pub hash: Digest,
    #[serde(with = "hex")]
    pub signature: [u8; 64],
}

impl Signed {
    pub fn new(header: &BatchHeader, Checkpoint { signature }: Checkpoint) -> Self {
        Self { batches: header.sequence, time_us: header.time_us, hash: header.previous, signature }
    }

    pub fn is_by(&self, key: &VerifyingKey) -> bool {
        let message = checkpoint_message(self.batches, self.time_us, &self.hash);
        key.verify_strict(&message, &Signature::from_bytes(&self.signature)).is_ok()
    }
}
