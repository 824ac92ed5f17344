//! The gate's process: it accepts agents on the sockets that it inherits, and drains on SIGTERM.

use crate::connection::Connection;
use crate::connections::{CONNECTIONS_MAX, Connections, Owner, Step};
use crate::identity::Peer;
use crate::listeners::Listeners;
use crate::network::{self, Tls};
use crate::notices::Notices;
use crate::operators;
use crate::pipeline::{Links, Pipeline};
use crate::quota::Quotas;
use crate::room::Room;
use crate::tls::Handshakes;
use pawl_abi::bounds::STOP_GRACE;
use pawl_abi::wire::{ACTUATOR_TO_GATE, MEMBRANE_TO_GATE, NOTHING, STOP_NOTICE};
use pawl_law::Law;
use pawl_stage::async_link::AsyncLink;
use pawl_stage::channel::Channel;
use pawl_stage::confine::{Argument, Confined, Policy, Syscall, confine, syscalls};
use pawl_stage::socket::join;
use pawl_stage::{Fault, Home, OrFault, Setting, Socket, Stream, announce_ready, raise_descriptor_limit};
use std::os::fd::OwnedFd;
use std::time::Duration;
use tokio::net::{TcpListener, UnixListener};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::{LocalSet, spawn_local};
use tokio::time::{sleep, timeout};

/// Descriptors that are not agents' connections.
const OWN_DESCRIPTORS_MAX: u64 = 64;
/// Threads that parse large bodies. Handshakes take one of them at most.
const PARSER_THREADS_MAX: usize = 4;
/// How often a stop looks whether the connections are done, and how long a failed `accept` rests.
pub(crate) const PAUSE: Duration = Duration::from_millis(2);

const OWN_SYSCALLS: &[Syscall] = &[
    Syscall::any(libc::SYS_accept4, "agents' connections"),
    Syscall::when(
        libc::SYS_getsockopt,
        &[Argument::Is(1, libc::SOL_SOCKET), Argument::Is(2, libc::SO_PEERCRED)],
        "their users",
    ),
    Syscall::any(libc::SYS_writev, "replies"),
    Syscall::any(libc::SYS_fstatfs, "room on the disks"),
];

/// Allowed only under a law that has an outward domain.
const STREAM_SYSCALLS: &[Syscall] = &[
    Syscall::when(
        libc::SYS_socketpair,
        &[Argument::Is(0, libc::AF_UNIX), Argument::Masked(1, SOCKET_TYPE_BITS, libc::SOCK_STREAM)],
        "a stream; unlike a datagram socket, it can reach only its other end",
    ),
    Syscall::when(
        libc::SYS_sendmsg,
        &[Argument::Is(2, libc::MSG_NOSIGNAL)],
        "handing that end to the outbound process",
    ),
];
const SOCKET_TYPE_BITS: i32 = 0xf;

/// All that the gate can do once it is confined, short of streams. It can open no file.
pub fn policy() -> Policy {
    use syscalls::{NO_FILES, PROCESS, SOCKETS, THREADS, TOKIO};
    Policy::calling(&[PROCESS, SOCKETS, THREADS, TOKIO, NO_FILES, OWN_SYSCALLS])
}

/// What every connection shares. It lives as long as the process.
pub(crate) struct Gate {
    pub law: &'static Law,
    pub key: &'static pawl_abi::stamp::Key,
    pub pipeline: Pipeline,
    pub quotas: &'static Quotas,
    pub connections: Connections,
    pub room: Room,
    pub notices: Notices,
    /// The link to the outbound process, if there is one.
    pub streams: Option<Channel>,
}

