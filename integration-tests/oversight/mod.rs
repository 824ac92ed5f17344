//! What operators can do to a running pipeline, and to a law before it runs.

mod approvals;
mod brakes;
mod rulings;
mod showing;
mod trials;

use crate::harness::*;
use serde_json::{Value, json};

/// [`LAW`] with 1,000 units and `settings` for the agent, in which a payment of more than 100 needs an approval.
fn law(settings: &str) -> String {
    LAW.replace("capacity = 10", &format!("capacity = 1000\n{settings}"))
        .replace("kind = \"frame\"", "kind = \"frame\"\napproval_above = 100")
}

fn lines(deployment: &Deployment, arguments: &[&str]) -> Vec<Value> {
    let printed = deployment.succeeds(&[arguments, &["--json"]].concat());
    printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The ids of the questions, once `count` of them wait.
pub fn waiting(deployment: &Deployment, count: usize) -> Vec<String> {
    let mut listed = Vec::new();
    eventually(&format!("{count} question(s) wait"), || {
        listed = lines(deployment, &["approve"]);
        listed.len() == count
    });
    listed.iter().map(|question| question["question"].as_str().unwrap().to_owned()).collect()
}

/// Answers the one question that waits, with `--yes` or `--deny`.
pub fn answer(deployment: &Deployment, how: &str) -> String {
    deployment.succeeds(&["approve", &waiting(deployment, 1)[0], how])
}

/// One field of each logged event of this type.
fn logged(deployment: &Deployment, of_type: &str, field: &str) -> Value {
    lines(deployment, &["log", "--type", of_type]).iter().map(|event| event[field].clone()).collect()
}

/// Waits until the last refusal on record has this reason.
fn last_refusal(deployment: &Deployment, reason: &str) -> Value {
    let last = || lines(deployment, &["explain"]).pop().unwrap_or(json!({}));
    eventually(&format!("the last refusal is for {reason}"), || last()["reason"] == reason);
    last()
}

fn status(deployment: &Deployment) -> Value {
    lines(deployment, &["status"])[0]["agents"][0].clone()
}
