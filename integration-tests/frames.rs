//! What an authorized action leaves in the log, and `forward`.

use crate::harness::*;
use base64::prelude::*;
use nix::sys::signal::Signal;
use pawl_abi::bounds::PAYLOAD_BYTES_MAX;
use pawl_abi::disk::LogEntry;
use pawl_abi::{Frame, Status, digest};
use pawl_stage::Stage;
use serde_json::json;
use std::fs;
use std::io::Read;
use std::os::unix::net::UnixListener;

fn raw_frames(deployment: &Deployment) -> Vec<[u8; 32]> {
    deployment.logged(|entry| if let LogEntry::Frame(logged, _) = entry { Some(logged.frame) } else { None })
}

#[test]
fn a_frame_is_in_the_log_with_its_payload_and_outcome_before_the_reply() {
    let deployment = Deployment::new(&LAW.replace("\"frame\"", "\"frame\"\nid = '0xffffffff00000001'"));
    let _up = deployment.up();
    let payload: Vec<_> = (0..PAYLOAD_BYTES_MAX).map(|n| n as u8).collect();
    let request = json!({ "domain": "pay", "magnitude": 7, "payload": BASE64_STANDARD.encode(&payload) });
    let reply = Client { headers: "Pawl-Turn: turn é\r\n".into(), ..deployment.client() }.ask(&request);

    let frames = deployment.logged(|entry| match entry {
        LogEntry::Frame(logged, tail) => Some((logged, tail.turn.to_owned(), tail.payload == payload)),
        _ => None,
    });
    let [(logged, turn, true)] = &frames[..] else { panic!("{frames:?}") };
    assert_eq!((logged.engagement, logged.agent, logged.term, turn.as_str()), (1, 0, 1, "turn é"));
    assert_eq!(logged.digest, digest(request.to_string().as_bytes()));
    assert_eq!(hex::encode(&logged.frame[..16]), "01000000ffffffff0700000000000000");
    assert_eq!(
        reply,
        json!({ "status": "AUTHORIZED", "effect_id": Frame::decode(logged.frame).effect_id().to_string(), "result": {} })
    );
    let outcomes = deployment.logged(|entry| {
        if let LogEntry::Outcome(o, status) = entry { Some((status, o.result_bytes, o.digest)) } else { None }
    });
    assert_eq!(outcomes, [(Status::Done, 2, digest(b"{}"))]);
}

#[test]
fn no_state_holds_file_content_a_token_or_a_query_string() {
    let deployment = Deployment::new(&LAW.replace("uid = {uid}", ""));
    let up = deployment.up();
    let mut client = deployment.client_as("me");
    client.headers += "X-Note: MARKER\r\n";
    for request in [
        files("write", json!({ "path": "a", "content": "MARKER" })),
        files("edit", json!({ "path": "a", "old": "MARKER", "new": "MARKER!" })),
        files("read", json!({ "path": "a" })),
        files("search", json!({ "pattern": "MARKER" })),
        files("write", json!({ "path": ".env", "content": "MARKER" })),
    ] {
        for path in ["/action?q=MARKER", "/elsewhere?q=MARKER"] {
            client.send_bytes(&post(path, &client.headers, request.to_string()));
            client.receive().unwrap();
        }
    }
    up.stop();
    assert_eq!(deployment.frames_logged(), 4);
    let token = fs::read_to_string(deployment.home.tokens().join("me")).unwrap();
    let folders = [deployment.home.frames(), deployment.home.ledger(), deployment.home.refusals()];
    for file in folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap()) {
        let content = String::from_utf8_lossy(&fs::read(file.unwrap().path()).unwrap()).into_owned();
        assert!(!content.contains("MARKER") && !content.contains(token.trim()));
    }
}

#[test]
fn an_action_is_performed_even_if_the_agent_hangs_up() {
    let deployment = Deployment::new(LAW);
    let up = deployment.up();
    up.signal(Stage::Membrane, Signal::SIGSTOP);
    let mut leaver = deployment.client();
    leaver.send(&files("write", json!({ "path": "a", "content": "x" })));
    eventually("the debit is in the ledger", || deployment.debits() == 1);
    drop(leaver);
    up.signal(Stage::Membrane, Signal::SIGCONT);
    eventually("the file is written", || deployment.path("ws/a").exists());
    assert_eq!(deployment.client().spend_all(), 9);
}

#[test]
fn forward_hands_over_each_logged_frame_once_and_outlives_its_listener() {
    let deployment = Deployment::new(&LAW.replace("\"frame\"", "\"frame\"\nforward = '{dir}/pay.sock'"));
    let _up = deployment.up();
    let mut client = deployment.client();
    assert!(client.result(&pay(1))["error"].is_string(), "nobody listens yet");
    let mut received = Vec::new();
    for _ in 0..2 {
        let listener = UnixListener::bind(deployment.path("pay.sock")).unwrap();
        assert_eq!(client.verdicts(&[pay(2), pay(99)]), [true, false]);
        assert_eq!(client.result(&pay(1)), json!({ "forwarded": true }));
        let (mut stream, _) = listener.accept().unwrap();
        stream.shutdown(std::net::Shutdown::Read).unwrap();
        stream.read_to_end(&mut received).unwrap();
        fs::remove_file(deployment.path("pay.sock")).unwrap();
    }
    assert_eq!(received, raw_frames(&deployment)[1..].concat());
}

#[test]
fn a_checkpoint_follows_the_last_frame_without_a_stop() {
    let deployment = Deployment::new(LAW);
    let _up = deployment.up();
    assert!(deployment.client().may(&pay(1)));
    eventually("the log ends in a checkpoint", || {
        deployment.logged(|entry| Some(matches!(entry, LogEntry::Checkpoint(_)))).pop().unwrap()
    });
}
