//! A verification that is kept current.

use super::*;
use std::cell::Cell;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::time::Duration;

/// Four segments, the last still being written.
fn growing() -> Forge {
    let mut forge = Forge::new(LAW);
    forge.act(PAY, 1).roll().act(WEB, 1).roll().sign().roll().act(PAY, 1).sign();
    forge
}

/// Checks `forge` before and after `change`. It gives the second result, and whether that read the whole log.
fn after(forge: &mut Forge, change: impl FnOnce(&mut Forge)) -> (Result<Report, Error>, bool) {
    let full_readings = Cell::new(0);
    let mut follower =
        Follower::new(&forge.home, |done, _| full_readings.set(full_readings.get() + u64::from(done == 0)));
    follower.check(&Stamps::of(&forge.home)).unwrap();
    // A file's times move in the kernel's ticks, which last 10 ms at most.
    std::thread::sleep(Duration::from_millis(20));
    change(forge);
    (follower.check(&Stamps::of(&forge.home)), full_readings.get() > 1)
}

#[test]
fn only_what_is_new_is_judged() {
    let (report, is_reread) = after(&mut growing(), |forge| _ = forge.roll().act(WEB, 2).stop());
    assert_eq!((report.map(|report| (report.findings.frames, report.clean)), is_reread), (Ok((4, true)), false));
    let (report, _) = after(&mut growing(), |forge| _ = forge.frame(UNGRANTED, 1));
    assert!(report.unwrap_err().place.is_some());
}

#[test]
fn a_byte_that_changes_after_it_passed_is_found_though_the_time_is_put_back() {
    for number in 1..=4 {
        let mut forge = growing();
        let (report, _) = after(&mut forge, |forge| {
            let file = File::options().write(true).open(forge.segment(number)).unwrap();
            let modified = file.metadata().unwrap().modified().unwrap();
            file.write_all_at(b"changed", 400).and_then(|()| file.set_modified(modified)).unwrap();
        });
        assert_eq!(report.unwrap_err(), fails(&forge, ""), "segment {number}");
    }
}

#[test]
fn a_segment_that_is_removed_cut_or_replaced_gets_the_verdict_of_a_fresh_reading() {
    let changes: [fn(&mut Forge); 5] = [
        |forge| fs::remove_file(forge.segment(1)).unwrap(),
        |forge| fs::remove_file(forge.segment(2)).unwrap(),
        |forge| fs::remove_file(forge.segment(4)).unwrap(),
        |forge| {
            fs::write(forge.segment(4), fs::read(Forge::new(LAW).roll().roll().roll().segment(4)).unwrap()).unwrap()
        },
        |forge| {
            let (copy, records) = (forge.home.path().join("copy"), forge.records());
            fs::copy(forge.segment(4), &copy).and_then(|_| fs::rename(&copy, forge.segment(4))).unwrap();
            assert!(forge.act(WEB, 1).records() > records);
        },
    ];
    for (change, place) in changes.into_iter().zip(0..) {
        let mut forge = growing();
        let (report, is_reread) = after(&mut forge, change);
        let fresh = verify_against(&forge, None).map(|verified| verified.report.findings);
        assert_eq!((report.map(|report| report.findings), is_reread), (fresh, true), "change {place}");
    }
}
