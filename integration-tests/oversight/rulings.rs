//! `pause`, `resume` and `revoke`, and the socket that they enter by.

use super::*;
use crate::subverted::wire::Wire;
use nix::sys::signal::Signal;
use pawl_abi::disk::LogEntry;
use pawl_abi::oversight::{Ruled, Ruling, Session, Terms};
use pawl_abi::wire::GATE_TO_OPERATOR;
use pawl_abi::{Act, Rejection};
use pawl_stage::{Socket, Stage};
use std::fs;
use std::os::unix::fs::PermissionsExt;

const OTHER: &str = "[agent.other]\ncapacity = 9\ndomains = ['pay']\n";

#[test]
fn a_pause_holds_one_agent_across_restarts_and_renewals_until_it_is_resumed() {
    let deployment = Deployment::new(&(law("") + OTHER));
    assert!(deployment.fails(&["pause", "me"]).contains("no pipeline runs"));
    let up = deployment.up();
    assert!(deployment.fails(&["pause", "other", "typo"]).contains("\"typo\""));
    deployment.succeeds(&["pause", "me"]);
    up.kill();
    let mut up = deployment.up();
    deployment.succeeds(&["renew", "me"]);
    let (mut held, given_up) = (deployment.asking(&pay(1)), deployment.asking(&pay(2)));
    up.wait_for("me is paused");
    drop(given_up);
    assert!(deployment.client_as("other").may(&pay(3)));
    assert_eq!((deployment.frames_logged(), &status(&deployment)["paused"]), (1, &json!(true)));
    deployment.succeeds(&["resume"]);
    assert!(is_authorized(&held.receive().unwrap()));
    up.stop();
    assert_eq!(logged(&deployment, "frame", "magnitude"), json!([3, 1]));
    deployment.succeeds(&["verify"]);
}

#[test]
fn under_load_no_frame_follows_a_pause_or_a_revocation() {
    let deployment = Deployment::new(&ample_law());
    let up = deployment.up();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| while deployment.client().verdicts(&vec![pay(1); 8]).contains(&true) {});
        }
        for act in ["pause", "pause", "revoke"] {
            let frames = deployment.frames_logged();
            eventually("the agents are at work", || deployment.frames_logged() > frames);
            deployment.succeeds(&[act, "me"]);
            deployment.succeeds(&["resume"]);
        }
    });
    up.stop();
    let acts = deployment.logged(|entry| match entry {
        LogEntry::Frame(..) => Some(None),
        LogEntry::Ruling(_, act) => Some(Some(act)),
        _ => None,
    });
    assert!(acts.windows(2).all(|pair| !matches!(pair, [Some(Act::Pause | Act::Revoke), None])));
    deployment.succeeds(&["verify"]);
}

#[test]
fn a_revocation_outlasts_restarts_laws_and_the_loss_of_either_journal() {
    for lost in ["ledger", "frames"] {
        let deployment = Deployment::new(&(law("") + OTHER));
        let (up, read) = (deployment.up(), files("read", json!({ "path": "a" })));
        let keyed = || deployment.client().with("Idempotency-Key: k\r\n");
        deployment.write("ws/a", "private");
        assert_eq!(keyed().result(&read)["content"], "private");
        deployment.succeeds(&["revoke", "me"]);
        assert!(!deployment.client().may(&pay(1)) && keyed().result(&read)["content"].is_null());
        deployment.succeeds(&["resume", "me"]);
        deployment.seal(&format!("{}{OTHER}# Amended.\n", law("")));
        assert!(!deployment.client().may(&pay(1)));
        up.stop();
        deployment.succeeds(&["verify"]);

        fs::remove_dir_all(deployment.home.path().join(lost)).unwrap();
        deployment.succeeds(&["repair"]);
        let up = deployment.up();
        assert!(!deployment.client().may(&pay(2)) && deployment.client_as("other").may(&pay(1)));
        assert!(deployment.succeeds(&["status"]).contains("0 of 1000 units left, revoked, sealed"));
        last_refusal(&deployment, "revoked");
        assert!(deployment.fails(&["renew", "me"]).contains("has revoked me"));
        deployment.succeeds(&["renew", "me", "--reinstate"]);
        assert!(deployment.client().may(&pay(1)));
        up.stop();
        deployment.succeeds(&["verify"]);
    }
}

