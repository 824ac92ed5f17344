//! From words on a command line to a request, checked against the agent's own `/tools`.

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::*;
use pawl_abi::bounds::REQUEST_BYTES_MAX;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;
use std::fmt;
use std::io::Read;

/// The reply to `GET /tools`.
#[derive(Deserialize)]
pub struct Catalogue {
    agent: String,
    tools: Vec<Tool>,
}

#[derive(Deserialize)]
struct Tool {
    domain: String,
    op: Option<String>,
    input_schema: Value,
}

type Object = Map<String, Value>;

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names = Vec::from_iter(BTreeSet::from_iter(names));
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

fn object(text: &str) -> Result<Object> {
    serde_json::from_str(text).context("that is not a JSON object")
}

impl Catalogue {
    /// The body of the request that `words` describe.
    pub fn request(&self, words: &[String]) -> Result<String> {
        let (tool, arguments) = match words {
            [whole] if whole.trim_start().starts_with('{') => self.read_whole(object(whole)?)?,
            [domain, rest @ ..] => {
                let op = rest.first().filter(|word| !word.contains(['=', '@', '{']));
                let tool = self.tool(domain, op.map(String::as_str))?;
                (tool, tool.arguments(rest.split_at(op.is_some().into()).1)?)
            }
            [] => bail!("name a domain"),
        };
        let body = tool.request(arguments)?.to_string();
        ensure!(body.len() <= REQUEST_BYTES_MAX, "a request holds at most {} MiB", REQUEST_BYTES_MAX >> 20);
        Ok(body)
    }

    fn read_whole(&self, mut request: Object) -> Result<(&Tool, Object)> {
        let (domain, op) = (request.remove("domain"), request.remove("op"));
        let domain = domain.as_ref().and_then(Value::as_str).context("a request needs a `domain`")?;
        let tool = self.tool(domain, op.as_ref().and_then(Value::as_str))?;
        if tool.op.is_none() {
            return Ok((tool, request));
        }
        let arguments =
            serde_json::from_value(request.remove("args").unwrap_or(json!({}))).context("`args` is an object")?;
        ensure!(request.is_empty(), "a request to {domain} has only `domain`, `op` and `args`");
        Ok((tool, arguments))
    }

    fn tool(&self, domain: &str, op: Option<&str>) -> Result<&Tool> {
        let of_domain = || self.tools.iter().filter(|tool| tool.domain == domain);
        if of_domain().next().is_none() {
            bail!(
                "{} has no domain {domain:?}; its domains are: {}",
                self.agent,
                listed(self.tools.iter().map(|tool| &*tool.domain))
            );
        }
        of_domain().find(|tool| tool.op.as_deref() == op).ok_or_else(|| {
            let problem = op.map_or("needs an operation".into(), |op| format!("has no operation {op:?}"));
            anyhow!(
                "{domain} {problem}; its operations are: {}",
                listed(of_domain().filter_map(|tool| tool.op.as_deref()))
            )
        })
    }
}

impl Tool {
    fn property(&self, name: &str, keyword: &str) -> Option<&str> {
        self.input_schema.get("properties")?.get(name)?.get(keyword)?.as_str()
    }

    fn arguments(&self, words: &[String]) -> Result<Object> {
        if let [only] = words
            && only.trim_start().starts_with('{')
        {
            return object(only);
        }
        let mut arguments = Object::new();
        for word in words {
            let (name, rest) = word.split_at(
                word.find(['=', '@']).with_context(|| format!("{word:?} is not NAME=VALUE; the form is: {self}"))?,
            );
            let value = match rest.split_at(1) {
                ("@", path) => self.file_value(name, path)?.into(),
                (_, text) if self.property(name, "type").is_none_or(|kind| kind == "string") => text.into(),
                // What does not parse stays text, and the schema says what is wrong with it.
                (_, text) => serde_json::from_str(text).unwrap_or_else(|_| text.into()),
            };
            ensure!(arguments.insert(name.to_owned(), value).is_none(), "{name} is given twice");
        }
        Ok(arguments)
    }

    /// A file's text, or its bytes as base64 where the argument takes that.
    fn file_value(&self, name: &str, path: &str) -> Result<String> {
        let mut bytes = Vec::new();
        (std::fs::File::open(path).and_then(|file| file.take(REQUEST_BYTES_MAX as u64 + 1).read_to_end(&mut bytes)))
            .with_context(|| format!("cannot read {path:?}"))?;
        if self.property(name, "contentEncoding") == Some("base64") {
            return Ok(BASE64_STANDARD.encode(bytes));
        }
        String::from_utf8(bytes)
            .map_err(|_| anyhow!("{path:?} is not UTF-8 text, which `{name}` takes; the form is: {self}"))
    }

    fn request(&self, mut arguments: Object) -> Result<Value> {
        arguments.retain(|_, value| !value.is_null());
        let mut arguments = Value::Object(arguments);
        let validator = jsonschema::validator_for(&self.input_schema)
            .map_err(|error| anyhow!("the gate's schema is unusable: {error}"))?;
        let problems: Vec<_> = (validator.iter_errors(&arguments))
            .map(|error| match error.instance_path().as_str().strip_prefix('/') {
                Some(name) => format!("{name}: {}", error.masked()),
                None => error.masked_with("the request").to_string(),
            })
            .collect();
        ensure!(problems.is_empty(), "{}. The form is: {self}", problems.join("; "));
        if let Some(op) = &self.op {
            arguments = json!({ "op": op, "args": arguments });
        }
        arguments.as_object_mut().map(|request| request.insert("domain".into(), self.domain.as_str().into()));
        Ok(arguments)
    }
}

/// The words that call it, such as `files read path=… [offset=…]`.
impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.domain)?;
        self.op.iter().try_for_each(|op| write!(f, " {op}"))?;
        let required = self.input_schema.get("required").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        required.iter().filter_map(Value::as_str).try_for_each(|name| write!(f, " {name}=…"))?;
        let names = self.input_schema.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys);
        names
            .filter(|name| !required.iter().any(|required| required == *name))
            .try_for_each(|name| write!(f, " [{name}=…]"))
    }
}

impl fmt::Display for Catalogue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} can call{}", self.agent, if self.tools.is_empty() { " nothing." } else { ":" })?;
        self.tools.iter().try_for_each(|tool| writeln!(f, "  {tool}"))
    }
}
