use super::*;
use crate::Fault;
use pawl_abi::item;
use pawl_abi::wire::Accept;
use std::fs;
use std::path::Path;
use tempfile::TempDir;

const DEPLOYMENT: [u8; 32] = [7; 32];
const SMALL: Format = Format { segment_bytes: 300, ..FRAME_LOG };
const OPENING_END: usize = 48 + BATCH_BYTES;
const BATCH_BYTES: usize = 72 + 16 + 32;

fn record(ticket: u64) -> Vec<u8> {
    item::encode(&Accept { ticket })
}

fn store(folder: &Path, format: &'static Format) -> Store {
    Store { disk: Arc::new(RealDisk), folder: folder.to_owned(), format, deployment: DEPLOYMENT }
}

fn open(folder: &Path, format: &'static Format) -> Result<(Recovered, Vec<u64>), Fault> {
    let mut tickets = Vec::new();
    let recovered = store(folder, format).recover(|item| {
        tickets.push(item.get::<Accept>().ok_or("not a test record")?.ticket);
        Ok(())
    })?;
    Ok((recovered, tickets))
}

/// A journal of the batches 0 to 3, of which those in `synced` were synced before the next was written.
fn written(synced: &[u64]) -> (TempDir, std::path::PathBuf) {
    let folder = TempDir::new().unwrap();
    store(folder.path(), &SMALL).create(0, &record(0)).unwrap();
    let (mut journal, _) = open(folder.path(), &SMALL).unwrap().0.resume().unwrap();
    for ticket in 1..=3 {
        journal.append(0, &record(ticket)).unwrap();
        if synced.contains(&ticket) {
            journal.sync().unwrap();
        }
    }
    let path = Segment::numbered(folder.path(), &SMALL, 1).path;
    (folder, path)
}

fn change(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn refusal(folder: &Path) -> String {
    match open(folder, &SMALL) {
        Err(Fault::Lasting(message)) => message,
        other => panic!("expected a lasting fault, got {:?}", other.map(|(_, tickets)| tickets)),
    }
}

#[test]
fn whole_batches_are_replayed() {
    let (folder, _) = written(&[]);
    let (recovered, tickets) = open(folder.path(), &SMALL).unwrap();
    assert_eq!((recovered.is_torn(), tickets), (false, vec![0, 1, 2, 3]));
}

#[test]
fn a_last_batch_cut_at_any_byte_is_set_aside_and_writing_goes_on() {
    for kept in 1..BATCH_BYTES {
        let (folder, path) = written(&[1, 2]);
        change(&path, |bytes| bytes.truncate(OPENING_END + 2 * BATCH_BYTES + kept));
        let before = fs::read(&path).unwrap();
        let (recovered, tickets) = open(folder.path(), &SMALL).unwrap();
        assert_eq!((tickets, fs::read(&path).unwrap()), (vec![0, 1, 2], before.clone()), "opening changes nothing");

        let (mut journal, set_aside) = recovered.resume().unwrap();
        let name = format!("set-aside-{}", blake3::Hash::from_bytes(set_aside.unwrap().digest));
        assert!(before[OPENING_END + 2 * BATCH_BYTES..].starts_with(&fs::read(folder.path().join(name)).unwrap()));
        journal.append(0, &record(9)).unwrap();
        drop(journal);
        assert_eq!(open(folder.path(), &SMALL).unwrap().1, [0, 1, 2, 9]);
    }
}

#[test]
fn a_lost_write_is_a_crash_only_if_it_was_never_synced() {
    let lose_second = |bytes: &mut Vec<u8>| bytes[OPENING_END + BATCH_BYTES..][..BATCH_BYTES].fill(0);
    let (folder, path) = written(&[1]);
    change(&path, lose_second);
    let (recovered, tickets) = open(folder.path(), &SMALL).unwrap();
    assert_eq!((recovered.is_torn(), tickets), (true, vec![0, 1]));

    let (folder, path) = written(&[1, 2]);
    change(&path, lose_second);
    assert!(refusal(folder.path()).contains("had reached the disk"));
}

#[test]
fn any_changed_byte_before_the_last_batch_stops_the_start() {
    let (folder, path) = written(&[1, 2]);
    change(&path, |bytes| bytes.truncate(OPENING_END + 3 * BATCH_BYTES));
    for at in 0..OPENING_END + 2 * BATCH_BYTES {
        change(&path, |bytes| bytes[at] ^= 0x10);
        assert!(refusal(folder.path()).contains("damaged"), "byte {at}");
        change(&path, |bytes| bytes[at] ^= 0x10);
    }
}

#[test]
fn a_removed_batch_stops_the_start() {
    let (folder, path) = written(&[]);
    change(&path, |bytes| drop(bytes.drain(OPENING_END..OPENING_END + BATCH_BYTES)));
    assert!(refusal(folder.path()).contains("does not follow"));
}

#[test]
fn a_missing_or_foreign_journal_stops_the_start_and_none_is_overwritten() {
    let folder = TempDir::new().unwrap();
    assert!(refusal(&folder.path().join("none")).contains("is missing"));
    assert!(refusal(folder.path()).contains("is missing"));
    Store { deployment: [8; 32], ..store(folder.path(), &SMALL) }.create(0, &record(0)).unwrap();
    assert!(refusal(folder.path()).contains("another deployment"));
    assert!(store(folder.path(), &SMALL).create(0, &record(0)).is_err());
}

#[test]
fn the_chain_runs_on_across_segments_and_a_start_reads_only_the_last() {
    const FORGETFUL: Format = Format { keeps_history: false, ..SMALL };
    for (format, numbers) in [(&SMALL, vec![1, 2]), (&FORGETFUL, vec![2])] {
        let (folder, _) = written(&[]);
        let (mut journal, _) = open(folder.path(), format).unwrap().0.resume().unwrap();
        assert!(journal.is_full() && is_being_written(folder.path()));
        let head = journal.head();
        journal.roll(0, &record(4)).unwrap();
        assert!(!journal.is_full());
        drop(journal);

        let segments = segments(folder.path(), format).unwrap();
        assert_eq!(segments.iter().map(|segment| segment.number).collect::<Vec<_>>(), numbers);
        let mut last = SegmentReader::open(&segments.last().unwrap().path, format).unwrap();
        assert_eq!(last.next_batch().unwrap().unwrap().before(), head);
        assert!(!is_being_written(folder.path()));
        assert_eq!(open(folder.path(), format).unwrap().1, [4]);
    }
}

#[test]
fn a_reader_at_the_end_sees_what_is_written_next() {
    let (folder, path) = written(&[]);
    let (mut journal, _) = open(folder.path(), &SMALL).unwrap().0.resume().unwrap();
    let mut reader = SegmentReader::open(&path, &SMALL).unwrap();
    while reader.next_batch().unwrap().is_some() {}
    assert_eq!(reader.tail().unwrap(), Tail::Empty);
    journal.append(0, &record(4)).unwrap();
    assert_eq!(reader.tail().unwrap(), Tail::Grown);
    assert_eq!(reader.next_batch().unwrap().unwrap().after(), journal.head());
}
