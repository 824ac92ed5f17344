//! Telling the operator that a brake holds an agent, without a line for each request.

use foldhash::HashMap;
use std::cell::RefCell;
use std::time::{Duration, Instant};

const REPEAT_AFTER: Duration = Duration::from_secs(60);

/// When each agent last had each notice.
#[derive(Default)]
pub(crate) struct Notices(RefCell<HashMap<(&'static str, &'static str), Instant>>);

impl Notices {
    /// `cost` is that of the request that waits.
    pub(crate) fn give(&self, agent: &'static str, notice: &'static str, cost: Option<u64>) {
        let mut given = self.0.borrow_mut();
        if given.get(&(agent, notice)).is_none_or(|last| last.elapsed() >= REPEAT_AFTER) {
            given.insert((agent, notice), Instant::now());
            tracing::warn!("{}", sentence(agent, notice, cost));
        }
    }
}

/// A notice says what holds and then, after a semicolon, what to do.
fn sentence(agent: &str, notice: &str, cost: Option<u64>) -> String {
    let (state, advice) = notice.split_at(notice.find("; ").unwrap_or(notice.len()));
    let waits = cost.map(|cost| format!(", and a request that costs {cost} waits")).unwrap_or_default();
    format!("{agent} {state}{waits}{advice}")
}

#[test]
fn the_cost_comes_before_the_advice() {
    let said = sentence("a", "is paused; `pawl resume` lets it go on", Some(1));
    assert_eq!(said, "a is paused, and a request that costs 1 waits; `pawl resume` lets it go on");
    assert_eq!(sentence("a", "has no room", None), "a has no room");
}
