//! The client's side of MCP, with no I/O. The worker carries it on a server's standard streams, and the outbound
//! process over HTTP. The actuator itself reads nothing that a server says.

use crate::Performed;
use pawl_abi::Status;
use pawl_abi::bounds::RESULT_BYTES_MAX;
use pawl_law::Domain;
use pawl_law::kinds::mcp::{Offer, PIN_BYTES_MAX, ToolCall};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::io;

/// Those in which a session has a state. The first is asked for, and a server may answer with any.
pub const VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// What follows the answer to [`Request::hello`].
pub const INITIALIZED: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
const METHOD_NOT_FOUND: i32 = -32601;
const PAGES_MAX: usize = 16;
/// Without white space. A longer one is like no pin, even if each of its letters is escaped.
const SCHEMA_BYTES_MAX: usize = 6 * PIN_BYTES_MAX;

/// What a client can ask.
pub struct Request {
    method: &'static str,
    /// JSON on one line.
    params: String,
}

/// A request's result, or the server's words for why there is none.
pub type Answer = Result<Box<RawValue>, String>;

impl Request {
    /// Opens a session, in which the server can ask nothing of the agent or its model.
    pub fn hello() -> Self {
        let own = json!({ "name": "pawl", "version": env!("CARGO_PKG_VERSION") });
        let params = json!({ "protocolVersion": VERSIONS[0], "capabilities": {}, "clientInfo": own });
        Self { method: "initialize", params: params.to_string() }
    }

    /// Calls a tool.
    pub fn call(ToolCall { tool, arguments }: &ToolCall) -> Self {
        Self { method: "tools/call", params: format!(r#"{{"name":{},"arguments":{arguments}}}"#, json!(tool)) }
    }

    /// Its message, on one line.
    pub fn message(&self, id: u64) -> String {
        format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{}","params":{}}}"#, self.method, self.params)
    }

    /// The result in `answer`, without which the session is of no use.
    pub fn require(&self, answer: Answer) -> io::Result<Box<RawValue>> {
        answer.map_err(|why| io::Error::other(format!("it refused {}: {why:?}", self.method)))
    }
}

/// Tells a server that nobody waits for the request with this id any more.
pub fn cancellation(id: u64) -> String {
    json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } }).to_string()
}

/// What one message from a server means.
#[derive(Debug)]
pub enum Heard {
    /// It answers the request that is awaited.
    Answer(Answer),
    /// It asks something, and this message is the reply.
    Question(String),
    /// The tools may have changed.
    ToolsChanged,
    /// It is of no interest, or no message at all.
    Noise,
}

/// Reads `message` for a client that awaits the answer with this id.
pub fn hear(message: &[u8], awaited: u64) -> Heard {
    #[derive(Deserialize)]
    struct Message<'a> {
        #[serde(borrow)]
        id: Option<&'a RawValue>,
        method: Option<String>,
        #[serde(borrow)]
        result: Option<&'a RawValue>,
        #[serde(borrow)]
        error: Option<&'a RawValue>,
    }
    #[derive(Deserialize)]
    struct Error {
        message: String,
    }
    let Ok(Message { id, method, result, error }) = serde_json::from_slice(message) else { return Heard::Noise };
    let reply = |id: &RawValue, key: &str, value: Value| {
        Heard::Question(format!(r#"{{"jsonrpc":"2.0","id":{id},"{key}":{value}}}"#))
    };
    match (method.as_deref(), id) {
        (None, Some(id)) if id.get().parse() == Ok(awaited) => {
            Heard::Answer(result.map(RawValue::to_owned).ok_or_else(|| {
                let error = error.and_then(|error| serde_json::from_str::<Error>(error.get()).ok());
                error.map_or("the server has given no result".into(), |error| error.message)
            }))
        }
        (Some("notifications/tools/list_changed"), None) => Heard::ToolsChanged,
        (Some("ping"), Some(id)) => reply(id, "result", json!({})),
        (Some(_), Some(id)) => reply(id, "error", json!({ "code": METHOD_NOT_FOUND, "message": "Method not found" })),
        _ => Heard::Noise,
    }
}

/// A server's tools, as its pages come.
#[derive(Default)]
pub struct Listing<'a> {
    /// Those that have come.
    pub offer: Offer,
    only: Option<&'a str>,
    cursor: Option<String>,
    pages: usize,
    bytes: usize,
}

impl<'a> Listing<'a> {
    /// With `only`, it keeps no other tool, nor that one if it is too long to have been pinned.
    pub fn new(only: Option<&'a str>) -> Self {
        Self { only, ..Self::default() }
    }

    /// Asks for the next page, while there is one.
    pub fn request(&self) -> Option<Request> {
        let params = self.cursor.as_ref().map(|cursor| json!({ "cursor": cursor }));
        let params = params.or((self.pages == 0).then(|| json!({})))?;
        Some(Request { method: "tools/list", params: params.to_string() })
    }

