//! Connections to `listen.tcp` and `listen.tls`. Each is a stranger's until it has named an agent.

use crate::certificate::Certified;
use crate::connection::Connection;
use crate::connections::{Entry, Owner, Step};
use crate::identity::{Peer, now};
use crate::routes;
use crate::shell::{Gate, PAUSE};
use crate::tls::Handshakes;
use foldhash::HashSet;
use pawl_law::{Agent, Denial};
use std::cell::RefCell;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{spawn_local, yield_now};

/// What is read and dropped after the gate's last word, so that a client sees a close and not a reset.
const LAST_BYTES_MAX: u64 = 64 << 10;
/// How long before a certificate expires the operator is told.
const EXPIRY_NOTICE: Duration = Duration::from_hours(14 * 24);

/// What the connections to `listen.tls` share.
pub(crate) struct Tls {
    handshakes: Handshakes,
    /// The agents whose expiry the operator has been told of.
    announced: RefCell<HashSet<u32>>,
}

impl Tls {
    pub(crate) fn new(handshakes: Handshakes) -> Self {
        Self { handshakes, announced: RefCell::default() }
    }

    fn announce_expiry(&self, gate: &Gate, agent: &Agent, Certified { not_after, .. }: &Certified<'_>) {
        if not_after.unix_duration() < now() + EXPIRY_NOTICE && self.announced.borrow_mut().insert(agent.number) {
            let name = gate.law.agent_name(agent.number);
            tracing::warn!(
                "gate: the certificate of {name} expires at {not_after}; `pawl certificate {name}` issues another"
            );
        }
    }
}

/// Takes connections until it is dropped. With `tls`, nothing is read from them as HTTP before a handshake.
pub(crate) async fn accept(gate: &'static Gate, listener: TcpListener, tls: Option<&'static Tls>) {
    loop {
        let Ok((stream, from)) = listener.accept().await else {
            tokio::time::sleep(PAUSE).await;
            continue;
        };
        gate.connections.open(Owner::stranger(from.ip()), |entry| {
            gate.connections.enter(&entry, Step::Reading);
            match tls {
                Some(tls) => spawn_local(serve_tls(gate, entry, stream, from, tls)).abort_handle(),
                None => spawn_local(Connection::new(gate, Peer::Tcp(from), entry).serve(stream)).abort_handle(),
            }
        });
        // However many wait, all else that is ready runs between two of them.
        yield_now().await;
    }
}

async fn serve_tls(gate: &'static Gate, entry: Rc<Entry>, stream: TcpStream, from: SocketAddr, tls: &'static Tls) {
    let connection = |certified| Connection::new(gate, Peer::Tls(from, certified), entry.clone());
    match tls.handshakes.accept(stream).await {
        Ok(mut stream) => {
            let shown = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
            let certified = Certified::find(gate.law, shown.map(AsRef::as_ref), from);
            let connection = connection(certified.clone());
            match certified.and_then(|certified| Ok((certified.at(gate.law, now())?, certified))) {
                Ok((agent, certified)) => {
                    tls.announce_expiry(gate, agent, &certified);
                    gate.connections.assign(&entry, agent.number);
                    connection.enter(Step::Idle);
                    connection.converse(&mut stream).await;
                }
                Err(denial) => routes::record_refusal(&connection, denial).await,
            }
            connection.enter(Step::Reading);
            if stream.shutdown().await.is_ok() {
                let _ = tokio::io::copy(&mut stream.into_inner().0.take(LAST_BYTES_MAX), &mut tokio::io::sink()).await;
            }
        }
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            let denial = Denial::malformed(format_args!("no TLS 1.3 handshake, from {from}: {error}"));
            routes::record_refusal(&connection(Err(denial.clone())), denial).await;
        }
        // It hung up, as a probe of the port does, and has asked for nothing.
        Err(_) => {}
    }
    gate.connections.close(&entry);
}
