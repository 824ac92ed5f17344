//! The index of a million frames: how long it takes to build, and `pawl trace` to answer.

use crate::answers::Answers;
use crate::load::{Load, post_with};
use crate::pawl::{AUTHORIZED, BATCH_ACTIONS, BATCH_CONNECTIONS, IMPOSSIBLE, Pawl, action, batch};
use crate::row::{Row, Unit};
use crate::server::{output_of, timed_output};
use crate::timing::timed;
use crate::{Options, dashboard};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::path::Path;

const FRAMES: usize = 1_000_000;
/// The load goes round these, with one batch in each.
const TURNS: usize = 256;
/// What `pawl trace` shows of a longer turn.
const ROWS_SHOWN: usize = 200;

fn load(pawl: &Pawl, turns: impl Iterator<Item = String>, body: &str, actions: usize, reply: &str) -> Load {
    let path = if actions > 1 { "/actions" } else { "/action" };
    let requests = turns.map(|turn| post_with(&format!("Pawl-Turn: {turn}\r\n"), path, body)).collect();
    pawl.load(requests, actions, reply)
}

/// One payment and one refusal.
fn short_turn(pawl: &mut Pawl, turn: &str) -> Result<()> {
    for (magnitude, reply) in [(7, AUTHORIZED), (crate::MAGNITUDE_MAX + 1, IMPOSSIBLE)] {
        load(pawl, [turn.to_owned()].into_iter(), &action(magnitude), 1, reply).run_once()?;
    }
    pawl.authorized += 1;
    Ok(())
}

fn fill(pawl: &mut Pawl, frames: usize) -> Result<()> {
    let (body, reply) = (batch((1..).map(action)), batch(std::iter::repeat(AUTHORIZED.into())));
    let load = load(pawl, (0..TURNS).map(|turn| format!("turn-{turn}")), &body, BATCH_ACTIONS, &reply);
    pawl.send(&load, BATCH_CONNECTIONS, frames.div_ceil(BATCH_ACTIONS))
}

/// The microseconds of `pawl trace id`, which must show requests in these states.
fn trace(pawl: &Pawl, id: &str, expected: &[&str]) -> Result<f64> {
    let (output, micros) = timed(|| Ok(pawl.command().args(["trace", id, "--json"]).output()?))?;
    let trace: Value = serde_json::from_slice(&output.stdout).with_context(|| format!("{output:?}"))?;
    let list = |value: &Value, key| value.get(key).and_then(Value::as_array).cloned().unwrap_or_default();
    let requests = Vec::from_iter(list(&trace, "stories").iter().flat_map(|story| list(story, "requests")));
    let has_id = |request: &Value| request.to_string().contains(&format!("\"{id}"));
    let states = requests.iter().filter(|request| has_id(request)).filter_map(|request| request.get("state")?.as_str());
    ensure!(requests.len() == expected.len() && states.eq(expected.iter().copied()), "wrong answer: {trace}");
    Ok(micros)
}

pub fn measure(options: &Options, folder: &Path) -> Result<Vec<Row>> {
    let mut pawl = Pawl::start(folder)?;
    fill(&mut pawl, FRAMES / 2)?;
    short_turn(&mut pawl, "short")?;
    fill(&mut pawl, FRAMES / 2)?;

    let (contents, micros) = timed_output(pawl.command().args(["index", "rebuild", "--json"]))?;
    let (contents, frames) = (serde_json::from_str::<Value>(&contents)?, pawl.authorized);
    ensure!(
        contents.pointer("/hosts/0/rows/frame") == Some(&frames.into()),
        "{frames} frames, and an index of {contents}"
    );
    let bytes = Path::new(contents.get("path").and_then(Value::as_str).unwrap_or_default()).metadata()?.len();
    let mut rows = vec![
        Row::time("`pawl index rebuild` of a million frames", micros),
        Row::new("The size of that index", Unit::Bytes, bytes as f64),
    ];

    // The ids come from the log itself, but for the one that only the index has.
    let logged: Value = serde_json::from_str(&output_of(pawl.command().args(["log", "--turn", "short", "--json"]))?)?;
    let effect = logged.get("effect_id").and_then(Value::as_str).context("the log lacks the short turn")?;
    let traced: Value = serde_json::from_str(&output_of(pawl.command().args(["trace", effect, "--json"]))?)?;
    let ledger_id = traced.pointer("/stories/0/requests/0/rows/0/ledger_id").and_then(Value::as_str);
    let mut traces = Answers::new("`pawl trace`", options.rounds);
    for (what, id, expected) in [
        ("an effect id", effect, &["authorized"][..]),
        ("the first 13 characters of one", effect.split_at(13).0, &["authorized"]),
        ("a ledger id", ledger_id.context("the trace lacks a ledger id")?, &["authorized"]),
        ("a turn with a refusal", "short", &["authorized", "refused"]),
        ("the last 200 frames of a long turn", "turn-0", &["authorized"; ROWS_SHOWN]),
        ("the start of every ledger id", "pawl:", &[]),
        ("an id that nothing has", "nothing", &[]),
    ] {
        traces.time(what, || trace(&pawl, id, expected))?;
    }
    let views = dashboard::measure(&pawl, effect, options.rounds)?;
    short_turn(&mut pawl, "latest")?;
    pawl.stop_and_verify()?;
    traces.time("a turn that is not indexed yet", || trace(&pawl, "latest", &["authorized", "refused"]))?;
    rows.extend(traces.rows().chain(views.rows()));
    Ok(rows)
}
