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
use std::time::{Duration, Instant};

pub const BATCH_ACTIONS: usize = 256;

pub const AUTHORIZED: &str =
    r#"{"status":"AUTHORIZED","effect_id":"????????-????-????-????-????????????","result":{}}"#;
pub const IMPOSSIBLE: &str = r#"{"status":"IMPOSSIBLE"}"#;

pub struct Pawl {
    pub server: Server,
    pub home: Home,
    single: Load,
    batched: Load,
    pub authorized: u64,
}

pub fn pawl(home: &Home) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pawl"));
    command.env(Home::VARIABLE, home.path());
    command
}

fn law() -> String {
    let (uid, capacity) = (nix::unistd::geteuid(), pawl_abi::bounds::MAGNITUDE_MAX);
    format!(
        "[agent.bench]\nuid = {uid}\ncapacity = {capacity}\ndomains = ['pay']\n\
         [agent.rival]\nworkspace = '../work'\ncapacity = {capacity}\ndomains = ['pay', 'files']\n\
         [domain.pay]\nkind = 'frame'\nmax_magnitude = {MAGNITUDE_MAX}\n\
         [domain.files]\nkind = 'files'\nwrite = true\n"
    )
}

pub fn action(magnitude: u64) -> String {
    format!(r#"{{"domain":"pay","magnitude":{magnitude}}}"#)
}

pub fn batch(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.take(BATCH_ACTIONS).collect::<Vec<_>>().join(","))
}

impl Pawl {
    pub fn start(folder: &Path) -> Result<Self> {
        Self::start_with(folder, "")
    }

    /// With `more` tables in its law.
    pub fn start_with(folder: &Path, more: &str) -> Result<Self> {
        let home = Home::new(folder.join("home"));
        [home.path(), &folder.join("work")].iter().try_for_each(fs::create_dir_all)?;
        fs::write(home.law_source(), law() + more)?;
        output_of(pawl(&home).arg("seal"))?;
        let socket = home.socket(Socket::Gate);
        let server = Server::start(pawl(&home).arg("up"), &socket, home.path().with_extension("log"))?;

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

    pub fn command(&self) -> Command {
        pawl(&self.home)
    }

    /// Stops it, and gives the microseconds from running `pawl up` again to the first AUTHORIZED.
    pub fn time_a_start(&mut self) -> Result<f64> {
        self.server.stop()?;
        let start = Instant::now();
        self.server =
            Server::start(pawl(&self.home).arg("up"), &self.single.socket, self.home.path().with_extension("log"))?;
        self.run_single(1, Duration::ZERO)?;
        Ok(start.elapsed().as_secs_f64() * 1e6)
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
