//! `frame` domains: the agent states the magnitude, and the effect is the synced record.

use super::{Effect, Fields};
use crate::draft::{place, table::Table};
use crate::tool::base64_schema;
use crate::{Change, Denial, Host, LawError, Tool};
use base64::prelude::*;
use pawl_abi::Reason;
use pawl_abi::bounds::{MAGNITUDE_MAX, PAYLOAD_BYTES_MAX};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::borrow::Cow;
use std::path::{Path, PathBuf};

/// The longest path that fits in a Unix socket address.
const SOCKET_PATH_BYTES_MAX: usize = 107;

/// The settings of a `frame` domain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FrameDomain {
    /// The most that one action may state.
    pub max_magnitude: Option<u64>,
    /// A socket that is also handed each frame.
    pub forward: Option<PathBuf>,
}

impl FrameDomain {
    pub(super) const KEYS: &[&str] = &["max_magnitude", "forward"];

    pub(super) fn parse(table: &Table<'_>, host: &dyn Host) -> Result<Self, LawError> {
        let forward = table.text("forward")?.map(|path| place(table, "forward", Path::new(path), host));
        let forward = forward.transpose()?.map(|socket| socket.path);
        if forward.as_ref().is_some_and(|path| path.as_os_str().len() > SOCKET_PATH_BYTES_MAX) {
            let message = format!("a socket's path has at most {SOCKET_PATH_BYTES_MAX} bytes; listen at a shorter one");
            return Err(table.error("forward", message));
        }
        Ok(Self { max_magnitude: table.number("max_magnitude", 1..=MAGNITUDE_MAX)?, forward })
    }

    pub(super) fn interpret(&self, fields: &Fields<'_>) -> Result<(u64, Effect), Denial> {
        let (Some(magnitude), None, None) = (fields.magnitude, &fields.op, fields.args) else {
            return Err(Denial::malformed("a frame domain takes `magnitude` and an optional `payload`"));
        };
        let payload = fields.payload.as_ref().map_or(Ok(Vec::new()), |payload| BASE64_STANDARD.decode(payload));
        let payload = payload.map_err(|_| Denial::malformed("`payload` is not base64"))?;
        if payload.len() > PAYLOAD_BYTES_MAX {
            return Err(Denial::new(Reason::Oversized, format!("a payload of more than {PAYLOAD_BYTES_MAX} bytes")));
        }
        if self.max_magnitude.is_some_and(|most| magnitude > most) {
            return Err(Denial::new(Reason::Magnitude, summary(&payload)));
        }
        Ok((magnitude, Effect::Frame(payload)))
    }

    pub(super) fn changes_from(&self, old: &Self) -> Vec<Change> {
        let forward = |domain: &Self| domain.forward.as_ref().map_or("none".into(), |path| format!("{path:?}"));
        let limit = Change::of_limit("max_magnitude", old.max_magnitude, self.max_magnitude);
        limit.into_iter().chain(Change::of("forward", forward(old), forward(self), self.forward.is_some())).collect()
    }
}

pub(super) fn summary(payload: &[u8]) -> Cow<'static, str> {
    if payload.is_empty() { "frame".into() } else { format!("frame with a payload of {} bytes", payload.len()).into() }
}

/// The schema states the constant bounds only: the law's own would tell an agent why it was refused.
pub(super) fn tool() -> Tool {
    Tool {
        op: None,
        description:
            "Spend `magnitude` units in this domain. The action is written to a durable log, with its payload.".into(),
        read_only: false,
        input_schema: json!({
            "type": "object",
            "properties": {
                "magnitude": {"type": "integer", "minimum": 1, "maximum": MAGNITUDE_MAX, "description": "The units to spend."},
                "payload": base64_schema("Bytes to keep in the log, as base64.", PAYLOAD_BYTES_MAX),
            },
            "required": ["magnitude"],
            "additionalProperties": false,
        }),
    }
}
