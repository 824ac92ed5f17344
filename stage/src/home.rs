//! Where a deployment keeps its parts.

use crate::system::{LOGS, SETTINGS, SOCKETS, STATE};
use crate::{Fault, OrFault};
use pawl_abi::stamp::Key;
use pawl_law::{Law, Worker};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

/// The name of the process that reaches the network.
pub const OUTBOUND: &str = "outbound";
/// The name of the process that runs plugins.
pub const PLUGINS: &str = "plugins";

/// One of the five processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Stage {
    Gate,
    Shield,
    Composer,
    Membrane,
    Actuator,
}

impl Stage {
    /// The order of starting: each connects to sockets on which earlier ones listen.
    pub const START_ORDER: [Self; 5] = [Self::Actuator, Self::Membrane, Self::Composer, Self::Shield, Self::Gate];

    /// Its name, as in `pawl-gate` and `gate.key`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gate => "gate",
            Self::Shield => "shield",
            Self::Composer => "composer",
            Self::Membrane => "membrane",
            Self::Actuator => "actuator",
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A socket in `run/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Socket {
    /// Agents connect to the gate.
    Gate,
    /// Operators connect to the gate.
    Operator,
    /// The gate connects to the shield.
    Shield,
    /// The shield connects to the composer.
    Composer,
    /// The composer connects to the membrane.
    Membrane,
    /// The gate connects to the membrane, to hear verdicts.
    Verdict,
    /// The membrane connects to the actuator, to write frames.
    Egress,
    /// The gate connects to the actuator, for parcels and outcomes.
    Parcel,
    /// The actuator connects to a worker.
    Worker(Worker),
    /// The gate connects to the outbound process, to take up streams.
    Streams,
    /// `pawl seal` connects to `pawl up`, to ask for a restart.
    Up,
}

impl Socket {
    /// The stage that listens, unless that is a worker or not a stage at all, and the stage that connects.
    pub(crate) fn ends(self) -> (Option<Stage>, Option<Stage>) {
        use Stage::*;
        match self {
            Self::Shield => (Some(Shield), Some(Gate)),
            Self::Composer => (Some(Composer), Some(Shield)),
            Self::Membrane => (Some(Membrane), Some(Composer)),
            Self::Verdict => (Some(Membrane), Some(Gate)),
            Self::Egress => (Some(Actuator), Some(Membrane)),
            Self::Parcel => (Some(Actuator), Some(Gate)),
            Self::Worker(_) => (None, Some(Actuator)),
            Self::Streams => (None, Some(Gate)),
            Self::Gate | Self::Operator | Self::Up => (None, None),
        }
    }

    /// The name of the process that makes it, unless that is a worker or `pawl up`, whose sockets systemd makes.
    pub(crate) fn maker(self) -> Option<&'static str> {
        match self {
            Self::Streams | Self::Worker(Worker::Outbound) => Some(OUTBOUND),
            Self::Worker(Worker::Plugins) => Some(PLUGINS),
            _ => self.ends().0.map(Stage::name),
        }
    }
}

/// A deployment's folder. [`SETTINGS`] stands for the system deployment, whose parts lie in four.
#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    /// The variable that names the home.
    pub const VARIABLE: &str = "PAWL_HOME";

    /// The deployment in `folder`.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into())
    }

    /// Whether this is the system deployment, which systemd runs.
    pub fn is_system(&self) -> bool {
        self.0 == Path::new(SETTINGS)
    }

    /// The part `name`, which in the system deployment lies in `system_folder`.
    fn part(&self, system_folder: &str, name: &str) -> PathBuf {
        if self.is_system() { Path::new(system_folder) } else { &self.0 }.join(name)
    }

    /// The file `name` in `folder`. A stage under systemd cannot read it there, and is handed a copy elsewhere.
    fn secret(&self, folder: PathBuf, name: &str) -> PathBuf {
        let handed = std::env::var_os("CREDENTIALS_DIRECTORY")
            .filter(|_| self.is_system())
            .map(|folder| Path::new(&folder).join(name));
        handed.filter(|path| path.exists()).unwrap_or_else(|| folder.join(name))
    }

    /// The folder itself.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The law as the operator writes it. No stage reads it.
    pub fn law_source(&self) -> PathBuf {
        self.0.join("law.toml")
    }

    /// The law in force.
    pub fn sealed_law(&self) -> PathBuf {
        self.part(STATE, "law.sealed")
    }

    /// The folder of the stages' keys.
    pub fn keys(&self) -> PathBuf {
        self.0.join("keys")
    }

    /// One stage's key.
    pub fn key(&self, stage: Stage) -> PathBuf {
        self.secret(self.keys(), &format!("{stage}.key"))
    }

    /// The gate's TLS key and certificate, in PEM, under a law with `listen.tls`.
    pub fn gate_tls(&self) -> PathBuf {
        self.secret(self.keys(), "gate.tls")
    }

    /// The key of the one operator of a law that names none.
    pub fn operator_key(&self) -> PathBuf {
        self.0.join("operator.key")
    }

    /// The secrets, encrypted.
    pub fn vault(&self) -> PathBuf {
        self.secret(self.part(STATE, ""), "vault")
    }

    /// The installed plugins, and whom the deployment trusts for them.
    pub fn plugins(&self) -> PathBuf {
        self.part(STATE, "plugins")
    }

    /// The folder of the agents' tokens, each named after its agent.
    pub fn tokens(&self) -> PathBuf {
        self.0.join("tokens")
    }

    /// The shield's folder.
    pub fn ledger(&self) -> PathBuf {
        self.part(STATE, "ledger")
    }

    /// The actuator's folder.
    pub fn frames(&self) -> PathBuf {
        self.part(LOGS, "frames")
    }

    /// The actuator's other folder, for retry keys and results.
    pub fn retries(&self) -> PathBuf {
        self.part(STATE, "retries")
    }

    /// The membrane's folder.
    pub fn refusals(&self) -> PathBuf {
        self.part(LOGS, "refusals")
    }

    /// The refusal log.
    pub fn refusal_log(&self) -> PathBuf {
        self.refusals().join("refusals.log")
    }

    /// Where `pawl repair` keeps what it replaces.
    pub fn evidence(&self) -> PathBuf {
        self.part(STATE, "evidence")
    }

    /// What jails keep: agents' private homes, commands' caches, and changes that have yet to be applied.
    pub fn all_jails(&self) -> PathBuf {
        self.part(STATE, "jails")
    }

    /// The part of that for the jails that one user runs.
    pub fn jails_of(&self, uid: u32) -> PathBuf {
        if self.is_system() { self.all_jails().join(uid.to_string()) } else { self.all_jails() }
    }

    /// This user's part.
    pub fn jails(&self) -> PathBuf {
        self.jails_of(nix::unistd::geteuid().as_raw())
    }

    /// In the system deployment, what `pawl run` needs of the law: a file for each agent, which its user can read.
    pub fn briefs(&self) -> PathBuf {
        self.part(STATE, "runs")
    }

    /// The folder of the sockets.
    pub fn run(&self) -> PathBuf {
        if self.is_system() { SOCKETS.into() } else { self.0.join("run") }
    }

    /// One socket.
    pub fn socket(&self, socket: Socket) -> PathBuf {
        let own_folder = socket.maker().filter(|_| self.is_system()).unwrap_or_default();
        self.run().join(own_folder).join(match socket {
            Socket::Gate => "gate.sock",
            Socket::Operator => "operator.sock",
            Socket::Shield => "shield.sock",
            Socket::Composer => "composer.sock",
            Socket::Membrane => "membrane.sock",
            Socket::Verdict => "verdict.sock",
            Socket::Egress => "egress.sock",
            Socket::Parcel => "parcel.sock",
            Socket::Worker(Worker::Own) => "worker.sock",
            Socket::Worker(Worker::Owner(uid)) => return self.run().join(format!("workers/{uid}.sock")),
            Socket::Worker(Worker::Outbound) => "outbound.sock",
            Socket::Worker(Worker::Plugins) => "plugins.sock",
            Socket::Streams => "streams.sock",
            Socket::Up => "up.sock",
        })
    }

    /// Where the deployment's parts lie that are not in this folder. A link counts at each step of its way.
    pub fn linked_parts(&self) -> Vec<PathBuf> {
        let others = [STATE, LOGS, SOCKETS].map(PathBuf::from).into_iter().filter(|_| self.is_system());
        let folders = [self.0.clone(), self.keys(), self.tokens()]
            .into_iter()
            .chain(others.clone())
            .filter_map(|folder| fs::read_dir(folder).ok());
        folders
            .flatten()
            .flatten()
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()))
            .flat_map(|entry| crate::paths::steps(&entry.path()))
            .chain(others.filter_map(|folder| crate::resolved(&folder).ok()))
            .collect()
    }

    /// Everywhere that the deployment keeps anything.
    pub fn parts(&self) -> std::io::Result<Vec<PathBuf>> {
        Ok([vec![crate::resolved(&self.0)?], self.linked_parts()].concat())
    }

    /// Reads the law in force.
    pub fn load_law(&self) -> Result<Law, Fault> {
        let path = self.sealed_law();
        let file =
            fs::read(&path).or_lasting(format!("cannot read {path:?}, which `pawl init` or `pawl seal` writes"))?;
        Law::decode(file).or_lasting(format!("cannot use {path:?}, which `pawl seal` can write again"))
    }

    /// Reads one stage's key.
    pub fn load_key(&self, stage: Stage) -> Result<Key, Fault> {
        let path = self.key(stage);
        let context = format!("cannot use the key {path:?} (restore it from a backup)");
        let bytes = fs::read(&path).or_lasting(&context)?;
        bytes.try_into().map(Key::new).map_err(|_| "it is not 32 bytes long").or_lasting(context)
    }
}
