use super::*;
use crate::testing::*;
use pawl_abi::Reason;
use pawl_abi::disk::RefusalHeader;
use pawl_abi::wire::Label;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use zerocopy::IntoBytes;

const SLOTS: u64 = RefusalHeader::SLOTS;

fn slot(reason: Reason, domain_id: u64, detail: u64) -> RefusalSlot {
    let (reason, claim, label) = (reason.code(), claim(domain_id, 7), Label::new(""));
    RefusalSlot { sequence: 0, time_us: 0, law_serial: 1, reason, detail, claim, label }
}

/// Writes the refusals up to `slots` under a header that counts `written`. The odd ones are another agent's.
fn write(home: &Home, slots: u64, written: u64, dropped: u64) {
    fs::create_dir_all(home.refusals()).unwrap();
    let file = File::create(home.refusal_log()).unwrap();
    file.write_all_at(RefusalHeader { written, dropped, ..RefusalHeader::EMPTY }.as_bytes(), 0).unwrap();
    for sequence in 0..slots {
        let mut slot = RefusalSlot { sequence, ..slot(Reason::Malformed, PAY, 0) };
        slot.claim.agent = sequence as u32 % 2;
        file.write_all_at(slot.as_bytes(), RefusalHeader::offset(sequence)).unwrap();
    }
}

fn numbers(refusals: Vec<Refusal>) -> Vec<u64> {
    refusals.iter().map(|refusal| refusal.sequence).collect()
}

#[test]
fn each_reason_cites_its_line() {
    let law = pawl_law::testing::law(LAW);
    for (reason, domain_id, detail, citation) in [
        (Reason::Capacity, PAY, 3, "law.toml:2: capacity = 10"),
        (Reason::Actions, PAY, 0, "law.toml:3: actions = 4"),
        (Reason::OutsideRoot, FILES, 0, "law.toml:4: workspace = '/ws'"),
        (Reason::NotGranted, UNGRANTED, 0, "law.toml:5: domains = ['pay', 'secrets', 'web', 'files']"),
        (Reason::Magnitude, PAY, 0, "law.toml:9: max_magnitude = 5"),
        (Reason::DomainCapacity, PAY, 1, "law.toml:10: capacity = 6"),
        (Reason::Closed, WEB, SECRETS, "law.toml:14: closes = ['web']"),
        (Reason::ReadOnly, FILES, 0, "law.toml:18: [domain.files]"),
    ] {
        assert_eq!(explain::explain(&slot(reason, domain_id, detail), &law).law.unwrap().to_string(), citation);
    }
}

#[test]
fn no_line_is_cited_from_a_law_that_did_not_say_so() {
    let later = edited(&pawl_law::testing::law(LAW), |law| (law.serial, law.closings[0].until) = (2, Some(1)));
    assert_eq!(explain::explain(&slot(Reason::Capacity, PAY, 0), &later).law, None);
    let closed = explain::explain(&RefusalSlot { law_serial: 2, ..slot(Reason::Closed, WEB, SECRETS) }, &later);
    assert!(closed.law.is_none() && closed.explanation.ends_with("`secrets`, which closed it up to law 1"));
}

#[test]
fn a_ring_that_has_wrapped_gives_the_newest_and_counts_the_lost() {
    let forge = Forge::new(LAW);
    write(&forge.home, SLOTS + 3, SLOTS + 2, 9);
    let (last, lost) = Refusals::new(&forge.home).last(3, Selection::default()).unwrap();
    assert_eq!((numbers(last), lost), (vec![SLOTS - 1, SLOTS, SLOTS + 1], Lost { overwritten: 2, dropped: 9 }));
    // The third slot already holds a refusal that the header has yet to count.
    let (last, lost) =
        Refusals::new(&forge.home).last(2, Selection { agent: Some(0), ..Selection::default() }).unwrap();
    assert_eq!((numbers(last), lost.overwritten), (vec![SLOTS - 2, SLOTS], 3));
}

#[test]
fn a_follower_sees_each_refusal_once_even_in_a_new_log() {
    let forge = Forge::new(LAW);
    let mut refusals = Refusals::new(&forge.home);
    assert_eq!(refusals.skip(), Ok(0));
    write(&forge.home, 5, 5, 4);
    assert_eq!((numbers(refusals.next(2).unwrap()), refusals.skip()), (vec![0, 1], Ok(3 + 4)));
    assert_eq!(refusals.next(2), Ok(vec![]));
    write(&forge.home, 1, 1, 0);
    assert_eq!(numbers(refusals.next(2).unwrap()), [0]);
    fs::write(forge.home.refusal_log(), [1; 64]).unwrap();
    assert!(refusals.next(1).unwrap_err().why.contains("damaged"));
}
