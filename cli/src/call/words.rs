//! From words on a command line to a request, checked against the agent's own `/tools`.

use crate::client::{Catalogue, Object, Tool};
use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::*;
use pawl_abi::bounds::REQUEST_BYTES_MAX;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::fmt;
use std::io::Read;

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names = Vec::from_iter(BTreeSet::from_iter(names));
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

fn object(text: &str) -> Result<Object> {
    serde_json::from_str(text).context("that is not a JSON object")
}

impl Catalogue {
    /// The body of the request that `words` describe.
    pub fn request(&self, words: &[String]) -> Result<Vec<u8>> {
        self.read(words).and_then(|(tool, arguments)| tool.request(arguments))
    }

    /// The same, even if it does not fit the tool's schema or names an operation that is not offered.
    pub fn unchecked_request(mut self, words: &[String]) -> Result<Vec<u8>> {
        if let [domain, op, ..] = words
            && !op.contains(['=', '@', '{'])
            && self.tool(domain, Some(op)).is_err()
        {
            self.tools.push(Tool::unknown(domain, op));
        }
        self.read(words).and_then(|(tool, arguments)| tool.body(arguments.into()))
    }

    fn read(&self, words: &[String]) -> Result<(&Tool, Object)> {
        Ok(match words {
            [whole] if whole.trim_start().starts_with('{') => self.read_whole(object(whole)?)?,
            [domain, rest @ ..] => {
                let op = rest.first().filter(|word| !word.contains(['=', '@', '{']));
                let tool = self.tool(domain, op.map(String::as_str))?;
                (tool, tool.arguments(rest.split_at(op.is_some().into()).1)?)
            }
            [] => bail!("name a domain"),
        })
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
        let goes_without_saying = op.is_none() && of_domain().count() == 1;
        of_domain().find(|tool| goes_without_saying || tool.op.as_deref() == op).ok_or_else(|| {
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
}

/// The words that call it, such as `files read path=… [offset=…]`.
impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.domain)?;
        self.op.iter().try_for_each(|op| write!(f, " {op}"))?;
        f.write_str(&self.form())
    }
}

impl fmt::Display for Catalogue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} can call{}", self.agent, if self.tools.is_empty() { " nothing." } else { ":" })?;
        self.tools.iter().try_for_each(|tool| writeln!(f, "  {tool}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_domains_only_operation_may_be_left_out() {
        let schema =
            json!({ "type": "object", "properties": { "filter": { "type": "string", "pattern": "^[a-z]*$" } } });
        let tool = json!({
            "domain": "test", "kind": "command", "op": "run", "description": "", "read_only": true, "input_schema": schema,
        });
        let catalogue: Catalogue = serde_json::from_value(json!({ "agent": "me", "tools": [tool] })).unwrap();
        let request = |words: &str| catalogue.request(&words.split(' ').map(String::from).collect::<Vec<_>>());
        for words in ["test filter=x", "test run filter=x", r#"{"domain":"test","args":{"filter":"x"}}"#] {
            assert_eq!(request(words).unwrap(), br#"{"domain":"test","op":"run","args":{"filter":"x"}}"#);
        }
        assert_eq!(request("test").unwrap(), br#"{"domain":"test","op":"run","args":{}}"#);
        assert!(request("test walk").unwrap_err().to_string().contains("has no operation"));
        assert!(request("test filter=1").unwrap_err().to_string().starts_with("filter: "));
    }
}
