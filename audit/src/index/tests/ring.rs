//! The index mirrors the refusal log.

use super::*;
use pawl_abi::Reason;
use pawl_abi::disk::{RefusalHeader, RefusalSlot};
use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use zerocopy::{FromZeros, IntoBytes};

/// Writes the refusals with these numbers, each of a magnitude that SQLite cannot hold.
fn refuse(forge: &Forge, numbers: Range<u64>, time_us: u64) {
    fs::create_dir_all(forge.home.refusals()).unwrap();
    let ring = File::options().write(true).create(true).truncate(false).open(forge.home.refusal_log()).unwrap();
    ring.write_all_at(RefusalHeader { written: numbers.end, ..RefusalHeader::EMPTY }.as_bytes(), 0).unwrap();
    for sequence in numbers {
        let (claim, reason) = (claim(PAY, u64::MAX), Reason::Magnitude.code());
        let slot = RefusalSlot { sequence, time_us, law_serial: 1, reason, claim, ..RefusalSlot::new_zeroed() };
        ring.write_all_at(slot.as_bytes(), RefusalHeader::offset(sequence)).unwrap();
    }
}

#[test]
fn the_index_holds_the_refusals_that_the_ring_does() {
    let forge = Forge::new(LAW);
    let held = || {
        let sql = "SELECT min(record), count(*), min(time_us) FROM tool_call_ledger WHERE NOT verified";
        caught_up(&forge).read().unwrap().query_row(sql, [], |row| <(u64, u64, u64)>::try_from(row)).unwrap()
    };
    refuse(&forge, 0..3, 1);
    assert_eq!(held(), (0, 3, 1));
    // Begun anew, and already longer.
    refuse(&forge, 0..5, 2);
    assert_eq!(held(), (0, 5, 2));
    assert!(rows(&caught_up(&forge))[0].entry.detail.as_ref().unwrap().contains(&u64::MAX.to_string()));
    refuse(&forge, 5..RefusalHeader::SLOTS + 2, 3);
    assert_eq!(held(), (2, RefusalHeader::SLOTS, 2));
    assert!(warned(&caught_up(&forge)).contains("only the last 65536 refusals"));
}
