//! One entry of `GET /tools`.

use serde_json::Value;

/// One operation of a domain, described for an agent.
#[derive(Clone, Debug)]
pub struct Tool {
    /// The request's `op`. A kind with one operation has none.
    pub op: Option<&'static str>,
    /// What it does and returns, written for a model.
    pub description: &'static str,
    /// Whether it leaves the world as it was.
    pub read_only: bool,
    /// The JSON Schema of `args`, or of the request's other fields where there is no `op`.
    pub input_schema: Value,
}
