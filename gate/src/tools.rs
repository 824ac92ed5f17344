//! The body of `GET /tools`. It follows from the law alone, so it shows neither spending nor closings.

use pawl_law::{Agent, Law};
use serde_json::{Value, json};

pub(crate) fn tools(law: &Law, agent: &Agent) -> Vec<u8> {
    let tools = law.grants(agent).flat_map(|domain| {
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
    json!({ "agent": law.agent_name(agent.number), "tools": tools.collect::<Value>() }).to_string().into_bytes()
}
