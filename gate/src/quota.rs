//! Each agent's share of the gate. Past its share an agent waits, undebited; it is never refused for load.

use foldhash::HashMap;
use pawl_abi::bounds::{AGENT_IN_FLIGHT_MAX, IN_FLIGHT_MAX, REQUEST_BYTES_MAX};
use pawl_law::Law;
use tokio::sync::{Semaphore, SemaphorePermit};

/// A body up to this size never waits for room. The bound on connections bounds their sum.
pub(crate) const SMALL_BODY_BYTES: usize = 16 << 10;
/// Larger bodies that one agent may have in the gate.
const AGENT_BODY_BYTES_MAX: usize = 2 * REQUEST_BYTES_MAX;
/// Larger bodies that all agents together may have in the gate.
const BODY_BYTES_MAX: usize = 16 * REQUEST_BYTES_MAX;
/// One agent's HTTP requests whose effects are running, or whose results it has yet to read.
const AGENT_EFFECTS_MAX: usize = 16;

/// What one HTTP request holds. Dropping it gives all back.
#[derive(Default)]
pub(crate) struct Permits {
    _bytes: [Option<SemaphorePermit<'static>>; 2],
    effect: Option<SemaphorePermit<'static>>,
    records: [Option<SemaphorePermit<'static>>; 2],
}

impl Permits {
    /// What stays held until the agent has read its reply. None of it is shared with other agents.
    pub(crate) fn for_reply(self) -> Self {
        Self { effect: self.effect, ..Self::default() }
    }
}

struct Share {
    bytes: Semaphore,
    effects: Semaphore,
    records: Semaphore,
}

impl Default for Share {
    fn default() -> Self {
        let [bytes, effects, records] =
            [AGENT_BODY_BYTES_MAX, AGENT_EFFECTS_MAX, AGENT_IN_FLIGHT_MAX].map(Semaphore::new);
        Self { bytes, effects, records }
    }
}

/// Every queue is first come, first served, and an agent's own share is taken before the common one.
pub(crate) struct Quotas {
    agents: HashMap<u32, Share>,
    /// All unknown callers have one share between them.
    strangers: Share,
    bytes: Semaphore,
    records: Semaphore,
}

async fn take(semaphore: &'static Semaphore, count: usize) -> Option<SemaphorePermit<'static>> {
    semaphore.acquire_many(count as u32).await.ok()
}

impl Quotas {
    pub(crate) fn new(law: &Law) -> Self {
        Self {
            agents: law.agents.iter().map(|agent| (agent.number, Share::default())).collect(),
            strangers: Share::default(),
            bytes: Semaphore::new(BODY_BYTES_MAX),
            records: Semaphore::new(IN_FLIGHT_MAX),
        }
    }

    fn share(&self, agent: u32) -> &Share {
        self.agents.get(&agent).unwrap_or(&self.strangers)
    }

    /// Waits for room to read a body of up to `bytes`.
    pub(crate) async fn for_body(&'static self, agent: u32, bytes: usize) -> Permits {
        if bytes <= SMALL_BODY_BYTES {
            return Permits::default();
        }
        Permits {
            _bytes: [take(&self.share(agent).bytes, bytes).await, take(&self.bytes, bytes).await],
            ..Permits::default()
        }
    }

    /// Waits for room for all of a body's requests at once, so that a hold never ends with some of them debited.
    pub(crate) async fn for_requests(&'static self, agent: u32, count: usize, has_work: bool, permits: &mut Permits) {
        let share = self.share(agent);
        if has_work {
            permits.effect = take(&share.effects, 1).await;
        }
        permits.records = [take(&share.records, count).await, take(&self.records, count).await];
    }
}
