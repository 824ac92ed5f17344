//! A small MCP server behind Pawl, jailed and remote, beside the same calls made directly.

use crate::added::{self, ANSWER, Call, QUESTION};
use crate::client::{expect, loopback};
use crate::load::post;
use crate::pawl::{Pawl, draft};
use crate::row::Row;
use crate::server::Piped;
use crate::timing::median;
use crate::{Options, tls};
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

const FLAG: &str = "--serve-mcp";
const HOST: &str = "mcp.test";

/// The server, whose one tool gives the answer. A notification gets no reply.
fn reply_to(request: &str) -> Option<String> {
    let request: Value = serde_json::from_str(request).ok()?;
    let id = request.get("id")?;
    let result = match request.get("method").and_then(Value::as_str) {
        Some("initialize") => json!({
            "protocolVersion": "2025-11-25",
            "capabilities": { "tools": {} },
            "serverInfo": { "name": "bench", "version": "1" },
        }),
        Some("tools/list") => json!({ "tools": [{ "name": "ask", "inputSchema": { "type": "object" } }] }),
        Some("tools/call") => json!({ "content": [{ "type": "text", "text": ANSWER }] }),
        _ => {
            let error = json!({ "code": -32601, "message": "no such method" });
            return Some(format!("{}\n", json!({ "jsonrpc": "2.0", "id": id, "error": error })));
        }
    };
    Some(format!("{}\n", json!({ "jsonrpc": "2.0", "id": id, "result": result })))
}

/// On the standard streams, until its input ends.
pub fn serve() -> Result<()> {
    for line in io::stdin().lines() {
        io::stdout().write_all(reply_to(&line?).unwrap_or_default().as_bytes())?;
    }
    Ok(())
}

/// On Streamable HTTP, with no session.
fn serve_http(wire: &mut tls::Wire) -> io::Result<()> {
    while let Some(request) = tls::request(wire)? {
        match request.split_once("\r\n\r\n").and_then(|(_, body)| reply_to(body)) {
            Some(reply) => tls::reply(wire.get_mut(), "200 OK\r\ncontent-type: application/json", reply.as_bytes())?,
            None => tls::reply(wire.get_mut(), "202 Accepted", b"")?,
        }
    }
    Ok(())
}

pub fn measure(options: &Options, folder: &Path) -> Result<Vec<Row>> {
    let (program, (port, certificate)) = (env::current_exe()?, tls::listen(&[HOST], serve_http)?);
    fs::write(draft(folder, "")?.path().join("ca.pem"), &certificate)?;
    let law = format!(
        "[agent.caller]\nworkspace = '../work'\ncapacity = 1_000_000_000\ndomains = ['pay', 'jailed', 'remote']\n\
         [domain.jailed]\nkind = 'mcp'\nargv = {}\nread = {}\ntools.ask = {{}}\n\
         [domain.remote]\nkind = 'mcp'\nurl = 'https://{HOST}:{port}/mcp'\naddress = '127.0.0.1'\nca = 'ca.pem'\n\
         tools.ask = {{}}\n",
        serde_json::to_string(&(&program, FLAG))?,
        serde_json::to_string(&[program.parent()])?,
    );
    let mut pawl = Pawl::start_with(folder, &law)?;
    let mut compare = |domain, direct: &mut dyn FnMut() -> Result<f64>| {
        let call = Call {
            work: &format!("Added to a call of a {domain} MCP server"),
            path: "/action",
            body: &format!(r#"{{"domain":"{domain}","op":"ask","args":{QUESTION}}}"#),
            answer: ANSWER,
            target: added::TARGET,
        };
        let (row, direct) = call.measure(&mut pawl, options.rounds, |length| median(length, &mut *direct))?;
        anyhow::Ok([row, Row::time(format!("A call of the {domain} MCP server, made directly"), direct)])
    };

    let params = format!(r#"{{"name":"ask","arguments":{QUESTION}}}"#);
    let message = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#) + "\n";
    let mut server = Piped::start(Command::new(&program).arg(FLAG))?;
    let jailed = compare("jailed", &mut || {
        let (reply, micros) = server.ask(&message)?;
        ensure!(reply.contains(ANSWER), "wrong reply: {reply}");
        Ok(micros)
    })?;
    let (mut wire, request) = (tls::connect(loopback(port)?, HOST, &certificate)?, post("/mcp", &message));
    let remote = compare("remote", &mut || expect(&mut wire, &request, ANSWER))?;
    pawl.stop_and_verify().map(|()| jailed.into_iter().chain(remote).collect())
}
