//! A throwaway deployment, driven as its users would drive it.

mod client;
mod git;
mod jails;
mod operator;
mod running;
mod stages;
mod terminal;
pub mod tls;

pub use client::{Client, post};
pub use jails::{Marker, listing};
pub use running::{Running, child_of};
pub use stages::Stages;
pub use terminal::Terminal;

use pawl_abi::disk::{LedgerEntry, LogEntry};
use pawl_abi::item::Item;
use pawl_stage::journal::{FRAME_LOG, Format, LEDGER, SegmentReader, segments};
use pawl_stage::{Home, Socket};
use serde_json::{Value, json};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// How long a test waits for something that should happen at once.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The agent `me`, known by this user, with 10 units, and its domains `pay` and `files`.
pub const LAW: &str = r#"[agent.me]
uid = {uid}
workspace = "{dir}/ws"
capacity = 10
domains = ["pay", "files"]

[domain.pay]
kind = "frame"

[domain.files]
kind = "files"
write = true
"#;

/// [`LAW`] with a budget that no test runs out of.
pub fn ample_law() -> String {
    LAW.replace("capacity = 10", "capacity = 1_000_000_000")
}

pub fn pay(magnitude: u64) -> Value {
    json!({ "domain": "pay", "magnitude": magnitude })
}

pub fn files(op: &str, args: Value) -> Value {
    json!({ "domain": "files", "op": op, "args": args })
}

pub fn is_authorized(reply: &Value) -> bool {
    assert!(reply["status"] == "AUTHORIZED" || *reply == json!({ "status": "IMPOSSIBLE" }), "{reply}");
    reply["status"] == "AUTHORIZED"
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let give_up = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < give_up, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Standard output, then standard error.
pub fn text(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}

/// Replaces `to` with a copy of the files in `from`.
pub fn copy_folder(from: &Path, to: &Path) {
    let _ = fs::remove_dir_all(to);
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
    }
}

/// A folder with a home and, beside it, the workspace `ws`.
pub struct Deployment {
    folder: TempDir,
    pub home: Home,
}

impl Deployment {
    /// With nothing in it yet.
    pub fn empty(home_name: &str) -> Self {
        let folder = TempDir::new_in(std::env::temp_dir().canonicalize().unwrap()).unwrap();
        fs::create_dir(folder.path().join("ws")).unwrap();
        Self { home: Home::new(folder.path().join(home_name)), folder }
    }

    /// With `law` sealed. `{dir}` in it stands for the folder, and `{uid}` for this user.
    pub fn new(law: &str) -> Self {
        let deployment = Self::empty("home");
        deployment.seal(law);
        deployment
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file below the folder, with its parents.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn write_law(&self, law: &str) {
        let law = law
            .replace("{dir}", self.folder.path().to_str().unwrap())
            .replace("{uid}", &nix::unistd::geteuid().to_string());
        fs::create_dir_all(self.home.path()).unwrap();
        fs::write(self.home.law_source(), law).unwrap();
    }

    #[track_caller]
    pub fn seal(&self, law: &str) -> String {
        self.write_law(law);
        self.succeeds(&["seal"])
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pawl"));
        command.env_clear().env(Home::VARIABLE, self.home.path()).current_dir(self.path("ws")).args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// Runs `pawl`, which must succeed, and gives all that it printed.
    #[track_caller]
    pub fn succeeds(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments);
        assert!(output.status.success(), "pawl {arguments:?}: {}", text(&output));
        text(&output)
    }

    /// Runs `pawl`, which must fail, and gives all that it printed.
    #[track_caller]
    pub fn fails(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments);
        assert!(!output.status.success(), "pawl {arguments:?}: {}", text(&output));
        text(&output)
    }

    /// Runs `pawl`, which must exit with `status`, and gives all that it printed.
    #[track_caller]
    pub fn exits(&self, status: i32, arguments: &[&str]) -> String {
        let output = self.run(arguments);
        assert_eq!(output.status.code(), Some(status), "pawl {arguments:?}: {}", text(&output));
        text(&output)
    }

    /// Runs `pawl up` until it is ready.
    #[track_caller]
    pub fn up(&self) -> Running {
        let mut running = Running::spawn(self.command(&["up"]));
        running.wait_for("pawl: ready");
        running
    }

    /// Runs `pawl up`, which must refuse to start, and gives its words.
    #[track_caller]
    pub fn refuses_to_start(&self) -> String {
        let (status, said) = Running::spawn(self.command(&["up"])).end();
        assert!(status.code() == Some(78) && !said.contains("pawl: ready"), "{status}: {said}");
        said
    }

    /// A connection known by its user.
    pub fn client(&self) -> Client {
        Client::connect(&self.home.socket(Socket::Gate), String::new())
    }

    /// Sends `request` on a connection of its own.
    pub fn asking(&self, request: &Value) -> Client {
        let mut client = self.client();
        client.send(request);
        client
    }

    /// A connection that sends `agent`'s token.
    pub fn client_as(&self, agent: &str) -> Client {
        let token = fs::read_to_string(self.home.tokens().join(agent)).unwrap();
        Client::connect(&self.home.socket(Socket::Gate), format!("Authorization: Bearer {}\r\n", token.trim()))
    }

    /// What `pick` takes from each record of the frame log.
    pub fn logged<T>(&self, mut pick: impl FnMut(LogEntry<'_>) -> Option<T>) -> Vec<T> {
        records(&self.home.frames(), &FRAME_LOG, |item| pick(LogEntry::decode(item).unwrap()))
    }

    pub fn frames_logged(&self) -> usize {
        self.logged(|entry| matches!(entry, LogEntry::Frame(..)).then_some(())).len()
    }

    /// The magnitude of each forfeit in the frame log.
    pub fn forfeits(&self) -> Vec<u64> {
        self.logged(|entry| if let LogEntry::Forfeit(debit) = entry { Some(debit.claim.magnitude) } else { None })
    }

    /// The debits in the ledger since its last snapshot.
    pub fn debits(&self) -> usize {
        records(&self.home.ledger(), &LEDGER, |item| {
            matches!(LedgerEntry::decode(item), Some(LedgerEntry::Debit(_))).then_some(())
        })
        .len()
    }
}

fn records<T>(folder: &Path, format: &Format, mut pick: impl FnMut(Item<'_>) -> Option<T>) -> Vec<T> {
    let mut picked = Vec::new();
    for segment in segments(folder, format).unwrap() {
        let mut reader = SegmentReader::open(&segment.path, format).unwrap();
        while let Some(batch) = reader.next_batch().unwrap() {
            picked.extend(batch.items().filter_map(&mut pick));
        }
    }
    picked
}
