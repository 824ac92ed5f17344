//! From a request's `args` to the request that goes out, or a denial.

use super::domain::is_header_value;
use super::{Cost, HttpsDomain, REQUEST, TUNNEL, VIA, cost, path};
use crate::Denial;
use crate::kinds::text::excerpt;
use crate::kinds::{Effect, Fields, object};
use base64::prelude::*;
use pawl_abi::Reason;
use serde::Deserialize;
use serde_json::value::RawValue;
use std::collections::BTreeMap;

const HEADERS_MAX: usize = 64;
pub(super) const HEADER_BYTES_MAX: usize = 8 << 10;

/// One request that the law allows. The domain's own `base` and `headers` are yet to be added.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// In upper case.
    pub method: String,
    /// In its normal form.
    pub path: String,
    /// Empty, or from its question mark.
    pub query: String,
    /// The agent's, by their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// Its body.
    pub body: Vec<u8>,
    /// Whether the reply's body goes to the gate as a stream.
    pub is_streamed: bool,
}

impl Call {
    /// One line for the frame log. Of the query and the body it has only the size.
    pub fn summary(&self) -> String {
        let sizes = [("query", self.query.len().saturating_sub(1)), ("body", self.body.len())];
        let sizes = sizes.iter().filter(|(_, bytes)| *bytes > 0).map(|(of, bytes)| format!(" ({bytes} bytes of {of})"));
        format!("{} {}{}", self.method, self.path, sizes.collect::<String>())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments<'a> {
    method: Option<String>,
    path: String,
    #[serde(borrow)]
    headers: Option<&'a RawValue>,
    body: Option<String>,
    body_base64: Option<String>,
    #[serde(borrow)]
    json: Option<&'a RawValue>,
}

impl HttpsDomain {
    pub(crate) fn interpret(&self, fields: &Fields<'_>, request_bytes: usize) -> Result<(u64, Effect), Denial> {
        let args = fields.args.map(RawValue::get).filter(|args| args.starts_with('{'));
        let is_plain = fields.magnitude.is_none() && fields.payload.is_none();
        let call = match (self.tunnel, fields.op.as_deref(), args, &self.cost) {
            (true, Some(TUNNEL), None, Cost::Set(price)) if is_plain => return Ok((price.cost, Effect::Tunnel)),
            (true, ..) => return Err(Denial::malformed("this domain is a tunnel, which takes CONNECT")),
            (false, op @ (None | Some(REQUEST | VIA)), Some(args), _) if is_plain => {
                self.call(serde_json::from_str(args).map_err(Denial::malformed)?, op == Some(VIA))?
            }
            (false, ..) => return Err(Denial::malformed("an https domain takes `args`")),
        };
        let magnitude = match &self.cost {
            Cost::Set(price) => price.of(request_bytes),
            Cost::Field { name, .. } => {
                let content_type = self.headers.get("content-type").or(call.headers.get("content-type"));
                let stated = match call.query.is_empty() {
                    true => cost::stated(name, content_type.map_or("", String::as_str), &call.body),
                    false => Err("could be overridden by the query"),
                };
                stated.map_err(|why| Denial::new(Reason::CostField, format!("{name} {why}: {}", call.summary())))?
            }
        };
        Ok((magnitude, Effect::Https(call)))
    }

    fn call(&self, given: Arguments<'_>, is_streamed: bool) -> Result<Call, Denial> {
        let method = given.method.unwrap_or_else(|| "GET".into());
        let asked = || format!("{} {}", excerpt(&method), excerpt(given.path.split('?').next().unwrap_or_default()));
        if given.path.len() > path::TARGET_BYTES_MAX {
            return Err(Denial::new(
                Reason::Oversized,
                format!("a path of more than {} bytes", path::TARGET_BYTES_MAX),
            ));
        }
        if !self.methods.contains(&method) {
            return Err(Denial::new(Reason::Method, asked()));
        }
        let (path, query) = given.path.split_at(given.path.find('?').unwrap_or(given.path.len()));
        let path = path::normal(path).filter(|path| self.paths.iter().any(|pattern| path::fits(pattern, path)));
        let path = path.ok_or_else(|| Denial::new(Reason::Path, asked()))?;
        let mut headers = headers(given.headers).map_err(Denial::malformed)?;
        if let Some(name) = headers.keys().find(|name| !self.passes(name)) {
            return Err(Denial::new(Reason::Header, format!("{}, in {}", excerpt(name), asked())));
        }
        let body = match (given.body, given.body_base64, given.json) {
            (None, None, None) => Vec::new(),
            (Some(text), None, None) => text.into_bytes(),
            (None, Some(text), None) => {
                BASE64_STANDARD.decode(text).map_err(|_| Denial::malformed("`body_base64` is not base64"))?
            }
            (None, None, Some(json)) => {
                headers.entry("content-type".into()).or_insert_with(|| cost::JSON.into());
                json.get().into()
            }
            _ => return Err(Denial::malformed("give one of `body`, `body_base64` and `json`")),
        };
        // Several frameworks take a request's method from this field.
        let content_type = self.headers.get("content-type").or(headers.get("content-type"));
        let is_form = content_type.is_none_or(|own| own.to_ascii_lowercase().contains(cost::FORM));
        let form = String::from_utf8_lossy(if is_form { &body } else { &[] });
        if cost::pairs(query.trim_start_matches('?')).chain(cost::pairs(&form)).any(|(key, _)| key == "_method") {
            return Err(Denial::new(Reason::Method, format!("_method, in {}", asked())));
        }
        Ok(Call { method, path, query: path::query(query), headers, body, is_streamed })
    }
}

/// The agent's headers, by their names in lower case.
fn headers(given: Option<&RawValue>) -> serde_json::Result<BTreeMap<String, String>> {
    object::entries(given, HEADERS_MAX, |name, value| {
        let value = serde_json::from_str::<String>(value.get()).ok();
        let value = value.filter(|value| value.len() <= HEADER_BYTES_MAX && is_header_value(value));
        Ok((name.to_ascii_lowercase(), value.ok_or("is not one short line of text")?))
    })
}
