//! From a fuzzer's input to a journal on disk whose hashes, checksums and signatures are right.
//!
//! The input is a byte that numbers the first segment, then records. A few kinds that no journal has are orders.

use crate::laws::{FIRST, SECOND, SIGNER, with_checksum};
use ed25519_dalek::Signer;
use pawl_abi::disk::{Checkpoint, LoggedLaw, checkpoint_message};
use pawl_abi::item::{Fixed, Item, items, put};
use pawl_stage::Home;
use pawl_stage::journal::{Head, Segment, Store};
use std::sync::LazyLock;
use std::{env, fs};
use zerocopy::IntoBytes;

/// Ends the batch. Its body is XORed into the batch's header before that is hashed.
const END_BATCH: u32 = 1;
/// Ends the segment. Its body is XORed into the file, from the end backwards.
const END_SEGMENT: u32 = 2;
/// Its body goes into the file as it is.
const RAW_BYTES: u32 = 3;
const SEGMENTS_MAX: u64 = 4;

/// Where the journals are written.
pub static HOME: LazyLock<Home> = LazyLock::new(|| {
    let home = Home::new(env::var("PAWL_FUZZ_SCRATCH").expect("PAWL_FUZZ_SCRATCH must name a folder"));
    [home.ledger(), home.frames()].iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
    home
});

/// The input that gives these segments, each a list of batches.
pub fn input(first_segment: u8, segments: &[&[Vec<u8>]]) -> Vec<u8> {
    let mut input = vec![first_segment - 1];
    for batches in segments {
        for batch in *batches {
            for item in items(batch) {
                let law = [&*FIRST, &*SECOND].iter().position(|law| law.file() == item.body).map(|at| [at as u8]);
                Item { body: law.as_ref().map_or(item.body, |law| law), ..item }.pass_on(&mut input);
            }
            Item { kind: END_BATCH, body: &[] }.pass_on(&mut input);
        }
        Item { kind: END_SEGMENT, body: &[] }.pass_on(&mut input);
    }
    input
}

/// `input`, with a last segment that ends as a crash leaves it.
pub fn torn(mut input: Vec<u8>) -> Vec<u8> {
    input.truncate(input.len() - 8);
    Item { kind: RAW_BYTES, body: b"PWLB\x10\0\0\0\x09\0\0\0" }.pass_on(&mut input);
    Item { kind: END_SEGMENT, body: &[0; 4] }.pass_on(&mut input);
    input
}

/// Replaces the journal in `store` with the one that `input` describes.
pub fn write(store: &Store, input: &[u8]) {
    fs::read_dir(&store.folder).unwrap().for_each(|entry| fs::remove_file(entry.unwrap().path()).unwrap());
    let Some((first, orders)) = input.split_first() else { return };
    let mut number = u64::from(first % 2) + 1;
    let archived = Head { batches: 9, records: 30, hash: [9; 32] };
    let mut head = if number == 1 { Head::default() } else { archived };
    let header = [&store.format.magic, store.format.version.as_bytes(), &store.deployment].concat();
    let (mut file, mut records) = (header.clone(), Vec::new());
    for item in items(orders) {
        match item.kind {
            END_BATCH => head = end_batch(&mut file, head, &std::mem::take(&mut records), item.body),
            END_SEGMENT if number <= SEGMENTS_MAX => {
                file.iter_mut().rev().zip(item.body).for_each(|(byte, mask)| *byte ^= mask);
                fs::write(Segment::numbered(&store.folder, store.format, number).path, &file).unwrap();
                (file, number) = (header.clone(), number + 1);
            }
            RAW_BYTES => file.extend_from_slice(item.body),
            _ => add_record(&mut records, head, item),
        }
    }
}

/// A law is one byte that picks a known one, or its JSON. A checkpoint that starts with a zero is signed.
fn add_record(records: &mut Vec<u8>, head: Head, item: Item<'_>) {
    match item.body {
        [0] if item.kind == LoggedLaw::SHAPE.kind => put(records, &LoggedLaw {}, &[FIRST.file()]),
        [1] if item.kind == LoggedLaw::SHAPE.kind => put(records, &LoggedLaw {}, &[SECOND.file()]),
        json if item.kind == LoggedLaw::SHAPE.kind => put(records, &LoggedLaw {}, &[&with_checksum(json)]),
        [0, ..] if item.kind == Checkpoint::SHAPE.kind => {
            let signature = SIGNER.sign(&checkpoint_message(head.batches, time_us(head), &head.hash)).to_bytes();
            put(records, &Checkpoint { signature }, &[]);
        }
        _ => item.pass_on(records),
    }
}

fn time_us(head: Head) -> u64 {
    1_700_000_000_000_000 + head.batches
}

fn end_batch(file: &mut Vec<u8>, head: Head, records: &[u8], header_mask: &[u8]) -> Head {
    let numbers = [head.batches, head.batches, head.records, time_us(head)];
    let mut batch = [b"PWLB", (records.len() as u32).as_bytes(), numbers.as_bytes(), &head.hash].concat();
    batch.iter_mut().zip(header_mask).for_each(|(byte, mask)| *byte ^= mask);
    batch.extend_from_slice(records);
    let hash = blake3::keyed_hash(&FIRST.deployment, &batch).into();
    file.extend(batch.into_iter().chain(hash));
    Head { batches: head.batches + 1, records: head.records + items(records).count() as u64, hash }
}

/// The records of the last segment, and whether a crash left part of a batch, unless a start would be refused.
pub fn recover(store: &Store) -> Option<(Vec<u8>, bool)> {
    let mut records = Vec::new();
    let recovered = store.clone().recover(|item| {
        item.pass_on(&mut records);
        Ok(())
    });
    Some((records, recovered.ok()?.is_torn()))
}