#[test]
fn a_revocation_that_a_crash_kept_from_the_ledger_reaches_it_at_the_next_start() {
    let deployment = Deployment::new(&law(""));
    let mut up = deployment.up();
    up.signal(Stage::Shield, Signal::SIGSTOP);
    deployment.succeeds(&["revoke", "me"]);
    up.signal(Stage::Shield, Signal::SIGKILL);
    up.wait_for("pawl: ready");
    up.stop();
    fs::remove_dir_all(deployment.home.frames()).unwrap();
    deployment.succeeds(&["repair"]);
    let _up = deployment.up();
    assert!(!deployment.client().may(&pay(1)));
}

#[test]
fn the_socket_takes_only_a_fresh_signed_ruling_and_nothing_sent_there_stops_the_gate() {
    let deployment = Deployment::new(&law(""));
    let up = deployment.up();
    assert_eq!(fs::metadata(deployment.home.socket(Socket::Operator)).unwrap().permissions().mode() & 0o777, 0o600);
    let join = || Wire::join(&deployment, Socket::Operator, GATE_TO_OPERATOR);
    let _idle: Vec<_> = (0..100).map(|_| join()).collect();
    join().send_bytes(b"GET / HTTP/1.1\r\n\r\n");
    let mut wire = join();
    let terms = deployment.terms(wire.receive::<Session>().start, Act::CheckIn);
    let (good, revoke) = (deployment.sign(terms), Terms { act: Act::Revoke.code(), ..terms });
    for (ruling, rejection) in [
        (Ruling { terms: revoke, ..good }, Some(Rejection::Signature)),
        (deployment.sign(Terms { start: [0; 32], ..revoke }), Some(Rejection::Elsewhere)),
        (deployment.sign(Terms { expires_us: 1, ..revoke }), Some(Rejection::Expired)),
        (deployment.sign(Terms { act: Act::Approve.code(), ..terms }), Some(Rejection::NotWaiting)),
        (good, None),
        (good, Some(Rejection::Used)),
    ] {
        wire.send(&ruling);
        assert_eq!(Rejection::from_code(wire.receive::<Ruled>().rejection as u32), rejection);
    }
    assert!(deployment.client().may(&pay(1)) && !up.stop().contains("restarting"));
    assert_eq!(logged(&deployment, "ruling", "act"), json!(["check_in"]));
}

#[test]
fn a_routine_renewal_undoes_no_revocation_and_a_reinstated_agent_gets_a_new_token() {
    let deployment = Deployment::new(&(law("") + OTHER));
    let _up = deployment.up();
    let leaked = deployment.client_as("other").headers;
    deployment.succeeds(&["revoke", "other"]);
    assert!(deployment.fails(&["renew", "me", "other"]).contains("`pawl renew --reinstate other`"));
    let said = deployment.succeeds(&["renew", "--all"]);
    assert!(said.contains("agent me: term 2 opens") && said.contains("other is revoked, and was not"), "{said}");
    assert!(!deployment.client_as("other").may(&pay(1)));

    // The second time it is not revoked, as when a revocation has failed.
    (0..2).for_each(|_| assert!(deployment.succeeds(&["renew", "other", "--reinstate"]).contains("New token")));
    assert!(!Client { headers: leaked, ..deployment.client() }.may(&pay(1)));
    assert!(deployment.client_as("other").may(&pay(1)));

    deployment.succeeds(&["revoke", "me", "other"]);
    assert!(deployment.fails(&["renew", "--all"]).contains("every agent is revoked"));
}

#[test]
fn seal_names_a_new_agent_that_a_pause_of_all_does_not_hold() {
    let deployment = Deployment::new(&law(""));
    let _up = deployment.up();
    deployment.succeeds(&["pause"]);
    assert!(deployment.seal(&(law("") + OTHER)).contains("all the other agents are paused, but not other;"));
    assert!(!deployment.seal(&(law("") + OTHER + "[agent.third]\ncapacity = 1")).contains("paused"));
}
