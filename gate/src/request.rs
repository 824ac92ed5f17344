//! From the bytes of a body to priced requests. No I/O.

use bytes::Bytes;
use pawl_abi::wire::Label;
use pawl_abi::{Digest, Reason, digest};
use pawl_law::{Agent, Denial, Denied, Law, split_batch};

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

/// The requests of one HTTP request.
#[derive(Debug)]
pub(crate) struct Requests {
    pub list: Vec<Request>,
    /// Whether the reply is an array.
    pub is_batch: bool,
}

impl Requests {
    /// Reads a body of `POST /action`, or of `POST /actions` if `is_batch`.
    pub fn read(law: &Law, caller: &Caller<'_>, body: Bytes, is_batch: bool) -> Self {
        if !is_batch {
            return Self { list: vec![Request::read(law, caller, body)], is_batch };
        }
        match split_batch(&body) {
            Ok(parts) => Self {
                list: parts.iter().map(|part| Request::read(law, caller, body.slice_ref(part))).collect(),
                is_batch,
            },
            Err(denial) => Self::unreadable(caller, denial),
        }
    }

    /// What stands for an HTTP request in which no request could be found.
    pub fn unreadable(caller: &Caller<'_>, denial: Denial) -> Self {
        Self {
            list: vec![Request::denied(caller.clone().err().unwrap_or(denial).into(), Digest::default())],
            is_batch: false,
        }
    }
}
