//! The records of the ledger, the frame log and the refusal log.

use crate::bounds::{PAYLOAD_BYTES_MAX, SEALED_LAW_BYTES_MAX, SUMMARY_BYTES_MAX, TURN_BYTES_MAX};
use crate::item::{Item, records};
use crate::oversight::{Approval, Ask, Lapse, Question, Restraint, Revoked, Ruling};
use crate::wire::{Claim, Label, RetryKey};
use crate::{Act, Cause, Digest, Frame, Status};
use zerocopy::{FromBytes, Immutable, IntoBytes};

records! {
    /// Opens a segment of either journal. A snapshot of the accounts follows in the same batch.
    100 => Opening {
        /// The last engagement number before this segment.
        engagement: u64,
        /// The serial number of the law that holds throughout it.
        law_serial: u64,
    }
    /// In a snapshot: one agent's use of one domain.
    101 => DomainUse {
        /// The domain.
        domain_id: u64,
        /// Spent there in this term.
        units: u64,
        /// The agent's number.
        agent: u32,
        /// The serial number of the law under which it first used the domain, since its closings were last lifted.
        first_law: u32,
    }
    /// All five stages agreed to start.
    102 => Started {
        /// The `Hello`'s nonce.
        nonce: [u8; 32],
    }
    /// An orderly stop: nothing was in flight.
    103 => Clean {}
    /// A debit. In the ledger it spends. In the frame log it is a forfeit: spent, and never performed.
    104 => Debit {
        /// Its number.
        engagement: u64,
        /// What was debited.
        claim: Claim,
    }

    /// In the ledger's snapshot: one account.
    110 => LedgerAccount {
        /// The agent's number.
        agent: u64,
        /// Its term, from 1.
        term: u32,
        /// The term that last lifted its closings, or 1.
        reopened: u32,
        /// Its capacity in units.
        units_limit: u64,
        /// Its capacity in actions.
        actions_limit: u64,
        /// Units spent in this term.
        units: u64,
        /// Actions spent in this term.
        actions: u64,
    }
    /// In the ledger's snapshot: a debit that the accounts already count, and that may still be in flight.
    111 => RecentDebit {
        /// The debit.
        debit: Debit,
    }

    /// In the frame log's snapshot: the law. The tail is the sealed file.
    120, tail = SEALED_LAW_BYTES_MAX => LoggedLaw {}
    /// In the frame log's snapshot: one account that has been used.
    121 => LoggedAccount {
        /// The agent's number.
        agent: u64,
        /// Its term, from 1.
        term: u32,
        /// The term that last lifted its closings, or 1.
        reopened: u32,
        /// Units spent in this term, forfeits included.
        units: u64,
        /// Actions spent in this term, forfeits included.
        actions: u64,
        /// The part of `units` that was forfeited.
        forfeited_units: u64,
    }
    /// An authorized action. The tail is the summary, the `Pawl-Turn` header, then the payload.
    122, tail = SUMMARY_BYTES_MAX + TURN_BYTES_MAX + PAYLOAD_BYTES_MAX => LoggedFrame {
        /// Its number.
        engagement: u64,
        /// As it crossed `egress.sock`.
        frame: [u8; Frame::BYTES],
        /// Of the request's raw bytes.
        digest: Digest,
        /// The agent's number.
        agent: u32,
        /// The agent's term.
        term: u32,
        /// How much of the tail is the summary.
        summary_bytes: u32,
        /// How much of the tail is the `Pawl-Turn` header.
        turn_bytes: u32,
    }
    /// How an action ended.
    123 => LoggedOutcome {
        /// The frame's number.
        engagement: u64,
        /// Of the result's JSON.
        digest: Digest,
        /// The code of its [`Status`].
        status: u32,
        /// The size of the result's JSON.
        result_bytes: u32,
    }
    /// The only record of its batch: it vouches for every batch before it.
    124 => Checkpoint {
        /// Ed25519, by the deployment's key, over [`checkpoint_message`].
        signature: [u8; 64],
    }
    /// A crash left an unfinished batch here, which now lies in a file of its own beside the segments.
    125 => SetAside {
        /// Its size.
        bytes: u64,
        /// Its digest, which also names the file.
        digest: Digest,
    }
    /// A frame and a parcel that the actuator would not perform, before it stopped. The tail says why.
    126, tail = SUMMARY_BYTES_MAX => Mismatch {
        /// The frame, or zeros if none came.
        frame: [u8; Frame::BYTES],
        /// The engagement number that the parcel gave.
        engagement: u64,
        /// What the parcel claimed.
        claim: Claim,
    }
    /// Binds an `Idempotency-Key` to a frame, in the frame's own batch. It comes again with the outcome.
    127 => Retry {
        /// The frame's number.
        engagement: u64,
        /// The key, and the request that it came with.
        key: RetryKey,
        /// The frame's effect id.
        effect_id: [u8; 16],
        /// The action's place in its batch.
        position: u32,
        /// The code of what is [`Kept`](crate::Kept) of its result.
        result: u32,
        /// Where in the ring of results it was written.
        result_offset: u64,
        /// Its size there.
        result_bytes: u64,
    }
    /// In the frame log's snapshot.
    128 => RetryCount {
        /// The `Retry` records before this segment.
        count: u64,
    }
    /// `pawl repair` began this log, because the last one was damaged or lost. It says where that stopped being readable.
    129 => Gap {
        /// The last engagement number that it was verified to.
        engagement: u64,
        /// The batches up to there.
        batches: u64,
        /// The hash of the last of them.
        hash: Digest,
    }
    /// `pawl repair` rebuilt the ledger from the log as it stands here.
    130 => LedgerRebuilt {}
}

