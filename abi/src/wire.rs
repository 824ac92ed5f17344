//! The records that cross the links between stages.

mod protocol;

pub use protocol::*;

use crate::bounds::{
    LABEL_BYTES, PIECE_BYTES_MAX, REQUEST_BYTES_MAX, RESULT_BYTES_MAX, SEALED_LAW_BYTES_MAX, TURN_BYTES_MAX,
    VAULT_BYTES_MAX,
};
use crate::item::{Item, records};
use crate::oversight::Nonce;
use crate::stamp::Stamp;
use crate::{Digest, DomainSet, End, Reason, Signal};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The version of this protocol. All five stages must speak the same one.
pub const VERSION: u64 = 1;
/// What the gate sends the outbound process in place of a stream's name, when it begins to stop.
pub const STOP_NOTICE: u64 = u64::MAX;
/// The agent number of a caller that the law does not know.
pub const NO_AGENT: u32 = u32::MAX;
/// The domain id of a request that names no domain of the law.
pub const NO_DOMAIN: u64 = 0;
/// The `ahead` of a parcel that holds its request.
pub const NOT_AHEAD: u64 = 0;
/// The `denial` of an admitted request.
pub const ALLOW: u32 = 0;

/// The result of an action whose effect is its record.
pub const RESULT_RECORDED: &[u8] = b"{}";
/// The result that a retry gets when the first one is gone, or is no longer the agent's to see.
pub const RESULT_EXPIRED: &[u8] = br#"{"error":"result expired: the action has ended, and will not run again"}"#;

/// What the gate says of a request. Every stamp covers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Claim {
    /// The domain, or [`NO_DOMAIN`].
    pub domain_id: u64,
    /// The price in units.
    pub magnitude: u64,
    /// Of the request's raw bytes.
    pub digest: Digest,
    /// The agent's number, or [`NO_AGENT`].
    pub agent: u32,
    /// [`ALLOW`], or the code of the gate's [`Reason`] to deny.
    pub denial: u32,
}

impl Claim {
    /// Why the gate denied the request, if it did. Doubt is DENY, so an unknown code counts.
    pub fn denied(&self) -> Option<Reason> {
        (self.denial != ALLOW).then(|| Reason::from_code(self.denial).unwrap_or(Reason::Malformed))
    }
}

/// A few words and the `Pawl-Turn` header, each padded with zeros, for the refusal log. No stage interprets them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Label([u8; LABEL_BYTES], [u8; TURN_BYTES_MAX]);

fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
    let (mut padded, kept) = ([0; N], bytes.len().min(N));
    padded.split_at_mut(kept).0.copy_from_slice(bytes.split_at(kept).0);
    padded
}

fn unpadded(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned()
}

impl Label {
    /// As much of `text` as fits, cut between characters.
    pub fn new(text: &str) -> Self {
        Self(padded(text.split_at(text.floor_char_boundary(LABEL_BYTES)).0.as_bytes()), [0; TURN_BYTES_MAX])
    }

    /// The same, for a request with this `Pawl-Turn` header.
    pub fn in_turn(self, turn: &[u8]) -> Self {
        Self(self.0, padded(turn))
    }

    /// The `Pawl-Turn` header, or nothing. An agent chose it.
    pub fn turn(&self) -> String {
        unpadded(&self.1)
    }

    /// The text. An agent chose it, so escape it before showing it.
    pub fn text(&self) -> String {
        unpadded(&self.0)
    }
}

/// One request, as the gate describes it to the stages that never see its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Record {
    /// The gate's handle for the request while it is in flight.
    pub ticket: u64,
    /// What it asks for.
    pub claim: Claim,
    /// For the refusal log.
    pub label: Label,
}

/// An `Idempotency-Key`, and the request that it came with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct RetryKey {
    /// Of the agent's number and the header's value.
    pub key: Digest,
    /// Of the route and the whole body.
    pub request: Digest,
}

impl RetryKey {
    /// What a request without the header carries.
    pub const NONE: Self = Self { key: [0; 32], request: [0; 32] };

    /// The key of `agent`'s request with this header and body.
    pub fn new(agent: u32, header: &[u8], is_batch: bool, body: &[u8]) -> Self {
        let of = |first: &[u8], second| blake3::Hasher::new().update(first).update(second).finalize().into();
        Self { key: of(&agent.to_le_bytes(), header), request: of(&[is_batch.into()], body) }
    }
}

/// What the shield knows of an account when it makes an [`Offer`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Standing {
    /// 0 if the request fits, else the code of the [`Reason`] that names the limit.
    pub shortfall: u64,
    /// What is left under that limit.
    pub left: u64,
    /// A domain whose use closed this one under an earlier law, or [`NO_DOMAIN`].
    pub closed_earlier_by: u64,
    /// The domains that the agent has used.
    pub used: DomainSet,
}

