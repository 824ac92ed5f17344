//! Every refusal is the same, costs nothing, and tells its reason to the operator alone.

use crate::harness::*;
use pawl_abi::Reason;
use pawl_abi::bounds::*;
use pawl_abi::disk::{RefusalHeader, RefusalSlot};
use serde_json::json;
use std::collections::HashSet;
use std::fs;
use zerocopy::FromBytes;

const REFUSAL: &str =
    "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 23\r\n\r\n{\"status\":\"IMPOSSIBLE\"}";

const KEY: &str = "Idempotency-Key: k\r\n";

const LAW: &str = r#"
agent.a = { workspace = "{dir}/ws", capacity = 10, domains = ["pay", "small", "shut", "files", "view", "echo", "web", "mcp", "asked"] }
agent.gone = { capacity = 10, domains = ["pay"] }
approval.timeout = 1
domain.asked = { kind = "frame", approval = true }
agent.worn = { capacity = 10, actions = 0, domains = ["pay"] }
domain.pay = { kind = "frame", max_magnitude = 500, closes = ["shut"] }
domain.small = { kind = "frame", capacity = 2 }
domain.shut = { kind = "frame" }
domain.other = { kind = "frame" }
domain.files = { kind = "files", write = true }
domain.view = { kind = "files" }
domain.echo = { kind = "command", argv = ["echo", "{{word}}"], args.word = {} }
domain.web = { kind = "https", host = "127.0.0.1:1", tls = false, paths = ["/a"], cost = { field = "n" } }

[domain.mcp]
kind = "mcp"
argv = ["sed", "-un", '1s/.*/{"id":1,"result":{}}/p; 3s/.*/{"id":2,"result":{"tools":[{"name":"t","inputSchema":{}}]}}/p']
tools.t = {}
"#;

