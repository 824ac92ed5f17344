//! From the bytes of a body to priced requests. No I/O.

use bytes::Bytes;
use pawl_abi::wire::{Label, NO_AGENT, RetryKey};
use pawl_abi::{Digest, Reason, digest};
use pawl_law::{Agent, Denial, Denied, Law, split_batch};

/// What one action can add to the ledger and the frame log, besides its payload.
const RECORDS_BYTES_MAX: usize = 2 << 10;

/// Who is asking, or why nobody is.
pub(crate) type Caller<'a> = Result<&'a Agent, Denial>;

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
}

impl Request {
    fn read(law: &Law, caller: &Caller<'_>, bytes: Bytes) -> Self {
        let digest = digest(&bytes);
        match caller.clone().map_err(Denied::from).and_then(|agent| law.interpret(agent, &bytes)) {
            Ok(action) => Self {
                bytes,
                digest,
                domain_id: action.domain_id,
                magnitude: action.magnitude,
                label: Label::new(&action.effect.summary()),
                unlawful: None,
                has_work: !action.is_record_only,
            },
            Err(denied) => Self::denied(denied, digest),
        }
    }

    fn denied(Denied { domain_id, magnitude, denial }: Denied, digest: Digest) -> Self {
        let (label, unlawful) = (Label::new(&denial.detail), Some(denial.reason));
        Self { bytes: Bytes::new(), digest, domain_id, magnitude, label, unlawful, has_work: false }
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
            None => vec![Request::read(law, caller, body)],
            Some(Ok(parts)) => parts.iter().map(|part| Request::read(law, caller, body.slice_ref(part))).collect(),
            Some(Err(denial)) => return Self::unreadable(caller, denial),
        };
        let disk_bytes = (body_bytes + requests.len() * RECORDS_BYTES_MAX) as u64;
        Self { agent: number(caller), requests, is_batch, turn, key, disk_bytes }
    }

    /// What stands for an HTTP request in which no request could be found.
    pub(crate) fn unreadable(caller: &Caller<'_>, denial: Denial) -> Self {
        let requests = vec![Request::denied(caller.clone().err().unwrap_or(denial).into(), Digest::default())];
        Self { agent: number(caller), requests, is_batch: false, turn: Bytes::new(), key: None, disk_bytes: 0 }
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
