//! The tool-call ledger: `pawl trace` and `pawl index`.

mod hosts;
mod keeping;
mod tracing;
mod transfer;

use crate::harness::*;
use serde_json::{Value, json};

fn in_turn(deployment: &Deployment, turn: &str) -> Client {
    deployment.client().with(&format!("Pawl-Turn: {turn}\r\n"))
}

fn effect_id(reply: &Value) -> String {
    reply["effect_id"].as_str().unwrap().to_owned()
}

/// A stopped deployment that paid 3 and was refused 8, in the turn `t1`, and the id of that effect.
fn after_one_turn() -> (Deployment, String) {
    let deployment = Deployment::new(LAW);
    let (up, mut client) = (deployment.up(), in_turn(&deployment, "t1"));
    let effect = effect_id(&client.ask(&pay(3)));
    assert!(!client.may(&pay(8)));
    up.stop();
    (deployment, effect)
}

/// The lines of standard output, whatever the exit status.
fn printed(deployment: &Deployment, arguments: &[&str]) -> Vec<Value> {
    let output = deployment.run(&[arguments, &["--json"]].concat());
    assert!(!output.stdout.is_empty(), "pawl {arguments:?}: {}", text(&output));
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}

fn trace(deployment: &Deployment, arguments: &[&str]) -> Value {
    printed(deployment, &[&["trace"], arguments].concat()).remove(0)
}

fn exported(deployment: &Deployment) -> Vec<Value> {
    printed(deployment, &["index", "export"])
}

fn each(list: &Value, pick: impl Fn(&Value) -> Value) -> Value {
    list.as_array().unwrap().iter().map(pick).collect()
}

/// For each story, for each request, its state and the kinds of its rows.
fn outline(trace: &Value) -> Value {
    let request = |request: &Value| json!([request["state"], each(&request["rows"], |row| row["kind"].clone())]);
    each(&trace["stories"], |story| each(&story["requests"], request))
}

/// A line that `pawl index ingest` takes, with `more` keys.
fn foreign(ledger_id: &str, more: Value) -> String {
    let mut row = json!({
        "ledger_id": ledger_id, "turn_id": "t1", "action_id": "a1", "capability_id": "mail",
        "authorization_decision_id": "d1", "surface": "mailer",
    });
    row.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    format!("{row}\n")
}

fn ingest(deployment: &Deployment, lines: impl AsRef<[u8]>) -> std::process::Output {
    deployment.write("ws/rows.jsonl", lines);
    deployment.run(&["index", "ingest", "rows.jsonl"])
}
