//! From a request's `args` to the words of a command, or a denial.

use super::{CommandDomain, OP, STDIN};
use crate::kinds::text::{excerpt, printable};
use crate::kinds::{Effect, Fields, object};
use crate::template::Folders;
use crate::{Agent, Denial};
use pawl_abi::Reason;
use serde_json::Value;
use std::collections::BTreeMap;

/// One run that the law allows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invocation {
    /// The program and its arguments.
    pub argv: Vec<String>,
    /// Its standard input.
    pub stdin: String,
}

impl Invocation {
    /// One line for the frame log: the words, and of the standard input only its size.
    pub fn summary(&self) -> String {
        let words = self.argv.iter().map(|word| if word.is_empty() { r#""""#.into() } else { printable(word) });
        let stdin = (!self.stdin.is_empty()).then(|| format!("({} bytes of input)", self.stdin.len()));
        std::iter::once(OP.to_owned()).chain(words).chain(stdin).collect::<Vec<_>>().join(" ")
    }
}

impl CommandDomain {
    pub(crate) fn interpret(
        &self,
        fields: &Fields<'_>,
        request_bytes: usize,
        agent: &Agent,
    ) -> Result<(u64, Effect), Denial> {
        let (None | Some(OP), None, None) = (fields.op.as_deref(), fields.magnitude, &fields.payload) else {
            return Err(Denial::malformed("a command domain takes `args`"));
        };
        let given = object::entries(fields.args, self.args.len() + 1, |name, value| match value.get() {
            _ if !(self.args.contains_key(name) || (self.stdin && name == STDIN)) => Err("is not an argument"),
            nested if nested.starts_with(['[', '{']) => Err("is not one value"),
            text => Ok((name.to_owned(), serde_json::from_str::<Value>(text).or(Err("cannot be read"))?)),
        });
        let mut given = given.map_err(Denial::malformed)?;
        let stdin = match given.remove(STDIN) {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => text,
            Some(_) => return Err(Denial::malformed("stdin is not a string")),
        };
        let mut values = BTreeMap::new();
        for (name, slot) in &self.args {
            match given.remove(name).filter(|value| !value.is_null()).or_else(|| slot.default_value()) {
                Some(value) => {
                    let shown = || value.as_str().map_or_else(|| value.to_string(), excerpt);
                    let denied = |why| Denial::new(Reason::Slot, format!("{name} {why}: {}", shown()));
                    values.insert(name.as_str(), slot.fill(&value, agent.workspace.as_ref()).map_err(denied)?);
                }
                None if slot.optional => {}
                None => return Err(Denial::malformed(format!("missing argument {name}"))),
            }
        }
        let argv = self.words(agent, |name| values.get(name).map(String::as_str));
        Ok((self.price.of(request_bytes), Effect::Command(Invocation { argv, stdin })))
    }

    /// `argv` for `agent`, less each word with a slot that has no value.
    pub fn words<'a>(&'a self, agent: &'a Agent, slot: impl Fn(&str) -> Option<&'a str>) -> Vec<String> {
        let folders = Folders { workspace: agent.workspace.as_ref(), shared_root: self.shared_root.as_ref() };
        self.argv.iter().filter_map(|word| folders.fill(word, &slot)).collect()
    }
}
