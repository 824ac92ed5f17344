//! Logs that are good in themselves, held against a ledger or a kept checkpoint.

use super::*;
use pawl_abi::bounds::IN_FLIGHT_MAX;
use pawl_abi::disk::{Clean, LedgerAccount, Opening, Started};
use pawl_abi::item::encode;
use pawl_stage::journal::{LEDGER, Segment};
use std::fs;

#[test]
fn the_ledger_agrees_on_every_account_and_use() {
    let (mut forge, clean) = (Forge::new(LAW), encode(&Clean {}));
    forge.act(PAY, 2).act(WEB, 1).stop();
    assert!(passes(forge.ledger(1, &[(PAY, 2), (WEB, 1)], &clean)).end_vouched);
    fails(forge.ledger(1, &[(PAY, 1), (WEB, 1)], &clean), "differ on the account of a");
    fails(forge.ledger(1, &[(PAY, 1), (WEB, 2)], &clean), "differ on the account of a");
    fails(forge.ledger(1, &[(PAY, 2)], &clean), "the ledger is behind");
    fails(forge.ledger(1, &[(PAY, 2), (WEB, 1)], &[]), "the ledger is not");
    fails(forge.ledger(2, &[(PAY, 2), (WEB, 1)], &clean), "lacks law 2");
    fails(forge.ledger(1, &[(PAY, 2), (WEB, 1), (WEB, 1)], &clean), "the stop was orderly");
}

#[test]
fn a_ledger_is_ahead_only_by_what_a_running_pipeline_has_in_flight() {
    let mut forge = Forge::new(LAW);
    forge.act(PAY, 2);
    fails(forge.ledger(1, &[], &[]), "the ledger is behind");
    fails(forge.ledger(1, &[(PAY, 2), (WEB, 1)], &encode(&Started { nonce: [0; 32] })), "no longer in flight");
    fails(forge.ledger(1, &vec![(PAY, 2); IN_FLIGHT_MAX + 2], &[]), "more than were in flight");
    assert_eq!(passes(forge.ledger(1, &[(PAY, 2), (WEB, 1)], &[])).in_flight, 1);
    fails(forge.crash(), "start the pipeline");
}

#[test]
fn a_crash_may_leave_the_ledger_a_law_behind() {
    let mut forge = Forge::new(LAW);
    forge.act(PAY, 2).amend(|law| law.accounts[0].term = 2).crash();
    assert!(passes(forge.ledger(1, &[(PAY, 2)], &[])).ledger_agrees);
}

#[test]
fn a_ledger_that_is_present_must_be_whole_and_its_own() {
    let mut forge = Forge::new(LAW);
    let path = Segment::numbered(&forge.crash().ledger(1, &[], &[]).home.ledger(), &LEDGER, 1).path;
    let whole = fs::read(&path).unwrap();
    fs::write(&path, [&whole[..], b"PWLB"].concat()).unwrap();
    fails(&forge, "last batch of the ledger");
    fs::write(&path, &whole[..whole.len() - 1]).unwrap();
    fails(&forge, "is damaged");
    fs::remove_file(&path).unwrap();
    fails(&forge, "there is no ledger");
    forge.history.law = Some(edited(forge.law(), |law| law.deployment = [1; 32]));
    fails(forge.ledger(1, &[], &[]), "another deployment");
}

fn keep(forge: &Forge) -> KeptCheckpoint {
    let path = forge.home.path().join("kept.json");
    verify_against(forge, None).unwrap().checkpoint().unwrap().save(&path).unwrap();
    KeptCheckpoint::load(&path).unwrap()
}

#[test]
fn a_kept_checkpoint_covers_even_what_is_not_yet_signed() {
    let [mut forge, mut cut, mut rewritten] = [(); 3].map(|()| Forge::new(LAW));
    let kept = keep(forge.sign().frame(PAY, 1));
    assert!(verify_against(&forge, Some(&kept)).unwrap().report.end_vouched);
    assert!(!verify_against(forge.outcome(1), Some(&kept)).unwrap().report.end_vouched);
    fails_against(cut.sign(), Some(&kept), "cut short");
    fails_against(rewritten.sign().frame(PAY, 2), Some(&kept), "differs from the kept checkpoint");
    let foreign = KeptCheckpoint::new([1; 32], Default::default(), None);
    fails_against(&forge, Some(&foreign), "another deployment");
}

#[test]
fn archiving_does_not_get_round_a_kept_checkpoint() {
    let (mut forge, mut other) = (Forge::new(LAW), Forge::new(LAW));
    let (early, at_the_seam) = (keep(forge.act(PAY, 1)), keep(forge.sign()));
    let opening = forge.history.opening(forge.law());
    fs::remove_file(forge.open_segment(&opening).segment(1)).unwrap();
    fs::remove_file(other.act(PAY, 2).roll().segment(1)).unwrap();
    assert!(verify_against(&forge, Some(&at_the_seam)).is_ok());
    fails_against(&other, Some(&at_the_seam), "differs from the kept checkpoint");
    fails_against(&forge, Some(&early), "put the archived segments back");
}

#[test]
fn a_checkpoint_file_is_checked_and_replaces_only_a_file() {
    let mut forge = Forge::new(LAW);
    let (kept, path) = (keep(forge.sign()), forge.home.path().join("kept.json"));
    let json = fs::read_to_string(&path).unwrap();
    for (old, new, words) in [
        ("checkpoint\": 1", "checkpoint\": 2", "version 2"),
        ("pawl_checkpoint", "other", "did not write it"),
        ("time_us\": ", "time_us\": 1", "signature"),
    ] {
        fs::write(&path, json.replace(old, new)).unwrap();
        assert!(KeptCheckpoint::load(&path).unwrap_err().why.contains(words));
    }
    assert!(kept.save(&forge.home.frames()).unwrap_err().why.contains("not a regular file"));
}

#[test]
fn a_ledger_holds_the_laws_accounts_once_each_in_its_opening() {
    let mut forge = Forge::new(LAW);
    let opening =
        |accounts: &[Vec<u8>]| [encode(&Opening { engagement: 0, law_serial: 1 }), accounts.concat()].concat();
    let account = |agent, reopened| {
        encode(&LedgerAccount { agent, term: 1, reopened, units_limit: 10, actions_limit: 4, units: 0, actions: 0 })
    };
    let honest = opening(&[account(0, 1)]);
    assert!(passes(forge.crash().ledger_of(&honest, &[])).ledger_agrees);
    fails(forge.ledger_of(&honest, &honest), "does not fit");
    fails(forge.ledger_of(&opening(&[]), &account(0, 1)), "does not fit");
    fails(forge.ledger_of(&opening(&[account(0, 1), account(0, 1)]), &[]), "does not fit");
    fails(forge.ledger_of(&opening(&[account(0, 1), account(1, 1)]), &[]), "the logged law lacks");
    fails(forge.ledger_of(&opening(&[account(0, 2)]), &[]), "differ on the account of a");
}
