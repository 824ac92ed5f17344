//! What a start makes of what a crash, a disk or a restore left behind.

use crate::harness::*;
use nix::sys::signal::Signal;
use pawl_abi::disk::LogEntry;
use pawl_stage::Stage;
use serde_json::json;
use std::fs;
use std::path::{Path, PathBuf};

/// A deployment that has spent 3, been backed up to `backup/`, spent 4 more, and then been stopped or killed.
pub fn spent_seven(is_killed: bool) -> Deployment {
    let deployment = Deployment::new(LAW);
    let up = deployment.up();
    (0..3).for_each(|_| assert!(deployment.client().may(&pay(1))));
    copy_folder(&deployment.home.ledger(), &deployment.path("backup/ledger"));
    copy_folder(&deployment.home.frames(), &deployment.path("backup/frames"));
    (0..4).for_each(|_| assert!(deployment.client().may(&pay(1))));
    if is_killed {
        up.kill()
    } else {
        drop(up.stop())
    }
    deployment
}

pub fn ledger_file(deployment: &Deployment) -> PathBuf {
    deployment.home.ledger().join("0000000001.ledger")
}

pub fn log_file(deployment: &Deployment) -> PathBuf {
    deployment.home.frames().join("0000000001.log")
}

/// Changes a file's bytes, given how many of them come before the zeros at its end.
pub fn change(path: &Path, change: impl FnOnce(&mut Vec<u8>, usize)) {
    let mut bytes = fs::read(path).unwrap();
    let used = bytes.iter().rposition(|&byte| byte != 0).unwrap() + 1;
    change(&mut bytes, used);
    fs::write(path, bytes).unwrap();
}

#[test]
fn restart_keeps_spend() {
    for is_killed in [true, false] {
        let deployment = spent_seven(is_killed);
        let _up = deployment.up();
        assert_eq!(deployment.client().spend_all(), 3);
    }
}

#[test]
fn a_damaged_missing_or_older_ledger_stops_the_start_and_says_why() {
    type Harm = fn(&Deployment);
    let harms: [(Harm, &str); 6] = [
        (|d| change(&ledger_file(d), |bytes, used| bytes[used / 2] ^= 1), "damaged"),
        (|d| change(&ledger_file(d), |bytes, used| bytes[used - 1] ^= 1), "damaged"),
        (|d| fs::write(ledger_file(d), "").unwrap(), "damaged"),
        (|d| fs::remove_file(ledger_file(d)).unwrap(), "missing"),
        (|d| fs::remove_dir_all(d.home.ledger()).unwrap(), "missing"),
        (|d| copy_folder(&d.path("backup/ledger"), &d.home.ledger()), "older copy"),
    ];
    for is_killed in [true, false] {
        let deployment = spent_seven(is_killed);
        copy_folder(&deployment.home.ledger(), &deployment.path("latest"));
        for (harm, words) in harms {
            harm(&deployment);
            let harmed = fs::read(ledger_file(&deployment)).ok();
            deployment.succeeds(&["seal"]);
            let said = deployment.refuses_to_start();
            assert!(said.contains("ledger") && said.contains(words), "{said}");
            assert_eq!(fs::read(ledger_file(&deployment)).ok(), harmed, "neither seal nor a refused start touches it");
            copy_folder(&deployment.path("latest"), &deployment.home.ledger());
        }
        let _up = deployment.up();
        assert_eq!(deployment.client().spend_all(), 3);
    }
}

#[test]
fn a_damaged_missing_or_older_frame_log_stops_the_start() {
    let deployment = spent_seven(false);
    change(&log_file(&deployment), |bytes, used| bytes[used - 1000] ^= 1);
    assert!(deployment.refuses_to_start().contains("damaged at byte"));
    copy_folder(&deployment.path("backup/frames"), &deployment.home.frames());
    assert!(deployment.refuses_to_start().contains("lacks 4 action(s) although the stop was orderly"));
    fs::remove_dir_all(deployment.home.frames()).unwrap();
    assert!(deployment.refuses_to_start().contains("missing"));
}

#[test]
fn another_deployments_ledger_stops_the_start() {
    let (deployment, other) = (Deployment::new(LAW), Deployment::new(LAW));
    copy_folder(&other.home.ledger(), &deployment.home.ledger());
    assert!(deployment.refuses_to_start().contains("another deployment"));
}

