//! An agent's own `/tools`, and requests that are checked against them.

use anyhow::{Result, ensure};
use jsonschema::Validator;
use pawl_abi::bounds::REQUEST_BYTES_MAX;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::sync::OnceLock;

/// The mistakes that one message lists.
const PROBLEMS_MAX: usize = 8;

pub type Object = Map<String, Value>;

/// The reply to `GET /tools`.
#[derive(Deserialize)]
pub struct Catalogue {
    pub agent: String,
    pub tools: Vec<Tool>,
}

#[derive(Default, Deserialize)]
pub struct Tool {
    pub domain: String,
    pub kind: String,
    pub op: Option<String>,
    pub description: String,
    pub read_only: bool,
    pub open_world: Option<bool>,
    pub input_schema: Value,
    /// Compiled at first use.
    #[serde(skip)]
    validator: OnceLock<Option<Validator>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Request<'a> {
    Operation {
        domain: &'a str,
        op: &'a str,
        args: Value,
    },
    Plain {
        domain: &'a str,
        #[serde(flatten)]
        fields: Value,
    },
}

impl Tool {
    /// One of which only the names are known.
    pub fn unknown(domain: &str, op: &str) -> Self {
        Self { domain: domain.into(), op: Some(op.into()), ..Self::default() }
    }

    /// The body of the request, or what is wrong with the arguments. `null` means absent.
    pub fn request(&self, mut arguments: Object) -> Result<Vec<u8>> {
        arguments.retain(|_, value| !value.is_null());
        let arguments = Value::Object(arguments);
        let problems = self.problems(&arguments);
        ensure!(problems.is_empty(), "{}. The arguments are:{}", problems.join("; "), self.form());
        self.body(arguments)
    }

    /// The body of a request with these arguments, right or wrong.
    pub fn body(&self, arguments: Value) -> Result<Vec<u8>> {
        let domain = &*self.domain;
        let body = serde_json::to_vec(&match &self.op {
            Some(op) => Request::Operation { domain, op, args: arguments },
            None => Request::Plain { domain, fields: arguments },
        })?;
        ensure!(body.len() <= REQUEST_BYTES_MAX, "a request holds at most {} MiB", REQUEST_BYTES_MAX >> 20);
        Ok(body)
    }

    /// The check is a courtesy. Where a schema does not compile, the gate alone judges.
    fn problems(&self, arguments: &Value) -> Vec<String> {
        let validator = self.validator.get_or_init(|| jsonschema::validator_for(&self.input_schema).ok());
        let Some(validator) = validator.as_ref().filter(|validator| !validator.is_valid(arguments)) else {
            return Vec::new();
        };
        if !unfolds_within(&self.input_schema, &mut Vec::new(), &mut { SCHEMA_PARTS_MAX }) {
            return vec!["the request does not fit the tool's schema".into()];
        }
        (validator.iter_errors(arguments).take(PROBLEMS_MAX))
            .map(|error| match error.instance_path().as_str().strip_prefix('/') {
                Some(name) => format!("{name}: {}", error.masked()),
                None => error.masked_with("the request").to_string(),
            })
            .collect()
    }

    /// Its arguments, each after a space, such as ` path=… [offset=…]`.
    pub fn form(&self) -> String {
        let required = self.input_schema.get("required").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let names = self.input_schema.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys);
        let optional = names.filter(|name| !required.iter().any(|required| required == *name));
        let required = required.iter().filter_map(Value::as_str).map(|name| format!(" {name}=…"));
        required.chain(optional.map(|name| format!(" [{name}=…]"))).collect()
    }
}

/// Of a schema with each reference written out. To name a problem, the validator visits them all.
const SCHEMA_PARTS_MAX: usize = 20_000;
const SCHEMA_NESTING_MAX: usize = 256;

/// Whether `part`, which lies within those in `open`, has at most `room` parts once its references are followed.
fn unfolds_within<'a>(part: &'a Value, open: &mut Vec<&'a Value>, room: &mut usize) -> bool {
    if *room == 0 || open.len() > SCHEMA_NESTING_MAX {
        return false;
    }
    *room -= 1;
    if open.iter().any(|outer| std::ptr::eq(*outer, part)) {
        return true;
    }
    let root = open.first().copied().unwrap_or(part);
    open.push(part);
    let fits = match part {
        Value::Array(all) => all.iter().all(|inner| unfolds_within(inner, open, room)),
        Value::Object(all) => all.iter().all(|(key, inner)| match (key.as_str(), inner.as_str()) {
            ("$ref" | "$dynamicRef" | "$recursiveRef", Some(target)) => {
                let target = target.strip_prefix('#').and_then(|pointer| root.pointer(pointer));
                target.is_some_and(|target| unfolds_within(target, open, room))
            }
            _ => unfolds_within(inner, open, room),
        }),
        _ => true,
    };
    open.pop();
    fits
}
