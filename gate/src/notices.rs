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
            let cost = cost.map(|cost| format!(", with a request that costs {cost}")).unwrap_or_default();
            tracing::warn!("{agent} {notice}{cost}");
        }
    }
}
