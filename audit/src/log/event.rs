//! What `pawl log` shows. Only a frame has the keys `frame` and `magnitude`, so counting or summing them is safe.

use crate::Time;
use serde::Serialize;
use uuid::Uuid;

/// One line of the log.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Event {
    /// What happened.
    #[serde(flatten)]
    pub what: What,
    /// When it was logged.
    pub time: Time,
    /// The number of its record, as `pawl verify` counts.
    pub record: u64,
}

/// Who acted, and where.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Party {
    /// The agent's name.
    pub agent: String,
    /// The domain's name.
    pub domain: String,
    /// Its id, in hex.
    pub domain_id: String,
    /// The debit's number.
    pub engagement: u64,
}

/// How an action ended.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Outcome {
    /// The name of its [`Status`](pawl_abi::Status).
    pub status: &'static str,
    /// The size of the result's JSON.
    pub result_bytes: u32,
    /// Its digest, in hex.
    pub result_digest: String,
}

/// The approval that a frame used up.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Approved {
    /// The question's id.
    pub question: Uuid,
    /// Who signed it.
    pub operator: String,
}

/// The part of an [`Event`] that depends on its type.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[expect(missing_docs, reason = "docs/audit.md describes each field")]
pub enum What {
    Frame {
        effect_id: Uuid,
        #[serde(flatten)]
        party: Party,
        term: u32,
        magnitude: u64,
        frame: String,
        digest: String,
        summary: String,
        turn: Option<String>,
        payload: String,
        approval: Option<Approved>,
        outcome: Option<Outcome>,
    },
    /// An outcome that its frame's line does not hold.
    Outcome {
        effect_id: Uuid,
        engagement: u64,
        outcome: Outcome,
    },
    Forfeit {
        #[serde(flatten)]
        party: Party,
        forfeited_units: u64,
        digest: String,
    },
    Question {
        question: Uuid,
        agent: String,
        domain: String,
        domain_id: String,
        cost: u64,
        digest: String,
        summary: String,
        turn: Option<String>,
        expires: Time,
    },
    /// An answer has a `question`. With no `agent`, it is about them all.
    Ruling {
        act: &'static str,
        operator: String,
        agent: Option<String>,
        question: Option<Uuid>,
    },
    Lapse {
        question: Uuid,
        agent: String,
        cause: &'static str,
    },
    Law {
        serial: u32,
        digest: String,
    },
    /// A renewal, which also ends a revocation.
    Term {
        agent: String,
        term: u32,
        capacity: u64,
        law_serial: u32,
    },
    Start,
    Stop,
    SetAside {
        bytes: u64,
        digest: String,
    },
    Mismatch {
        #[serde(flatten)]
        party: Party,
        claimed_units: u64,
        refused_frame: String,
        why: String,
    },
    Gap {
        verified_to_engagement: u64,
    },
    LedgerRebuilt,
}

impl What {
    /// Every `type`.
    pub const TYPES: [&str; 14] = [
        "frame",
        "outcome",
        "forfeit",
        "question",
        "ruling",
        "lapse",
        "law",
        "term",
        "start",
        "stop",
        "set_aside",
        "mismatch",
        "gap",
        "ledger_rebuilt",
    ];

    /// Its `type`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Frame { .. } => "frame",
            Self::Outcome { .. } => "outcome",
            Self::Forfeit { .. } => "forfeit",
            Self::Question { .. } => "question",
            Self::Ruling { .. } => "ruling",
            Self::Lapse { .. } => "lapse",
            Self::Law { .. } => "law",
            Self::Term { .. } => "term",
            Self::Start => "start",
            Self::Stop => "stop",
            Self::SetAside { .. } => "set_aside",
            Self::Mismatch { .. } => "mismatch",
            Self::Gap { .. } => "gap",
            Self::LedgerRebuilt => "ledger_rebuilt",
        }
    }
}
