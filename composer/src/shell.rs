//! The composer's process: two links, and no file.

use crate::machine::Machine;
use pawl_abi::wire::{NOTHING, SHIELD_TO_COMPOSER};
use pawl_stage::confine::{Confined, Policy, confine, syscalls};
use pawl_stage::link::{Link, exchange, linger};
use pawl_stage::socket::{Awaited, join};
use pawl_stage::{Fault, Home, Setting, Socket, announce_ready, share_a_core};

/// All that the composer can do once it is confined.
pub fn policy() -> Policy {
    Policy::calling(&[syscalls::PROCESS, syscalls::SOCKETS, syscalls::POLL])
}

/// Runs the composer until an orderly stop or a fault.
pub fn serve(home: &Home, setting: Setting) -> Result<(), Fault> {
    let membrane = Link::new(join(home, Socket::Membrane)?, NOTHING)?;
    let shield = Awaited::listen(home, Socket::Composer)?;
    share_a_core();
    announce_ready()?;
    let shield = Link::new(shield.accept()?, SHIELD_TO_COMPOSER)?;
    work(&confine(policy())?, Machine::new(setting), shield, membrane)
}

fn work(_: &Confined, mut machine: Machine, mut shield: Link, mut membrane: Link) -> Result<(), Fault> {
    while !shield.inbox.is_closed() {
        // Answers leave first: they are on the way to the disk, and a `Decline` should not trail its refusal.
        exchange([&mut shield, &mut membrane])?;
        membrane.inbox.take()?;
        while let Some(item) = shield.inbox.take()? {
            machine.take(item, &mut shield.outbox, &mut membrane.outbox)?;
        }
    }
    linger([&mut membrane, &mut shield]);
    Ok(())
}