/// The listeners, as the runtime watches them.
struct Doors {
    unix: UnixListener,
    operator: UnixListener,
    network: Vec<(TcpListener, Option<&'static Tls>)>,
}

impl Doors {
    fn open(home: &Home, Listeners { unix, operator, tls, tcp }: Listeners) -> Result<Self, Fault> {
        let (context, mut network) = ("cannot watch a listener", Vec::new());
        if let Some(listener) = tcp {
            network.push((TcpListener::from_std(listener).or_passing(context)?, None));
        }
        if let Some(listener) = tls {
            let tls: &Tls = Box::leak(Box::new(Tls::new(Handshakes::load(home)?)));
            network.push((TcpListener::from_std(listener).or_passing(context)?, Some(tls)));
        }
        let [unix, operator] = [unix, operator].map(|listener| UnixListener::from_std(listener).or_passing(context));
        Ok(Self { unix: unix?, operator: operator?, network })
    }
}

/// Runs the gate until an orderly stop or a fault.
pub fn serve(home: &Home, setting: Setting) -> Result<(), Fault> {
    let listeners = Listeners::inherit(home, &setting.law.listen)?;
    let streams = setting.law.outward().next().map(|_| join_outbound(home)).transpose()?;
    // A stream takes a descriptor besides its connection's.
    let descriptors =
        raise_descriptor_limit()?.saturating_sub(OWN_DESCRIPTORS_MAX) / (1 + u64::from(streams.is_some()));
    let connections =
        Connections::new(CONNECTIONS_MAX.min(descriptors as usize), setting.law.listen.addresses().next().is_some());
    pawl_stage::reuse_large_blocks();
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(PARSER_THREADS_MAX).build();
    let runtime = runtime.or_passing("cannot start a runtime")?;
    let _entered = runtime.enter();
    let doors = Doors::open(home, listeners)?;
    let stop = signal(SignalKind::terminate()).or_passing("cannot listen for SIGTERM")?;
    let links = Links {
        shield: AsyncLink::new(join(home, Socket::Shield)?, NOTHING)?,
        membrane: AsyncLink::new(join(home, Socket::Verdict)?, MEMBRANE_TO_GATE)?,
        actuator: AsyncLink::new(join(home, Socket::Parcel)?, ACTUATOR_TO_GATE)?,
    };
    let room = Room::open(home, &setting.law)?;
    let mut policy = policy();
    policy.syscalls.extend(streams.iter().flat_map(|_| STREAM_SYSCALLS));
    let (confined, setting) = (confine(policy)?, &*Box::leak(Box::new(setting)));
    let ended = LocalSet::new().block_on(&runtime, async {
        let (law, pipeline) = (&setting.law, Pipeline::greet(setting, links).await?);
        let quotas = Box::leak(Box::new(Quotas::new(law)));
        let gate =
            Gate { law, key: &setting.key, pipeline, quotas, connections, room, notices: Notices::default(), streams };
        work(&confined, Box::leak(Box::new(gate)), doors, stop).await
    });
    runtime.shutdown_background();
    ended
}

fn join_outbound(home: &Home) -> Result<Channel, Fault> {
    let link = join(home, Socket::Streams)?;
    link.set_nonblocking(true).or_passing("cannot set up a link")?;
    Ok(OwnedFd::from(link).into())
}

async fn work(_: &Confined, gate: &'static Gate, doors: Doors, mut stop: Signal) -> Result<(), Fault> {
    announce_ready()?;
    spawn_local(gate.connections.enforce_deadlines());
    let mut acceptors =
        vec![spawn_local(accept(gate, doors.unix)), spawn_local(operators::accept(gate, doors.operator))];
    acceptors
        .extend(doors.network.into_iter().map(|(listener, tls)| spawn_local(network::accept(gate, listener, tls))));
    spawn_local(async move {
        stop.recv().await;
        // Later connections queue on the sockets, for the next start.
        acceptors.iter().for_each(|acceptor| acceptor.abort());
        wait_while(gate, |step| !matches!(step, Step::Idle | Step::Waiting)).await;
        gate.streams.iter().for_each(|link| drop(link.send(&STOP_NOTICE, &[])));
        gate.pipeline.close();
    });
    spawn_local(gate.pipeline.drive()).await.or_passing("the pipeline's task ended")??;
    wait_while(gate, |step| matches!(step, Step::InFlight | Step::Streaming | Step::Writing)).await;
    Ok(())
}

async fn accept(gate: &'static Gate, listener: UnixListener) {
    loop {
        match listener
            .accept()
            .await
            .and_then(|(stream, _)| Ok((stream.peer_cred()?.uid(), Stream::new(stream.into_std()?)?)))
        {
            Ok((uid, stream)) => gate.connections.open(Owner::User(uid), |entry| {
                spawn_local(Connection::new(gate, Peer::User(uid), entry).serve(stream)).abort_handle()
            }),
            Err(_) => sleep(PAUSE).await,
        }
    }
}

async fn wait_while(gate: &Gate, is_busy: fn(Step) -> bool) {
    let _ = timeout(STOP_GRACE, async {
        while gate.connections.any(is_busy) {
            sleep(PAUSE).await;
        }
    })
    .await;
}
