//! The vault: secrets by name, encrypted under a key that follows from the actuator's.

use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use pawl_abi::bounds::VAULT_BYTES_MAX;
use pawl_abi::stamp::Key;
use pawl_law::Law;
use pawl_stage::{Fault, Home, OrFault};
use std::collections::BTreeMap;
use std::io::ErrorKind;

/// Its name, then its format's version as a little-endian `u64`.
const HEADER: &[u8; 16] = b"PAWLVALT\x01\0\0\0\0\0\0\0";
const NAME_BYTES: usize = 8;
const NONCE_BYTES: usize = 24;

/// Every secret's value, by its name. It has no `Debug`, so that none can be printed by mistake.
#[derive(Default)]
pub struct Vault(pub BTreeMap<String, String>);

fn cipher(actuator_key: &Key) -> XChaCha20Poly1305 {
    XChaCha20Poly1305::new(actuator_key.derive("vault").expose().into())
}

impl Vault {
    /// The deployment's, which is empty until a secret is set.
    pub fn load(home: &Home, actuator_key: &Key) -> Result<Self, Fault> {
        let path = home.vault();
        match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            read => Self::open(&read.or_lasting(format!("cannot read {path:?}"))?, actuator_key)
                .or_lasting(format!("cannot use {path:?}")),
        }
    }

    /// Those of its secrets that `law` sends. It is not read if there are none.
    pub fn sent_by(home: &Home, law: &Law, actuator_key: &Key) -> Result<Self, Fault> {
        let names = law.secrets();
        let mut vault = if names.is_empty() { Self::default() } else { Self::load(home, actuator_key)? };
        vault.0.retain(|name, _| names.contains(name.as_str()));
        Ok(vault)
    }

    fn open(file: &[u8], actuator_key: &Key) -> Result<Self, &'static str> {
        let damaged = "it is damaged or another deployment's; restore it, or remove it and set each secret again";
        let Some(rest) = file.strip_prefix(HEADER) else {
            let is_later = file.len() > HEADER.len() && file.starts_with(HEADER.split_at(NAME_BYTES).0);
            return Err(if is_later { "a later release has written it; upgrade Pawl" } else { damaged });
        };
        let (nonce, msg) = rest.split_first_chunk::<NONCE_BYTES>().ok_or(damaged)?;
        let json =
            cipher(actuator_key).decrypt(&XNonce::from(*nonce), Payload { msg, aad: HEADER }).or(Err(damaged))?;
        serde_json::from_slice(&json).map(Self).or(Err(damaged))
    }

    /// The bytes of its file.
    pub fn seal(&self, actuator_key: &Key) -> Result<Vec<u8>, Fault> {
        let (context, mut nonce) = ("cannot encrypt the vault", [0; NONCE_BYTES]);
        let json = serde_json::to_vec(&self.0).or_lasting(context)?;
        if json.len() > VAULT_BYTES_MAX {
            return Err(Fault::Lasting(format!("the vault holds {} KiB at most; remove some", VAULT_BYTES_MAX >> 10)));
        }
        getrandom::fill(&mut nonce).or_passing(context)?;
        let sealed = cipher(actuator_key).encrypt(&XNonce::from(nonce), Payload { msg: &json, aad: HEADER });
        Ok([&HEADER[..], &nonce, &sealed.or_lasting(context)?].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_opens_only_whole_and_under_its_key() {
        let (key, vault) = (Key::new([1; 32]), Vault([("a".into(), "open sesame".into())].into()));
        let file = vault.seal(&key).unwrap();
        assert!(Vault::open(&file, &key).unwrap().0 == vault.0 && file != vault.seal(&key).unwrap());
        assert!(Vault::open(&file, &Key::new([2; 32])).is_err() && !file.windows(6).any(|bytes| bytes == b"sesame"));
        for at in 0..file.len() {
            let changed: Vec<_> = file.iter().enumerate().map(|(here, byte)| byte ^ u8::from(here == at)).collect();
            assert!(Vault::open(&changed, &key).is_err() && Vault::open(file.split_at(at).0, &key).is_err());
        }
    }
}
