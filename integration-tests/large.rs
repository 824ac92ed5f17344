//! Large requests and results, which cross between gate and actuator in pieces.

use crate::harness::*;
use nix::sys::signal::Signal;
use pawl_abi::bounds::{AHEAD_BYTES_MAX, PIECE_BYTES_MAX, REQUEST_BYTES_MAX};
use pawl_stage::Stage;
use serde_json::{Value, json};
use std::fs;
use std::time::Duration;

/// No stretch of it repeats, so a piece that is lost or out of place shows.
fn content(bytes: usize) -> String {
    (0..).flat_map(|number| format!("\"{number}é\n").into_bytes()).take(bytes).map(char::from).collect()
}

fn write(path: &str, content: &str) -> Value {
    files("write", json!({ "path": path, "content": content }))
}

#[test]
fn large_and_small_requests_of_one_batch_keep_their_order_and_their_bytes() {
    let deployment = Deployment::new(&ample_law());
    let up = deployment.up();
    let (first, second) = (content(3 << 20), content(PIECE_BYTES_MAX));
    let read = files("read", json!({ "path": "a", "length": 5 << 20 }));
    let batch =
        json!([write("a", &first), write(".env", &second), pay(1), write("b", &second), write("b", "last"), pay(0)]);
    let mut client = deployment.client().with("Idempotency-Key: k\r\n");
    let replies = client.ask(&batch);
    assert!(replies.as_array().unwrap().iter().map(is_authorized).eq([true, false, true, true, true, false]));
    assert_eq!((client.ask(&batch), deployment.frames_logged()), (replies, 4));
    assert!(deployment.client().result(&read)["content"] == first);
    assert_eq!(fs::read_to_string(deployment.path("ws/b")).unwrap(), "last");
    up.stop();
    deployment.succeeds(&["verify"]);
}

#[test]
fn a_large_request_takes_no_place_in_the_log_until_the_actuator_has_read_it() {
    let deployment = Deployment::new(&ample_law());
    let (up, large) = (deployment.up(), content(1 << 20));
    up.signal(Stage::Actuator, Signal::SIGSTOP);
    // Its sender hangs up, which must not take the request from under its parcel.
    drop(deployment.asking(&write("a", &large)));
    std::thread::sleep(Duration::from_millis(300));
    assert_eq!(deployment.debits(), 0);
    let mut small = deployment.asking(&pay(1));
    eventually("the small request is debited", || deployment.debits() == 1);
    up.signal(Stage::Actuator, Signal::SIGCONT);
    assert!(is_authorized(&small.receive().unwrap()));
    eventually("the file is written", || fs::read_to_string(deployment.path("ws/a")).is_ok_and(|found| found == large));
    up.stop();
    assert_eq!((deployment.frames_logged(), deployment.forfeits()), (2, vec![]));
}

#[test]
fn the_actuator_keeps_no_large_request_that_was_refused() {
    let deployment = Deployment::new(&format!("{LAW}\ncost = 11"));
    let up = deployment.up();
    let mut client = deployment.client();
    let request = post("/action", "", write("a", &"x".repeat(REQUEST_BYTES_MAX - 100)).to_string());
    for _ in 0..=AHEAD_BYTES_MAX / REQUEST_BYTES_MAX {
        client.send_bytes(&request);
        assert!(!is_authorized(&client.receive().unwrap()));
    }
    up.stop();
    assert!(!deployment.path("ws/a").exists());
}
