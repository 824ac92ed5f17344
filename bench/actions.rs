//! Authorized `frame` actions: on many connections and in batches beside OPA, and from one client beside the floor.

use crate::Options;
use crate::floor::{self, DURABLE_WRITES, HOPS};
use crate::opa::Opa;
use crate::pawl::{BATCH_ACTIONS, BATCH_CONNECTIONS, CONNECTIONS, Pawl};
use crate::row::{Row, Target, Unit};
use anyhow::Result;
use std::path::Path;
use std::time::Duration;

/// The medians of what `own` and, unless Pawl is measured alone, `other` give in turn.
fn in_turn<const N: usize>(
    options: &Options,
    folder: &Path,
    mut own: impl FnMut(&mut Pawl, Duration) -> Result<[f64; N]>,
    mut other: impl FnMut(Duration) -> Result<[f64; 2]>,
) -> Result<([f64; N], [Option<f64>; 2])> {
    let mut pawl = Pawl::start(folder)?;
    let medians = options.rounds.medians(|length| {
        let others = (!options.alone).then(|| other(length)).transpose()?;
        Ok(Vec::from_iter(own(&mut pawl, length)?.into_iter().chain(others.into_iter().flatten())))
    })?;
    pawl.stop_and_verify()?;
    let (own, others) = medians.split_at(N);
    Ok((own.try_into()?, [0, 1].map(|nth| others.get(nth).copied())))
}

/// Measures OPA's rate and 99th percentile. It is started at the first call.
fn opa(options: &Options, folder: &Path) -> impl FnMut(Duration) -> Result<[f64; 2]> {
    let mut running = None;
    move |length| {
        let opa = running.take().map_or_else(|| Opa::start(&options.opa, folder), Ok)?;
        running.insert(opa).allowed.run(CONNECTIONS, length).map(|sample| [sample.per_second, sample.p99_us])
    }
}

pub fn single(options: &Options, folder: &Path) -> Result<Vec<Row>> {
    let own = |pawl: &mut Pawl, length| pawl.run_single(CONNECTIONS, length).map(|got| [got.per_second, got.p99_us]);
    let ([rate, p99], [peers_rate, peers_p99]) = in_turn(options, folder, own, opa(options, folder))?;
    let work = format!("`POST /action`, {CONNECTIONS} connections");
    Ok(vec![
        Row::new(&work, Unit::PerSecond, rate).against("OPA", peers_rate, Target::AtLeast(2.0)),
        Row::time(work + ", 99th percentile", p99).against("OPA", peers_p99, Target::AtMost(0.25)),
    ])
}

pub fn batched(options: &Options, folder: &Path) -> Result<Vec<Row>> {
    let own = |pawl: &mut Pawl, length| Ok([pawl.run_batched(BATCH_CONNECTIONS, length)?.per_second]);
    let ([rate], [peers_rate, _]) = in_turn(options, folder, own, opa(options, folder))?;
    let work = format!("`POST /actions` of {BATCH_ACTIONS}, {BATCH_CONNECTIONS} connections");
    Ok(vec![Row::new(work, Unit::PerSecond, rate).against("OPA", peers_rate, Target::AtLeast(15.0))])
}

pub fn one_client(options: &Options, folder: &Path) -> Result<Vec<Row>> {
    let own = |pawl: &mut Pawl, length| Ok([pawl.run_single(1, length)?.median_us]);
    let floor = |length| Ok([floor::hops_us(length / 2)?, floor::durable_write_us(folder, length / 2)?]);
    let ([median], [hops, write]) = in_turn(options, folder, own, floor)?;
    let floor = hops.zip(write).map(|(hops, write)| hops + f64::from(DURABLE_WRITES) * write);
    let mut rows = vec![Row::time("One client, median", median).against("floor", floor, Target::AtMost(1.25))];
    rows.extend(hops.map(|hops| Row::time(format!("The floor's {HOPS} socket hops"), hops)));
    rows.extend(write.map(|write| Row::time(format!("Each of the floor's {DURABLE_WRITES} durable writes"), write)));
    Ok(rows)
}
