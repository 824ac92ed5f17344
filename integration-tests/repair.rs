//! `pawl repair` never returns a spent unit and never deletes evidence.

use crate::harness::*;
use crate::recovery::{change, crash_in_flight, ledger_file, log_file, spent_seven};
use serde_json::{Value, json};
use std::fs;
use std::path::Path;

type Harm = fn(&Deployment);

fn repair(deployment: &Deployment) -> Value {
    serde_json::from_slice(&deployment.run(&["repair", "--json"]).stdout).unwrap()
}

/// The report's evidence holds `file` as it was before the repair.
fn assert_kept(report: &Value, file: &Path, before: Option<Vec<u8>>) {
    let mut kept = report["evidence"].as_array().unwrap().iter().map(|folder| Path::new(folder.as_str().unwrap()));
    assert!(
        before.is_none() || kept.any(|folder| fs::read(folder.join(file.file_name().unwrap())).ok() == before),
        "{report}"
    );
}

fn assert_left(deployment: &Deployment, units: usize) {
    deployment.succeeds(&["verify"]);
    assert_eq!(repair(deployment)["action"], "nothing");
    let up = deployment.up();
    assert_eq!(deployment.client().spend_all(), units);
    up.stop();
    deployment.succeeds(&["verify"]);
}

#[test]
fn a_lost_damaged_or_older_ledger_is_rebuilt_from_the_log() {
    let harms: [Harm; 5] = [
        |d| fs::remove_dir_all(d.home.ledger()).unwrap(),
        |d| change(&ledger_file(d), |bytes, used| bytes[used / 2] ^= 1),
        |d| change(&ledger_file(d), |bytes, used| bytes[used - 1] ^= 1),
        |d| change(&ledger_file(d), |bytes, _| bytes[0] ^= 1),
        |d| copy_folder(&d.path("backup/ledger"), &d.home.ledger()),
    ];
    for (harm, is_killed) in harms.into_iter().flat_map(|harm| [(harm, true), (harm, false)]) {
        let deployment = spent_seven(is_killed);
        harm(&deployment);
        let before = fs::read(ledger_file(&deployment)).ok();
        assert!(deployment.succeeds(&["repair", "--dry-run"]).contains("would rebuild"));
        assert_eq!(fs::read(ledger_file(&deployment)).ok(), before);
        let report = repair(&deployment);
        assert_eq!(report["action"], "ledger_rebuilt");
        assert_kept(&report, &ledger_file(&deployment), before);
        assert_left(&deployment, 3);
        assert!(deployment.succeeds(&["verify"]).contains("Ledgers rebuilt by `pawl repair`: 1"));
    }
}

#[test]
fn a_debit_that_only_the_damaged_ledger_has_stays_spent() {
    let deployment = Deployment::new(LAW);
    crash_in_flight(&deployment, &pay(4));
    change(&ledger_file(&deployment), |bytes, _| bytes[150] ^= 1);
    assert_eq!((repair(&deployment)["forfeits"].clone(), deployment.forfeits()), (json!(1), vec![4]));
    assert_left(&deployment, 6);
}

#[test]
fn a_lost_damaged_or_older_log_is_closed_and_the_next_records_the_gap() {
    let harms: [(Harm, u64); 3] = [
        (|d| fs::remove_dir_all(d.home.frames()).unwrap(), 0),
        (|d| copy_folder(&d.path("backup/frames"), &d.home.frames()), 3),
        (|d| change(&log_file(d), |bytes, _| bytes[200] ^= 1), 0),
    ];
    for (harm, verified_to) in harms {
        let deployment = spent_seven(false);
        harm(&deployment);
        let before = fs::read(log_file(&deployment)).ok();
        let report = repair(&deployment);
        assert_eq!((&report["action"], &report["gap"]), (&json!("log_restarted"), &json!([verified_to + 1, 7])));
        assert_kept(&report, &log_file(&deployment), before);
        assert_left(&deployment, 3);
        let verified: Value = serde_json::from_str(&deployment.succeeds(&["verify", "--json"])).unwrap();
        assert_eq!(verified["gap"], json!({ "verified_to_engagement": verified_to, "resumes_after_engagement": 7 }));
        assert!(
            deployment.succeeds(&["verify"]).contains("GAP")
                && deployment.succeeds(&["log"]).contains("began this log")
        );
    }
}

