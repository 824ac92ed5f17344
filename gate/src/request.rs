//! From the bytes of a body to priced requests. No I/O.

use crate::breaker::Circuit;
use crate::leash::Leash;
use crate::reply::Reply;
use bytes::Bytes;
use pawl_abi::oversight::Nonce;
use pawl_abi::wire::{ALLOW, Claim, Label, NO_AGENT, NOT_AHEAD, RetryKey};
use pawl_abi::{Digest, Reason, digest};
use pawl_law::{Agent, Denial, Denied, Law, split_batch};

/// What one action can add to the ledger and the frame log, besides its payload.
const RECORDS_BYTES_MAX: usize = 2 << 10;

/// Who is asking, or why nobody is.
pub(crate) type Caller<'a> = Result<&'a Agent, Denial>;

/// Whether a request has the approval that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Consent {
    Needless,
    Lacking,
    Given { question: Nonce, expires_us: u64 },
}

/// How far a request has come.
#[derive(Debug)]
pub(crate) enum Stand {
    Unsent,
    AwaitsVerdict,
    AwaitsOutcome,
    Answered(Reply),
}

/// One request, as the law reads it.
#[derive(Debug)]
pub(crate) struct Request {
    pub bytes: Bytes,
    pub digest: Digest,
    pub domain_id: u64,
    pub magnitude: u64,
    pub label: Label,
    /// Why the law does not allow it.
    pub unlawful: Option<Reason>,
    /// Whether the actuator would have more to do than log it.
    pub has_work: bool,
    /// Whether it must pass a breaker.
    pub is_outward: bool,
    pub consent: Consent,
    /// When it was first made to wait.
    pub held_us: Option<u64>,
    /// The number under which the actuator has its bytes already.
    pub ahead: u64,
    pub stand: Stand,
}

impl Request {
    fn read(law: &Law, caller: &Caller<'_>, bytes: Bytes, is_stream: bool) -> Self {
        let digest = digest(&bytes);
        match caller.clone().map_err(Denied::from).and_then(|agent| law.interpret(agent, &bytes)) {
            Ok(action) if action.effect.is_stream() != is_stream => {
                let denial = Denial::malformed("only /via and CONNECT open a stream");
                Self::denied(Denied { domain_id: action.domain_id, ..denial.into() }, digest)
            }
            Ok(action) => Self {
                bytes,
                digest,
                domain_id: action.domain_id,
                magnitude: action.magnitude,
                label: Label::new(&action.effect.summary()),
                unlawful: None,
                has_work: !action.is_record_only,
                is_outward: action.effect.needs_service(),
                consent: if action.needs_approval { Consent::Lacking } else { Consent::Needless },
                held_us: None,
                ahead: NOT_AHEAD,
                stand: Stand::Unsent,
            },
            Err(denied) => Self::denied(denied, digest),
        }
    }

    fn denied(Denied { domain_id, magnitude, denial }: Denied, digest: Digest) -> Self {
        let (label, unlawful) = (Label::new(&denial.detail), Some(denial.reason));
        Self {
            bytes: Bytes::new(),
            digest,
            domain_id,
            magnitude,
            label,
            unlawful,
            has_work: false,
            is_outward: false,
            consent: Consent::Needless,
            held_us: None,
            ahead: NOT_AHEAD,
            stand: Stand::Unsent,
        }
    }

    pub(crate) fn claim(&self, agent: u32) -> Claim {
        let denial = self.unlawful.map_or(ALLOW, Reason::code);
        Claim { domain_id: self.domain_id, magnitude: self.magnitude, digest: self.digest, agent, denial }
    }

    /// Whether it may yet be debited.
    pub(crate) fn is_pending(&self) -> bool {
        self.unlawful.is_none() && matches!(self.stand, Stand::Unsent)
    }
}

/// One HTTP request, read and priced.
#[derive(Debug)]
pub struct Submission {
    pub(crate) agent: u32,
    pub(crate) requests: Vec<Request>,
    /// Whether the reply is an array.
    pub(crate) is_batch: bool,
    pub(crate) turn: Bytes,
    pub(crate) key: Option<RetryKey>,
    /// The most that its records and the files that it writes can take on a disk.
    pub(crate) disk_bytes: u64,
    /// That of the stream that it would open.
    pub(crate) leash: Option<Leash>,
}

pub(crate) fn number(caller: &Caller<'_>) -> u32 {
    caller.as_ref().map_or(NO_AGENT, |agent| agent.number)
}

