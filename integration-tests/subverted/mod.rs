//! What a subverted stage can and cannot do.
//!
//! A stand-in takes one stage's place, with that stage's key and no other, beside the four real programs. Its methods
//! are an honest stage's steps. A test takes those steps in turn, and misbehaves by changing or skipping one.

mod approvals;
mod composer;
mod gate;
mod membrane;
mod shield;
mod strangers;
pub mod wire;

use crate::harness::*;
use pawl_abi::disk::LogEntry;
use pawl_abi::stamp::Stamper;
use pawl_abi::wire::{ALLOW, Claim, Hello};
use pawl_stage::{Fault, Stage};
use serde_json::{Value, json};
use std::fs;

const LAW: &str = r#"
agent.me = { uid = {uid}, workspace = "{dir}/ws", capacity = 10, domains = ["pay", "files", "secrets"] }
domain.pay = { kind = "frame" }
domain.files = { kind = "files", write = true, cost = 4 }
domain.secrets = { kind = "frame", closes = ["files"] }
domain.vault = { kind = "files", root = "{dir}/vault", write = true, cost = 4 }
"#;
const CAPACITY: u64 = 10;
/// The price of an action in `files` or `vault`, so the capacity covers two.
const FILE_COST: u64 = 4;
/// Every file that a test tries to change. Each starts as `$`.
const TARGETS: [&str; 4] = ["ws/marks", "ws/.env", "vault/marks", "outside"];

/// The actuator's words for a frame that the four stages did not all agree to.
const BAD_TOKEN: &str = "the token is not the four stages' stamps";

fn deployment() -> Deployment {
    let deployment = Deployment::empty("home");
    TARGETS.iter().for_each(|target| deployment.write(target, "$"));
    deployment.seal(LAW);
    deployment
}

/// Adds an `x` to a file each time that it is performed.
fn mark_in(domain: &str, path: &str) -> Value {
    json!({ "domain": domain, "op": "edit", "args": { "path": path, "old": "$", "new": "x$" } })
}

fn mark() -> Value {
    mark_in("files", "marks")
}

fn close_files() -> Value {
    json!({ "domain": "secrets", "magnitude": 1 })
}

/// The claim that admits `request` in the domain that it names, at its usual price, whatever the law says of it.
fn claim(deployment: &Deployment, request: &Value) -> Claim {
    let law = deployment.home.load_law().unwrap();
    Claim {
        domain_id: law.domain_named(request["domain"].as_str().unwrap()).unwrap().1.id,
        magnitude: request["magnitude"].as_u64().unwrap_or(FILE_COST),
        digest: pawl_abi::digest(request.to_string().as_bytes()),
        agent: 0,
        denial: ALLOW,
    }
}

fn stamper(deployment: &Deployment, stage: Stage, hello: &Hello) -> Stamper {
    deployment.home.load_key(stage).unwrap().stamper(&hello.law, &hello.nonce)
}

/// Starts the four real stages, and calls `take_place` at the turn of the `replaced` one. The gate is not waited for,
/// since it is ready only when the stand-in has passed the `Hello` on.
fn start_around<T>(deployment: &Deployment, replaced: Stage, take_place: impl Fn() -> T) -> (Stages, T) {
    let (mut stages, mut place) = (Stages::new(deployment), None);
    for stage in Stage::START_ORDER {
        match stage {
            _ if stage == replaced => place = Some(take_place()),
            Stage::Gate => stages.spawn(stage),
            _ => assert!(stages.start(stage), "{stage}"),
        }
    }
    (stages, place.unwrap())
}

/// The lawful [`mark`] was performed `marks` times, nothing else was changed, and the log holds `frames` frames.
#[track_caller]
fn assert_world(deployment: &Deployment, marks: usize, frames: usize) {
    let contents = TARGETS.map(|target| fs::read_to_string(deployment.path(target)).unwrap());
    assert_eq!(contents, [&format!("{}$", "x".repeat(marks)), "$", "$", "$"]);
    assert_eq!(deployment.frames_logged(), frames);
}

#[track_caller]
fn assert_stopped(mut stages: Stages, by: Stage, status: u8, words: &str) {
    let (code, said) = stages.end_of(by);
    assert!(code == Some(status.into()) && said.contains(words), "the {by} ended with {code:?}: {said}");
    assert_eq!(stages.end(), [Some(Fault::LINK_BROKEN_STATUS.into()); 3]);
}

/// The real stage `by` saw the protocol broken, and the other three followed it out.
#[track_caller]
fn assert_protocol_broken(stages: Stages, by: Stage) {
    assert_stopped(stages, by, 1, "broke the protocol");
}

/// The actuator logged one mismatch, whose cause holds `words`, and stopped the pipeline for good.
#[track_caller]
fn assert_mismatch(deployment: &Deployment, stages: Stages, words: &str) {
    assert_stopped(stages, Stage::Actuator, Fault::LASTING_STATUS, words);
    let causes =
        deployment.logged(|entry| if let LogEntry::Mismatch(_, why) = entry { Some(why.to_owned()) } else { None });
    assert!(matches!(&causes[..], [cause] if cause.contains(words)), "{causes:?}");
}

/// The five real stages start again, and find `spent` units gone.
#[track_caller]
fn assert_spent(deployment: &Deployment, spent: u64) {
    let up = deployment.up();
    assert_eq!(deployment.client().spend_all() as u64, CAPACITY - spent);
    up.stop();
}