records! {
    /// Goes round once, from the actuator back to it, before anyone is served.
    1 => Hello {
        /// The actuator's [`VERSION`].
        version: u64,
        /// The digest of the law that the actuator holds.
        law: Digest,
        /// Fresh for this start.
        nonce: [u8; 32],
        /// Where the frame log ends.
        log: End,
        /// Where the ledger ends. The shield fills it in.
        ledger: End,
        /// The stamps of the stages that it has passed.
        stamp: Stamp,
    }
    /// Precedes the `Hello`, one for each agent: what the membrane needs for the first signal.
    2 => Balance {
        /// The agent's number.
        agent: u64,
        /// From the frame log: the magnitude of its frames in this term.
        flow: u64,
        /// From the ledger.
        units_left: u64,
    }
    /// Precedes the `Hello`: the membrane's first signal for an agent.
    3 => FirstSignal {
        /// The agent's number.
        agent: u64,
        /// Its signal.
        signal: Signal,
    }
    /// Precedes the `Hello`: a debit that a crash kept from the frame log.
    4 => Forfeit {
        /// Its number.
        engagement: u64,
        /// What was debited.
        claim: Claim,
        /// The shield's stamp.
        stamp: Stamp,
    }
    /// The frame log has recorded this start, so the ledger may too.
    5 => Begin {}
    /// Goes round once nothing is in flight, for an orderly stop.
    6 => Close {}

    /// A request, admitted or not.
    10 => Request {
        /// The request.
        record: Record,
        /// The gate's stamp, if it was admitted.
        stamp: Stamp,
    }
    /// A `Request` with the label of the one before it, in a quarter of the bytes.
    9 => NextRequest {
        /// The gate's ticket.
        ticket: u64,
        /// What it asks for.
        claim: Claim,
        /// The gate's stamp, if it was admitted.
        stamp: Stamp,
    }
    /// A request with its account's standing. Nothing is debited yet.
    11 => Offer {
        /// The request.
        record: Record,
        /// The account.
        standing: Standing,
    }
    /// The oldest unanswered offer is an action: debit it.
    12 => Accept {
        /// The offer's ticket.
        ticket: u64,
    }
    /// The oldest unanswered offer is not an action.
    13 => Decline {
        /// The offer's ticket.
        ticket: u64,
    }
    /// An action whose debit is on disk.
    14 => Engaged {
        /// The gate's ticket.
        ticket: u64,
        /// Its place among all debits, from 1.
        engagement: u64,
        /// What was debited.
        claim: Claim,
        /// What the account can still spend after it, which is nothing if that was its last action.
        units_left: u64,
        /// The shield's stamp on the way to the composer, the composer's after it.
        stamp: Stamp,
    }
    /// A request that is not an action, and why. It stops at the membrane.
    15 => Refusal {
        /// The request.
        record: Record,
        /// The code of the [`Reason`].
        reason: u64,
        /// What was left under a limit, or the id of the domain that closed this one.
        detail: u64,
    }
    /// AUTHORIZED or IMPOSSIBLE. It has no room for a reason (R-1).
    16 => Verdict {
        /// The gate's ticket.
        ticket: u64,
        /// The engagement number if a frame was emitted, else 0.
        engagement: u64,
        /// The agent's signal.
        signal: Signal,
    }
    /// The bytes behind a frame. The tail is the `Pawl-Turn` header, then the request.
    17, tail = TURN_BYTES_MAX + REQUEST_BYTES_MAX => Parcel {
        /// The gate's ticket.
        ticket: u64,
        /// From the verdict.
        engagement: u64,
        /// What the gate stamped.
        claim: Claim,
        /// Parcels of one series are performed one after another. It is unique to an HTTP request.
        series: u64,
        /// How many requests came in that HTTP request. They share its room for results.
        series_requests: u32,
        /// How much of the tail is the `Pawl-Turn` header.
        turn_bytes: u32,
        /// Its place in its series.
        position: u64,
        /// The series' key, or [`RetryKey::NONE`].
        key: RetryKey,
        /// The question whose approval it uses, or [`NO_QUESTION`](crate::oversight::NO_QUESTION).
        question: Nonce,
        /// The number of the `Ahead` that brought its request, or [`NOT_AHEAD`].
        ahead: u64,
    }
    /// The world's answer. The tail is the reply's `result`, as JSON.
    18, tail = RESULT_BYTES_MAX => Outcome {
        /// The gate's ticket.
        ticket: u64,
        /// The frame's effect id.
        effect_id: [u8; 16],
    }
    /// Asks which requests of a series already have a frame. Each that has is answered with an `Outcome`.
    19 => Lookup {
        /// The ticket of the series' first request. The others follow it.
        first_ticket: u64,
        /// How many requests it has.
        requests: u32,
        /// The agent's number.
        agent: u32,
        /// How many of its first requests have their answers already, and need no `Outcome`.
        answered: u64,
        /// Its key.
        key: RetryKey,
    }
    /// Ends the answer to a `Lookup`.
    20 => LookedUp {
        /// The `Lookup`'s.
        first_ticket: u64,
        /// 1 if the key belongs to another request, else 0.
        is_reused: u64,
    }
    /// The tail is the next bytes of an `Ahead`, a `Discard` or an `Outcome`. Other records pass between its pieces.
    21, tail = PIECE_BYTES_MAX => Piece {
        /// The size of that record, with its prefix.
        record_bytes: u64,
    }
    /// A large request that the gate has found lawful, before its record sets out. The tail is the request.
    22, tail = REQUEST_BYTES_MAX => Ahead {
        /// The gate's name for it, from 1.
        number: u64,
        /// The agent's number.
        agent: u64,
    }
    /// The actuator has hashed and parsed an `Ahead`, so its parcel will delay nobody.
    23 => WasRead {
        /// The `Ahead`'s.
        number: u64,
    }
    /// No parcel, or no further one, will name these `Ahead`s.
    24 => Discard {
        /// The number of the first.
        first: u64,
        /// How many there are.
        count: u64,
    }

    /// The actuator's first word to a worker, which answers `Begin`. The tail is the sealed law.
    30, tail = SEALED_LAW_BYTES_MAX => Hire {
        /// By which the gate knows the connections of this worker's servers.
        pass: [u8; 32],
    }
    /// Comes before the outbound process's `Hire`. The tail is a JSON object of the secrets that the law sends.
    33, tail = VAULT_BYTES_MAX => Secrets {}
    /// A logged action for the worker to perform. The tail is its request.
    31, tail = REQUEST_BYTES_MAX => Order {
        /// Its engagement number.
        engagement: u64,
        /// The agent's number.
        agent: u32,
        /// The most that its result may take.
        room_bytes: u32,
        /// [`NO_DOMAIN`], or the domain of the plugin whose host call the tail is instead.
        for_plugin: u64,
    }
    /// What a plugin asks of the world while its order runs. The tail is the call, as JSON.
    34, tail = REQUEST_BYTES_MAX => HostCall {
        /// The `Order`'s.
        engagement: u64,
    }
    /// The answer to an `Order` or a `HostCall`. The tail is the result.
    32, tail = RESULT_BYTES_MAX => Done {
        /// The `Order`'s.
        engagement: u64,
        /// A [`Status`](crate::Status).
        status: u64,
    }
}

