//! The memory of the five stages, idle and under load, beside OPA's under load. Each figure is a sum of PSS.

use crate::Options;
use crate::opa::Opa;
use crate::pawl::{BATCH_ACTIONS, BATCH_CONNECTIONS, CONNECTIONS, Pawl};
use crate::process::Process;
use crate::row::{Row, Target, Unit};
use anyhow::{Result, anyhow};
use std::path::Path;
use std::thread;
use std::time::Duration;

const STAGES: [&str; 5] = ["pawl-gate", "pawl-shield", "pawl-composer", "pawl-membrane", "pawl-actuator"];
const SAMPLE_EVERY: Duration = Duration::from_millis(50);

fn total(processes: &[Process]) -> Result<f64> {
    processes.iter().map(|process| process.proportional_bytes()).sum()
}

/// The most that is seen while `load` runs.
fn most_during<T: Send>(processes: &[Process], load: impl FnOnce() -> Result<T> + Send) -> Result<f64> {
    thread::scope(|scope| {
        let (load, mut most) = (scope.spawn(load), total(processes)?);
        while !load.is_finished() {
            thread::sleep(SAMPLE_EVERY);
            most = most.max(total(processes)?);
        }
        load.join().map_err(|_| anyhow!("the load's thread panicked"))?.map(|_| most)
    })
}

pub fn measure(options: &Options, folder: &Path) -> Result<Vec<Row>> {
    let mut pawl = Pawl::start(folder)?;
    pawl.run_single(1, Duration::ZERO)?;
    let stages = STAGES.iter().map(|name| pawl.server.process(name)).collect::<Result<Vec<_>>>()?;
    let (idle, with_helpers) = (total(&stages)?, total(&pawl.server.processes()?)?);

    let opa = Opa::start(&options.opa, folder)?;
    let peer = opa.server.processes()?;
    let [single, peer] = options.rounds.medians(|length| {
        Ok([
            most_during(&stages, || pawl.run_single(CONNECTIONS, length))?,
            most_during(&peer, || opa.allowed.run(CONNECTIONS, length))?,
        ])
    })?;
    // Afterwards, since what batches make a stage hold may stay with it.
    let [batched] =
        options.rounds.medians(|length| Ok([most_during(&stages, || pawl.run_batched(BATCH_CONNECTIONS, length))?]))?;
    pawl.stop_and_verify()?;

    let row = |when: &str, bytes| {
        let work = format!("Memory of the five stages, {when}");
        Row::new(work, Unit::Bytes, bytes).against("OPA under load", peer, Target::AtMost(0.5))
    };
    Ok(vec![
        row("idle", idle),
        row(&format!("{CONNECTIONS} connections"), single),
        row(&format!("batches of {BATCH_ACTIONS}"), batched),
        Row::new("Memory of the stages, their helpers and `pawl up`, idle", Unit::Bytes, with_helpers),
    ])
}
