//! An `https` domain, described for an agent. It names neither `base` nor the law's own headers.

use super::interpret::HEADER_BYTES_MAX;
use super::path::TARGET_BYTES_MAX;
use super::{Cost, HttpsDomain, REQUEST};
use crate::Tool;
use crate::tool::base64_schema;
use pawl_abi::bounds::REQUEST_BYTES_MAX;
use serde_json::json;

impl HttpsDomain {
    /// A tunnel is no tool.
    pub(crate) fn tool(&self) -> Option<Tool> {
        let cost = match &self.cost {
            Cost::Field { name, .. } => {
                format!(" The body must state `{name}` as a whole number, and the path have no query.")
            }
            Cost::Set(_) => String::new(),
        };
        let description = format!(
            "{}Sends one HTTP request to {}, with any credentials added for you.{cost} Returns `status`, `headers` and \
             `body`. Redirects are not followed.",
            self.description.as_ref().map(|own| format!("{own} ")).unwrap_or_default(),
            self.origin,
        );
        let paths = Vec::from_iter(self.paths.iter().map(String::as_str)).join(" or ");
        let path = format!("With any query. It must fit {paths}, where * is one segment and ** is all the rest.");
        let headers = format!("Only these: {}.", Vec::from_iter(self.passed_headers()).join(", "));
        let required = if self.methods.contains("GET") { &["path"][..] } else { &["method", "path"] };
        let input_schema = json!({
            "type": "object",
            "properties": {
                "method": { "type": "string", "enum": self.methods },
                "path": { "type": "string", "pattern": "^/", "maxLength": TARGET_BYTES_MAX, "description": path },
                "headers": {
                    "type": "object",
                    "additionalProperties": { "type": "string", "maxLength": HEADER_BYTES_MAX },
                    "description": headers,
                },
                "json": { "type": "object", "description": "A body of JSON." },
                "body": { "type": "string", "description": "A body of text, instead of `json`." },
                "body_base64": base64_schema("A body of bytes, as base64.", REQUEST_BYTES_MAX / 4 * 3),
            },
            "required": required,
            "additionalProperties": false,
        });
        (!self.tunnel).then(|| Tool {
            op: Some(REQUEST.into()),
            description: description.into(),
            read_only: self.is_read_only(),
            input_schema,
        })
    }
}
