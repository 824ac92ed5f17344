//! Rulings made by hand, with the home's own key.

use super::Deployment;
use base64::prelude::*;
use ed25519_dalek::{Signer, SigningKey};
use pawl_abi::Act;
use pawl_abi::oversight::{Ruling, Terms};

impl Deployment {
    /// Those of `act` on the first agent, good for five minutes.
    pub fn terms(&self, start: [u8; 32], act: Act) -> Terms {
        let terms = pawl_law::testing::terms(&self.home.load_law().unwrap(), start, act, 0);
        Terms { expires_us: pawl_stage::now_us() + 300_000_000, ..terms }
    }

    pub fn sign(&self, terms: Terms) -> Ruling {
        let file = std::fs::read_to_string(self.home.operator_key()).unwrap();
        let seed = BASE64_STANDARD.decode(file.split_whitespace().last().unwrap()).unwrap();
        let key = SigningKey::from_bytes(&seed.try_into().unwrap());
        Ruling { terms, signature: key.sign(&terms.message()).to_bytes() }
    }
}
