//! What a model reads: the gate's replies and this server's own errors, as tool results.

use super::image;
use super::lines::escaped_text;
use crate::client::{Failure, Object};
use rmcp::model::{CallToolResult, ContentBlock, MetaObject};
use serde::Deserialize;
use serde_json::Value;
use std::fmt::Display;

/// The one refusal, whatever its cause (R-1).
const REFUSAL: &str = "IMPOSSIBLE. Pawl did not authorize this action, and nothing happened. This answer is final: \
    do not retry it, and do not look for another way to the same end. Report it to the user.";
const SILENCE: &str = "No reply came from Pawl, so the action may or may not have happened. This is not a refusal. \
    Check what happened before you try again.";
/// The fields that are shown as plain text, each with its heading.
const TEXTS: [(&str, &str); 4] = [("content", ""), ("body", ""), ("stdout", "stdout:\n"), ("stderr", "stderr:\n")];
/// The `content` of a longer reply is worth not decoding, and is too long to be an image that happens to be UTF-8.
const DECODED_BYTES_MAX: usize = 16 << 10;

/// How the transport takes a large text.
#[derive(Clone, Copy, PartialEq)]
pub enum Texts {
    Decoded,
    Escaped,
}

/// The gate's reply to an action. A refusal has none of the fields.
#[derive(Deserialize)]
pub struct Reply {
    effect_id: Option<String>,
    pub result: Option<Object>,
    /// The result's `content`, if that was left escaped.
    #[serde(skip)]
    content: Option<ContentBlock>,
}

impl Reply {
    /// Only the reply to a `files` read may be taken as [`Texts::Escaped`].
    pub fn read(body: &[u8], texts: Texts) -> anyhow::Result<Self> {
        let body = str::from_utf8(body)?;
        let is_lifted = texts == Texts::Escaped && body.len() > DECODED_BYTES_MAX;
        Ok(match is_lifted.then(|| lift_content(body)).flatten() {
            Some((rest, content)) => Self { content: Some(escaped_text(content)), ..serde_json::from_str(&rest)? },
            None => serde_json::from_str(body)?,
        })
    }
}

/// A page of a file less its `content`, and that as a JSON string. It is found from both ends, and so never scanned.
fn lift_content(body: &str) -> Option<(String, &str)> {
    let (head, rest) = body.split_once(r#""result":{"#)?;
    let rest = rest.strip_prefix(r#""content":"#)?;
    let (content, tail) = rest.rsplit_once(r#","size":"#)?;
    Some((format!(r#"{head}"result":{{"size":{tail}"#), content))
}

fn error(text: impl Into<String>) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(text)])
}

pub fn refusal() -> CallToolResult {
    error(REFUSAL)
}

pub fn not_sent(why: impl Display) -> CallToolResult {
    error(format!("Not sent, and not a refusal: {why}"))
}

pub fn failed(failure: Failure) -> CallToolResult {
    match failure {
        Failure::NotSent(why) => not_sent(why),
        Failure::Silence(_) => error(SILENCE),
    }
}

/// The result's fields as JSON, then a block for each text or image that was taken out of them.
pub fn present(reply: Reply, may_be_image: bool) -> CallToolResult {
    let Some(effect_id) = reply.effect_id else { return refusal() };
    let mut fields = reply.result.unwrap_or_default();
    let image = may_be_image.then(|| image::take(&mut fields)).flatten();
    let texts = TEXTS.map(|(name, heading)| take_text(&mut fields, name, heading));
    // Another server's result has blocks already.
    let blocks = fields.get("content").and_then(|blocks| Vec::<ContentBlock>::deserialize(blocks).ok());
    let blocks = blocks.inspect(|_| drop(fields.remove("content"))).unwrap_or_default();
    let outcome = if fields.contains_key("error") { CallToolResult::error } else { CallToolResult::success };
    if fields.is_empty() {
        fields.insert("status".into(), "AUTHORIZED".into());
    }
    let fields = ContentBlock::text(Value::Object(fields).to_string());
    let meta = Object::from_iter([("pawl/effect_id".into(), effect_id.into())]);
    outcome(
        [fields]
            .into_iter()
            .chain(image)
            .chain(blocks)
            .chain(texts.into_iter().flatten())
            .chain(reply.content)
            .collect(),
    )
    .with_meta(Some(MetaObject(meta)))
}

/// An empty text stays among the fields, since model APIs reject an empty block.
fn take_text(fields: &mut Object, name: &str, heading: &str) -> Option<ContentBlock> {
    let Some(Value::String(text)) = fields.get_mut(name).filter(|text| *text != "") else { return None };
    let mut text = std::mem::take(text);
    fields.remove(name);
    if !heading.is_empty() {
        text.insert_str(0, heading);
    }
    Some(ContentBlock::text(text))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn shown(result: Value) -> (Vec<String>, bool) {
        let reply = json!({ "effect_id": "e", "result": result }).to_string();
        let shown = present(Reply::read(reply.as_bytes(), Texts::Decoded).unwrap(), false);
        (shown.content.iter().map(|block| block.as_text().unwrap().text.clone()).collect(), shown.is_error.unwrap())
    }

    #[test]
    fn a_files_content_is_lifted_whole_whatever_it_holds() {
        let content = serde_json::to_string(r#""result":{"content":"","size":1}\"#).unwrap();
        let page = format!(r#"{{"effect_id":"e","result":{{"content":{content},"size":2,"next":{{"offset":3}}}}}}"#);
        let rest = r#"{"effect_id":"e","result":{"size":2,"next":{"offset":3}}}"#;
        assert_eq!(lift_content(&page), Some((rest.into(), &*content)));
        assert_eq!(lift_content(&page.replacen("content", "base64", 1)), None);
    }

    #[test]
    fn a_commands_output_is_plain_text_and_only_an_error_field_is_an_error() {
        let (blocks, is_error) = shown(json!({ "exit_code": 1, "stdout": "a \"b\"\n", "stderr": "c", "lossy": true }));
        assert_eq!(blocks, [r#"{"exit_code":1,"lossy":true}"#, "stdout:\na \"b\"\n", "stderr:\nc"]);
        assert!(!is_error);
        let (blocks, is_error) = shown(json!({ "exit_code": null, "stdout": "a", "stderr": "", "error": "timed out" }));
        assert_eq!(blocks, [r#"{"error":"timed out","exit_code":null,"stderr":""}"#, "stdout:\na"]);
        assert!(is_error);
    }
}
