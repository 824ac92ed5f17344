//! The jail's one way out. Each connection is first pinned to the agent at the gate, which then ignores any credential
//! that comes on it. So the relay only copies bytes, and none of the agent's is read outside the confined gate.

use super::Result;
use super::exchange::Exchange;
use pawl_law::{Brief, Identity};
use pawl_stage::{Home, Socket, socket};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::sync_channel;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

/// Connections at one time, to the socket and again to the port. More wait their turn.
const CONNECTIONS_MAX: usize = 128;
/// After a failure to accept, as when descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
const BUFFER_BYTES: usize = 64 << 10;
/// The gate's whole answer to a pin.
const ANSWER_BYTES_MAX: u64 = 1 << 10;

pub(super) struct Relay {
    gate: PathBuf,
    pin: String,
    /// How the gate's answer ends if the connection is now the agent's.
    pinned: String,
}

/// The header, if any, by which the gate will know the agent.
pub(super) fn credential(home: &Home, Brief { agent: name, identity, user, .. }: &Brief) -> Result<String> {
    match *identity {
        Identity::Uid(uid) if uid == user.unwrap_or(nix::unistd::geteuid().as_raw()) => Ok(String::new()),
        Identity::Uid(uid) => Err(format!(
            "the agent {name} is known by uid {uid}; run this as that user, or leave out its `uid` to give it a token"
        )
        .into()),
        Identity::Certificate(_) => Err(format!(
            "the agent {name} is known by its certificate, at `listen.tls` alone; leave out its `certificate_sha256` to give it a token"
        )
        .into()),
        Identity::Token(_) => {
            let path = home.tokens().join(name);
            let token = std::fs::read_to_string(&path).map_err(|error| {
                let fix = if home.is_system() { "use sudo" } else { "`pawl seal` mints a new one" };
                format!("cannot read the token of {name} in {path:?}: {error}; {fix}")
            })?;
            match Identity::of_token(token.trim().as_bytes()) == *identity {
                true => Ok(format!("Authorization: Bearer {}\r\n", token.trim())),
                false => Err(format!("{path:?} does not hold the token of {name}; `pawl seal` mints a new one").into()),
            }
        }
    }
}

impl Relay {
    pub fn new(home: &Home, name: &str, credential: &str) -> Self {
        let gate = home.socket(Socket::Gate);
        if !gate.exists() {
            eprintln!("pawl: the gate is not running, so the agent can do nothing through it until you start it");
        }
        let pin = format!("POST /pin HTTP/1.1\r\nHost: pawl\r\n{credential}Content-Length: 0\r\n\r\n");
        Self { gate, pin, pinned: format!("\r\n\r\n{}", serde_json::json!({ "agent": name })) }
    }

    /// Serves each connection that `next` waits for, on threads of its own.
    pub fn start(
        self: &Arc<Self>,
        next: impl Fn() -> io::Result<OwnedFd> + Send + 'static,
        exchange: Arc<Exchange>,
    ) -> io::Result<()> {
        let (relay, (take_place, places)) = (self.clone(), sync_channel(CONNECTIONS_MAX));
        let places = Arc::new(std::sync::Mutex::new(places));
        let accept = move || {
            while take_place.send(()).is_ok() {
                let (relay, exchange, place) = (relay.clone(), exchange.clone(), Place(places.clone()));
                // Reading, writing and shutting down are the same calls for a TCP connection.
                let Ok(inside) = next().map(UnixStream::from) else {
                    thread::sleep(ACCEPT_PAUSE);
                    continue;
                };
                // A connection that fails is closed, which its client takes for a restart.
                let _ = thread::Builder::new().spawn(move || (relay.serve(&inside, &exchange), place));
            }
        };
        thread::Builder::new().name("relay".into()).spawn(accept).map(drop)
    }

    fn serve(&self, inside: &UnixStream, exchange: &Exchange) -> io::Result<()> {
        let mut gate = &socket::connect(&self.gate)?;
        gate.write_all(self.pin.as_bytes())?;
        let mut answer = Vec::new();
        BufReader::new(gate.take(ANSWER_BYTES_MAX)).read_until(b'}', &mut answer)?;
        if !answer.ends_with(self.pinned.as_bytes()) {
            return Ok(());
        }
        // Changes are exchanged whenever the talk changes sides: a command then sees what the agent has just written,
        // and the agent what an action has. A tunnel touches no file.
        let (agent_is_talking, is_tunnel) = (AtomicBool::new(false), OnceLock::new());
        let carry = |mut from: &UnixStream, mut to: &UnixStream, is_agent: bool| {
            let mut buffer = vec![0; BUFFER_BYTES];
            while let Ok(bytes @ 1..) = from.read(&mut buffer) {
                let is_tunnel = *is_tunnel.get_or_init(|| buffer.starts_with(b"CONNECT "));
                if agent_is_talking.swap(is_agent, SeqCst) != is_agent && !is_tunnel {
                    exchange.now();
                }
                if to.write_all(buffer.split_at(bytes).0).is_err() {
                    break;
                }
            }
            // The gate still answers a client that has finished writing.
            let _ = to.shutdown(if is_agent { Shutdown::Write } else { Shutdown::Both });
        };
        thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, || carry(inside, gate, true))?;
            carry(gate, inside, false);
            Ok(())
        })
    }
}

/// One connection's place, which is free again when this is dropped.
struct Place(Arc<std::sync::Mutex<std::sync::mpsc::Receiver<()>>>);

impl Drop for Place {
    fn drop(&mut self) {
        let _ = self.0.lock().map(|places| places.try_recv());
    }
}
