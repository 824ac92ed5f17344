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
