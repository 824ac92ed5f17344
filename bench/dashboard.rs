//! How long each view of `pawl dashboard` takes to answer, beside the index that `index.rs` has built.

use crate::interrupt;
use crate::load::percentile;
use crate::pawl::Pawl;
use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

const VIEW_MILLIS_MAX: f64 = 200.0;
const REQUESTS_PER_ROUND: u32 = 5;
const SETTLING_MAX: Duration = Duration::from_secs(120);

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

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

    /// Prints how long `path` takes, whose answer must hold `expected` each time.
    fn time(&self, what: &str, path: &str, expected: &str, rounds: u32) -> Result<()> {
        let mut millis = Vec::new();
        for _ in 0..rounds * REQUESTS_PER_ROUND {
            let start = Instant::now();
            let body = self.body(path)?;
            millis.push(start.elapsed().as_secs_f64() * 1e3);
            ensure!(body.contains(expected), "{what}: the answer lacks {expected}: {body:.2000}");
        }
        let (median, worst) =
            percentile(&mut millis, 50).zip(percentile(&mut millis, 100)).context("nothing was measured")?;
        let verdict = if worst <= VIEW_MILLIS_MAX { "met" } else { "MISSED" };
        println!("{what:<38} {median:>7.1} ms {worst:>7.1} ms   <= {VIEW_MILLIS_MAX} ms {verdict}");
        Ok(())
    }
}

/// `effect` is the one frame of the turn `short`, which has a refusal too and lies in the middle of the log.
pub fn measure_and_print(pawl: &Pawl, effect: &str, rounds: u32) -> Result<()> {
    let arguments = ["dashboard", "--json", "--listen", "127.0.0.1:0"];
    let (mut process, mut line) =
        (Process(pawl.command().args(arguments).stdout(Stdio::piped()).spawn()?), String::new());
    BufReader::new(process.0.stdout.take().context("the dashboard has no output")?).read_line(&mut line)?;
    let dashboard: Dashboard = serde_json::from_str(&line).context("the dashboard did not start")?;
    dashboard.wait_until_verified_and_indexed()?;

    let (frames, none) = (pawl.authorized, r#""rows":[]"#);
    println!("\n{:<38} {:>10} {:>10}   Target", "`pawl dashboard`, one request", "Median", "Worst");
    for (what, path, expected) in [
        ("Summary, with the Log view", "/api/summary", format!(r#""frames":{frames}"#).as_str()),
        ("Budgets, with burn-downs", "/api/agents", r#""burn_down":[{"#),
        ("One account", "/api/agent?name=bench", r#""burn_down":[{"#),
        ("The newest frames", "/api/frames", "action_id"),
        ("Frames of an agent and a domain", "/api/frames?agent=bench&domain=pay", "action_id"),
        ("Frames of an agent that has none", "/api/frames?agent=rival", none),
        ("A search for a word in every frame", "/api/frames?q=turn", "action_id"),
        ("A search for a word in one frame", "/api/frames?q=short", effect),
        ("A search for an effect id", &format!("/api/frames?q={effect}"), effect),
        ("A search for a word in none", "/api/frames?q=nothing", none),
        ("A step of a search with no index", "/api/frames?q=zz", none),
        ("A frame, with its turn", &format!("/api/frame?id={effect}"), r#""kind":"refusal""#),
        ("A long turn", "/api/turn?id=turn-0&agent=bench", r#""is_whole":false"#),
        ("Refusals", "/api/refusals", r#""reason":"magnitude""#),
        ("Closings", "/api/closings", none),
        ("Approvals", "/api/approvals", none),
        ("Metrics", "/metrics", &format!("pawl_actions_total {frames}\n")),
    ] {
        dashboard.time(what, path, expected, rounds)?;
    }
    Ok(())
}
