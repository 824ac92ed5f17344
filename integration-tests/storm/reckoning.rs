//! After a storm: what the agents sent and heard, held against the frame log and the files.

use super::AGENTS;
use super::agent::Action;
use crate::harness::*;
use pawl_abi::disk::LogEntry;
use pawl_abi::{Digest, Frame, digest};
use std::collections::{HashMap, HashSet};
use std::fs;

/// What the frame log holds of one action.
#[derive(Default)]
struct Logged {
    frames: Vec<Frame>,
    forfeits: usize,
    units: u64,
}

/// The log by each request's digest, and the forfeits of each start.
fn read_log(deployment: &Deployment) -> (HashMap<Digest, Logged>, Vec<usize>) {
    let (mut log, mut forfeits) = (HashMap::<_, Logged>::new(), 0);
    let forfeits_by_start = deployment.logged(|entry| {
        match entry {
            LogEntry::Frame(record, _) => {
                let (logged, frame) = (log.entry(record.digest).or_default(), Frame::decode(record.frame));
                logged.frames.push(frame);
                logged.units += frame.magnitude;
            }
            LogEntry::Forfeit(debit) => {
                let logged = log.entry(debit.claim.digest).or_default();
                logged.forfeits += 1;
                logged.units += debit.claim.magnitude;
                forfeits += 1;
            }
            LogEntry::Mismatch(_, why) => panic!("a mismatch among honest stages: {why}"),
            LogEntry::Started(_) => return Some(std::mem::take(&mut forfeits)),
            _ => {}
        }
        None
    });
    (log, forfeits_by_start)
}

/// The lines in the agents' files.
fn read_markers(deployment: &Deployment) -> HashSet<String> {
    let mut markers = HashSet::new();
    for agent in 0..AGENTS {
        for marker in
            fs::read_to_string(deployment.path(&format!("ws/a{agent}"))).unwrap().trim_end_matches('$').lines()
        {
            assert!(markers.insert(marker.to_owned()), "the edit {marker} was performed twice");
        }
    }
    markers
}

fn check(action: &Action, logged: &Logged, is_in_file: bool) {
    assert!(logged.frames.len() <= 1, "it has two frames: {action:?}");
    assert!(!is_in_file || logged.frames.len() == 1, "an effect has no record: {action:?}");
    for reply in &action.replies {
        // This also gives every retry the same verdict and effect id.
        let effect_id = is_authorized(reply).then(|| reply["effect_id"].as_str().unwrap().to_owned());
        assert_eq!(effect_id, logged.frames.first().map(|frame| frame.effect_id().to_string()), "{action:?}");
        assert!(is_in_file || reply["result"]["replacements"].is_null(), "an edit was lost: {action:?}");
    }
    // Each debit needs a sending of its own, and only one that was still in flight, unanswered, can be a forfeit.
    assert!(logged.forfeits <= action.silences, "{} forfeits: {action:?}", logged.forfeits);
    assert!(logged.forfeits + logged.frames.len() <= action.silences + action.replies.len(), "{action:?}");
}

/// Checks every action, prints the figures, and gives the units that each agent spent.
pub fn reckon(deployment: &Deployment, actions: &[Action]) -> [u64; AGENTS] {
    let ((mut log, forfeits_by_start), markers) = (read_log(deployment), read_markers(deployment));
    let (mut spent, frames) = ([0; AGENTS], log.values().map(|logged| logged.frames.len()).sum::<usize>());
    for action in actions {
        let logged = log.remove(&digest(action.request.to_string().as_bytes())).unwrap_or_default();
        check(action, &logged, action.marker.as_ref().is_some_and(|marker| markers.contains(marker)));
        spent[action.agent] += logged.units;
    }
    assert_eq!(log.len(), 0, "the log holds actions that no agent sent");

    let count = |holds: fn(&Action) -> bool| actions.iter().filter(|action| holds(action)).count();
    let refused = count(|action| action.replies.first().is_some_and(|reply| !is_authorized(reply)));
    let retried = count(|action| action.silences + action.replies.len() > 1);
    let (forfeits, most) = (forfeits_by_start.iter().sum::<usize>(), forfeits_by_start.iter().max().unwrap());
    println!(
        "{} actions: {frames} frames, {} edits performed, {refused} refused, {retried} retried; \
         {forfeits} forfeits over {} starts, at most {most} at one",
        actions.len(),
        markers.len(),
        forfeits_by_start.len(),
    );
    assert!([frames, markers.len(), refused, retried].iter().all(|&figure| figure > 0), "the storm missed a case");
    spent
}
