//! A plugin's machine code. It is run unchecked, so it is kept under the deployment's own signature, which the
//! plugins' process can check and cannot make.

use crate::{PublicKey, words};
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};

const FORMAT: &str = "pawl-compiled";

/// Machine code that this deployment has compiled from one component. Only [`Compiled::open`] makes one.
pub struct Compiled<'a>(&'a [u8]);

fn message(entrypoint_sha256: &str, machine_code: &[u8]) -> Vec<u8> {
    format!("{FORMAT} 1 {entrypoint_sha256} {}", blake3::hash(machine_code)).into_bytes()
}

impl<'a> Compiled<'a> {
    /// The file for `machine_code`, which must be the compiler's output for the component with this hash.
    pub fn seal(machine_code: &[u8], entrypoint_sha256: &str, deployment: &SigningKey) -> Vec<u8> {
        let signature = deployment.sign(&message(entrypoint_sha256, machine_code));
        [words::encode(FORMAT, &signature.to_bytes()).as_bytes(), machine_code].concat()
    }

    /// The code in `file`, if `deployment` has signed it for the component with this hash.
    pub fn open(file: &'a [u8], entrypoint_sha256: &str, deployment: &PublicKey) -> Option<Self> {
        let (line, machine_code) = file.split_at_checked(file.iter().position(|&byte| byte == b'\n')? + 1)?;
        let signature = Signature::from_bytes(&words::decode(FORMAT, line).ok()?);
        let key = VerifyingKey::from_bytes(deployment).ok()?;
        key.verify_strict(&message(entrypoint_sha256, machine_code), &signature).ok().map(|()| Self(machine_code))
    }

    /// As the compiler gave it.
    pub fn bytes(&self) -> &'a [u8] {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_opens_only_whole_for_its_component_and_its_deployment() {
        let [own, other] = [1, 2].map(|byte| SigningKey::from_bytes(&[byte; 32]));
        let (file, key) = (Compiled::seal(b"machine\ncode", "ab", &own), own.verifying_key().to_bytes());
        assert_eq!(Compiled::open(&file, "ab", &key).unwrap().bytes(), b"machine\ncode");
        assert!(Compiled::open(&file, "ac", &key).is_none());
        assert!(Compiled::open(&file, "ab", &other.verifying_key().to_bytes()).is_none());
        assert!(Compiled::open(&[&file[..], b"!"].concat(), "ab", &key).is_none());
    }
}
