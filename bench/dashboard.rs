//! How long each view of `pawl dashboard` takes to answer, beside the index that `index.rs` has built.

use crate::answers::Answers;
use crate::interrupt;
use crate::pawl::Pawl;
use crate::server::Piped;
use crate::timing::{Rounds, timed};
use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

const SETTLING_MAX: Duration = Duration::from_secs(120);

#[derive(Deserialize)]
struct Dashboard {
    address: String,
    token: String,
}

impl Dashboard {
    fn body(&self, path: &str) -> Result<String> {
        let (Self { address, token }, mut response) = (self, String::new());
        let request = format!(
            "GET {path} HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\nConnection: close\r\n\r\n"
        );
        let mut stream = TcpStream::connect(address)?;
        stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_string(&mut response))?;
        let whole = response.split_once("\r\n\r\n").filter(|(head, _)| head.starts_with("HTTP/1.1 200"));
        Ok(whole.with_context(|| format!("{path}: {response}"))?.1.to_owned())
    }

    fn wait_until_verified_and_indexed(&self) -> Result<()> {
        let (give_up, mut summary) = (Instant::now() + SETTLING_MAX, Value::Null);
        let states =
            [("/verification/state", json!("passed")), ("/index/state", json!("ready")), ("/troubles", json!([]))];
        while !states.iter().all(|(at, state)| summary.pointer(at) == Some(state)) {
            ensure!(Instant::now() < give_up, "the dashboard did not settle: {summary}");
            interrupt::check()?;
            let after = summary.get("version").map(Value::to_string).unwrap_or_default();
            summary = serde_json::from_str(&self.body(&format!("/api/summary?after={after}"))?)?;
        }
        Ok(())
    }

    /// The microseconds of `path`, whose answer must hold `expected`.
    fn time(&self, path: &str, expected: &str) -> Result<f64> {
        let (body, micros) = timed(|| self.body(path))?;
        ensure!(body.contains(expected), "the answer lacks {expected}: {body:.2000}");
        Ok(micros)
    }
}

/// `effect` is the one frame of the turn `short`, which has a refusal too and lies in the middle of the log.
pub fn measure(pawl: &Pawl, effect: &str, rounds: Rounds) -> Result<Answers> {
    let mut process = Piped::start(pawl.command().args(["dashboard", "--json", "--listen", "127.0.0.1:0"]))?;
    let dashboard: Dashboard = serde_json::from_str(process.ask("")?.0).context("the dashboard did not start")?;
    dashboard.wait_until_verified_and_indexed()?;

    let (frames, none) = (pawl.authorized, r#""rows":[]"#);
    let mut views = Answers::new("Dashboard", rounds);
    for (what, path, expected) in [
        ("summary, with the Log view", "/api/summary", format!(r#""frames":{frames}"#).as_str()),
        ("budgets, with burn-downs", "/api/agents", r#""burn_down":[{"#),
        ("one account", "/api/agent?name=bench", r#""burn_down":[{"#),
        ("the newest frames", "/api/frames", "action_id"),
        ("frames of an agent and a domain", "/api/frames?agent=bench&domain=pay", "action_id"),
        ("frames of an agent that has none", "/api/frames?agent=rival", none),
        ("a search for a word in every frame", "/api/frames?q=turn", "action_id"),
        ("a search for a word in one frame", "/api/frames?q=short", effect),
        ("a search for an effect id", &format!("/api/frames?q={effect}"), effect),
        ("a search for a word in none", "/api/frames?q=nothing", none),
        ("a step of a search with no index", "/api/frames?q=zz", none),
        ("a frame, with its turn", &format!("/api/frame?id={effect}"), r#""kind":"refusal""#),
        ("a long turn", "/api/turn?id=turn-0&agent=bench", r#""is_whole":false"#),
        ("refusals", "/api/refusals", r#""reason":"magnitude""#),
        ("closings", "/api/closings", none),
        ("approvals", "/api/approvals", none),
        ("metrics", "/metrics", &format!("pawl_actions_total {frames}\n")),
    ] {
        views.time(what, || dashboard.time(path, expected))?;
    }
    Ok(views)
}
