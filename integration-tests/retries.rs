//! With an `Idempotency-Key`, a request can be sent any number of times.

use crate::harness::*;
use nix::sys::signal::Signal;
use pawl_abi::disk::{LogEntry, LoggedOutcome};
use pawl_stage::Stage;
use pawl_stage::journal::{FRAME_LOG, SegmentReader};
use serde_json::{Value, json};
use std::fs;

fn keyed(deployment: &Deployment, key: impl std::fmt::Display) -> Client {
    deployment.client().with(&format!("Idempotency-Key: {key}\r\n"))
}

/// An effect that shows how often it ran, in `ws/count`.
fn tick() -> Value {
    files("edit", json!({ "path": "count", "old": "end", "new": "+end" }))
}

fn ticks(deployment: &Deployment) -> usize {
    fs::read_to_string(deployment.path("ws/count")).unwrap().matches('+').count()
}

fn deployment(law: &str) -> Deployment {
    let deployment = Deployment::new(law);
    deployment.write("ws/count", "end");
    deployment
}

#[test]
fn one_key_is_one_charge_one_effect_and_one_reply_at_once_and_across_restarts() {
    let deployment = deployment(LAW);
    let up = deployment.up();
    let mut clients: Vec<_> = (0..20).map(|_| keyed(&deployment, "k")).collect();
    clients.iter_mut().for_each(|client| client.send(&tick()));
    let replies: Vec<_> = clients.iter_mut().map(|client| client.receive().unwrap()).collect();
    assert!(replies[0]["result"]["replacements"] == 1 && replies.iter().all(|reply| *reply == replies[0]));
    let paid = keyed(&deployment, "p").ask(&pay(2));

    up.kill();
    let up = deployment.up();
    assert_eq!((keyed(&deployment, "k").ask(&tick()), deployment.client().spend_all()), (replies[0].clone(), 7));
    // A new law starts a segment, so the keys now come from the index. The budget is gone, and a grant too.
    deployment.seal(&LAW.replace(r#""pay", "#, ""));
    assert_eq!(
        (keyed(&deployment, "k").ask(&tick()), keyed(&deployment, "p").ask(&pay(2))),
        (replies[0].clone(), paid)
    );
    up.stop();
    assert_eq!((ticks(&deployment), deployment.frames_logged()), (1, 9));
    deployment.succeeds(&["verify"]);
}

#[test]
fn a_key_belongs_to_one_agent_and_one_request_and_a_refusal_does_not_use_it() {
    let deployment = deployment(&format!("{LAW}[agent.other]\ncapacity = 5\ndomains = ['pay']"));
    let _up = deployment.up();
    let mut client = keyed(&deployment, "k");
    assert_eq!([pay(11), pay(1), pay(2), pay(1)].map(|request| client.may(&request)), [false, true, false, true]);
    assert_eq!(client.verdicts(&[pay(1), pay(1)]), [false, false]);
    assert!(deployment.client_as("other").with("Idempotency-Key: k\r\n").may(&pay(2)));
    assert_eq!(deployment.client().spend_all(), 9);
}

#[test]
fn a_retried_batch_repeats_its_replies_and_decides_only_what_was_refused() {
    let deployment = deployment(LAW);
    let _up = deployment.up();
    let batch = json!([pay(20), tick(), pay(3)]);
    let first = keyed(&deployment, "k").ask(&batch);
    assert_eq!(keyed(&deployment, "k").ask(&batch), first);
    deployment.write_law(&LAW.replace("capacity = 10", "capacity = 21"));
    deployment.succeeds(&["renew", "me"]);
    let second = keyed(&deployment, "k").ask(&batch);
    assert!(!is_authorized(&first[0]) && is_authorized(&second[0]));
    assert_eq!(
        (&second[1], &second[2], ticks(&deployment), deployment.client().spend_all()),
        (&first[1], &first[2], 1, 1)
    );
}

#[test]
fn a_frame_with_no_outcome_says_so_and_never_runs_again() {
    let deployment = deployment(LAW);
    let up = deployment.up();
    let first = keyed(&deployment, "k").ask(&tick());
    up.kill();
    // As if the kill had come a moment sooner: cut the log where the outcome's batch starts.
    let path = deployment.home.frames().join("0000000001.log");
    let (mut reader, mut offset) = (SegmentReader::open(&path, &FRAME_LOG).unwrap(), 0);
    while !reader.next_batch().unwrap().unwrap().items().any(|item| item.get::<LoggedOutcome>().is_some()) {
        offset = reader.offset();
    }
    fs::File::options().write(true).open(path).unwrap().set_len(offset).unwrap();

    let _up = deployment.up();
    let second = keyed(&deployment, "k").ask(&tick());
    assert!(second["result"]["error"].as_str().unwrap().starts_with("outcome unknown"), "{second}");
    assert_eq!((&second["effect_id"], ticks(&deployment)), (&first["effect_id"], 1));
}

#[test]
fn stored_results_are_encrypted_and_an_expired_one_never_lets_the_effect_run_again() {
    let deployment = deployment(LAW);
    deployment.write("ws/note", "MARKER");
    let up = deployment.up();
    assert_eq!(keyed(&deployment, "MARKER").result(&files("read", json!({ "path": "note" })))["content"], "MARKER");
    let first = keyed(&deployment, "k").ask(&tick());
    deployment.succeeds(&["renew", "me"]);
    up.stop();
    for file in
        [deployment.home.retries(), deployment.home.frames()].iter().flat_map(|folder| fs::read_dir(folder).unwrap())
    {
        assert!(!String::from_utf8_lossy(&fs::read(file.unwrap().path()).unwrap()).contains("MARKER"));
    }

    fs::remove_file(deployment.home.retries().join("results")).unwrap();
    let _up = deployment.up();
    let second = keyed(&deployment, "k").ask(&tick());
    assert!(second["result"]["error"].as_str().unwrap().starts_with("result expired"), "{second}");
    assert_eq!((&second["effect_id"], ticks(&deployment)), (&first["effect_id"], 1));
}

#[test]
fn a_lost_index_is_rebuilt_from_the_log_and_never_guessed() {
    let deployment = deployment(&ample_law());
    let up = deployment.up();
    // More than are held in memory, so that the running actuator writes to the index.
    let batches = [json!(vec![pay(1); 1000]), json!(vec![pay(2); 1000])];
    let ask_all = || [0, 1].map(|key| keyed(&deployment, key).ask(&batches[key]));
    let first = ask_all();
    assert!(deployment.home.retries().join("keys.redb").exists() && ask_all() == first);
    deployment.succeeds(&["renew", "me"]);
    up.kill();

    fs::remove_file(deployment.home.retries().join("keys.redb")).unwrap();
    fs::rename(deployment.home.frames().join("0000000001.log"), deployment.path("archived")).unwrap();
    assert!(deployment.refuses_to_start().contains("bring back the old segments"));
    fs::rename(deployment.path("archived"), deployment.home.frames().join("0000000001.log")).unwrap();
    deployment.up().stop();
    fs::remove_file(deployment.home.frames().join("0000000001.log")).unwrap();
    let _up = deployment.up();
    assert!(ask_all() == first);
}

#[test]
fn call_retries_over_a_restart() {
    let deployment = deployment(LAW);
    let up = deployment.up();
    up.signal(Stage::Membrane, Signal::SIGSTOP);
    let call = Running::spawn(deployment.command(&[
        "call",
        "--key",
        "k",
        "files",
        "edit",
        "path=count",
        "old=end",
        "new=+end",
    ]));
    eventually("the debit is in the ledger", || deployment.debits() == 1);
    up.signal(Stage::Membrane, Signal::SIGKILL);
    let (status, reply) = call.end();
    assert!(status.success(), "{reply}");
    assert_eq!(
        deployment.succeeds(&["call", "--key", "k", "files", "edit", "path=count", "old=end", "new=+end"]),
        reply
    );
    let forfeits = deployment.logged(|entry| matches!(entry, LogEntry::Forfeit(_)).then_some(())).len();
    assert_eq!((ticks(&deployment), deployment.frames_logged(), forfeits), (1, 1, 1));
}

#[test]
fn a_stored_result_outlives_neither_its_grant_nor_the_closings_that_guarded_it() {
    let deployment = deployment(LAW);
    let (_up, read) = (deployment.up(), files("read", json!({ "path": "count" })));
    let content = || keyed(&deployment, "k").result(&read)["content"].clone();
    assert_eq!(content(), "end");
    deployment.seal(&format!("{LAW}hide = ['count']"));
    assert_eq!(content(), Value::Null);
    deployment.write_law(LAW);
    deployment.succeeds(&["renew", "me", "--seal"]);
    assert_eq!(content(), "end");
    deployment.succeeds(&["renew", "me", "--reopen"]);
    assert_eq!((content(), deployment.frames_logged()), (Value::Null, 1));
}
