//! What the operator is told about a request that the law does not allow.

use pawl_abi::Reason;

/// Why a request is outside the law. For the operator only: no reply is built from it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Denial {
    /// The kind of cause.
    pub reason: Reason,
    /// What was asked, or what was wrong with it. The refusal log keeps its first 128 bytes.
    pub detail: String,
}

impl Denial {
    /// A denial for `reason`.
    pub fn new(reason: Reason, detail: impl ToString) -> Self {
        Self { reason, detail: detail.to_string() }
    }

    /// The denial of what cannot be read as a request.
    pub fn malformed(why: impl ToString) -> Self {
        Self::new(Reason::Malformed, why)
    }
}