#[test]
fn closings_terms_and_retry_keys_survive_either_repair() {
    let harms: [Harm; 2] = [
        |d| fs::remove_dir_all(d.home.ledger()).unwrap(),
        |d| change(&d.home.frames().join("0000000002.log"), |bytes, _| bytes[200] ^= 1),
    ];
    for harm in harms {
        let deployment = Deployment::new(&format!("{LAW}closes = ['files']"));
        let (up, list) = (deployment.up(), files("list", json!({ "path": "." })));
        let keyed = |key: u64| deployment.client().with(&format!("Idempotency-Key: {key}\r\n")).ask(&pay(key));
        assert!(deployment.client().may(&list));
        let first = keyed(9);
        deployment.succeeds(&["renew", "me"]);
        let second = keyed(8);
        assert!(deployment.fails(&["repair"]).contains("running"));
        up.kill();

        harm(&deployment);
        deployment.succeeds(&["repair"]);
        let up = deployment.up();
        assert_eq!((keyed(9), keyed(8), deployment.client().may(&list)), (first, second, false));
        up.stop();
        assert_left(&deployment, 2);
    }
}

#[test]
fn when_neither_can_be_trusted_nothing_is_changed() {
    let (lose_ledger, damage_ledger): (Harm, Harm) =
        (|d| fs::remove_dir_all(d.home.ledger()).unwrap(), |d| change(&ledger_file(d), |bytes, _| bytes[150] ^= 1));
    let (old_ledger, old_log): (Harm, Harm) = (
        |d| copy_folder(&d.path("backup/ledger"), &d.home.ledger()),
        |d| copy_folder(&d.path("backup/frames"), &d.home.frames()),
    );
    let damage_log: Harm = |d| change(&log_file(d), |bytes, _| bytes[200] ^= 1);
    let lose_log: Harm = |d| fs::remove_dir_all(d.home.frames()).unwrap();
    let break_ledgers_end: Harm = |d| change(&ledger_file(d), |bytes, used| bytes[used - 1] ^= 1);
    let break_logs_end: Harm = |d| change(&log_file(d), |bytes, used| bytes[used - 1] ^= 1);
    for harms in [
        [lose_ledger, damage_log],
        [old_ledger, damage_log],
        [damage_ledger, old_log],
        [break_ledgers_end, lose_log],
        [lose_ledger, break_logs_end],
    ] {
        let deployment = spent_seven(false);
        harms.iter().for_each(|harm| harm(&deployment));
        let state = || [ledger_file(&deployment), log_file(&deployment)].map(|file| fs::read(file).ok());
        let before = state();
        assert!(deployment.fails(&["repair"]).contains("neither the ledger nor the frame log can be trusted"));
        assert!(state() == before && !deployment.home.evidence().exists());
    }
}

#[test]
fn keys_from_before_a_gap_are_forgotten_only_on_request() {
    let deployment = Deployment::new(LAW);
    let keyed = || deployment.client().with("Idempotency-Key: k\r\n").ask(&pay(1));
    let (up, first) = (deployment.up(), keyed());
    up.stop();
    fs::remove_dir_all(deployment.home.frames()).unwrap();
    assert_eq!(repair(&deployment)["keys_may_be_forgotten"], true);
    let up = deployment.up();
    assert_eq!(keyed(), first, "an orderly stop puts every key in the index");
    up.stop();

    fs::remove_file(deployment.home.retries().join("keys.redb")).unwrap();
    assert!(deployment.refuses_to_start().contains("pawl repair --forget-keys"));
    assert!(deployment.succeeds(&["repair", "--forget-keys"]).contains("could run again"));
    assert_left(&deployment, 9);
}