/// A request for each cause, once `a` has used `pay` with [`KEY`] and `gone` is revoked. The large ones come last.
fn causes(deployment: &Deployment) -> Vec<(Reason, Vec<u8>)> {
    let (a, worn, good) = (deployment.client_as("a").headers, deployment.client_as("worn").headers, pay(1).to_string());
    let action = |body: &str| post("/action", &a, body);
    let file = |domain: &str, op: &str, path: &str| {
        action(&json!({ "domain": domain, "op": op, "args": { "path": path } }).to_string())
    };
    let raw = |head: &str, body: &str| format!("{head} HTTP/1.1\r\n{a}{body}").into_bytes();
    let too_long = " ".repeat(REQUEST_BYTES_MAX + 1);
    vec![
        (Reason::UnknownAgent, post("/action", "", &good)),
        (Reason::UnknownAgent, b"GET /tools HTTP/1.1\r\n\r\n".to_vec()),
        (Reason::BadToken, post("/action", "Authorization: Bearer pawl_0\r\n", &good)),
        (Reason::Malformed, action("")),
        (Reason::Malformed, action("{")),
        (Reason::Malformed, post("/action", &a, b"{\"domain\":\"\xff\"}")),
        (Reason::Malformed, action(r#"{"domain":"pay","magnitude":1,"magnitude":1}"#)),
        (Reason::Malformed, action(r#"{"domain":"files","op":"read","args":{"path":"a","path":"a"}}"#)),
        (Reason::Malformed, action(r#"{"domain":"pay","magnitude":1,"context_min":1}"#)),
        (Reason::Malformed, file("files", "chmod", "a")),
        (Reason::Malformed, post("/actions", &a, &good)),
        (Reason::Malformed, post("/action", &format!("{a}Pawl-Turn: {}\r\n", "t".repeat(TURN_BYTES_MAX + 1)), &good)),
        (Reason::Malformed, post("/nowhere", &a, &good)),
        (Reason::Malformed, raw("GET /action", "\r\n")),
        (Reason::Malformed, raw("POST /action", "Content-Length: many\r\n\r\n")),
        (Reason::Malformed, raw("POST /action", "Transfer-Encoding: chunked\r\n\r\nzz\r\n")),
        (Reason::Malformed, b"\x16\x03\x01 hello\r\n\r\n".to_vec()),
        (Reason::Malformed, b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec()),
        (Reason::UnknownDomain, action(r#"{"domain":"nothing","magnitude":1}"#)),
        (Reason::NotGranted, action(r#"{"domain":"other","magnitude":1}"#)),
        (Reason::Magnitude, action(&pay(0).to_string())),
        (Reason::Magnitude, action(&pay(501).to_string())),
        (Reason::OutsideRoot, file("files", "read", "../home/law.toml")),
        (Reason::Hidden, file("files", "read", ".env")),
        (Reason::Protected, file("files", "delete", ".git/config")),
        (Reason::ReadOnly, file("view", "mkdir", "a")),
        (Reason::Slot, action(r#"{"domain":"echo","args":{"word":"-n"}}"#)),
        (Reason::Method, action(r#"{"domain":"web","args":{"path":"/a","method":"PUT"}}"#)),
        (Reason::Path, action(r#"{"domain":"web","args":{"path":"/b"}}"#)),
        (Reason::Header, action(r#"{"domain":"web","args":{"path":"/a","headers":{"host":"b"}}}"#)),
        (Reason::CostField, action(r#"{"domain":"web","args":{"path":"/a"}}"#)),
        (Reason::Tool, action(r#"{"domain":"mcp","op":"other"}"#)),
        (Reason::Unapproved, action(r#"{"domain":"asked","magnitude":1}"#)),
        (Reason::Revoked, post("/action", &deployment.client_as("gone").headers, &good)),
        (Reason::Capacity, action(&pay(10).to_string())),
        (Reason::Actions, post("/action", &worn, &good)),
        (Reason::DomainCapacity, action(r#"{"domain":"small","magnitude":3}"#)),
        (Reason::KeyReused, post("/action", &format!("{a}{KEY}"), pay(2).to_string())),
        (Reason::Malformed, post("/action", &format!("{a}{KEY}{KEY}"), &good)),
        (Reason::Closed, action(r#"{"domain":"shut","magnitude":1}"#)),
        (Reason::Oversized, action(&format!(r#"{{"domain":"files","args":{}{}}}"#, "[".repeat(64), "]".repeat(64)))),
        (Reason::Oversized, raw("POST /action", "Content-Length: 10000000000\r\n\r\n")),
        (Reason::Oversized, raw("POST /action", "Expect: 100-continue\r\nContent-Length: 20000000\r\n\r\n")),
        (Reason::Oversized, post("/actions", &a, json!(vec![pay(1); BATCH_REQUESTS_MAX + 1]).to_string())),
        (
            Reason::Oversized,
            action(&json!({ "domain": "pay", "magnitude": 1, "payload": "A".repeat(90_000) }).to_string()),
        ),
        (Reason::Malformed, post("/action", &format!("{a}Padding: {}\r\n", "x".repeat(1 << 20)), &good)),
        (Reason::Oversized, action(&too_long)),
        (
            Reason::Oversized,
            raw(
                "POST /action",
                &format!("Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{too_long}\r\n0\r\n\r\n", too_long.len()),
            ),
        ),
    ]
}

fn reply_to(deployment: &Deployment, request: &[u8]) -> Option<String> {
    let mut client = deployment.client();
    client.send_bytes(request);
    client.receive_bytes()
}

fn logged_reasons(deployment: &Deployment) -> Vec<Reason> {
    let file = fs::read(deployment.home.refusal_log()).unwrap();
    let slots = file[size_of::<RefusalHeader>()..].chunks(size_of::<RefusalSlot>());
    slots.map(|slot| Reason::from_code(RefusalSlot::read_from_bytes(slot).unwrap().reason).unwrap()).collect()
}

#[test]
fn every_cause_of_refusal_gets_the_same_bytes() {
    let deployment = Deployment::new(LAW);
    let up = deployment.up();
    deployment.succeeds(&["revoke", "gone"]);
    assert!(deployment.client_as("a").with(KEY).may(&pay(1)));
    let causes = causes(&deployment);
    for (reason, request) in &causes {
        let start = String::from_utf8_lossy(&request[..request.len().min(300)]);
        assert_eq!(reply_to(&deployment, request).as_deref(), Some(REFUSAL), "{reason:?}: {start}");
    }
    up.stop();
    let reasons: Vec<_> = causes.iter().map(|(reason, _)| *reason).collect();
    assert_eq!(logged_reasons(&deployment), reasons, "each was refused for the cause intended");
    // No agent can cause an invalid signal. The gate's and the membrane's own tests take it down the same road.
    // A refused certificate gets no reply at all; remote.rs compares those. oversight/ compares a denial.
    let elsewhere = [Reason::InvalidSignal, Reason::UnknownCertificate, Reason::ExpiredCertificate, Reason::Denied];
    let all: HashSet<_> = Reason::ALL.iter().filter(|reason| !elsewhere.contains(reason)).collect();
    assert_eq!(reasons.iter().collect::<HashSet<_>>(), all);
}

#[test]
fn a_thousand_refusals_change_no_account() {
    let deployment = Deployment::new(LAW);
    let up = deployment.up();
    deployment.succeeds(&["revoke", "gone"]);
    assert!(deployment.client_as("a").with(KEY).may(&pay(1)));
    let state = || {
        (
            fs::read(deployment.home.ledger().join("0000000001.ledger")).unwrap(),
            deployment.succeeds(&["status", "--json"]),
        )
    };
    let (before, causes) = (state(), causes(&deployment));
    let quick = causes.iter().filter(|(reason, request)| request.len() < 1000 && *reason != Reason::Unapproved);
    for (reason, request) in quick.cycle().take(1000) {
        assert_eq!(reply_to(&deployment, request).as_deref(), Some(REFUSAL), "{reason:?}");
    }
    assert!(state() == before);
    assert_eq!((deployment.frames_logged(), deployment.client_as("a").spend_all()), (1, 9));
    up.stop();
    assert_eq!(logged_reasons(&deployment).len(), 1001);
}

#[test]
fn an_unknown_agent_hears_what_an_agent_with_no_grant_hears() {
    let deployment = Deployment::new(&format!("agent.idle = {{ capacity = 10 }}{LAW}"));
    let _up = deployment.up();
    let replies = [deployment.client(), deployment.client_as("idle")].map(|mut client| {
        client.send(&json!([pay(1), 7]));
        client.receive_bytes()
    });
    assert_eq!(replies[0], replies[1]);
}

#[test]
fn no_state_of_the_refusal_log_changes_a_verdict() {
    let deployment = Deployment::new(crate::harness::LAW);
    fs::remove_dir_all(deployment.home.refusals()).unwrap();
    let up = deployment.up();
    assert_eq!(deployment.client().verdicts(&[pay(11), pay(1)]), [false, true]);
    assert!(up.stop().contains("refusals go unrecorded"));

    deployment.write("home/refusals/refusals.log", "junk");
    let up = deployment.up();
    assert_eq!(deployment.client().verdicts(&[pay(10), pay(9)]), [false, true]);
    up.stop();
    assert_eq!(logged_reasons(&deployment), [Reason::Capacity]);
}

#[test]
fn tools_show_neither_limits_nor_spending_nor_closings() {
    let deployment = Deployment::new(LAW);
    let _up = deployment.up();
    let mut client = deployment.client_as("a");
    let before = client.get("/tools");
    assert_eq!(client.spend_all(), 10);
    assert_eq!(client.get("/tools"), before);
    let tools = before["tools"].as_array().unwrap();
    let count = |domain: &str| tools.iter().filter(|tool| tool["domain"] == domain).count();
    assert_eq!(["pay", "shut", "other", "files", "view"].map(count), [1, 1, 0, 9, 4]);
    assert_eq!(tools[0]["input_schema"]["properties"]["magnitude"]["maximum"], MAGNITUDE_MAX);
}
