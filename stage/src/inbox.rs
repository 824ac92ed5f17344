//! The receiving half of a link: bytes in, permitted records out. It does no I/O.

use crate::Fault;
use pawl_abi::item::{self, Item, PREFIX_BYTES};
use pawl_abi::wire::{Phase, Protocol};

/// The usual size of the buffer, and so of one read. It holds a batch of several hundred records.
const BUFFER_BYTES: usize = 256 << 10;

/// Splits a link's bytes into records, and holds each against the link's protocol before waiting for its body.
pub struct Inbox {
    protocol: Protocol,
    phase: Phase,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// The size of the permitted record that has not all arrived.
    awaited_bytes: usize,
}

impl Inbox {
    /// An inbox for a new link.
    pub fn new(protocol: Protocol) -> Self {
        Self { protocol, phase: Phase::New, buffer: vec![0; BUFFER_BYTES], start: 0, end: 0, awaited_bytes: 0 }
    }

    /// Whether the peer has sent its last record.
    pub fn is_closed(&self) -> bool {
        self.phase == Phase::Closed
    }

    /// Where to read into. Take every whole record first, and there is always room.
    pub fn space(&mut self) -> &mut [u8] {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        let wanted = BUFFER_BYTES.max(self.awaited_bytes).max(self.end);
        if wanted != self.buffer.len() {
            self.buffer.resize(wanted, 0);
            self.buffer.shrink_to_fit();
        }
        self.buffer.split_at_mut(self.end).1
    }

    /// Takes the result of a read into [`Inbox::space`]. One that would block brings nothing, and the end of the stream
    /// breaks the link.
    pub fn filled(&mut self, read: std::io::Result<usize>) -> Result<(), Fault> {
        match read {
            Ok(bytes @ 1..) => self.end += bytes,
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {}
            _ => return Err(Fault::LinkBroken),
        }
        Ok(())
    }

    /// The next record, if all of it has arrived.
    pub fn take(&mut self) -> Result<Option<Item<'_>>, Fault> {
        let mut unread = self.buffer.get(self.start..self.end).unwrap_or_default();
        let Some((kind, length)) = item::prefix(unread) else { return Ok(None) };
        let mut rows = self.protocol.iter();
        let Some((_, _, next)) =
            rows.find(|(phase, shape, _)| *phase == self.phase && shape.kind == kind && shape.allows(length))
        else {
            return Err(Fault::protocol(format_args!(
                "a record of kind {kind} and {length} bytes in phase {:?}",
                self.phase
            )));
        };
        let item = Item::take(&mut unread);
        self.awaited_bytes = PREFIX_BYTES + length;
        if item.is_some() {
            (self.phase, self.start, self.awaited_bytes) = (*next, self.start + self.awaited_bytes, 0);
        }
        Ok(item)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pawl_abi::item::Fixed;
    use pawl_abi::wire::*;

    const PROTOCOLS: [Protocol; 14] = [
        ACTUATOR_TO_PLUGINS,
        PLUGINS_TO_ACTUATOR,
        OPERATOR_TO_GATE,
        GATE_TO_OPERATOR,
        GATE_TO_SHIELD,
        SHIELD_TO_COMPOSER,
        COMPOSER_TO_SHIELD,
        COMPOSER_TO_MEMBRANE,
        MEMBRANE_TO_GATE,
        GATE_TO_ACTUATOR,
        ACTUATOR_TO_GATE,
        ACTUATOR_TO_WORKER,
        WORKER_TO_ACTUATOR,
        NOTHING,
    ];

    fn feed(inbox: &mut Inbox, bytes: &[u8]) {
        inbox.space()[..bytes.len()].copy_from_slice(bytes);
        inbox.filled(Ok(bytes.len())).unwrap();
    }

    fn prefix(kind: u32, length: usize) -> Vec<u8> {
        [kind.to_le_bytes(), (length as u32).to_le_bytes()].concat()
    }

    #[test]
    fn every_link_takes_only_what_its_table_lists() {
        let shapes = PROTOCOLS.iter().flat_map(|protocol| protocol.iter().map(|(_, shape, _)| *shape));
        for (protocol, shape) in
            PROTOCOLS.iter().flat_map(|protocol| shapes.clone().map(move |shape| (protocol, shape)))
        {
            for phase in [Phase::New, Phase::Greeted, Phase::Ready, Phase::Closed] {
                let mut inbox = Inbox { phase, ..Inbox::new(protocol) };
                feed(&mut inbox, &[prefix(shape.kind, shape.fixed_bytes), vec![0; shape.fixed_bytes]].concat());
                let reached = inbox.take().is_ok_and(|item| item.is_some()).then_some(inbox.phase);
                let listed = protocol.iter().find(|row| (row.0, row.1) == (phase, shape)).map(|row| row.2);
                assert_eq!(reached, listed, "{} in {phase:?}", shape.name);
            }
        }
    }

    #[test]
    fn a_wrong_length_is_fatal_before_its_body_arrives() {
        let longest = Parcel::SHAPE.fixed_bytes + Parcel::SHAPE.tail_bytes_max;
        for (length, is_allowed) in [(Parcel::SHAPE.fixed_bytes - 1, false), (longest, true), (longest + 1, false)] {
            let mut inbox = Inbox { phase: Phase::Ready, ..Inbox::new(GATE_TO_ACTUATOR) };
            feed(&mut inbox, &prefix(Parcel::SHAPE.kind, length));
            assert_eq!(inbox.take().is_ok(), is_allowed);
        }
    }

    #[test]
    fn records_survive_any_split_and_the_buffer_shrinks_again() {
        let tails = [vec![1; 3], vec![2; 2 * BUFFER_BYTES], vec![3; 5]];
        let mut stream = Vec::new();
        tails.iter().for_each(|tail| item::put(&mut stream, &Outcome { ticket: 1, effect_id: [0; 16] }, &[tail]));
        for step in [1, 7, 4096, usize::MAX] {
            let mut inbox = Inbox { phase: Phase::Ready, ..Inbox::new(ACTUATOR_TO_GATE) };
            let (mut rest, mut taken) = (stream.as_slice(), Vec::new());
            while !rest.is_empty() {
                let bytes = step.min(rest.len()).min(inbox.space().len());
                feed(&mut inbox, rest.split_off(..bytes).unwrap());
                while let Some(item) = inbox.take().unwrap() {
                    taken.push(item.with_tail::<Outcome>().unwrap().1.to_vec());
                }
            }
            assert!(taken == tails);
            assert_eq!(inbox.space().len(), BUFFER_BYTES);
        }
    }
}
