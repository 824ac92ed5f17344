//! The auditor's commands, from start to exit, on the log of a running pipeline as it grows.

use super::Sizes;
use super::text::{text, word};
use crate::MAGNITUDE_MAX;
use crate::load::{Load, post, post_with};
use crate::pawl::{AUTHORIZED, BATCH_CONNECTIONS, CONNECTIONS, IMPOSSIBLE, Pawl, action};
use crate::row::Row;
use crate::server::timed_output;
use crate::timing::median;
use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use serde_json::{Value, json};
use std::path::Path;
use std::time::Duration;

/// It divides every size of log.
const BATCH_ACTIONS: usize = 250;
const FRAMES_PER_REFUSAL: usize = 100;
/// What `pawl explain` shows, and what `pawl log` is asked for.
const TAIL: usize = 20;

/// Batches in many turns, with magnitudes and payloads that vary.
fn payments(pawl: &Pawl) -> Load {
    let mut rng = Rng::with_seed(3);
    let payment = |rng: &mut Rng| {
        let bytes = rng.usize(..100);
        let payload = rng.bool().then(|| BASE64_STANDARD.encode(text(rng, bytes)));
        json!({ "domain": "pay", "magnitude": rng.u64(1..=MAGNITUDE_MAX), "payload": payload })
    };
    let batches = (0..64).map(|nth| {
        let batch = Value::from_iter((0..BATCH_ACTIONS).map(|_| payment(&mut rng)));
        post_with(&format!("Pawl-Turn: {} \"{nth}\"\r\n", word(&mut rng)), "/actions", &batch.to_string())
    });
    pawl.load(batches.collect(), BATCH_ACTIONS, &format!("[{}]", [AUTHORIZED; BATCH_ACTIONS].join(",")))
}

pub fn measure(folder: &Path, length: Duration) -> Result<Vec<Row>> {
    let mut pawl = Pawl::start(folder)?;
    let payments = payments(&pawl);
    let refusals = pawl.load(vec![post("/action", &action(MAGNITUDE_MAX + 1))], 0, IMPOSSIBLE);
    let tail = format!("log -n {TAIL}");
    let works = ["`pawl status`", &format!("`pawl {tail}`"), "`pawl log`, whole", "`pawl explain`", "`pawl verify`"];
    let rows = Sizes::Counts([10_000, 100_000, 1_000_000], "frames").rows(works, |frames| {
        let more = frames - pawl.authorized as usize;
        pawl.send(&payments, BATCH_CONNECTIONS, more / BATCH_ACTIONS)?;
        pawl.send(&refusals, CONNECTIONS, more / FRAMES_PER_REFUSAL)?;
        let units = pawl.verify()?;
        // Each must print `wanted` on so many lines.
        let time = |words: &str, wanted: &str, lines: usize| {
            median(length, || {
                let (printed, micros) = timed_output(pawl.command().args(words.split(' ')))?;
                let found = printed.lines().filter(|line| line.contains(wanted)).count();
                ensure!(found == lines, "`pawl {words}` has {wanted:?} on {found} lines, not {lines}: {printed:.600}");
                Ok(micros)
            })
        };
        Ok([
            time("status", &format!(" {units} spent"), 1)?,
            time(&tail, "  bench  pay  ", TAIL)?,
            time("log", "  bench  pay  ", frames)?,
            time("explain", "[magnitude]", TAIL)?,
            time("verify --json", &format!(r#""frames":{frames},"#), 1)?,
        ])
    })?;
    pawl.stop_and_verify().map(|()| rows)
}