/// What a [`Checkpoint`] signs: its own batch's number and time, and the hash of the batch before.
pub fn checkpoint_message(sequence: u64, time_us: u64, previous: &Digest) -> Vec<u8> {
    [b"pawl 1 checkpoint".as_slice(), &sequence.to_le_bytes(), &time_us.to_le_bytes(), previous].concat()
}

/// The texts and payload that follow a [`LoggedFrame`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameTail<'a> {
    /// What was asked, in a few words. An agent chose parts of it.
    pub summary: &'a str,
    /// The `Pawl-Turn` header, or nothing. An agent chose it.
    pub turn: &'a str,
    /// The payload of a `frame` action.
    pub payload: &'a [u8],
}

/// A record of the frame log.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "each variant is the record that it holds")]
pub enum LogEntry<'a> {
    Opening(Opening),
    Law(&'a [u8]),
    Account(LoggedAccount),
    DomainUse(DomainUse),
    Started(Started),
    Frame(LoggedFrame, FrameTail<'a>),
    Outcome(LoggedOutcome, Status),
    Forfeit(Debit),
    Checkpoint(Checkpoint),
    SetAside(SetAside),
    Mismatch(Mismatch, &'a str),
    Retry(Retry),
    RetryCount(u64),
    Gap(Gap),
    LedgerRebuilt,
    /// Its tail has no payload.
    Question(Ask, FrameTail<'a>),
    Ruling(Ruling, Act),
    Lapse(Lapse, Cause),
    Approval(Approval),
    Restraint(Restraint),
    Clean,
}

impl<'a> LogEntry<'a> {
    /// `item`, if it is a well-formed record of the frame log.
    pub fn decode(item: Item<'a>) -> Option<Self> {
        if let Some((frame, tail)) = item.with_tail::<LoggedFrame>() {
            let (summary, rest) = tail.split_at_checked(frame.summary_bytes as usize)?;
            let (turn, payload) = rest.split_at_checked(frame.turn_bytes as usize)?;
            let (summary, turn) = (str::from_utf8(summary).ok()?, str::from_utf8(turn).ok()?);
            return Some(Self::Frame(frame, FrameTail { summary, turn, payload }));
        }
        if let Some(outcome) = item.get::<LoggedOutcome>() {
            return Some(Self::Outcome(outcome, Status::from_code(outcome.status)?));
        }
        if let Some((Question { ask }, tail)) = item.with_tail() {
            let (turn, summary) = str::from_utf8(tail).ok()?.split_at_checked(ask.turn_bytes.try_into().ok()?)?;
            return Some(Self::Question(ask, FrameTail { summary, turn, payload: &[] }));
        }
        (item.get().map(Self::Retry))
            .or_else(|| item.get().map(Self::Checkpoint))
            .or_else(|| item.get().map(|RetryCount { count }| Self::RetryCount(count)))
            .or_else(|| item.get().map(Self::Gap))
            .or_else(|| item.get().map(|LedgerRebuilt {}| Self::LedgerRebuilt))
            .or_else(|| item.get().map(Self::Opening))
            .or_else(|| item.with_tail().map(|(LoggedLaw {}, law)| Self::Law(law)))
            .or_else(|| item.get().map(Self::Account))
            .or_else(|| item.get().map(Self::DomainUse))
            .or_else(|| item.get().map(Self::Started))
            .or_else(|| item.get().map(Self::Forfeit))
            .or_else(|| item.get().map(Self::SetAside))
            .or_else(|| item.get().and_then(|ruling: Ruling| Some(Self::Ruling(ruling, ruling.terms.act()?))))
            .or_else(|| item.get().and_then(|lapse: Lapse| Some(Self::Lapse(lapse, Cause::from_code(lapse.cause)?))))
            .or_else(|| item.get().map(Self::Approval))
            .or_else(|| item.get().map(Self::Restraint))
            .or_else(|| item.with_tail().and_then(|(what, why)| Some(Self::Mismatch(what, str::from_utf8(why).ok()?))))
            .or_else(|| item.get().map(|Clean {}| Self::Clean))
    }
}

/// A record of the ledger.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "each variant is the record that it holds")]
pub enum LedgerEntry {
    Opening(Opening),
    Account(LedgerAccount),
    DomainUse(DomainUse),
    Recent(Debit),
    Started(Started),
    Debit(Debit),
    Revoked(Revoked),
    Clean,
}

impl LedgerEntry {
    /// `item`, if it is a well-formed record of the ledger.
    pub fn decode(item: Item<'_>) -> Option<Self> {
        (item.get().map(Self::Debit))
            .or_else(|| item.get().map(Self::Opening))
            .or_else(|| item.get().map(Self::Account))
            .or_else(|| item.get().map(Self::DomainUse))
            .or_else(|| item.get().map(Self::Revoked))
            .or_else(|| item.get().map(|RecentDebit { debit }| Self::Recent(debit)))
            .or_else(|| item.get().map(Self::Started))
            .or_else(|| item.get().map(|Clean {}| Self::Clean))
    }
}

/// Starts the refusal log: a ring of [`RefusalHeader::SLOTS`] slots, in which a new refusal replaces the oldest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct RefusalHeader {
    /// Always [`RefusalHeader::EMPTY`]'s.
    pub magic: [u8; 8],
    /// The format's version.
    pub version: u64,
    /// Refusals ever written. The last `SLOTS` of them are still there.
    pub written: u64,
    /// Refusals never written, because the disk failed or could not keep up.
    pub dropped: u64,
}

impl RefusalHeader {
    /// How many refusals are kept.
    pub const SLOTS: u64 = 1 << 16;
    /// The header of a new log.
    pub const EMPTY: Self = Self { magic: *b"PAWLREFU", version: 1, written: 0, dropped: 0 };

    /// Whether this is the header of a log in this format.
    pub fn is_known(&self) -> bool {
        (self.magic, self.version) == (Self::EMPTY.magic, Self::EMPTY.version)
    }

    /// Where in the file the refusal numbered `sequence` lies.
    pub fn offset(sequence: u64) -> u64 {
        size_of::<Self>() as u64 + sequence % Self::SLOTS * size_of::<RefusalSlot>() as u64
    }
}

/// One refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct RefusalSlot {
    /// Its number, from 0.
    pub sequence: u64,
    /// Microseconds since 1970, UTC.
    pub time_us: u64,
    /// The serial number of the law in force.
    pub law_serial: u32,
    /// The code of its [`Reason`](crate::Reason).
    pub reason: u32,
    /// What was left under a limit, or the id of the domain that closed this one.
    pub detail: u64,
    /// What was asked for.
    pub claim: Claim,
    /// The gate's words.
    pub label: Label,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::item::Fixed;

    #[test]
    fn stored_records_have_the_kinds_and_sizes_in_the_spec() {
        let shapes = [
            (Opening::SHAPE, 100, 16),
            (DomainUse::SHAPE, 101, 24),
            (Started::SHAPE, 102, 32),
            (Clean::SHAPE, 103, 0),
            (Debit::SHAPE, 104, 64),
            (LedgerAccount::SHAPE, 110, 48),
            (RecentDebit::SHAPE, 111, 64),
            (LoggedLaw::SHAPE, 120, 0),
            (LoggedAccount::SHAPE, 121, 40),
            (LoggedFrame::SHAPE, 122, 88),
            (LoggedOutcome::SHAPE, 123, 48),
            (Checkpoint::SHAPE, 124, 64),
            (SetAside::SHAPE, 125, 40),
            (Mismatch::SHAPE, 126, 96),
            (Retry::SHAPE, 127, 112),
            (RetryCount::SHAPE, 128, 8),
            (Gap::SHAPE, 129, 48),
            (LedgerRebuilt::SHAPE, 130, 0),
        ];
        for (shape, kind, bytes) in shapes {
            assert_eq!((shape.kind, shape.fixed_bytes), (kind, bytes), "{}", shape.name);
        }
        assert_eq!((size_of::<RefusalHeader>(), size_of::<RefusalSlot>()), (32, 344));
    }
}
