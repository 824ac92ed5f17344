//! Capacity only falls.

use crate::harness::*;
use serde_json::json;
use std::fs;

#[test]
fn of_64_writes_at_once_exactly_the_10_that_fit_happen() {
    let deployment = Deployment::new(LAW);
    let up = deployment.up();
    let mut clients: Vec<_> = (0..8).map(|_| deployment.client()).collect();
    for n in 0..64 {
        clients[n % 8].send(&files("write", json!({ "path": format!("{n}.txt"), "content": "x" })));
    }
    let authorized: Vec<_> = (0..64).filter(|n| is_authorized(&clients[n % 8].receive().unwrap())).collect();
    assert_eq!((authorized.len(), fs::read_dir(deployment.path("ws")).unwrap().count()), (10, 10));
    assert!(authorized.iter().all(|n| deployment.path(&format!("ws/{n}.txt")).exists()));
    up.stop();
    deployment.succeeds(&["verify"]);
}

#[test]
fn a_batch_is_decided_in_order_each_request_by_itself() {
    let deployment = Deployment::new(LAW);
    let _up = deployment.up();
    let batch = [pay(6), pay(5), json!("junk"), pay(3), pay(2), pay(1), pay(1)];
    assert_eq!(deployment.client().verdicts(&batch), [true, false, false, true, false, true, false]);
}

#[test]
fn the_effects_of_a_batch_run_in_its_order() {
    let deployment = Deployment::new(&ample_law());
    let _up = deployment.up();
    let edits =
        (0..100).map(|n| files("edit", json!({ "path": "a", "old": format!("<{n}>"), "new": format!("<{}>", n + 1) })));
    let write = files("write", json!({ "path": "a", "content": "<0>" }));
    let replies = deployment
        .client()
        .ask(&[write].into_iter().chain(edits).chain([files("read", json!({ "path": "a" }))]).collect());
    assert_eq!(replies[101]["result"]["content"], "<100>");
}

#[test]
fn actions_run_out_like_units() {
    let deployment = Deployment::new(&LAW.replace("capacity = 10", "capacity = 10\nactions = 3"));
    let _up = deployment.up();
    assert_eq!(deployment.client().verdicts(&vec![pay(1); 5]), [true, true, true, false, false]);
}

#[test]
fn a_domain_has_its_own_limits_and_they_survive_a_restart() {
    let deployment = Deployment::new(&LAW.replace("\"frame\"", "\"frame\"\ncapacity = 5\nmax_magnitude = 3"));
    let up = deployment.up();
    assert_eq!(deployment.client().verdicts(&[pay(4), pay(3), pay(3), pay(1)]), [false, true, false, true]);
    up.kill();
    let _up = deployment.up();
    assert_eq!(
        deployment.client().verdicts(&[pay(2), pay(1), pay(1), files("list", json!({ "path": "." }))]),
        [false, true, false, true]
    );
}

#[test]
fn files_cost_what_the_law_says_even_when_the_world_says_no() {
    let deployment = Deployment::new(&format!("{LAW}cost = 2\ncost_per_kib = 1"));
    let _up = deployment.up();
    let mut client = deployment.client();
    assert!(client.result(&files("read", json!({ "path": "missing" })))["error"].is_string());
    assert!(client.may(&files("write", json!({ "path": "a", "content": "x".repeat(1024) }))));
    assert_eq!(client.spend_all(), 10 - (2 + 1) - (2 + 2));
}

#[test]
fn using_a_domain_closes_another_at_once_for_good_and_for_that_agent_alone() {
    let deployment = Deployment::new(&format!("{LAW}closes = ['pay']\n[agent.other]\ncapacity = 1\ndomains = ['pay']"));
    let up = deployment.up();
    let (escape, list) = (files("read", json!({ "path": "../x" })), files("list", json!({ "path": "." })));
    assert_eq!(deployment.client().verdicts(&[escape, pay(1), list.clone(), pay(1)]), [false, true, true, false]);
    up.kill();
    let up = deployment.up();
    assert_eq!(deployment.client().verdicts(&[pay(1), list]), [false, true]);
    assert!(deployment.client_as("other").may(&pay(1)));
    up.stop();
    deployment.succeeds(&["verify"]);
}

#[test]
fn more_than_can_be_in_flight_is_delayed_and_never_refused() {
    let others: String = (0..9).map(|n| format!("[agent.a{n}]\ncapacity = 3072\ndomains = ['pay']\n")).collect();
    let deployment = Deployment::new(&format!("{LAW}{others}"));
    let up = deployment.up();
    let batch = json!(vec![pay(1); 1024]);
    let mut clients: Vec<_> = (0..27).map(|n| deployment.client_as(&format!("a{}", n % 9))).collect();
    // With the shield stopped, every queue before it fills.
    up.signal(pawl_stage::Stage::Shield, nix::sys::signal::Signal::SIGSTOP);
    clients.iter_mut().for_each(|client| client.send(&batch));
    up.signal(pawl_stage::Stage::Shield, nix::sys::signal::Signal::SIGCONT);
    for client in &mut clients {
        assert_eq!(
            client.receive().unwrap().as_array().unwrap().iter().filter(|reply| is_authorized(reply)).count(),
            1024
        );
    }
    assert!(!deployment.client_as("a0").may(&pay(1)));
}

#[test]
fn accounts_and_closings_carry_across_segments_of_ledger_and_log() {
    let law = LAW.replace("capacity = 10", "capacity = 130_000") + "closes = ['files']";
    let deployment = Deployment::new(&law);
    let up = deployment.up();
    let (mut client, batch, list) = (deployment.client(), vec![pay(1); 1000], files("list", json!({ "path": "." })));
    assert!(client.may(&list));
    (0..129).for_each(|_| assert_eq!(client.verdicts(&batch), [true; 1000]));
    up.kill();
    assert!(
        deployment.home.frames().join("0000000002.log").exists()
            && !deployment.home.ledger().join("0000000001.ledger").exists()
    );
    let up = deployment.up();
    assert_eq!(deployment.client().verdicts(&[list, pay(1000), pay(999), pay(1)]), [false, false, true, false]);
    up.stop();
    deployment.succeeds(&["verify"]);
}
