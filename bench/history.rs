//! What a long history costs: a start, and the time and memory of `pawl verify`.

use crate::Options;
use crate::pawl::{BATCH_ACTIONS, BATCH_CONNECTIONS, Pawl};
use crate::row::{CONSTANT, Row, Target, Unit};
use crate::server::{output_of, timed_output};
use anyhow::{Context, Result};
use pawl_stage::journal::{FRAME_LOG, segments};
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

const ACTIONS: usize = 10_000_000;
/// Starts that are timed in each round, each after another moment of load, so that they meet segments at every fill.
const STARTS_PER_ROUND: u32 = 5;

fn filled(folder: &Path, batches: usize) -> Result<Pawl> {
    let mut pawl = Pawl::start(folder)?;
    let load = pawl.batched.clone();
    pawl.send(&load, BATCH_CONNECTIONS, batches).map(|()| pawl)
}

/// The peak RSS of `pawl verify`. GNU time starts it, since a child's peak begins at the size of its parent.
fn peak_bytes(pawl: &Pawl) -> Result<f64> {
    let (report, mut time) = (pawl.home.path().with_extension("peak"), Command::new("time"));
    time.args(["--format", "%M", "--output"]).arg(&report).arg(pawl.command().get_program());
    output_of(time.args(["verify", "--home"]).arg(pawl.home.path()))?;
    Ok(fs::read_to_string(report)?.trim().parse::<f64>().context("`time` is not GNU's")? * 1024.0)
}

pub fn measure(options: &Options, folder: &Path) -> Result<Vec<Row>> {
    let mut tenth = filled(&folder.join("tenth"), ACTIONS / 10 / BATCH_ACTIONS)?;
    tenth.stop_and_verify()?;
    let mut old = filled(&folder.join("old"), ACTIONS.div_ceil(BATCH_ACTIONS))?;
    let mut empty = Pawl::start(&folder.join("empty"))?;
    let [start, first_start] = options.rounds.times(STARTS_PER_ROUND).medians(|_| {
        old.run_batched(BATCH_CONNECTIONS, Duration::from_millis(50))?;
        Ok([old.time_a_start()?, empty.time_a_start()?])
    })?;
    empty.stop_and_verify()?;
    old.stop_and_verify()?;

    let mut b3sum = Command::new("b3sum");
    b3sum.args(["--num-threads", "1"]).args(segments(&old.home.frames(), &FRAME_LOG)?.iter().map(|file| &file.path));
    let [verify, hash, peak, lesser_peak] = options.rounds.medians(|_| {
        let times = (timed_output(old.command().arg("verify"))?.1, timed_output(&mut b3sum)?.1);
        Ok([times.0, times.1, peak_bytes(&old)?, peak_bytes(&tenth)?])
    })?;
    let actions = format!("{:.1} million actions", old.authorized as f64 / 1e6);
    Ok(vec![
        Row::time(format!("`pawl up` to first reply, after {actions}"), start).against(
            "empty",
            first_start,
            Target::AtMost(2.0),
        ),
        Row::time(format!("`pawl verify` of {actions}"), verify).against("`b3sum`", hash, Target::AtMost(10.0)),
        Row::new("Peak memory of that `pawl verify`", Unit::Bytes, peak).against("1 million", lesser_peak, CONSTANT),
    ])
}
