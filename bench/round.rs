//! One round: each chosen measurement once, Pawl and what it is compared with in turn.

use crate::floor::Floor;
use crate::load::Sample;
use crate::opa::Opa;
use crate::pawl::{BATCH_ACTIONS, Pawl};
use crate::{Options, Work};
use anyhow::Result;
use std::path::Path;
use std::time::Duration;

pub const CONNECTIONS: usize = 64;
/// As many batches as one agent may have in flight. More would only wait at the gate.
pub const BATCH_CONNECTIONS: usize = pawl_abi::bounds::AGENT_IN_FLIGHT_MAX / BATCH_ACTIONS;

pub struct Round {
    pub peer: Option<Sample>,
    pub action: Option<Sample>,
    pub batch: Option<Sample>,
    pub floor: Option<Floor>,
    pub one_client: Option<Sample>,
}

pub struct Bench<'a> {
    options: &'a Options,
    folder: &'a Path,
    peer: Option<Opa>,
    pub pawl: Pawl,
}

impl<'a> Bench<'a> {
    pub fn start(options: &'a Options, folder: &'a Path) -> Result<Self> {
        let needs_peer = !options.alone && options.work.iter().any(|work| matches!(work, Work::Action | Work::Batch));
        let peer = needs_peer.then(|| Opa::start(&options.opa, folder)).transpose()?;
        Ok(Self { options, folder, peer, pawl: Pawl::start(folder)? })
    }

    /// Gives `length` to each measurement.
    pub fn round(&mut self, length: Duration) -> Result<Round> {
        let Self { options, folder, peer, pawl } = self;
        let wants = |work| options.work.contains(&work);
        Ok(Round {
            peer: peer.as_ref().map(|opa| opa.allowed.run(CONNECTIONS, length)).transpose()?,
            action: wants(Work::Action).then(|| pawl.run_single(CONNECTIONS, length)).transpose()?,
            batch: wants(Work::Batch).then(|| pawl.run_batched(BATCH_CONNECTIONS, length)).transpose()?,
            floor: (wants(Work::Latency) && !options.alone).then(|| Floor::measure(folder, length)).transpose()?,
            one_client: wants(Work::Latency).then(|| pawl.run_single(1, length)).transpose()?,
        })
    }
}