/// The gate's requests as their receiver reads them.
pub struct Requests(Label);

impl Default for Requests {
    fn default() -> Self {
        Self(Label::new(""))
    }
}

impl Requests {
    /// The request that `item` is, in either form.
    pub fn read(&mut self, item: Item<'_>) -> Option<Request> {
        if let Some(NextRequest { ticket, claim, stamp }) = item.get() {
            return Some(Request { record: Record { ticket, claim, label: self.0 }, stamp });
        }
        item.get().inspect(|request: &Request| self.0 = request.record.label)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::item::Fixed;

    #[test]
    fn records_have_the_sizes_in_the_spec() {
        let shapes = [
            (Hello::SHAPE, 1, 120),
            (Balance::SHAPE, 2, 24),
            (FirstSignal::SHAPE, 3, 40),
            (Forfeit::SHAPE, 4, 80),
            (Begin::SHAPE, 5, 0),
            (Close::SHAPE, 6, 0),
            (NextRequest::SHAPE, 9, 80),
            (Request::SHAPE, 10, 336),
            (Offer::SHAPE, 11, 472),
            (Accept::SHAPE, 12, 8),
            (Decline::SHAPE, 13, 8),
            (Engaged::SHAPE, 14, 96),
            (Refusal::SHAPE, 15, 336),
            (Verdict::SHAPE, 16, 48),
            (Parcel::SHAPE, 17, 184),
            (Outcome::SHAPE, 18, 24),
            (Lookup::SHAPE, 19, 88),
            (LookedUp::SHAPE, 20, 16),
            (Piece::SHAPE, 21, 8),
            (Ahead::SHAPE, 22, 16),
            (WasRead::SHAPE, 23, 8),
            (Discard::SHAPE, 24, 16),
            (Hire::SHAPE, 30, 32),
            (Order::SHAPE, 31, 24),
            (HostCall::SHAPE, 34, 8),
            (Done::SHAPE, 32, 16),
            (Secrets::SHAPE, 33, 0),
        ];
        for (shape, kind, bytes) in shapes {
            assert_eq!((shape.kind, shape.fixed_bytes), (kind, bytes), "{}", shape.name);
        }
    }

    #[test]
    fn the_three_inner_stages_take_only_fixed_size_records() {
        for protocol in [GATE_TO_SHIELD, SHIELD_TO_COMPOSER, COMPOSER_TO_SHIELD, COMPOSER_TO_MEMBRANE] {
            assert!(protocol.iter().all(|(_, shape, _)| shape.tail_bytes_max == 0));
        }
    }

    #[test]
    fn a_long_label_is_cut_between_characters() {
        assert_eq!(Label::new(&"€".repeat(100)).text(), "€".repeat(LABEL_BYTES / 3));
    }
}
