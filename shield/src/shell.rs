//! The shield's process: two links, and one sync for each batch of answers.

use crate::Machine;
use pawl_abi::wire::{COMPOSER_TO_SHIELD, GATE_TO_SHIELD};
use pawl_stage::confine::{Confined, Policy, confine, syscalls};
use pawl_stage::journal::Store;
use pawl_stage::link::{Link, exchange, linger};
use pawl_stage::socket::{Awaited, join};
use pawl_stage::{Fault, Home, Setting, Socket, announce_ready, now_us, share_a_core};

/// All that the shield can do once it is confined.
pub fn policy(home: &Home) -> Result<Policy, Fault> {
    Policy::calling(&[syscalls::PROCESS, syscalls::SOCKETS, syscalls::POLL, syscalls::JOURNAL]).keeping(&home.ledger())
}

/// Runs the shield until an orderly stop or a fault.
pub fn serve(home: &Home, setting: Setting) -> Result<(), Fault> {
    let machine = Machine::recover(&setting, Store::ledger(home, &setting.law))?;
    let composer = Link::new(join(home, Socket::Composer)?, COMPOSER_TO_SHIELD)?;
    let gate = Awaited::listen(home, Socket::Shield)?;
    share_a_core();
    announce_ready()?;
    let gate = Link::new(gate.accept()?, GATE_TO_SHIELD)?;
    work(&confine(policy(home)?)?, machine, gate, composer)
}

fn work(_: &Confined, mut machine: Machine<'_>, mut gate: Link, mut composer: Link) -> Result<(), Fault> {
    while !machine.has_stopped() {
        exchange([&mut composer, &mut gate])?;
        machine.take(now_us(), &mut gate.inbox, &mut composer.inbox, &mut composer.outbox)?;
        // The composer works on the new offers while the disk works on the debits.
        composer.flush()?;
        machine.commit(now_us(), &mut composer.outbox)?;
    }
    linger([&mut composer, &mut gate]);
    Ok(())
}
