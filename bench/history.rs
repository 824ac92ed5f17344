//! What a long history costs: a start, and `pawl verify`.

use crate::load::percentile;
use crate::pawl::Pawl;
use crate::report::{Comparison, Target};
use crate::round::BATCH_CONNECTIONS;
use crate::server::output_of;
use anyhow::{Context, Result};
use pawl_stage::journal::{FRAME_LOG, segments};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

const ACTIONS: u64 = 10_000_000;
/// Starts that are timed in each round, each after another moment of load, so that they meet segments at every fill.
const STARTS_PER_ROUND: u32 = 5;

fn micros(work: impl FnOnce() -> Result<String>) -> Result<f64> {
    let start = Instant::now();
    work().map(|_| start.elapsed().as_secs_f64() * 1e6)
}

fn medians(mut pairs: Vec<(f64, f64)>) -> Result<(f64, f64)> {
    let (mut own, mut other): (Vec<_>, Vec<_>) = pairs.drain(..).unzip();
    percentile(&mut own, 50).zip(percentile(&mut other, 50)).context("nothing was measured")
}

pub fn measure(folder: &Path, rounds: u32) -> Result<Vec<Comparison>> {
    let (mut old, mut empty) = (Pawl::start(&folder.join("old"))?, Pawl::start(&folder.join("empty"))?);
    while old.authorized < ACTIONS {
        old.run_batched(BATCH_CONNECTIONS, Duration::from_secs(1))?;
    }
    let mut starts = Vec::new();
    for _ in 0..rounds * STARTS_PER_ROUND {
        old.run_batched(BATCH_CONNECTIONS, Duration::from_millis(50))?;
        starts.push((old.time_a_start()?, empty.time_a_start()?));
    }
    let frames = old.stop_and_verify()?;

    let files: Vec<_> = segments(&old.home.frames(), &FRAME_LOG)?.into_iter().map(|segment| segment.path).collect();
    let b3sum = || output_of(Command::new("b3sum").args(["--num-threads", "1"]).args(&files));
    let verifying = (0..rounds).map(|_| Ok((micros(|| output_of(old.command().arg("verify")))?, micros(b3sum)?)));
    let millions = frames as f64 / 1e6;
    Ok(vec![
        Comparison::new(
            format!("Start to first reply, {millions:.1}M actions"),
            medians(starts)?,
            "empty",
            Target::TimeAtMost(2.0),
        ),
        Comparison::new(
            "pawl verify of that log".into(),
            medians(verifying.collect::<Result<_>>()?)?,
            "b3sum",
            Target::TimeAtMost(10.0),
        ),
    ])
}
