//! A real deployment under `pawl up`, with its syncs and its confinement.

use crate::MAGNITUDE_MAX;
use crate::client::PATIENCE;
use crate::load::{Load, Sample, post};
use crate::server::{Server, output_of};
use crate::timing::timed;
use crate::tls::Wire;
use anyhow::{Context, Result, ensure};
use pawl_stage::{Home, Socket};
use serde::Deserialize;
use std::fs;
use std::io::BufReader;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

pub const CONNECTIONS: usize = 64;
pub const BATCH_ACTIONS: usize = 256;
/// As many batches as one agent may have in flight. More would only wait at the gate.
pub const BATCH_CONNECTIONS: usize = pawl_abi::bounds::AGENT_IN_FLIGHT_MAX / BATCH_ACTIONS;

pub const AUTHORIZED: &str =
    r#"{"status":"AUTHORIZED","effect_id":"????????-????-????-????-????????????","result":{}}"#;
pub const IMPOSSIBLE: &str = r#"{"status":"IMPOSSIBLE"}"#;

pub struct Pawl {
    pub server: Server,
    pub home: Home,
    pub single: Load,
    pub batched: Load,
    pub authorized: u64,
}

pub fn pawl(home: &Home) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pawl"));
    command.env(Home::VARIABLE, home.path());
    command
}

/// Makes a home in `folder` with this law, not yet sealed, and a workspace beside it.
pub fn draft(folder: &Path, law: &str) -> Result<Home> {
    let home = Home::new(folder.join("home"));
    [home.path(), &folder.join("work")].iter().try_for_each(fs::create_dir_all)?;
    fs::write(home.law_source(), law)?;
    Ok(home)
}

fn up(home: &Home) -> Result<Server> {
    Server::start(pawl(home).arg("up"), &home.socket(Socket::Gate), home.path().with_extension("log"))
}

fn load(home: &Home, requests: Vec<Vec<u8>>, actions: usize, reply: &str) -> Load {
    Load { socket: home.socket(Socket::Gate), requests, actions_per_request: actions as u64, reply: reply.into() }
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

    /// With `more` at the top of its law.
    pub fn start_with(folder: &Path, more: &str) -> Result<Self> {
        let pawl = Self::start_under(folder, &format!("{more}{}", law()))?;
        let excess = pawl.load(vec![post("/action", &action(MAGNITUDE_MAX + 1))], 0, IMPOSSIBLE);
        excess.run_once().with_context(|| format!("Pawl must enforce its limit. It said: {}", pawl.server.said()))?;
        Ok(pawl)
    }

    /// With a law of the caller's own, who must replace the loads that it does not allow.
    pub fn start_under(folder: &Path, law: &str) -> Result<Self> {
        let home = draft(folder, law)?;
        output_of(pawl(&home).arg("seal"))?;
        let actions = (1..=MAGNITUDE_MAX).map(action);
        let singles = actions.clone().map(|action| post("/action", &action));
        let batches = (0..16).map(|nth| post("/actions", &batch(actions.clone().cycle().skip(nth * BATCH_ACTIONS))));
        let single = load(&home, singles.collect(), 1, AUTHORIZED);
        let batched = load(&home, batches.collect(), BATCH_ACTIONS, &batch(std::iter::repeat(AUTHORIZED.into())));
        Ok(Self { server: up(&home)?, home, single, batched, authorized: 0 })
    }

    pub fn command(&self) -> Command {
        pawl(&self.home)
    }

    pub fn token(&self, agent: &str) -> Result<String> {
        Ok(fs::read_to_string(self.home.tokens().join(agent))?.trim().into())
    }

    pub fn socket(&self) -> Result<UnixStream> {
        let socket = pawl_stage::socket::connect(&self.home.socket(Socket::Gate))?;
        socket.set_read_timeout(Some(PATIENCE))?;
        Ok(socket)
    }

    pub fn connect(&self) -> Result<Wire> {
        Ok(BufReader::new(Box::new(self.socket()?)))
    }

    /// Requests that each leave `actions` frames in the log, and get `reply`.
    pub fn load(&self, requests: Vec<Vec<u8>>, actions: usize, reply: &str) -> Load {
        load(&self.home, requests, actions, reply)
    }

    /// Stops it, and gives the microseconds from running `pawl up` again to the first AUTHORIZED.
    pub fn time_a_start(&mut self) -> Result<f64> {
        self.server.stop()?;
        let start = || {
            self.server = up(&self.home)?;
            self.run_single(1, Duration::ZERO)
        };
        Ok(timed(start)?.1)
    }

    /// Measures `POST /action`.
    pub fn run_single(&mut self, connections: usize, length: Duration) -> Result<Sample> {
        self.count(self.single.run(connections, length))
    }

    /// Measures `POST /actions`.
    pub fn run_batched(&mut self, connections: usize, length: Duration) -> Result<Sample> {
        self.count(self.batched.run(connections, length))
    }

    /// Sends so many of the requests of `load`.
    pub fn send(&mut self, load: &Load, connections: usize, requests: usize) -> Result<()> {
        self.count(load.send(connections, requests)).map(drop)
    }

    /// Notes the actions of a load, which the log must then hold.
    pub fn count(&mut self, sample: Result<Sample>) -> Result<Sample> {
        let sample = sample.with_context(|| format!("`pawl up` said:\n{}and the load ended", self.server.said()))?;
        self.authorized += sample.actions;
        Ok(sample)
    }

    /// The log must pass, with one frame for each AUTHORIZED reply. Gives the units that they spent.
    pub fn verify(&self) -> Result<u64> {
        #[derive(Deserialize)]
        struct Report {
            frames: u64,
            units: u64,
        }
        let Report { frames, units } = serde_json::from_str(&output_of(self.command().args(["verify", "--json"]))?)?;
        ensure!(frames == self.authorized, "the log holds {frames} frames for {} replies", self.authorized);
        Ok(units)
    }

    pub fn stop_and_verify(&mut self) -> Result<()> {
        self.server.stop()?;
        self.verify().map(drop)
    }
}
