//! The agents: what they send, what they send again, and what they have been told.

use crate::model::{AGENTS, DOMAINS, MAGNITUDE_MAX, Wish};
use base64::prelude::*;
use fastrand::Rng;
use pawl_abi::{Digest, digest};
use std::collections::HashMap;

/// One HTTP request.
#[derive(Clone, Debug)]
pub struct Call {
    pub agent: usize,
    pub wishes: Vec<Wish>,
    pub is_batch: bool,
}

fn request(wish: &Wish) -> String {
    let payload = BASE64_STANDARD.encode(wish.id.to_le_bytes());
    format!(r#"{{"domain":"{}","magnitude":{},"payload":"{payload}"}}"#, DOMAINS[wish.domain], wish.magnitude)
}

impl Call {
    pub fn body(&self) -> String {
        let requests = self.wishes.iter().map(request).collect::<Vec<_>>().join(",");
        if self.is_batch { format!("[{requests}]") } else { requests }
    }

    pub fn key(&self) -> Option<String> {
        self.wishes[0].key.map(|(key, _)| key.to_string())
    }
}

#[derive(Default)]
pub struct Agents {
    pub uses_keys: bool,
    /// By id, each with its agent.
    pub wishes: Vec<(usize, Wish)>,
    pub ids_by_digest: HashMap<Digest, u32>,
    keyed: Vec<Call>,
}

impl Agents {
    /// A new call, or one with a key again, whether or not it has been answered.
    pub fn next_call(&mut self, rng: &mut Rng) -> Call {
        if !self.keyed.is_empty() && rng.u8(..5) < 2 {
            return self.keyed[rng.usize(..self.keyed.len())].clone();
        }
        let (agent, is_batch, first) = (rng.usize(..AGENTS), rng.u8(..3) == 0, self.wishes.len() as u32);
        // Now and then the key is one that another request has used.
        let key = (self.uses_keys && rng.bool()).then(|| (if rng.u8(..4) == 0 { 0 } else { first }, first));
        let wishes: Vec<_> = (first..first + if is_batch { rng.u32(1..6) } else { 1 })
            .map(|id| {
                let domain = [0, 0, 0, 0, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4][rng.usize(..14)];
                let magnitude =
                    if rng.u8(..12) == 0 { [0, MAGNITUDE_MAX + 1][rng.usize(..2)] } else { rng.u64(1..=MAGNITUDE_MAX) };
                Wish { id, domain, magnitude, key }
            })
            .collect();
        self.wishes.extend(wishes.iter().map(|&wish| (agent, wish)));
        self.ids_by_digest.extend(wishes.iter().map(|wish| (digest(request(wish).as_bytes()), wish.id)));
        let call = Call { agent, wishes, is_batch };
        self.keyed.extend(key.map(|_| call.clone()));
        call
    }
}
