//! The records of operators' oversight. Most are the same on a link and in a journal.

use crate::bounds::{REQUEST_BYTES_MAX, SEALED_LAW_BYTES_MAX, SUMMARY_BYTES_MAX, TURN_BYTES_MAX};
use crate::item::records;
use crate::wire::Claim;
use crate::{Act, Digest};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Names a question, or makes a ruling unique.
pub type Nonce = [u8; 16];
/// The question of a request that needed none.
pub const NO_QUESTION: Nonce = [0; 16];

/// What an operator signs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Terms {
    /// The digest of the law in force.
    pub law: Digest,
    /// The nonce of the `Hello`, so that no ruling is good after a restart.
    pub start: [u8; 32],
    /// In an answer, the digest of the request's raw bytes. Otherwise zeros.
    pub request: Digest,
    /// In an answer, the question's id. Otherwise random.
    pub nonce: Nonce,
    /// When it stops being good.
    pub expires_us: u64,
    /// The agent's number, or [`NO_AGENT`](crate::wire::NO_AGENT) for every agent of the law.
    pub agent: u32,
    /// The agent's term, or 0 for every agent.
    pub term: u32,
    /// The code of its [`Act`].
    pub act: u32,
    /// The signer's position among the law's operators.
    pub operator: u32,
}

impl Terms {
    /// The bytes under the signature.
    pub fn message(&self) -> Vec<u8> {
        [b"pawl 1 ruling".as_slice(), self.as_bytes()].concat()
    }

    /// What it orders, if this release knows the code.
    pub fn act(&self) -> Option<Act> {
        Act::from_code(self.act)
    }

    /// Whether it names this question, its agent and its request.
    pub fn answers(&self, ask: &Ask) -> bool {
        (self.nonce, self.agent, self.request) == (ask.id, ask.claim.agent, ask.claim.digest)
    }
}

impl Ask {
    /// A question under this law and start. Its id follows from the rest, so it stands for one request and one meaning.
    pub fn new(law: &Digest, start: &[u8; 32], claim: Claim, expires_us: u64, turn: &[u8]) -> Self {
        let (mut id, mut hasher) = (NO_QUESTION, blake3::Hasher::new_keyed(start));
        hasher
            .update(law)
            .update(claim.as_bytes())
            .update(expires_us.as_bytes())
            .update(turn)
            .finalize_xof()
            .fill(&mut id);
        Self { id, claim, expires_us, turn_bytes: turn.len() as u64 }
    }
}

records! {
    /// A request that waits for an operator. The tail is the `Pawl-Turn` header, then the request.
    40, tail = TURN_BYTES_MAX + REQUEST_BYTES_MAX => Ask {
        /// The question's id.
        id: Nonce,
        /// What it would debit.
        claim: Claim,
        /// When the gate stops waiting.
        expires_us: u64,
        /// How much of the tail is the `Pawl-Turn` header.
        turn_bytes: u64,
    }
    /// Answers a [`Ruling`].
    41 => Ruled {
        /// The ruling's.
        nonce: Nonce,
        /// 0 if it is in force and on disk, else the code of a [`Rejection`](crate::Rejection).
        rejection: u64,
    }
    /// The gate's first word to an operator. The tail is the sealed law.
    42, tail = SEALED_LAW_BYTES_MAX => Session {
        /// The gate's [`VERSION`](crate::wire::VERSION).
        version: u64,
        /// The nonce of the `Hello`.
        start: [u8; 32],
    }
    /// An operator asks for an [`Ask`] for each question that waits, and for each later one.
    43 => Watch {}
    /// Every question that waited at the [`Watch`] has been sent.
    44 => Listed {}

    /// Has the shield seal an account, and says in the ledger that it has.
    112 => Revoked {
        /// The agent's number.
        agent: u64,
    }

    /// In the frame log: a request began to wait. The tail is the `Pawl-Turn` header, then the summary.
    131, tail = TURN_BYTES_MAX + SUMMARY_BYTES_MAX => Question {
        /// As the gate sent it.
        ask: Ask,
    }
    /// An operator's signed decision.
    132 => Ruling {
        /// What was signed.
        terms: Terms,
        /// Ed25519, by the operator's key, over [`Terms::message`].
        signature: [u8; 64],
    }
    /// A question has ended with no ruling.
    133 => Lapse {
        /// The question's.
        id: Nonce,
        /// The agent's number.
        agent: u32,
        /// The code of its [`Cause`](crate::Cause).
        cause: u32,
    }
    /// Stands right before each frame that needed an approval.
    134 => Approval {
        /// The frame's number.
        engagement: u64,
        /// The ruling that it uses up.
        ruling: Ruling,
    }
    /// In the frame log's snapshot, and to the gate before the `Hello`: what rulings have made of one account.
    135 => Restraint {
        /// The agent's number.
        agent: u32,
        /// Its term.
        term: u32,
        /// 1 while it is paused, else 0.
        is_paused: u32,
        /// 1 if this term was revoked, else 0.
        is_revoked: u32,
        /// The magnitude of its frames in this term, up to the last check-in.
        attended_units: u64,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::item::Fixed;

    #[test]
    fn records_have_the_kinds_and_sizes_in_the_spec() {
        let shapes = [
            (Ask::SHAPE, 40, 88),
            (Ruled::SHAPE, 41, 24),
            (Session::SHAPE, 42, 40),
            (Watch::SHAPE, 43, 0),
            (Listed::SHAPE, 44, 0),
            (Revoked::SHAPE, 112, 8),
            (Question::SHAPE, 131, 88),
            (Ruling::SHAPE, 132, 200),
            (Lapse::SHAPE, 133, 24),
            (Approval::SHAPE, 134, 208),
            (Restraint::SHAPE, 135, 24),
        ];
        for (shape, kind, bytes) in shapes {
            assert_eq!((shape.kind, shape.fixed_bytes), (kind, bytes), "{}", shape.name);
        }
    }
}
