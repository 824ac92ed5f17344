//! A sync that fails once, by way of `strace`. A second try would succeed, and would prove nothing about the disk.

use super::*;
use pawl_stage::{Fault, Stage};
use std::process::Command;

fn fail_the_next_sync(stage: Stage, noun: &str) -> Deployment {
    let deployment = Deployment::new(&law());
    let up = deployment.up();
    // A refusal has passed through the shield, so it is done with the syncs of its start.
    assert!(!deployment.client().may(&pay(11)));
    let mut strace = Command::new("strace");
    strace.args(["-f", "-p", &up.stage(stage).to_string(), "-e", "trace=fdatasync,fsync"]);
    // The call that runs in the sync's place must be one that the stage's filter allows.
    strace.args(["-e", "inject=fdatasync:error=EIO:when=1:syscall=getpid"]);
    let mut strace = Running::spawn(strace);
    strace.wait_for("attached");

    let mut client = deployment.client();
    client.send(&write());
    assert_eq!(client.receive_bytes(), None);
    let ((status, said), (_, trace)) = (up.end(), strace.end());
    assert_eq!(status.code(), Some(Fault::LASTING_STATUS.into()), "{said}");
    assert!(said.contains(&format!("cannot write the {noun}")) && said.contains("Input/output error"), "{said}");
    assert!(trace.matches("sync(").count() == 1 && trace.contains("exited with 78"), "{trace}");

    let up = deployment.up();
    assert_eq!((deployment.client().spend_all(), was_written(&deployment)), (6, false));
    up.stop();
    deployment.succeeds(&["verify"]);
    deployment
}

#[test]
#[ignore = "needs root and strace: make test-full"]
fn a_failed_sync_of_the_ledger_is_not_retried_and_its_debit_is_forfeited() {
    assert_eq!(fail_the_next_sync(Stage::Shield, "ledger").forfeits(), [4]);
}

#[test]
#[ignore = "needs root and strace: make test-full"]
fn a_failed_sync_of_the_frame_log_is_not_retried_and_its_frame_is_never_performed() {
    let deployment = fail_the_next_sync(Stage::Actuator, "frame log");
    assert_eq!((deployment.forfeits(), deployment.frames_logged()), (vec![], 1 + 6));
}
