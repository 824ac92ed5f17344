//! What the bytes of a request mean. The gate asks before admission, and the actuator asks again.

use crate::kinds::{Effect, Fields};
use crate::{Agent, Denial, Law, Worker};
use pawl_abi::bounds::{BATCH_REQUESTS_MAX, JSON_DEPTH_MAX};
use pawl_abi::{Reason, wire::NO_DOMAIN};
use serde::de::{Deserializer as _, Error as _, SeqAccess, Visitor};
use serde_json::value::RawValue;
use std::cell::Cell;

/// A request that the law allows, if the account does.
#[derive(Debug)]
pub struct Action {
    /// The domain.
    pub domain_id: u64,
    /// The price.
    pub magnitude: u64,
    /// What to do.
    pub effect: Effect,
    /// Whether logging it is all there is to do.
    pub is_record_only: bool,
    /// Whether it must wait for an operator.
    pub needs_approval: bool,
    /// Who performs it, if not the actuator.
    pub worker: Option<Worker>,
}

/// A request that the law does not allow, with as much of it as could be read.
#[derive(Debug, PartialEq, Eq)]
pub struct Denied {
    /// The domain, or [`NO_DOMAIN`].
    pub domain_id: u64,
    /// The magnitude that it stated, or 0.
    pub magnitude: u64,
    /// Why.
    pub denial: Denial,
}

impl From<Denial> for Denied {
    fn from(denial: Denial) -> Self {
        Self { domain_id: NO_DOMAIN, magnitude: 0, denial }
    }
}

impl Law {
    /// Parses, prices and scopes one request of `agent`.
    pub fn interpret(&self, agent: &Agent, request: &[u8]) -> Result<Action, Denied> {
        let fields = fields(request)?;
        let unknown = || Denial::new(Reason::UnknownDomain, &fields.domain);
        let (position, domain) = self.domain_named(&fields.domain).ok_or_else(unknown)?;
        let denied = |denial| Denied { domain_id: domain.id, magnitude: fields.magnitude.unwrap_or(0), denial };
        if !self.is_granted(agent.number, position) {
            return Err(denied(Denial::new(Reason::NotGranted, fields.op.as_deref().unwrap_or_default())));
        }
        let (magnitude, effect) = domain.kind.interpret(&fields, request.len(), agent).map_err(denied)?;
        if !(1..=*domain.kind.magnitudes().end()).contains(&magnitude) {
            return Err(Denied { magnitude, ..denied(Denial::new(Reason::Magnitude, effect.summary())) });
        }
        Ok(Action {
            domain_id: domain.id,
            magnitude,
            effect,
            is_record_only: domain.kind.is_record_only(),
            needs_approval: domain.needs_approval(magnitude),
            worker: self.worker_for(agent, &domain.kind),
        })
    }
}

/// The text of a body, less the byte order mark that some editors save.
fn text(body: &[u8]) -> Result<&str, Denial> {
    Ok(str::from_utf8(body).map_err(Denial::malformed)?.trim_start_matches('\u{feff}'))
}

fn fields(request: &[u8]) -> Result<Fields<'_>, Denial> {
    let text = text(request)?;
    // serde would also read a struct from an array.
    if !text.trim_ascii_start().starts_with('{') {
        return Err(Denial::malformed("a request is a JSON object"));
    }
    let fields: Fields<'_> = serde_json::from_str(text).map_err(Denial::malformed)?;
    match fields.args {
        Some(args) if nests_deeper_than(args.get(), JSON_DEPTH_MAX - 1) => {
            Err(Denial::new(Reason::Oversized, format!("JSON nested deeper than {JSON_DEPTH_MAX}")))
        }
        _ => Ok(fields),
    }
}

/// Whether valid `json` nests more than `most` arrays and objects.
pub(crate) fn nests_deeper_than(json: &str, most: usize) -> bool {
    let (mut depth, mut bytes) = (0, json.as_bytes().iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'[' | b'{' if depth == most => return true,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            b'"' => {
                while let Some(at) = memchr::memchr2(b'"', b'\\', bytes.as_slice()) {
                    if bytes.nth(at) == Some(&b'"') {
                        break;
                    }
                    bytes.next();
                }
            }
            _ => {}
        }
    }
    false
}

/// The raw bytes of each request in the body of a `POST /actions`.
pub fn split_batch(body: &[u8]) -> Result<Vec<&[u8]>, Denial> {
    /// Stops at the bound, and notes that it did, before a huge array costs memory.
    struct Requests<'a>(&'a Cell<Reason>);

    impl<'de> Visitor<'de> for Requests<'_> {
        type Value = Vec<&'de [u8]>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("an array of requests")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Self::Value, A::Error> {
            let mut requests = Vec::new();
            while let Some(request) = array.next_element::<&RawValue>()? {
                if requests.len() == BATCH_REQUESTS_MAX {
                    self.0.set(Reason::Oversized);
                    return Err(A::Error::custom(format!("a batch of more than {BATCH_REQUESTS_MAX} requests")));
                }
                requests.push(request.get().as_bytes());
            }
            Ok(requests)
        }
    }

    let (reason, mut json) = (Cell::new(Reason::Malformed), serde_json::Deserializer::from_str(text(body)?));
    let requests = json.deserialize_seq(Requests(&reason)).and_then(|requests| json.end().map(|()| requests));
    requests.map_err(|error| Denial::new(reason.get(), error))
}

#[cfg(test)]
mod tests;
