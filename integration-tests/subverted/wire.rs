//! A stand-in's end of a link. Every call waits until it is done.

use crate::harness::*;
use pawl_abi::item::{Fixed, Item, put};
use pawl_abi::wire::{Hello, Protocol};
use pawl_stage::{Inbox, Socket, socket};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};

pub struct Wire {
    stream: UnixStream,
    inbox: Inbox,
}

pub fn listen(deployment: &Deployment, socket: Socket) -> UnixListener {
    let listener = socket::listen(&deployment.home.socket(socket), 0o600).unwrap();
    listener.set_nonblocking(true).unwrap();
    listener
}

impl Wire {
    fn new(stream: UnixStream, protocol: Protocol) -> Self {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self { stream, inbox: Inbox::new(protocol) }
    }

    pub fn join(deployment: &Deployment, socket: Socket, protocol: Protocol) -> Self {
        Self::new(socket::connect(&deployment.home.socket(socket)).unwrap(), protocol)
    }

    pub fn accept(listener: &UnixListener, protocol: Protocol) -> Self {
        let mut accepted = None;
        eventually("a stage connects", || {
            accepted = listener.accept().ok();
            accepted.is_some()
        });
        Self::new(accepted.unwrap().0, protocol)
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.stream.write_all(bytes).unwrap();
    }

    pub fn send_with_tail(&mut self, record: &impl Fixed, tail: &[u8]) {
        let mut bytes = Vec::new();
        put(&mut bytes, record, &[tail]);
        self.send_bytes(&bytes);
    }

    pub fn send(&mut self, record: &impl Fixed) {
        self.send_with_tail(record, &[]);
    }

    pub fn pass_on(&mut self, item: Item<'_>) {
        let mut bytes = Vec::new();
        item.pass_on(&mut bytes);
        self.send_bytes(&bytes);
    }

    /// What `read` makes of the next record, or `None` if the peer has gone.
    pub fn receive_with<T>(&mut self, read: impl FnOnce(Item<'_>) -> T) -> Option<T> {
        loop {
            if let Some(item) = self.inbox.take().unwrap() {
                return Some(read(item));
            }
            let arrived = self.stream.read(self.inbox.space());
            assert!(!arrived.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock), "the peer is silent");
            self.inbox.filled(arrived).ok()?;
        }
    }

    /// The next record, which must come and be a `T`.
    #[track_caller]
    pub fn receive<T: Fixed>(&mut self) -> T {
        self.receive_with(|item| item.get().ok_or(item.kind)).unwrap().unwrap()
    }

    /// Waits for the `Hello`, and hands each record that precedes it to `before`.
    pub fn hello(&mut self, mut before: impl FnMut(Item<'_>)) -> Hello {
        loop {
            if let Ok(hello) = self.receive_with(|item| item.get().ok_or_else(|| before(item))).unwrap() {
                return hello;
            }
        }
    }
}
