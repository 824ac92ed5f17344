//! The worker's process when it serves the actuator: one link, and a thread for each order.

use crate::command::Commands;
use nix::sys::signal::{SigSet, Signal};
use pawl_abi::bounds::EFFECT_TIME_MAX;
use pawl_abi::item::{encode, put};
use pawl_abi::wire::{ACTUATOR_TO_WORKER, Begin, Done, Hire, Order};
use pawl_actuator::{Allowance, Performed, Roots};
use pawl_law::kinds::{Effect, Kind};
use pawl_law::{Law, Worker};
use pawl_stage::confine::shed_privileges;
use pawl_stage::jail::Spawner;
use pawl_stage::socket::Awaited;
use pawl_stage::{Fault, Home, Inbox, OrFault, Socket, announce_ready, raise_descriptor_limit};
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

/// All that the orders' threads share. It lives as long as the process.
struct Work {
    law: &'static Law,
    roots: Roots<'static>,
    /// Absent if this worker does only file operations.
    commands: Option<Commands>,
    link: Mutex<UnixStream>,
}

fn start(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    std::thread::Builder::new().spawn(work).map(drop)
}

pub(crate) fn serve(home: &Home) -> Result<(), Fault> {
    let mut spawner = Some(Spawner::fork(None)?);
    shed_privileges()?;
    raise_descriptor_limit()?;
    let (worker, awaited) = match home.is_system() {
        true => (Worker::Owner(nix::unistd::geteuid().as_raw()), Awaited::inherit(home)?),
        false => (
            Worker::Own,
            Awaited::listen(home, Socket::Worker(Worker::Own))
                .and_then(|awaited| announce_ready().map(|()| awaited))?,
        ),
    };
    let (mut link, mut inbox, mut work) = (awaited.accept()?, Inbox::new(ACTUATOR_TO_WORKER), None);
    while !inbox.is_closed() {
        let read = link.read(inbox.space());
        inbox.filled(read)?;
        while let Some(item) = inbox.take()? {
            if let Some(((Hire { pass }, law), spawner)) =
                item.with_tail().and_then(|hire| Some((hire, spawner.take()?)))
            {
                work = Some(Work::begin(home, law, worker, pass, spawner, &link)?);
            } else if let Some(((order, request), work)) = item.with_tail().zip(work) {
                let request = request.to_vec();
                if start(move || work.answer(order, work.perform(order, &request))).is_err() {
                    work.answer(order, Some(Performed::failed("not performed: the machine is out of threads")));
                }
            }
        }
    }
    work.and_then(|work| work.commands.as_ref()).inspect(|commands| commands.servers.close());
    Ok(())
}

impl Work {
    fn begin(
        home: &Home,
        law: &[u8],
        worker: Worker,
        pass: [u8; 32],
        spawner: Spawner,
        mut link: &UnixStream,
    ) -> Result<&'static Self, Fault> {
        // From here on, SIGTERM only cuts long commands short. The actuator says when to go.
        let stop = SigSet::from(Signal::SIGTERM);
        stop.thread_block().or_passing("cannot listen for SIGTERM")?;
        let law = &*Box::leak(Box::new(Law::decode(law.to_vec()).or_lasting("cannot use the actuator's law")?));
        pawl_actuator::use_locks(home)
            .or_lasting(format_args!("cannot use {:?}, which `pawl seal` makes", home.jails()))?;
        let work = &*Box::leak(Box::new(Self {
            law,
            roots: Roots::open(law, Some(worker))?,
            commands: Commands::open(home, law, worker, pass, spawner)?,
            link: Mutex::new(link.try_clone().or_passing("cannot set up a link")?),
        }));
        if let Some(commands) = &work.commands {
            let wind_down = move || stop.wait().iter().for_each(|_| commands.wind_down());
            start(wind_down)
                .and(start(|| commands.warm()))
                .and(start(|| commands.spares.expire()))
                .or_passing("cannot start a thread")?;
        }
        link.write_all(&encode(&Begin {})).map(|()| work).map_err(|_| Fault::LinkBroken)
    }

    /// The law is asked once more, since only the request has come.
    fn perform(&self, order: Order, request: &[u8]) -> Option<Performed> {
        let (agent, room_bytes) = (self.law.agent(order.agent)?, order.room_bytes as usize);
        let action = self.law.interpret_order(&order, request)?;
        let (_, domain) = self.law.domain(action.domain_id)?;
        match (&domain.kind, action.effect) {
            (Kind::Command(command), Effect::Command(invocation)) => {
                self.commands.as_ref()?.perform(agent, domain, command, invocation, room_bytes)
            }
            (Kind::Mcp(mcp), Effect::Mcp(call)) => self.commands.as_ref()?.call(agent, domain, mcp.program()?, &call),
            (kind, Effect::Files(op)) => self.roots.perform(
                kind,
                agent,
                &op,
                Allowance { room_bytes, deadline: Instant::now() + EFFECT_TIME_MAX },
            ),
            _ => None,
        }
    }

    fn answer(&self, order: Order, performed: Option<Performed>) {
        let (performed, mut record) = (Performed::fitted(performed, order.room_bytes as usize), Vec::new());
        put(
            &mut record,
            &Done { engagement: order.engagement, status: performed.status.code().into() },
            &[&performed.json],
        );
        // If the actuator has gone, the main thread learns that by reading.
        let _ = self.link.lock().unwrap_or_else(PoisonError::into_inner).write_all(&record);
    }
}
