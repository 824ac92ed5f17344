//! An MCP client on a server's standard streams.

use crate::server::Piped;
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use std::process::{Command, Stdio};

pub struct Session {
    server: Piped,
    pub calls: u64,
}

impl Session {
    pub fn start(command: &mut Command) -> Result<Self> {
        let mut session = Self { server: Piped::start(command.stderr(Stdio::null()))?, calls: 0 };
        let client = json!({ "name": "bench", "version": "1" });
        session
            .ask("initialize", json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client }))?;
        session.server.tell(&format!("{}\n", json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })))?;
        Ok(session)
    }

    /// The result, and the microseconds from the request's first byte to the reply's last.
    pub fn ask(&mut self, method: &str, params: Value) -> Result<(Value, f64)> {
        let request = json!({ "jsonrpc": "2.0", "id": self.calls, "method": method, "params": params });
        let (line, micros) = self.server.ask(&format!("{request}\n"))?;
        let mut reply: Value = serde_json::from_str(line).context("a server's reply is not JSON")?;
        let result = reply.get_mut("result").map(Value::take);
        let result = result.filter(|result| result.get("isError") != Some(&json!(true)));
        ensure!(reply.get("id") == Some(&json!(self.calls)), "a reply to another request: {reply}");
        Ok((result.with_context(|| format!("{line:.500}"))?, micros))
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<(Value, f64)> {
        self.calls += 1;
        self.ask("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    /// The microseconds in which `tool` reads `path`, which must hold `stored`.
    pub fn read(&mut self, tool: &str, path: Value, stored: &str) -> Result<f64> {
        let (result, micros) = self.call(tool, json!({ "path": path }))?;
        let last = result.get("content").and_then(|blocks| blocks.as_array()?.last()?.get("text"));
        ensure!(last.is_some_and(|text| text == stored), "{tool} gave other text than the file's");
        Ok(micros)
    }
}