impl Submission {
    /// Reads a body of `POST /action`, or of `POST /actions` if `is_batch`, with its `Pawl-Turn` and `Idempotency-Key`.
    pub fn read(
        law: &Law,
        caller: &Result<&Agent, Denial>,
        body: Bytes,
        is_batch: bool,
        turn: Bytes,
        key: Option<&[u8]>,
    ) -> Self {
        let key = key.zip(caller.as_ref().ok()).map(|(key, agent)| RetryKey::new(agent.number, key, is_batch, &body));
        let body_bytes = body.len();
        let requests = match is_batch.then(|| split_batch(&body)) {
            None => vec![Request::read(law, caller, body, false)],
            Some(Ok(parts)) => {
                parts.iter().map(|part| Request::read(law, caller, body.slice_ref(part), false)).collect()
            }
            Some(Err(denial)) => return Self { turn, ..Self::unreadable(caller, denial) },
        };
        let disk_bytes = (body_bytes + requests.len() * RECORDS_BYTES_MAX) as u64;
        Self { agent: number(caller), requests, is_batch, turn, key, disk_bytes, leash: None }
    }

    /// Reads the one request that stands for a `/via` or a `CONNECT`.
    pub(crate) fn stream(law: &Law, agent: &Agent, request: Bytes, turn: Bytes, leash: Leash) -> Self {
        let (requests, disk_bytes) = (vec![Request::read(law, &Ok(agent), request, true)], RECORDS_BYTES_MAX as u64);
        Self { agent: agent.number, requests, is_batch: false, turn, key: None, disk_bytes, leash: Some(leash) }
    }

    /// The replies to its requests. One that has none yet has had no frame.
    pub(crate) fn replies(&self) -> impl Iterator<Item = &Reply> + Clone {
        self.requests.iter().map(|request| match &request.stand {
            Stand::Answered(reply) => reply,
            _ => &Reply::Impossible,
        })
    }

    /// The size of its results so far.
    pub(crate) fn result_bytes(&self) -> usize {
        self.replies().map(Reply::result_bytes).sum()
    }

    /// The breakers that it must pass.
    pub(crate) fn circuits(&self) -> Vec<Circuit> {
        let outward = self.requests.iter().filter(|request| request.is_outward && request.is_pending());
        let mut circuits: Vec<_> = outward.map(|request| (self.agent, request.domain_id)).collect();
        circuits.sort_unstable();
        circuits
    }

    /// What stands for an HTTP request in which no request could be found.
    pub(crate) fn unreadable(caller: &Caller<'_>, denial: Denial) -> Self {
        let requests = vec![Request::denied(caller.clone().err().unwrap_or(denial).into(), Digest::default())];
        Self {
            agent: number(caller),
            requests,
            is_batch: false,
            turn: Bytes::new(),
            key: None,
            disk_bytes: 0,
            leash: None,
        }
    }

    /// Whether the actuator may have an effect to run, or a result to fetch for a request that an earlier law allowed.
    pub(crate) fn has_work(&self) -> bool {
        self.requests.iter().any(|request| request.has_work || (self.key.is_some() && request.unlawful.is_some()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RECORD_ONLY: &str = r#"{"domain":"plain","magnitude":1}"#;
    const FORWARDED: &str = r#"{"domain":"forwarded","magnitude":1}"#;

    #[test]
    fn a_submission_knows_its_agent_its_work_and_its_room() {
        let law = pawl_law::testing::law(
            "agent.a.capacity = 1\nagent.b = { capacity = 1, domains = ['plain', 'forwarded'] }\n\
             domain.plain.kind = 'frame'\ndomain.forwarded = { kind = 'frame', forward = '/s' }",
        );
        let read = |caller, body: String, key| Submission::read(&law, &caller, body.into(), true, Bytes::new(), key);
        let key = Some(b"k".as_slice());
        for (request, key, has_work) in [
            (RECORD_ONLY, None, false),
            (RECORD_ONLY, key, false),
            (FORWARDED, None, true),
            ("7", None, false),
            ("7", key, true),
        ] {
            let submission = read(Ok(&law.agents[1]), format!("[{request}]"), key);
            assert_eq!((submission.agent, submission.has_work()), (1, has_work), "{request} {key:?}");
        }
        let stranger = read(Err(Denial::new(Reason::UnknownAgent, "")), "[1,2,3]".into(), key);
        assert_eq!((stranger.agent, stranger.key, stranger.disk_bytes), (NO_AGENT, None, 7 + 3 * 2048));
    }
}
