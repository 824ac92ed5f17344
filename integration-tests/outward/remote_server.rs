//! An MCP server on Streamable HTTP, as strict as the protocol lets it be. The query of its URL picks its manner:
//! `events` answers in streams, `stateless` keeps no session, and `400` gives that status for a lost one.

use crate::harness::{eventually, tls};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::sync::Mutex;

/// Not the one that Pawl asks for.
const VERSION: &str = "2025-06-18";
pub const TOOLS: [&str; 10] = ["count", "echo", "ask", "nag", "resume", "hang", "drop", "huge", "packed", "fail"];
const JSON: &str = "200 OK\r\ncontent-type: application/json; charset=utf-8";
const EVENTS: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";

#[derive(Default)]
pub struct State {
    /// How often each has called `count`.
    pub sessions: BTreeMap<String, u64>,
    pub opened: usize,
    /// That of `count`.
    pub description: String,
    /// What the client has answered to the server's own requests.
    pub replies: Vec<Value>,
    /// The answer that a `GET` takes up.
    postponed: Option<Value>,
}

fn chunk(out: &mut impl Write, text: &str) -> io::Result<()> {
    write!(out, "{:x}\r\n{text}\r\n", text.len())
}

/// Over several lines.
fn event(message: &Value) -> String {
    format!("{message:#}").lines().map(|line| format!("data: {line}\r\n")).collect::<String>() + "\r\n"
}

fn stream(out: &mut impl Write, text: &str) -> io::Result<()> {
    out.write_all(EVENTS.as_bytes()).and_then(|()| chunk(out, text)).and_then(|()| chunk(out, ""))
}

/// An error closes the connection.
pub fn serve(request: &str, manner: &str, out: &mut (impl Read + Write), state: &Mutex<State>) -> io::Result<()> {
    let (header, state) = (|name| tls::header(request, name).unwrap_or_default(), || state.lock().unwrap());
    let message: Value = serde_json::from_str(request.split_once("\r\n\r\n").unwrap().1).unwrap_or_default();
    let (session, method) = (header("mcp-session-id"), message["method"].as_str().unwrap_or_default());
    let answer = |result| json!({ "jsonrpc": "2.0", "id": message["id"], "result": result });
    let say = |text: &str| answer(json!({ "content": [{ "type": "text", "text": text }] }));
    let is_well_formed =
        header("accept") == "application/json, text/event-stream" && header("content-type") == "application/json";
    if method == "initialize" && session.is_empty() && is_well_formed {
        let mut state = state();
        state.opened += 1;
        let id = if manner == "stateless" { String::new() } else { format!("s{}", state.opened) };
        let head = if id.is_empty() { JSON.into() } else { format!("{JSON}\r\nMCP-Session-Id: {id}") };
        state.sessions.insert(id, 0);
        return tls::reply(out, &head, answer(json!({ "protocolVersion": VERSION })).to_string().as_bytes());
    }
    if !state().sessions.contains_key(session) {
        return tls::reply(out, if manner == "400" { "400 Bad Request" } else { "404 Not Found" }, b"");
    }
    match request.split(' ').next().unwrap() {
        _ if header("mcp-protocol-version") != VERSION => return tls::reply(out, "400 Bad Request", b""),
        "GET" if header("last-event-id") == "7" => return stream(out, &event(&state().postponed.take().unwrap())),
        "DELETE" => return state().sessions.remove(session).map_or(Ok(()), |_| tls::reply(out, "200 OK", b"")),
        "POST" if is_well_formed => {}
        _ => return tls::reply(out, "405 Method Not Allowed", b""),
    }
    let page = |names: &[&str], description: &str| {
        Value::from_iter(
            names.iter().map(|name| json!({ "name": name, "description": description, "inputSchema": {} })),
        )
    };
    let whole = match (method, message["params"]["name"].as_str().unwrap_or_default()) {
        ("tools/list", _) if message["params"]["cursor"].is_null() => {
            answer(json!({ "tools": page(&TOOLS[1..], header("authorization")), "nextCursor": "2" }))
        }
        ("tools/list", _) => answer(json!({ "tools": page(&TOOLS[..1], &state().description) })),
        ("tools/call", "count") => {
            say(&state().sessions.get_mut(session).map(|count| (*count += 1, *count).1).unwrap().to_string())
        }
        ("tools/call", "echo") => {
            let escaped: String = header("authorization").bytes().map(|byte| format!(r"\u{byte:04x}")).collect();
            return tls::reply(out, JSON, say("X").to_string().replace('X', &escaped).as_bytes());
        }
        ("tools/call", "ask") => {
            let asks = ["ping", "sampling/createMessage"].map(|method| json!({ "id": method, "method": method }));
            out.write_all(EVENTS.as_bytes()).and_then(|()| chunk(out, &asks.each_ref().map(event).concat()))?;
            eventually("the client has replied", || state().replies.len() == 2);
            return chunk(out, &event(&say("asked"))).and_then(|()| chunk(out, ""));
        }
        ("tools/call", "nag") => return stream(out, &event(&json!({ "id": 1, "method": "ping" })).repeat(300)),
        ("tools/call", "resume") => {
            state().postponed = Some(say("resumed"));
            return stream(out, "id: 7\nretry: 200\ndata:\n\n");
        }
        ("tools/call", "hang") => return io::copy(out, &mut io::sink()).and(Err(io::ErrorKind::TimedOut.into())),
        ("tools/call", "drop") => return stream(out, ": nothing\n\n"),
        ("tools/call", "huge") => say(&"a".repeat(pawl_abi::bounds::RESULT_BYTES_MAX)),
        ("tools/call", "packed") => {
            return tls::reply(out, &format!("{JSON}\r\ncontent-encoding: br"), say("packed").to_string().as_bytes());
        }
        ("tools/call", _) => json!({ "id": message["id"], "error": { "code": 1, "message": header("authorization") } }),
        _ => {
            state().replies.extend(method.is_empty().then(|| message.clone()));
            return tls::reply(out, "202 Accepted", b"");
        }
    };
    let another = json!({ "id": 0, "result": { "content": [], "tools": [] } });
    match manner {
        "events" => stream(out, &[": warming up\n\n".into(), event(&another), event(&whole)].concat()),
        _ => tls::reply(out, JSON, format!("{whole:#}").as_bytes()),
    }
}
