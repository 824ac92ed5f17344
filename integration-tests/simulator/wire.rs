//! One direction of a link, on which bytes move when the simulator says and as far as it says.

use fastrand::Rng;
use pawl_abi::wire::Protocol;
use pawl_stage::Inbox;
use std::collections::VecDeque;
use std::io::Read;

pub struct Wire {
    /// In the sender's memory. It dies with the sender.
    pub outbox: Vec<u8>,
    /// In the kernel. It outlives the sender.
    pub socket: VecDeque<u8>,
    pub inbox: Inbox,
}

/// Mostly all, but often any part.
fn some_of(bytes: usize, rng: &mut Rng) -> usize {
    if rng.u8(..3) == 0 { rng.usize(..=bytes) } else { bytes }
}

impl Wire {
    pub fn new(protocol: Protocol) -> Self {
        Self { outbox: Vec::new(), socket: VecDeque::new(), inbox: Inbox::new(protocol) }
    }

    pub fn is_empty(&self) -> bool {
        self.outbox.is_empty() && self.socket.is_empty()
    }

    pub fn send(&mut self, rng: &mut Rng) {
        self.socket.extend(self.outbox.drain(..some_of(self.outbox.len(), rng)));
    }

    pub fn receive(&mut self, rng: &mut Rng) {
        let bytes = some_of(self.socket.len(), rng);
        if bytes > 0 {
            let read = self.socket.read(&mut self.inbox.space()[..bytes]);
            self.inbox.filled(read).unwrap();
        }
    }
}

/// A blocking read, as the actuator makes of `egress.sock`: it waits for the sender, and gets a few bytes at a time.
impl Read for Wire {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        if self.socket.is_empty() {
            self.socket.extend(self.outbox.drain(..self.outbox.len().min(21)));
        }
        self.socket.read(buffer)
    }
}
