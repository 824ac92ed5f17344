//! The index of a million frames: how long it takes to build, and `pawl trace` to answer.

use crate::load::{Load, percentile, post_with};
use crate::pawl::{AUTHORIZED, BATCH_ACTIONS, IMPOSSIBLE, Pawl, action, batch};
use crate::round::BATCH_CONNECTIONS;
use crate::server::output_of;
use anyhow::{Context, Result, ensure};
use indicatif::{HumanBytes, HumanCount};
use pawl_stage::Socket;
use serde_json::Value;
use std::path::Path;
use std::time::{Duration, Instant};

const FRAMES: u64 = 1_000_000;
/// The load goes round these, with one batch in each.
const TURNS: usize = 256;
const TRACE_MILLIS_MAX: f64 = 200.0;
/// What `pawl trace` shows of a longer turn.
const ROWS_SHOWN: usize = 200;
const TRACES_PER_ROUND: u32 = 3;

fn load(pawl: &Pawl, turns: impl Iterator<Item = String>, body: &str, actions: usize, reply: String) -> Load {
    let path = if actions > 1 { "/actions" } else { "/action" };
    let requests = turns.map(|turn| post_with(&format!("Pawl-Turn: {turn}\r\n"), path, body)).collect();
    Load { socket: pawl.home.socket(Socket::Gate), requests, actions_per_request: actions as u64, reply }
}

/// One payment and one refusal.
fn short_turn(pawl: &mut Pawl, turn: &str) -> Result<()> {
    for (magnitude, reply) in [(7, AUTHORIZED), (crate::MAGNITUDE_MAX + 1, IMPOSSIBLE)] {
        load(pawl, [turn.to_owned()].into_iter(), &action(magnitude), 1, reply.into()).run_once()?;
    }
    pawl.authorized += 1;
    Ok(())
}

fn fill(pawl: &mut Pawl, frames: u64) -> Result<()> {
    let (body, reply) = (batch((1..).map(action)), batch(std::iter::repeat(AUTHORIZED.into())));
    let load = load(pawl, (0..TURNS).map(|turn| format!("turn-{turn}")), &body, BATCH_ACTIONS, reply);
    while pawl.authorized < frames {
        pawl.authorized += load.run(BATCH_CONNECTIONS, Duration::from_millis(100))?.actions;
    }
    Ok(())
}

/// Prints how long `pawl trace id` takes, which must show requests in these states each time.
fn time_trace(pawl: &Pawl, what: &str, id: &str, expected: &[&str], rounds: u32) -> Result<()> {
    let mut millis = Vec::new();
    for _ in 0..rounds * TRACES_PER_ROUND {
        let start = Instant::now();
        let output = pawl.command().args(["trace", id, "--json"]).output()?;
        millis.push(start.elapsed().as_secs_f64() * 1e3);
        let trace: Value = serde_json::from_slice(&output.stdout).with_context(|| format!("{what}: {output:?}"))?;
        let list = |value: &Value, key| value.get(key).and_then(Value::as_array).cloned().unwrap_or_default();
        let requests = Vec::from_iter(list(&trace, "stories").iter().flat_map(|story| list(story, "requests")));
        let has_id = |request: &Value| request.to_string().contains(&format!("\"{id}"));
        let states =
            requests.iter().filter(|request| has_id(request)).filter_map(|request| request.get("state")?.as_str());
        ensure!(
            requests.len() == expected.len() && states.eq(expected.iter().copied()),
            "{what}: wrong answer: {trace}"
        );
    }
    let (median, worst) =
        percentile(&mut millis, 50).zip(percentile(&mut millis, 100)).context("nothing was measured")?;
    let verdict = if worst <= TRACE_MILLIS_MAX { "met" } else { "MISSED" };
    println!("{what:<38} {median:>7.1} ms {worst:>7.1} ms   <= {TRACE_MILLIS_MAX} ms {verdict}");
    Ok(())
}

pub fn measure_and_print(folder: &Path, rounds: u32) -> Result<()> {
    let mut pawl = Pawl::start(&folder.join("indexed"))?;
    fill(&mut pawl, FRAMES / 2)?;
    short_turn(&mut pawl, "short")?;
    fill(&mut pawl, FRAMES)?;

    let start = Instant::now();
    let contents: Value = serde_json::from_str(&output_of(pawl.command().args(["index", "rebuild", "--json"]))?)?;
    let (seconds, frames) = (start.elapsed().as_secs_f64(), pawl.authorized);
    ensure!(
        contents.pointer("/hosts/0/rows/frame") == Some(&frames.into()),
        "{frames} frames, and an index of {contents}"
    );
    let bytes = Path::new(contents.get("path").and_then(Value::as_str).unwrap_or_default()).metadata()?.len();
    println!("\n`pawl index rebuild` of {} frames: {seconds:.1} s, {}", HumanCount(frames), HumanBytes(bytes));

    // The ids come from the log itself, but for the one that only the index has.
    let logged: Value = serde_json::from_str(&output_of(pawl.command().args(["log", "--turn", "short", "--json"]))?)?;
    let effect = logged.get("effect_id").and_then(Value::as_str).context("the log lacks the short turn")?;
    let traced: Value = serde_json::from_str(&output_of(pawl.command().args(["trace", effect, "--json"]))?)?;
    let ledger_id = traced.pointer("/stories/0/requests/0/rows/0/ledger_id").and_then(Value::as_str);
    println!("\n{:<38} {:>10} {:>10}   Target", "`pawl trace`, the whole process", "Median", "Worst");
    for (what, id, expected) in [
        ("An effect id", effect, &["authorized"][..]),
        ("Its first 13 characters", effect.split_at(13).0, &["authorized"]),
        ("A ledger id", ledger_id.context("the trace lacks a ledger id")?, &["authorized"]),
        ("A turn with a refusal", "short", &["authorized", "refused"]),
        ("The last 200 frames of a long turn", "turn-0", &["authorized"; ROWS_SHOWN]),
        ("The start of every ledger id", "pawl:", &[]),
        ("An id that nothing has", "nothing", &[]),
    ] {
        time_trace(&pawl, what, id, expected, rounds)?;
    }
    short_turn(&mut pawl, "latest")?;
    pawl.stop_and_verify()?;
    time_trace(&pawl, "A turn that is not indexed yet", "latest", &["authorized", "refused"], rounds)
}
