//! What every kind of effect is given, and gives back.

use pawl_abi::wire::RESULT_RECORDED;
use pawl_abi::{Digest, Status, digest};
use serde::Serialize;
use std::time::Instant;

/// What one effect may use.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    /// The most bytes that its result's JSON may take. Never below `RESULT_BYTES_MIN`.
    pub room_bytes: usize,
    /// When it must have ended.
    pub deadline: Instant,
}

/// The world's answer to an authorized action.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Performed {
    /// How it ended.
    pub status: Status,
    /// The reply's `result`: one JSON object.
    pub json: Vec<u8>,
}

/// A result with its digest, which takes a while if it is large.
#[derive(Clone, Debug)]
pub struct Digested(pub(crate) Performed, pub(crate) Digest);

impl From<Performed> for Digested {
    fn from(performed: Performed) -> Self {
        let digest = digest(&performed.json);
        Self(performed, digest)
    }
}

impl Performed {
    /// The effect happened, and this is its result.
    pub fn done(result: &impl Serialize) -> Self {
        match serde_json::to_vec(result) {
            Ok(json) => Self { status: Status::Done, json },
            Err(error) => Self::failed(&error.to_string()),
        }
    }

    /// The record is the effect, so there is no more to say.
    pub fn recorded() -> Self {
        Self { status: Status::Done, json: RESULT_RECORDED.into() }
    }

    /// The world said no, for a cause that lies within the agent's scope.
    pub fn failed(message: &str) -> Self {
        Self::error(Status::Failed, message)
    }

    /// The one fixed error for whatever is out of scope. It says nothing about what lies there.
    pub fn withheld() -> Self {
        Self::error(Status::Withheld, "not available")
    }

    /// The deadline passed.
    pub fn timed_out() -> Self {
        Self::error(Status::TimedOut, "timed out; the action may or may not have happened")
    }

    /// `performed` if there is one and it fits its room, and otherwise the error to give instead.
    pub fn fitted(performed: Option<Self>, room_bytes: usize) -> Self {
        match performed {
            Some(performed) if performed.json.len() <= room_bytes => performed,
            Some(_) => Self::failed("the result is too large to return"),
            None => Self::withheld(),
        }
    }

    fn error(status: Status, message: &str) -> Self {
        Self { status, json: serde_json::json!({ "error": message }).to_string().into_bytes() }
    }
}
