//! A real deployment under `pawl up`, with its syncs and its confinement.

use crate::MAGNITUDE_MAX;
use crate::load::{Load, Sample, post};
use crate::server::{Server, output_of};
use anyhow::{Context, Result, ensure};
use pawl_stage::{Home, Socket};
use serde::Deserialize;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

pub const BATCH_ACTIONS: usize = 256;

const AUTHORIZED: &str = r#"{"status":"AUTHORIZED","effect_id":"????????-????-????-????-????????????","result":{}}"#;
const IMPOSSIBLE: &str = r#"{"status":"IMPOSSIBLE"}"#;

pub struct Pawl {
    server: Server,
    home: Home,
    single: Load,
    batched: Load,
    authorized: u64,
}

fn pawl(home: &Home) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pawl"));
    command.env(Home::VARIABLE, home.path());
    command
}

fn law() -> String {
    format!(
        "[agent.bench]\nuid = {}\ncapacity = {}\ndomains = ['pay']\n\n\
         [domain.pay]\nkind = 'frame'\nmax_magnitude = {MAGNITUDE_MAX}\n",
        nix::unistd::geteuid(),
        pawl_abi::bounds::MAGNITUDE_MAX,
    )
}

fn action(magnitude: u64) -> String {
    format!(r#"{{"domain":"pay","magnitude":{magnitude}}}"#)
}

fn batch(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.take(BATCH_ACTIONS).collect::<Vec<_>>().join(","))
}

impl Pawl {
    pub fn start(folder: &Path) -> Result<Self> {
        let home = Home::new(folder.join("home"));
        fs::create_dir(home.path())?;
        fs::write(home.law_source(), law())?;
        output_of(pawl(&home).arg("seal"))?;
        let socket = home.socket(Socket::Gate);
        let server = Server::start(pawl(&home).arg("up"), &socket, folder.join("pawl.log"))?;

        let load = |requests, actions_per_request, reply| Load {
            socket: socket.clone(),
            requests,
            actions_per_request,
            reply,
        };
        let excess = load(vec![post("/action", &action(MAGNITUDE_MAX + 1))], 1, IMPOSSIBLE.into());
        excess.run_once().with_context(|| format!("Pawl must enforce its limit. It said: {}", server.said()))?;

        let actions = (1..=MAGNITUDE_MAX).map(action);
        let singles = actions.clone().map(|action| post("/action", &action));
        let batches = (0..16).map(|nth| post("/actions", &batch(actions.clone().cycle().skip(nth * BATCH_ACTIONS))));
        let single = load(singles.collect(), 1, AUTHORIZED.into());
        let batched = load(batches.collect(), BATCH_ACTIONS as u64, batch(std::iter::repeat(AUTHORIZED.into())));
        Ok(Self { server, home, single, batched, authorized: 0 })
    }

    /// Measures `POST /action`.
    pub fn run_single(&mut self, connections: usize, length: Duration) -> Result<Sample> {
        self.count(self.single.run(connections, length))
    }

    /// Measures `POST /actions`.
    pub fn run_batched(&mut self, connections: usize, length: Duration) -> Result<Sample> {
        self.count(self.batched.run(connections, length))
    }

    fn count(&mut self, sample: Result<Sample>) -> Result<Sample> {
        let sample = sample.with_context(|| format!("`pawl up` said:\n{}and the load ended", self.server.said()))?;
        self.authorized += sample.actions;
        Ok(sample)
    }

    /// Gives the number of frames in the log, which must be that of the AUTHORIZED replies.
    pub fn stop_and_verify(&mut self) -> Result<u64> {
        #[derive(Deserialize)]
        struct Report {
            frames: u64,
        }
        self.server.stop()?;
        let Report { frames } = serde_json::from_str(&output_of(pawl(&self.home).args(["verify", "--json"]))?)?;
        ensure!(frames == self.authorized, "the log holds {frames} frames for {} replies", self.authorized);
        Ok(frames)
    }
}
