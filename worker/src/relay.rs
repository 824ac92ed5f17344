//! A jail's one way out. Each connection is first pinned at the gate, to the agent or its server, which then ignores any credential
//! that comes on it. So the relay only copies bytes, and none of the agent's is read outside the confined gate.

use pawl_stage::{Home, Socket, socket};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener};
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

pub(crate) struct Relay {
    gate: PathBuf,
    pin: String,
    /// How the gate's answer ends if the connection is now the agent's.
    pinned: String,
    /// Runs whenever the talk changes sides, except in a tunnel.
    between_turns: Box<dyn Fn() + Send + Sync>,
}

/// A relay at a jail's port. It takes no connection once this is dropped.
pub(crate) struct Port(Arc<TcpListener>);

impl Drop for Port {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.0, rustix::net::Shutdown::Both);
    }
}

impl Relay {
    /// `credential` is the header, if any, by which the gate will know the agent `name`.
    pub fn new(
        home: &Home,
        name: &str,
        credential: &str,
        between_turns: impl Fn() + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            gate: home.socket(Socket::Gate),
            pin: format!("POST /pin HTTP/1.1\r\nHost: pawl\r\n{credential}Content-Length: 0\r\n\r\n"),
            pinned: format!("\r\n\r\n{}", serde_json::json!({ "agent": name })),
            between_turns: Box::new(between_turns),
        })
    }

    /// Serves the connections to `port`, which listens in the jail.
    pub fn open(self: &Arc<Self>, port: OwnedFd) -> io::Result<Port> {
        let port = Port(Arc::new(port.into()));
        let listener = port.0.clone();
        self.start(move || listener.accept().and_then(|(inside, _)| inside.set_nodelay(true).map(|()| inside.into())))?;
        Ok(port)
    }

    /// Serves each connection that `next` waits for, on threads of its own.
    pub fn start(self: &Arc<Self>, next: impl Fn() -> io::Result<OwnedFd> + Send + 'static) -> io::Result<()> {
        let (relay, (take_place, places)) = (self.clone(), sync_channel(CONNECTIONS_MAX));
        let places = Arc::new(std::sync::Mutex::new(places));
        let accept = move || {
            while take_place.send(()).is_ok() {
                let (relay, place) = (relay.clone(), Place(places.clone()));
                // Reading, writing and shutting down are the same calls for a TCP connection.
                let inside = match next() {
                    Ok(inside) => UnixStream::from(inside),
                    // The listener has been shut down.
                    Err(error) if error.kind() == ErrorKind::InvalidInput => return,
                    Err(_) => {
                        thread::sleep(ACCEPT_PAUSE);
                        continue;
                    }
                };
                // A connection that fails is closed, which its client takes for a restart.
                let _ = thread::Builder::new().spawn(move || (relay.serve(&inside), place));
            }
        };
        thread::Builder::new().name("relay".into()).spawn(accept).map(drop)
    }

    fn serve(&self, inside: &UnixStream) -> io::Result<()> {
        let mut gate = &socket::connect(&self.gate)?;
        gate.write_all(self.pin.as_bytes())?;
        let mut answer = Vec::new();
        BufReader::new(gate.take(ANSWER_BYTES_MAX)).read_until(b'}', &mut answer)?;
        if !answer.ends_with(self.pinned.as_bytes()) {
            return Ok(());
        }
        let (agent_is_talking, is_tunnel) = (AtomicBool::new(false), OnceLock::new());
        let carry = |mut from: &UnixStream, mut to: &UnixStream, is_agent: bool| {
            let mut buffer = vec![0; BUFFER_BYTES];
            while let Ok(bytes @ 1..) = from.read(&mut buffer) {
                let is_tunnel = *is_tunnel.get_or_init(|| buffer.starts_with(b"CONNECT "));
                if agent_is_talking.swap(is_agent, SeqCst) != is_agent && !is_tunnel {
                    (self.between_turns)();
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
