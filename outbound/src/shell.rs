//! The outbound process: its link to the actuator, a task for each order, and a thread that hears the gate.

use crate::mcp::Sessions;
use crate::service::{self, Service};
use crate::streams::Streams;
use foldhash::HashMap;
use libc::*;
use pawl_abi::bounds::EFFECT_TIME_MAX;
use pawl_abi::item::put;
use pawl_abi::wire::{ACTUATOR_TO_OUTBOUND, Begin, Done, Hire, Order, STOP_NOTICE, Secrets};
use pawl_actuator::Performed;
use pawl_law::kinds::Effect;
use pawl_law::{DNS_PORT, Law, Worker};
use pawl_stage::async_link::AsyncLink;
use pawl_stage::channel::Channel;
use pawl_stage::confine::Argument::Is;
use pawl_stage::confine::{Confined, Policy, Syscall, confine, shed_privileges, syscalls};
use pawl_stage::socket::Awaited;
use pawl_stage::{Fault, Home, OrFault, Socket, announce_ready, raise_descriptor_limit};
use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::sleep;

const OWN_SYSCALLS: &[Syscall] = &[
    Syscall::when(SYS_socket, &[Is(0, AF_INET)], "connections and name servers"),
    Syscall::when(SYS_socket, &[Is(0, AF_INET6)], "connections and name servers"),
    Syscall::any(SYS_connect, "connections"),
    Syscall::any(SYS_bind, "a port for a name server's answer"),
    Syscall::any(SYS_sendto, "a question to a name server"),
    Syscall::any(SYS_writev, "requests"),
    Syscall::any(SYS_getsockopt, "whether a connection was made, and the gate's user"),
    Syscall::when(SYS_setsockopt, &[Is(1, IPPROTO_TCP), Is(2, TCP_NODELAY)], "connections"),
    Syscall::any(SYS_getsockname, "the pool notes a connection's two ends"),
    Syscall::any(SYS_getpeername, "the pool notes a connection's two ends"),
    Syscall::when(SYS_fcntl, &[Is(1, F_GETFL)], "sockets that do not block"),
    Syscall::when(SYS_fcntl, &[Is(1, F_SETFL)], "sockets that do not block"),
    Syscall::when(SYS_ioctl, &[Is(1, FIONBIO as i32)], "sockets that do not block"),
    Syscall::any(SYS_accept4, "the gate's link"),
    Syscall::any(SYS_recvmsg, "a socket for each stream"),
];

/// All that it can do under `law` once it is confined.
pub(crate) fn policy(law: &Law) -> Policy {
    use syscalls::{NO_FILES, PROCESS, SOCKETS, THREADS, TOKIO};
    let name_server = law.resolver.map_or(DNS_PORT, |resolver| resolver.port());
    Policy {
        ports: law.outward().map(|(_, route)| route.origin.port).chain([name_server]).collect(),
        ..Policy::calling(&[PROCESS, SOCKETS, THREADS, TOKIO, NO_FILES, OWN_SYSCALLS])
    }
}

/// What the orders' tasks share. It lives as long as the process.
struct Work {
    law: &'static Law,
    services: HashMap<u64, Service>,
    streams: Streams,
    sessions: Sessions,
    /// It has no permits, and is closed when the gate begins to stop.
    stop: Semaphore,
}

/// Runs the process until an orderly stop or a fault.
pub(crate) fn serve(home: &Home) -> Result<(), Fault> {
    shed_privileges()?;
    raise_descriptor_limit()?;
    let (actuator, gate) =
        (Awaited::listen(home, Socket::Worker(Worker::Outbound))?, Awaited::listen(home, Socket::Streams)?);
    announce_ready()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.or_passing("cannot start a runtime")?.block_on(async {
        let mut link = AsyncLink::new(actuator.accept()?, ACTUATOR_TO_OUTBOUND)?;
        let work: &'static Work = Box::leak(Box::new(be_hired(&mut link).await?));
        let confined = confine(policy(work.law))?;
        let runtime = Handle::current();
        std::thread::Builder::new().spawn(move || work.hear(gate, &runtime)).or_passing("cannot start a thread")?;
        put(&mut link.outbox, &Begin {}, &[]);
        work.take_orders(&confined, link).await
    })
}

async fn be_hired(link: &mut AsyncLink) -> Result<Work, Fault> {
    let mut secrets = BTreeMap::new();
    loop {
        link.exchange().await?;
        while let Some(item) = link.inbox.take()? {
            if let Some((Secrets {}, json)) = item.with_tail() {
                secrets = serde_json::from_slice(json).map_err(|_| Fault::protocol("secrets that are not JSON"))?;
            } else if let Some((Hire { .. }, law)) = item.with_tail() {
                let law = &*Box::leak(Box::new(Law::decode(law.to_vec()).or_lasting("cannot use the actuator's law")?));
                let services = service::open(law, &secrets, |_| true).await?;
                let (streams, sessions) = Default::default();
                return Ok(Work { law, services, streams, sessions, stop: Semaphore::new(0) });
            }
        }
    }
}

impl Work {
    /// Takes each stream's socket. It runs until the gate has gone.
    fn hear(&'static self, gate: Awaited, runtime: &Handle) {
        if let Ok(gate) = gate.accept().map(OwnedFd::from).map(Channel::from) {
            while let Ok((name, mut sockets)) = gate.receive() {
                match sockets.pop() {
                    Some(socket) => drop(runtime.spawn(self.streams.carry(name, socket))),
                    None if name == STOP_NOTICE => self.stop.close(),
                    // There was no descriptor to spare for it.
                    None => {}
                }
            }
        }
    }

    async fn take_orders(&'static self, _: &Confined, mut link: AsyncLink) -> Result<(), Fault> {
        let mut running = JoinSet::new();
        while !link.inbox.is_closed() {
            tokio::select! {
                received = link.exchange() => received?,
                Some(ended) = running.join_next() => {
                    let (Order { engagement, room_bytes, .. }, performed) = ended.or_passing("an effect panicked")?;
                    let Performed { status, json } = Performed::fitted(performed, room_bytes as usize);
                    put(&mut link.outbox, &Done { engagement, status: status.code().into() }, &[&json]);
                }
            }
            while let Some(item) = link.inbox.take()? {
                if let Some((order, request)) = item.with_tail::<Order>() {
                    let request = request.to_vec();
                    running.spawn(async move { (order, self.perform(order, request).await) });
                }
            }
        }
        Ok(())
    }

    /// The law is asked once more, since only the request has come.
    async fn perform(&'static self, order: Order, request: Vec<u8>) -> Option<Performed> {
        let action = self.law.interpret_order(&order, &{ request })?;
        let service = self.services.get(&action.domain_id)?;
        let effect = async {
            match action.effect {
                Effect::Https(call) => Some(service.request(call, order.room_bytes as usize, &self.streams).await),
                Effect::Tunnel => Some(service.tunnel(&self.streams).await),
                Effect::Mcp(call) => Some(self.sessions.call(service, order.agent, call).await),
                _ => None,
            }
        };
        let cut_short = async {
            let _ = self.stop.acquire().await;
            sleep(EFFECT_TIME_MAX).await;
        };
        tokio::select! {
            performed = effect => performed,
            () = sleep(service.timeout()) => Some(Performed::timed_out()),
            () = cut_short => Some(Performed::timed_out()),
        }
    }
}
