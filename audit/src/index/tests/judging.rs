//! A row passes as verified only where `pawl verify` would pass it, under a signature.

use super::*;
use crate::verify::{Evidence, verify};
use pawl_abi::disk::Checkpoint;

#[test]
fn a_row_is_verified_once_a_signature_covers_it() {
    let mut forge = Forge::new(LAW);
    forge.act(PAY, 1).sign().frame(PAY, 2);
    assert_eq!(verified(&caught_up(&forge)), [true, false]);
    forge.outcome(2).sign();
    assert_eq!(verified(&caught_up(&forge)), [true, true]);
}

#[test]
fn no_row_of_a_log_that_does_not_verify_is_verified() {
    type Breach = fn(&mut Forge) -> &mut Forge;
    // Each is judged by what an earlier process read, in an earlier segment.
    let breaches: [(Breach, &str); 6] = [
        (|forge| redeem(forge, 1), "used already"),
        (|forge| forge.frame(PAY, 3), "no approval"),
        (|forge| forge.outcome(1), "awaits none"),
        (|forge| forge.record(Checkpoint { signature: [1; 64] }), "signature"),
        (|forge| forge.amend(|law| law.accounts[0].capacity += 1), "cannot follow"),
        (
            |forge| {
                caught_up(forge.amend(|law| law.accounts[0].capacity = 3).start());
                forge.frame(PAY, 1)
            },
            "0 of its capacity",
        ),
    ];
    for (breach, words) in breaches {
        let mut forge = overseen();
        redeem(&mut forge, 1).outcome(1).roll().sign();
        assert_eq!(verified(&caught_up(&forge)), [true]);
        caught_up(breach(&mut forge));
        let index = caught_up(forge.act(PAY, 1).sign());

        let evidence = Evidence { frames: &forge.home.frames(), ledger: None, checkpoint: None };
        let found = verify(evidence, |_, _| {}).err().unwrap().to_string();
        assert!(found.contains(words), "{found}");
        assert_eq!(warned(&index), format!("local: the log does not verify: {found}"));
        assert!(verified(&index).len() > 1 && !verified(&index).contains(&true), "{words}");
    }
}

#[test]
fn damage_to_what_was_indexed_is_noticed_and_so_is_its_mending() {
    for segment in [1, 2] {
        let mut forge = Forge::new(LAW);
        forge.act(PAY, 1).sign().act(PAY, 1).roll().act(PAY, 1).sign().act(PAY, 1).stop();
        // Old files are known by their stamps.
        std::thread::sleep(crate::stamp::SETTLING);
        let mut index = caught_up(&forge);
        assert_eq!((verified(&index), count(&index, "segments WHERE stamp NOTNULL")), (vec![true; 4], 2));

        let whole = std::fs::read(forge.segment(segment)).unwrap();
        let mut damaged = whole.clone();
        damaged[whole.windows(4).enumerate().filter(|(_, marker)| marker == b"PWLB").nth(2).unwrap().0 + 90] ^= 1;
        let time = forge.segment(segment).metadata().unwrap().modified().unwrap();
        std::fs::write(forge.segment(segment), damaged).unwrap();
        std::fs::File::open(forge.segment(segment)).unwrap().set_modified(time).unwrap();
        std::thread::sleep(crate::stamp::SETTLING);
        assert_eq!(update(&mut index).len(), 1);
        assert!(warned(&index).contains("does not verify") && !verified(&index).contains(&true), "{segment}");

        std::fs::write(forge.segment(segment), whole).unwrap();
        update(&mut index);
        assert_eq!((verified(&index), warned(&index)), (vec![true; 4], String::new()));
    }
}

#[test]
fn a_log_with_a_damaged_last_batch_or_no_segment_is_not_sound() {
    let mut forge = Forge::new(LAW);
    let path = forge.act(PAY, 1).stop().segment(1);
    let whole = std::fs::read(&path).unwrap();
    let is_sound = || Index::open(&forge.home, None).unwrap().query(&mut |_| {}, logs).unwrap()[0].is_sound();
    assert!(is_sound());
    let mut damaged = whole.clone();
    damaged[whole.windows(4).rposition(|marker| marker == b"PWLB").unwrap() + 90] ^= 1;
    std::fs::write(&path, damaged).unwrap();
    assert!(!is_sound());
    std::fs::write(&path, whole).unwrap();
    assert!(is_sound());
    std::fs::remove_file(&path).unwrap();
    assert!(!is_sound());
}
