//! Links for the stages that run on one thread. A pending write never stops a read.

use crate::{Fault, Inbox, OrFault};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use pawl_abi::bounds::IN_FLIGHT_MAX;
use pawl_abi::wire::{Engaged, Offer, Protocol};
use std::io::{ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

/// Twice what an honest gate can make any link queue.
const OUTBOX_BYTES_MAX: usize = 2 * IN_FLIGHT_MAX * (size_of::<Offer>() + size_of::<Engaged>());

/// A connection to another stage, with a queue each way.
pub struct Link {
    socket: UnixStream,
    /// What has arrived.
    pub inbox: Inbox,
    /// What is to be sent.
    pub outbox: Vec<u8>,
}

impl Link {
    /// A link on which the peer may send what `protocol` lists.
    pub fn new(socket: UnixStream, protocol: Protocol) -> Result<Self, Fault> {
        socket.set_nonblocking(true).or_passing("cannot set up a link")?;
        Ok(Self { socket, inbox: Inbox::new(protocol), outbox: Vec::new() })
    }

    /// Sends as much as the socket takes now.
    pub fn flush(&mut self) -> Result<(), Fault> {
        if self.outbox.is_empty() {
            return Ok(());
        }
        match self.socket.write(&self.outbox) {
            Ok(sent) => drop(self.outbox.drain(..sent)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(_) => return Err(Fault::LinkBroken),
        }
        if self.outbox.len() > OUTBOX_BYTES_MAX {
            return Err(Fault::protocol("more records in flight than the bound"));
        }
        Ok(())
    }

    fn receive(&mut self) -> Result<(), Fault> {
        let read = self.socket.read(self.inbox.space());
        self.inbox.filled(read)
    }
}

/// Flushes the links in order, sleeps until one can move, and reads what has come.
pub fn exchange<const N: usize>(mut links: [&mut Link; N]) -> Result<(), Fault> {
    links.iter_mut().try_for_each(|link| link.flush())?;
    wait(links)
}

/// Sleeps until one of the links can move, and reads what has come. It sends nothing.
pub fn wait<const N: usize>(links: [&mut Link; N]) -> Result<(), Fault> {
    let mut sockets = links.each_ref().map(|link| {
        let writing = if link.outbox.is_empty() { PollFlags::empty() } else { PollFlags::POLLOUT };
        PollFd::new(link.socket.as_fd(), PollFlags::POLLIN | writing)
    });
    match poll(&mut sockets, PollTimeout::NONE) {
        Err(Errno::EINTR) => return Ok(()),
        other => other.or_passing("cannot wait on the links")?,
    };
    let readable =
        sockets.map(|socket| socket.revents().is_none_or(|events| !(events - PollFlags::POLLOUT).is_empty()));
    links.into_iter().zip(readable).filter(|(_, readable)| *readable).try_for_each(|(link, _)| link.receive())
}

/// After passing on a `Close`: holds the links open until another stage leaves, so that none takes it for a crash.
pub fn linger<const N: usize>(mut links: [&mut Link; N]) {
    while exchange(links.each_mut().map(|link| &mut **link)).is_ok() {}
}