#[test]
fn an_unfinished_last_batch_is_set_aside_and_reported() {
    let deployment = spent_seven(true);
    for file in [ledger_file(&deployment), log_file(&deployment)] {
        change(&file, |bytes, used| bytes[used + 4..][..9].copy_from_slice(b"half done"));
    }
    let up = deployment.up();
    assert_eq!(deployment.client().spend_all(), 3);
    assert_eq!(up.stop().matches("set aside").count(), 2);
    assert_eq!(deployment.logged(|entry| matches!(entry, LogEntry::SetAside(_)).then_some(())).len(), 1);
    deployment.succeeds(&["verify"]);
}

/// Kills the pipeline once `request` is debited and before it can be logged. The agent hears nothing.
pub fn crash_in_flight(deployment: &Deployment, request: &serde_json::Value) {
    let (up, before) = (deployment.up(), deployment.debits());
    up.signal(Stage::Membrane, Signal::SIGSTOP);
    let mut client = deployment.client();
    client.send(request);
    eventually("the debit is in the ledger", || deployment.debits() > before);
    up.kill();
    assert_eq!(client.receive_bytes(), None);
}

#[test]
fn a_crash_is_silence_and_forfeits_what_was_in_flight() {
    let deployment = Deployment::new(&format!("{LAW}cost = 4"));
    crash_in_flight(&deployment, &files("write", json!({ "path": "a", "content": "x" })));
    let up = deployment.up();
    assert_eq!((deployment.forfeits(), deployment.path("ws/a").exists()), (vec![4], false));
    assert_eq!(deployment.client().spend_all(), 6);
    assert!(up.stop().contains("forfeited 1 action"));
    deployment.succeeds(&["verify"]);
}

#[test]
fn a_forfeit_belongs_to_the_term_in_which_it_was_debited() {
    let deployment = Deployment::new(LAW);
    crash_in_flight(&deployment, &pay(9));
    deployment.succeeds(&["renew", "me"]);
    let up = deployment.up();
    assert_eq!((deployment.forfeits(), deployment.client().spend_all()), (vec![9], 10));
    up.stop();
    deployment.succeeds(&["verify"]);
}

#[test]
fn an_orderly_stop_drains_and_forfeits_nothing() {
    let deployment = Deployment::new(LAW);
    let mut up = deployment.up();
    up.signal(Stage::Membrane, Signal::SIGSTOP);
    let mut client = deployment.client();
    client.send(&pay(4));
    eventually("the debit is in the ledger", || deployment.debits() == 1);
    // A new law is an orderly stop that says when it has begun.
    deployment.write_law(&format!("{LAW}# amended"));
    let sealing = Running::spawn(deployment.command(&["seal"]));
    up.wait_for("draining");
    up.signal(Stage::Membrane, Signal::SIGCONT);
    assert!(is_authorized(&client.receive().unwrap()) && sealing.end().0.success());
    up.stop();
    assert_eq!((deployment.forfeits(), deployment.frames_logged()), (vec![], 1));
    assert_eq!(
        deployment.logged(|entry| (entry == LogEntry::Clean).then_some(())).len(),
        3,
        "at creation and at both stops"
    );
}

#[test]
fn an_older_or_damaged_sealed_law_stops_the_start_and_sealing_again_forgets_nothing() {
    let deployment = Deployment::new(LAW);
    let older = fs::read(deployment.home.sealed_law()).unwrap();
    deployment.seal(&LAW.replace("capacity = 10", "capacity = 5"));
    deployment.up().stop();
    for (sealed, words) in
        [(older.clone(), "has already been in force"), (older[..older.len() - 1].to_vec(), "damaged")]
    {
        fs::write(deployment.home.sealed_law(), sealed).unwrap();
        assert!(deployment.refuses_to_start().contains(words));
        deployment.write_law(LAW);
        assert!(deployment.fails(&["seal"]).contains("cannot rise"));
    }
    deployment.seal(&LAW.replace("capacity = 10", "capacity = 5"));
    let _up = deployment.up();
    assert_eq!(deployment.client().spend_all(), 5);
}

#[test]
fn a_stage_with_the_wrong_key_stops_the_start() {
    let deployment = Deployment::new(LAW);
    for stage in [Stage::Gate, Stage::Shield, Stage::Composer, Stage::Membrane] {
        fs::write(deployment.home.key(stage), [7; 32]).unwrap();
        assert!(deployment.refuses_to_start().contains("wrong key"), "{stage}");
        deployment.succeeds(&["seal"]);
    }
    deployment.up().stop();
    fs::write(deployment.home.key(Stage::Actuator), [7; 32]).unwrap();
    assert!(deployment.refuses_to_start().contains("not this deployment's"));
}
