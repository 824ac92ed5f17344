//! The membrane's process: one link in, two out, and the refusal log.

use crate::held::release;
use crate::machine::{Machine, Outputs};
use crate::refusal_log::{RefusalLog, Ring};
use pawl_abi::wire::{COMPOSER_TO_MEMBRANE, NOTHING};
use pawl_stage::confine::{Confined, Policy, Syscall, confine, syscalls};
use pawl_stage::link::{Link, linger, wait};
use pawl_stage::socket::{Awaited, join};
use pawl_stage::{Fault, Home, OrFault, Setting, Socket, announce_ready, now_us, share_a_core};

/// All that the membrane can do once it is confined. Its one file is open by then.
pub fn policy() -> Policy {
    use syscalls::{NO_FILES, POLL, PROCESS, SOCKETS, THREADS};
    Policy::calling(&[
        PROCESS,
        SOCKETS,
        POLL,
        THREADS,
        NO_FILES,
        &[Syscall::any(libc::SYS_pwrite64, "the refusal log")],
    ])
}

/// Runs the membrane until an orderly stop or a fault.
pub fn serve(home: &Home, setting: Setting) -> Result<(), Fault> {
    let egress = Link::new(join(home, Socket::Egress)?, NOTHING)?;
    let path = home.refusal_log();
    let ring =
        Ring::open(&path).inspect_err(|error| tracing::warn!("refusals go unrecorded until {path:?} opens: {error}"));
    let (composer, gate) = (Awaited::listen(home, Socket::Membrane)?, Awaited::listen(home, Socket::Verdict)?);
    share_a_core();
    announce_ready()?;
    let composer = Link::new(composer.accept()?, COMPOSER_TO_MEMBRANE)?;
    let gate = Link::new(gate.accept()?, NOTHING)?;
    work(&confine(policy())?, Machine::new(setting), ring.ok(), [composer, egress, gate])
}

fn work(
    _: &Confined,
    mut machine: Machine,
    ring: Option<Ring>,
    [mut composer, mut egress, mut gate]: [Link; 3],
) -> Result<(), Fault> {
    let log = ring.map(RefusalLog::start).transpose().or_passing("cannot start the refusal log's thread")?;
    let (mut refusals, mut held) = (Vec::new(), Vec::new());
    while !composer.inbox.is_closed() {
        wait([&mut egress, &mut gate, &mut composer])?;
        egress.inbox.take()?;
        gate.inbox.take()?;
        let (now_us, mut out) =
            (now_us(), Outputs { egress: &mut egress.outbox, gate: &mut held, refusals: &mut refusals });
        while let Some(item) = composer.inbox.take()? {
            machine.take(item, now_us, &mut out)?;
        }
        egress.flush()?;
        release(&mut held, &egress.outbox, &mut gate.outbox)?;
        gate.flush()?;
        log.iter().for_each(|log| log.record(&refusals));
        refusals.clear();
    }
    drop(log);
    linger([&mut egress, &mut gate, &mut composer]);
    Ok(())
}
