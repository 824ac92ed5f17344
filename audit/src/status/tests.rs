use super::*;
use crate::testing::*;
use std::fs;

fn left(forge: &Forge) -> (u64, u64, bool) {
    let status = status(&forge.home, &["a".into()]).unwrap();
    assert!(status.exact || !status.notes.is_empty());
    (status.agents[0].units_left, status.agents[0].forfeited_units, status.exact)
}

#[test]
fn it_shows_no_more_than_is_left_without_saying_so() {
    let mut forge = Forge::new(LAW);
    assert_eq!(left(forge.act(PAY, 2).roll()), (8, 0, false));
    assert_eq!(left(forge.ledger(1, &[(PAY, 2), (WEB, 3)], &[])), (5, 0, true));
    assert_eq!(left(forge.crash()), (5, 3, true));
    let lowered = edited(forge.law(), |law| (law.serial, law.accounts[0].capacity) = (2, 4));
    fs::write(forge.home.sealed_law(), lowered.file()).unwrap();
    assert_eq!(left(&forge), (0, 3, true));
    fs::remove_file(forge.home.sealed_law()).unwrap();
    assert_eq!(left(&forge), (5, 3, false));
}

#[test]
fn an_account_with_no_actions_left_is_sealed() {
    let mut forge = Forge::new(LAW);
    let sealed = |forge: &Forge| status(&forge.home, &[]).unwrap().agents[0].sealed;
    assert!(!sealed(forge.act(WEB, 1).act(WEB, 1).act(WEB, 1)));
    assert!(sealed(forge.act(WEB, 1)));
}

#[test]
fn a_damaged_log_or_a_law_that_could_not_start_is_an_error() {
    let mut forge = Forge::new(LAW);
    forge.act(PAY, 2).sign().stop();
    let raised = edited(forge.law(), |law| (law.serial, law.accounts[0].capacity) = (2, 99));
    fs::write(forge.home.sealed_law(), raised.file()).unwrap();
    assert!(status(&forge.home, &[]).unwrap_err().why.contains("raises the capacity"));
    let mut bytes = fs::read(forge.segment(1)).unwrap();
    let in_an_early_batch = bytes.len() - 600;
    bytes[in_an_early_batch] ^= 1;
    fs::write(forge.segment(1), bytes).unwrap();
    assert!(status(&forge.home, &[]).unwrap_err().place.is_some());
}