    /// Takes the result of that request.
    pub fn add(&mut self, page: &RawValue) -> io::Result<()> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Page<'a> {
            #[serde(borrow)]
            tools: Vec<&'a RawValue>,
            next_cursor: Option<String>,
        }
        #[derive(Deserialize)]
        struct Named<'a> {
            name: String,
            #[serde(borrow, alias = "inputSchema")]
            input_schema: Option<&'a RawValue>,
        }
        (self.pages, self.bytes) = (self.pages + 1, self.bytes + page.get().len());
        let Page { tools, next_cursor } = serde_json::from_str(page.get())?;
        // Some servers end so, and would answer that cursor with their first page.
        let next_cursor = next_cursor.filter(|cursor| !cursor.is_empty());
        if self.bytes > RESULT_BYTES_MAX || (self.pages == PAGES_MAX && next_cursor.is_some()) {
            let most = RESULT_BYTES_MAX >> 20;
            return Err(io::Error::other(format!("it lists its tools in more than {PAGES_MAX} pages or {most} MiB")));
        }
        for tool in tools {
            let Named { name, input_schema } = serde_json::from_str(tool.get())?;
            // Once parsed, it may take a hundred times its size.
            let mut schema = input_schema.map_or("", RawValue::get).bytes().filter(|byte| !byte.is_ascii_whitespace());
            if self.only.is_none_or(|only| only == name && schema.nth(SCHEMA_BYTES_MAX).is_none()) {
                self.offer.insert(name, serde_json::from_str(tool.get())?);
            }
        }
        self.cursor = next_cursor;
        Ok(())
    }
}

/// Whether `offer` has `tool` just as `domain` has pinned it. If not, the operator is told.
pub fn is_as_pinned(domain: &Domain, tool: &str, offer: &Offer) -> bool {
    let pin = domain.mcp().and_then(|mcp| mcp.tools.get(tool)?.pin.as_ref());
    let is_same = pin.is_some() && pin == offer.get(tool);
    if !is_same {
        let name = &domain.name;
        tracing::warn!("the server of {name} has changed its tool {tool}, which is withheld; `pawl seal` shows how");
    }
    is_same
}

/// The action's result for the `answer` to a call, which has left the files in `discarded` unkept.
pub fn result(answer: &Answer, discarded: Vec<String>) -> io::Result<Performed> {
    /// `content` comes first, so that `is_outage` takes no tool's own error for an outage.
    #[derive(Default, Serialize, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Outcome<'a> {
        #[serde(borrow)]
        content: Vec<&'a RawValue>,
        #[serde(borrow, skip_serializing_if = "Option::is_none")]
        structured_content: Option<&'a RawValue>,
        #[serde(skip_serializing)]
        is_error: bool,
        #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
        error: Option<&'a str>,
        #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
        discarded: Vec<String>,
    }
    let mut outcome = match answer {
        Ok(result) => serde_json::from_str(result.get()).map_err(|_| io::Error::other("its result is malformed"))?,
        Err(why) => Outcome { error: Some(why), ..Outcome::default() },
    };
    outcome.error = outcome.error.or(outcome.is_error.then_some("the tool has reported an error"));
    outcome.discarded = discarded;
    let status = if outcome.error.is_some() { Status::Failed } else { Status::Done };
    let Performed { mut json, .. } = Performed::done(&outcome);
    // A line break between tokens would end the message of whoever passes the result on in a line.
    json.iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')).for_each(|byte| *byte = b' ');
    Ok(Performed { status, json })
}

/// The action's result if a call has been sent and has no answer.
pub fn unanswered() -> Performed {
    Performed::failed("the server failed; the call may or may not have happened")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_ends_with_its_last_page_or_at_its_bound() {
        let page = |text: &str| RawValue::from_string(text.to_owned()).unwrap();
        let (more, last) = (r#"{"tools":[{"name":"a"}],"nextCursor":"c"}"#, r#"{"tools":[{"name":"b"}]}"#);
        for (only, names) in [(None, &["a", "b"][..]), (Some("b"), &["b"])] {
            let mut listing = Listing::new(only);
            listing.add(&page(more)).unwrap();
            assert!(listing.request().unwrap().message(1).ends_with(r#""params":{"cursor":"c"}}"#));
            listing.add(&page(last)).unwrap();
            assert!(listing.request().is_none() && listing.offer.keys().eq(names));
        }
        let mut endless = Listing::new(None);
        assert_eq!((1..).find(|_| endless.add(&page(more)).is_err()), Some(PAGES_MAX));
    }

    fn listed(page: Value) -> Listing<'static> {
        let mut listing = Listing::new(Some("a"));
        listing.add(&serde_json::value::to_raw_value(&page).unwrap()).unwrap();
        listing
    }

    #[test]
    fn an_empty_cursor_ends_a_listing() {
        assert!(listed(json!({ "tools": [], "nextCursor": "" })).request().is_none());
    }

    #[test]
    fn a_call_does_not_parse_a_schema_that_no_pin_could_hold() {
        let page = |bytes: usize| json!({ "tools": [{ "name": "a", "inputSchema": "x".repeat(bytes - 2) }] });
        assert_eq!([SCHEMA_BYTES_MAX, SCHEMA_BYTES_MAX + 1].map(|bytes| listed(page(bytes)).offer.len()), [1, 0]);
    }

    #[test]
    fn the_breaker_counts_a_server_that_fails_and_not_one_that_says_no() {
        let is_outage = |performed: Performed| pawl_law::kinds::https::is_outage(&performed.json);
        assert!([unanswered(), Performed::timed_out()].into_iter().all(is_outage));
        for answer in [Ok(RawValue::from_string(r#"{"isError":true}"#.into()).unwrap()), Err("no".into())] {
            assert!(!is_outage(result(&answer, Vec::new()).unwrap()));
        }
    }
}
