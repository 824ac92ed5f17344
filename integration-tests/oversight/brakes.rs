//! `rate`, `unattended` and `loop_brake`. The tests check that things wait, and never that they are quick.

use super::*;
use std::time::{Duration, Instant};

#[test]
fn a_rate_holds_for_batches_and_for_many_connections_and_refuses_nothing() {
    let deployment = Deployment::new(&law("rate = 5"));
    let _up = deployment.up();
    // Sixteen frames at five a second lie in four seconds of the clock, so two whole ones pass.
    let began = Instant::now();
    assert_eq!(deployment.client().verdicts(&vec![pay(1); 16]), [true; 16]);
    assert!(began.elapsed() > Duration::from_secs(2));

    let (began, keyed) = (Instant::now(), |key| deployment.client().with(&format!("Idempotency-Key: {key}\r\n")));
    let mut agents: Vec<_> = (0..16).map(keyed).collect();
    agents.iter_mut().for_each(|agent| agent.send(&pay(1)));
    assert!(agents.iter_mut().all(|agent| is_authorized(&agent.receive().unwrap())));
    assert!(began.elapsed() > Duration::from_secs(2));
}

#[test]
fn unattended_spending_waits_for_a_check_in_even_after_a_crash() {
    let deployment = Deployment::new(&law("unattended = 10"));
    let mut up = deployment.up();
    assert!(deployment.client().may(&pay(7)));
    deployment.succeeds(&["check-in"]);
    assert!(deployment.client().may(&pay(8)));
    for _ in 0..2 {
        let _held = deployment.asking(&pay(3));
        up.wait_for("me has reached its `unattended` limit");
        up.kill();
        up = deployment.up();
    }
    // A batch that could go whole waits whole, and what fits goes past it.
    let mut held = deployment.asking(&json!([pay(1), pay(2)]));
    up.wait_for("`unattended` limit");
    assert!(deployment.client().may(&pay(2)) && !deployment.client().may(&pay(0)));
    assert_eq!((deployment.frames_logged(), &status(&deployment)["unattended_units"]), (3, &json!(10)));
    deployment.succeeds(&["check-in", "me"]);
    assert!(held.receive().unwrap().as_array().unwrap().iter().all(is_authorized));
    assert_eq!(status(&deployment)["unattended_units"], 3);
    up.stop();
    deployment.succeeds(&["verify"]);
}

#[test]
fn a_batch_cannot_slip_past_the_unattended_limit() {
    let deployment = Deployment::new(&law("unattended = 10"));
    let (mut up, mut agent) = (deployment.up(), deployment.client());
    agent.send(&Value::from_iter(vec![pay(1); 25].into_iter().chain([pay(11)])));
    up.wait_for("`unattended` limit");
    for frames in [10, 20, 25] {
        eventually("the part that fits has gone", || deployment.frames_logged() >= frames);
        assert!(!deployment.client().may(&pay(0)) && deployment.frames_logged() == frames);
        deployment.succeeds(&["check-in"]);
    }
    assert!(agent.receive().unwrap().as_array().unwrap().iter().all(is_authorized));
}

#[test]
fn a_loop_is_slowed_even_in_a_batch_and_varied_work_is_not() {
    let deployment = Deployment::new(&law("loop_brake = { delay = 30 }"));
    let mut up = deployment.up();
    let varied: Vec<_> = (0..200).map(|number| files("stat", json!({ "path": number.to_string() }))).collect();
    let mut agent = deployment.asking(&varied.into());
    agent.stream.get_ref().shutdown(std::net::Shutdown::Write).unwrap();
    assert!(agent.receive().unwrap().as_array().unwrap().iter().all(is_authorized));
    // With 61 repeats, the last 64 hold four distinct requests.
    let mut agent = deployment.asking(&vec![pay(1); 100].into());
    up.wait_for("me is repeating itself");
    assert_eq!(deployment.frames_logged(), 261);
    deployment.succeeds(&["check-in"]);
    assert!(agent.receive().unwrap().as_array().unwrap().iter().all(is_authorized));
}

#[test]
#[ignore = "takes a minute"]
fn a_hold_that_outlasts_its_bound_is_silence_with_no_debit() {
    let deployment = Deployment::new(&law(""));
    let _up = deployment.up();
    deployment.succeeds(&["pause"]);
    let mut agent = deployment.asking(&pay(1));
    agent.stream.get_ref().set_read_timeout(Some(2 * PATIENCE)).unwrap();
    assert_eq!(agent.receive(), None);
    deployment.succeeds(&["resume"]);
    assert_eq!(deployment.client().spend_all(), 1000);
}
