//! A stream of records, as a link of each protocol receives it and as either journal holds it.
//!
//! The first byte picks the protocol, the next four set the sizes of the reads, and the rest is the stream.

use pawl_abi::disk::{Clean, LedgerEntry, LedgerRebuilt, LogEntry, LoggedLaw, RecentDebit, RetryCount};
use pawl_abi::item::{Fixed, Item, items, put};
use pawl_abi::oversight::Question;
use pawl_abi::wire::{self, Phase, Protocol};
use pawl_stage::Inbox;

const PROTOCOLS: [Protocol; 8] = [
    wire::GATE_TO_SHIELD,
    wire::SHIELD_TO_COMPOSER,
    wire::COMPOSER_TO_SHIELD,
    wire::COMPOSER_TO_MEMBRANE,
    wire::MEMBRANE_TO_GATE,
    wire::GATE_TO_ACTUATOR,
    wire::ACTUATOR_TO_GATE,
    wire::NOTHING,
];

/// What a receiver makes of a stream.
#[derive(Debug, Default, PartialEq)]
struct Reception {
    records: Vec<(u32, Vec<u8>)>,
    is_fatal: bool,
    is_closed: bool,
}

pub fn seeds() -> Vec<Vec<u8>> {
    let conversations = PROTOCOLS.iter().zip(0..).map(|(protocol, number)| {
        let mut input = vec![number, 0, 6, 40, 255];
        for (_, shape, _) in *protocol {
            let body = vec![1; shape.fixed_bytes + shape.tail_bytes_max.min(5)];
            Item { kind: shape.kind, body: &body }.pass_on(&mut input);
        }
        input
    });
    let bodies = (100..=130).flat_map(|kind| (0..=128).map(move |length| (kind, vec![0; length])));
    let stored = bodies.filter_map(|(kind, mut body)| {
        // An outcome's status.
        body.iter_mut().skip(40).take(1).for_each(|byte| *byte = 1);
        let (item, mut input) = (Item { kind, body: &body }, vec![0; 5]);
        item.pass_on(&mut input);
        (LogEntry::decode(item).is_some() || LedgerEntry::decode(item).is_some()).then_some(input)
    });
    conversations.chain(stored).collect()
}

pub fn check(input: &[u8]) {
    let Some((&[number, ref read_sizes @ ..], stream)) = input.split_first_chunk::<5>() else { return };
    let protocol = PROTOCOLS[usize::from(number) % PROTOCOLS.len()];
    assert_eq!(receive(protocol, stream, read_sizes), expect(protocol, stream));
    for item in items(stream) {
        let mut original = Vec::new();
        item.pass_on(&mut original);
        let (logged, booked) = (LogEntry::decode(item), LedgerEntry::decode(item));
        for encoded in logged.map(encode_logged).into_iter().chain(booked.map(encode_booked)) {
            assert_eq!(encoded, original);
        }
    }
}

fn receive(protocol: Protocol, mut stream: &[u8], read_sizes: &[u8]) -> Reception {
    let (mut inbox, mut reception) = (Inbox::new(protocol), Reception::default());
    let mut read_sizes = read_sizes.iter().map(|&size| usize::from(size) + 1).cycle();
    while !stream.is_empty() && !reception.is_fatal {
        let read = stream.split_off(..read_sizes.next().unwrap().min(stream.len())).unwrap();
        inbox.space()[..read.len()].copy_from_slice(read);
        inbox.filled(Ok(read.len())).unwrap();
        reception.is_fatal = loop {
            match inbox.take() {
                Ok(Some(item)) => reception.records.push((item.kind, item.body.to_vec())),
                other => break other.is_err(),
            }
        };
    }
    Reception { is_closed: inbox.is_closed(), ..reception }
}

/// The protocol's table, applied to the whole stream at once.
fn expect(protocol: Protocol, mut stream: &[u8]) -> Reception {
    let (mut phase, mut reception) = (Phase::New, Reception::default());
    while let Some(prefix) = stream.split_off(..8) {
        let [kind, length] = [0, 4].map(|at| u32::from_le_bytes(prefix[at..at + 4].try_into().unwrap()));
        let row = protocol.iter().find(|(from, shape, _)| {
            let lengths = shape.fixed_bytes..=shape.fixed_bytes + shape.tail_bytes_max;
            *from == phase && shape.kind == kind && lengths.contains(&(length as usize))
        });
        reception.is_fatal = row.is_none();
        let Some((&(_, _, next), body)) = row.zip(stream.split_off(..length as usize)) else { break };
        reception.records.push((kind, body.to_vec()));
        phase = next;
    }
    Reception { is_closed: phase == Phase::Closed, ..reception }
}

fn encode(fixed: &impl Fixed, tail: &[&[u8]]) -> Vec<u8> {
    let mut bytes = Vec::new();
    put(&mut bytes, fixed, tail);
    bytes
}

fn encode_logged(entry: LogEntry<'_>) -> Vec<u8> {
    match entry {
        LogEntry::Opening(record) => encode(&record, &[]),
        LogEntry::Law(file) => encode(&LoggedLaw {}, &[file]),
        LogEntry::Account(record) => encode(&record, &[]),
        LogEntry::DomainUse(record) => encode(&record, &[]),
        LogEntry::Started(record) => encode(&record, &[]),
        LogEntry::Frame(record, tail) => {
            assert_eq!(
                (tail.summary.len(), tail.turn.len()),
                (record.summary_bytes as usize, record.turn_bytes as usize)
            );
            encode(&record, &[tail.summary.as_bytes(), tail.turn.as_bytes(), tail.payload])
        }
        LogEntry::Outcome(record, status) => {
            assert_eq!(status as u32, record.status);
            encode(&record, &[])
        }
        LogEntry::Forfeit(record) => encode(&record, &[]),
        LogEntry::Checkpoint(record) => encode(&record, &[]),
        LogEntry::SetAside(record) => encode(&record, &[]),
        LogEntry::Mismatch(record, cause) => encode(&record, &[cause.as_bytes()]),
        LogEntry::Retry(record) => encode(&record, &[]),
        LogEntry::RetryCount(count) => encode(&RetryCount { count }, &[]),
        LogEntry::Gap(record) => encode(&record, &[]),
        LogEntry::LedgerRebuilt => encode(&LedgerRebuilt {}, &[]),
        LogEntry::Question(ask, tail) => encode(&Question { ask }, &[tail.turn.as_bytes(), tail.summary.as_bytes()]),
        LogEntry::Ruling(record, _) => encode(&record, &[]),
        LogEntry::Lapse(record, _) => encode(&record, &[]),
        LogEntry::Approval(record) => encode(&record, &[]),
        LogEntry::Restraint(record) => encode(&record, &[]),
        LogEntry::Clean => encode(&Clean {}, &[]),
    }
}

fn encode_booked(entry: LedgerEntry) -> Vec<u8> {
    match entry {
        LedgerEntry::Opening(record) => encode(&record, &[]),
        LedgerEntry::Account(record) => encode(&record, &[]),
        LedgerEntry::DomainUse(record) => encode(&record, &[]),
        LedgerEntry::Recent(debit) => encode(&RecentDebit { debit }, &[]),
        LedgerEntry::Started(record) => encode(&record, &[]),
        LedgerEntry::Debit(record) => encode(&record, &[]),
        LedgerEntry::Revoked(record) => encode(&record, &[]),
        LedgerEntry::Clean => encode(&Clean {}, &[]),
    }
}
