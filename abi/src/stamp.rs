//! The chain of four keyed stamps that becomes a frame's token.

use crate::wire::{Claim, Hello};
use crate::{Digest, End};
use zerocopy::{Immutable, IntoBytes};

/// Half of a keyed BLAKE3 hash.
pub type Stamp = [u8; 16];
/// What the first stamp of a chain follows, and what a denied request carries.
pub const BLANK: Stamp = [0; 16];

/// One stage's secret.
pub struct Key([u8; 32]);

impl Key {
    /// The key in a key file.
    pub fn new(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    /// The bytes for a key file.
    pub fn expose(&self) -> &[u8; 32] {
        &self.0
    }

    /// The key that the actuator's key gives for `purpose`: a stage's name, or `checkpoint`.
    pub fn derive(&self, purpose: &str) -> Self {
        Self(blake3::Hasher::new_derive_key("pawl 1 key").update(&self.0).update(purpose.as_bytes()).finalize().into())
    }

    /// Binds the key to one law and one start, so that no stamp is good in another.
    pub fn stamper(&self, law: &Digest, nonce: &[u8; 32]) -> Stamper {
        Stamper(blake3::Hasher::new_keyed(&self.0).update(law).update(nonce).finalize().into())
    }
}

/// Makes one stage's stamps for one start. Each kind of stamp hashes an input of its own length.
pub struct Stamper([u8; 32]);

/// Exactly one block of BLAKE3, since every action pays for eight of these.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
struct ActionInput(Claim, u64);

#[derive(IntoBytes, Immutable)]
#[repr(C)]
struct ForfeitInput(Claim, u64, [u8; 8]);

#[derive(IntoBytes, Immutable)]
#[repr(C)]
struct HelloInput(End, End, Stamp);

const _: () =
    assert!(size_of::<ActionInput>() == 64 && size_of::<ForfeitInput>() == 72 && size_of::<HelloInput>() == 48);

impl Stamper {
    /// Agrees to `claim`, after the stage that made `previous`. The gate's `number` is 0, the shield's and the
    /// composer's is the engagement number, and the membrane's is its frame counter.
    pub fn action(&self, claim: &Claim, previous: Stamp, number: u64) -> Stamp {
        let own = self.stamp(ActionInput(*claim, number).as_bytes());
        (u128::from_le_bytes(previous) ^ u128::from_le_bytes(own)).to_le_bytes()
    }

    /// The shield's word that it debited `claim`.
    pub fn forfeit(&self, claim: &Claim, engagement: u64) -> Stamp {
        self.stamp(ForfeitInput(*claim, engagement, *b"forfeit.").as_bytes())
    }

    /// `hello` as this stage passes it on.
    pub fn hello(&self, hello: Hello) -> Hello {
        Hello { stamp: self.stamp(HelloInput(hello.log, hello.ledger, hello.stamp).as_bytes()), ..hello }
    }

    fn stamp(&self, input: &[u8]) -> Stamp {
        let mut stamp = BLANK;
        stamp.copy_from_slice(blake3::keyed_hash(&self.0, input).as_bytes().split_at(size_of::<Stamp>()).0);
        stamp
    }
}

/// All four stampers, as only the actuator has them.
pub struct Chain {
    gate: Stamper,
    shield: Stamper,
    composer: Stamper,
    membrane: Stamper,
}

impl Chain {
    /// The chain for the start that `hello` opens.
    pub fn new(actuator_key: &Key, hello: &Hello) -> Self {
        let [gate, shield, composer, membrane] = ["gate", "shield", "composer", "membrane"]
            .map(|stage| actuator_key.derive(stage).stamper(&hello.law, &hello.nonce));
        Self { gate, shield, composer, membrane }
    }

    /// The token of the `counter`th frame of this start, if all four stages agreed to `claim`.
    pub fn token(&self, claim: &Claim, engagement: u64, counter: u64) -> u128 {
        let admitted = self.gate.action(claim, BLANK, 0);
        let debited = self.shield.action(claim, admitted, engagement);
        let composed = self.composer.action(claim, debited, engagement);
        u128::from_le_bytes(self.membrane.action(claim, composed, counter))
    }

    /// The stamp of a true forfeit.
    pub fn forfeit(&self, claim: &Claim, engagement: u64) -> Stamp {
        self.shield.forfeit(claim, engagement)
    }

    /// What `sent` must look like when it has gone round, if the ledger ends at `ledger`.
    pub fn hello(&self, sent: Hello, ledger: End) -> Hello {
        let at_shield = Hello { ledger, ..self.gate.hello(sent) };
        self.membrane.hello(self.composer.hello(self.shield.hello(at_shield)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;
    use zerocopy::FromZeros;

    #[test]
    fn the_token_covers_key_law_nonce_claim_engagement_and_counter() {
        let (key, hello, claim) = (Key::new([1; 32]), Hello::new_zeroed(), Claim::new_zeroed());
        let chain = Chain::new(&key, &hello);
        let tokens = [
            chain.token(&claim, 1, 1),
            chain.token(&claim, 2, 1),
            chain.token(&claim, 1, 2),
            chain.token(&Claim { agent: 1, ..claim }, 1, 1),
            chain.token(&Claim { domain_id: 1, ..claim }, 1, 1),
            chain.token(&Claim { magnitude: 1, ..claim }, 1, 1),
            chain.token(&Claim { digest: [1; 32], ..claim }, 1, 1),
            chain.token(&Claim { denial: 1, ..claim }, 1, 1),
            Chain::new(&Key::new([2; 32]), &hello).token(&claim, 1, 1),
            Chain::new(&key, &Hello { law: [1; 32], ..hello }).token(&claim, 1, 1),
            Chain::new(&key, &Hello { nonce: [1; 32], ..hello }).token(&claim, 1, 1),
        ];
        assert_eq!(HashSet::from(tokens).len(), tokens.len());
    }
}
