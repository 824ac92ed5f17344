//! From a request's `op` and `args` to a call of a tool, or a denial.

use super::McpDomain;
use crate::kinds::text::excerpt;
use crate::kinds::{Effect, Fields, object};
use crate::{Agent, Denial};
use pawl_abi::Reason;
use serde_json::Value;
use serde_json::value::to_raw_value;
use std::borrow::Cow;

const ARGUMENTS_MAX: usize = 256;

/// One call that the law allows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolCall {
    /// The server's name for the tool.
    pub tool: String,
    /// A JSON object on one line. Each argument that has a rule is as the rule has read it.
    pub arguments: String,
}

impl ToolCall {
    /// One line for the frame log. Of the arguments it has only the size.
    pub fn summary(&self) -> String {
        format!("{} ({} bytes of arguments)", self.tool, self.arguments.len())
    }
}

impl McpDomain {
    pub(crate) fn interpret(
        &self,
        fields: &Fields<'_>,
        request_bytes: usize,
        agent: &Agent,
    ) -> Result<(u64, Effect), Denial> {
        let (Some(name), None, None) = (&fields.op, fields.magnitude, &fields.payload) else {
            return Err(Denial::malformed("an mcp domain takes `op` and `args`"));
        };
        let listed = self.tools.get(name).and_then(|tool| Some((tool, tool.pin.as_ref()?)));
        let (tool, pin) = listed.ok_or_else(|| Denial::new(Reason::Tool, excerpt(name)))?;
        let given = object::entries(fields.args, ARGUMENTS_MAX, |name, value| Ok((name.into(), Cow::Borrowed(value))));
        let mut given = given.map_err(Denial::malformed)?;
        // A lenient server might take `Path` for `path`.
        if let Some(unknown) = given.keys().find(|argument| !tool.args.is_empty() && !pin.takes(argument)) {
            return Err(Denial::malformed(format!("{name} has no argument {}", excerpt(unknown))));
        }
        for (argument, rule) in &tool.args {
            let denied = |why| Denial::new(Reason::Slot, format!("{name}: {argument} {why}"));
            let value = match given.remove(argument) {
                Some(raw) if raw.get().starts_with(['[', '{']) => return Err(denied("is not one value")),
                Some(raw) => serde_json::from_str(raw.get()).map_err(Denial::malformed)?,
                None => Value::Null,
            };
            let value = match Some(value).filter(|value| !value.is_null()).or_else(|| rule.default_value()) {
                Some(number @ Value::Number(_)) => rule.fill(&number, None).map(|_| number).map_err(denied)?,
                Some(value) => match rule.fill(&value, agent.workspace.as_ref()).map_err(denied)? {
                    // A server may expand a variable or a tilde, or take a name with a colon for a URL.
                    path if rule.is_path() && path.contains('$') => return Err(denied("holds a dollar sign")),
                    path if rule.is_path() && path != "." => format!("./{path}").into(),
                    text => text.into(),
                },
                None if rule.optional => continue,
                None => return Err(denied("is missing")),
            };
            given.insert(argument.clone(), Cow::Owned(to_raw_value(&value).map_err(Denial::malformed)?));
        }
        // A line break between tokens would end the message, and start one of the agent's own.
        let arguments = serde_json::to_string(&given).map_err(Denial::malformed)?.replace(['\n', '\r'], " ");
        Ok((tool.price.of(request_bytes), Effect::Mcp(ToolCall { tool: name.clone(), arguments })))
    }
}
