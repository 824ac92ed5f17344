//! One entry of `GET /tools`.

use crate::{Agent, Domain, Law};
use serde_json::{Value, json};
use std::borrow::Cow;

/// One operation of a domain, described for an agent.
#[derive(Clone, Debug)]
pub struct Tool {
    /// The request's `op`. A `frame` domain has none.
    pub op: Option<Cow<'static, str>>,
    /// What it does and returns, written for a model.
    pub description: Cow<'static, str>,
    /// Whether it leaves the world as it was.
    pub read_only: bool,
    /// The JSON Schema of `args`, or of the request's other fields where there is no `op`.
    pub input_schema: Value,
}

/// The schema of up to `bytes_max` bytes as padded standard base64.
pub(crate) fn base64_schema(description: &str, bytes_max: usize) -> Value {
    json!({
        "type": "string",
        "contentEncoding": "base64",
        "pattern": "^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$",
        "maxLength": bytes_max.div_ceil(3) * 4,
        "description": description,
    })
}

impl Law {
    /// The body of `GET /tools`, with these domains. It follows from the law alone, so it shows neither spending nor
    /// closings.
    pub fn catalogue<'a>(&self, agent: &Agent, domains: impl Iterator<Item = &'a Domain>) -> Vec<u8> {
        let tools = domains.flat_map(|domain| {
            domain.kind.tools().into_iter().map(|tool| {
                json!({
                    "domain": domain.name,
                    "kind": domain.kind.name(),
                    "op": tool.op,
                    "description": tool.description,
                    "read_only": tool.read_only,
                    "open_world": domain.kind.is_open_world(),
                    "input_schema": tool.input_schema,
                })
            })
        });
        json!({ "agent": self.agent_name(agent.number), "tools": tools.collect::<Value>() }).to_string().into_bytes()
    }
}
