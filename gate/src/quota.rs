//! Each agent's share of the gate. Past its share an agent waits, undebited; it is never refused for load.

use crate::ahead::Sent;
use foldhash::HashMap;
use pawl_abi::bounds::{AGENT_IN_FLIGHT_MAX, IN_FLIGHT_MAX, REQUEST_BYTES_MAX};
use pawl_law::Law;
use std::cell::Cell;
use std::time::{Duration, Instant};
use tokio::sync::{Semaphore, SemaphorePermit};

/// A body up to this size never waits for room. The bound on connections bounds their sum.
const SMALL_BODY_BYTES: usize = 16 << 10;
/// Larger bodies that one agent may have in the gate, and as much again that waits for a breaker, a brake or an operator.
const AGENT_BODY_BYTES_MAX: usize = 2 * REQUEST_BYTES_MAX;
/// Larger bodies that all agents together may have in the gate.
const BODIES_BYTES_MAX: usize = 16 * REQUEST_BYTES_MAX;
/// Those that wait, and their results so far, have this room of their own.
const PARKED_BYTES_MAX: usize = BODIES_BYTES_MAX / 2;
/// One agent's HTTP requests whose effects are running, or whose results it has yet to read.
const AGENT_EFFECTS_MAX: usize = 16;
/// One agent's questions to the operators.
const AGENT_QUESTIONS_MAX: usize = 16;
/// One agent's tunnels and streamed replies.
const AGENT_STREAMS_MAX: usize = 128;

/// In each window, the time that the gate's own thread gives to parsing one agent's requests.
const PARSING_WINDOW: Duration = Duration::from_millis(4);
const PARSING_TIME_MAX: Duration = Duration::from_millis(1);

/// What an HTTP request may have done, besides being logged.
#[derive(Clone, Copy)]
pub(crate) enum Work {
    None,
    Local,
    Outward,
    /// Anything that a jailed server asks. Its place as a stream bounds it.
    OfServer,
}

/// What one HTTP request holds. Dropping it gives all back.
#[derive(Default)]
pub(crate) struct Permits {
    room: [Option<SemaphorePermit<'static>>; 2],
    body_bytes: usize,
    /// The actuator's copy of the body. It is here since a parcel may need it after the agent has hung up.
    pub ahead: Option<Sent>,
    /// A place for the stream that it would open.
    pub stream: Option<SemaphorePermit<'static>>,
    effect: Option<SemaphorePermit<'static>>,
    records: [Option<SemaphorePermit<'static>>; 2],
}

impl Permits {
    /// Gives back the room that a body of unknown length has not needed.
    pub(crate) fn keep_room(&mut self, bytes: usize) {
        self.body_bytes = bytes;
        self.room.iter_mut().for_each(|part| *part = part.as_mut().and_then(|part| part.split(bytes)));
    }

    /// What stays held until the agent has read its reply. None of it is shared with other agents.
    pub(crate) fn for_reply(self) -> Self {
        Self { effect: self.effect, stream: self.stream, ..Self::default() }
    }
}

struct Share {
    bytes: Semaphore,
    effects: Semaphore,
    records: Semaphore,
    /// The calls that wait for its jailed servers may hold all of the above, so those have room of their own.
    servers_bytes: Semaphore,
    servers_records: Semaphore,
    streams: Semaphore,
    parked_bytes: Semaphore,
    questions: Semaphore,
    /// As many effects again for those that wait on a service, so that a slow one keeps no file waiting.
    calls: Semaphore,
    /// One of its bodies at a time has a parser thread.
    parser: Semaphore,
    /// When its current window began, and how long the gate's own thread has spent parsing for it since.
    parsing: Cell<(Instant, Duration)>,
}

impl Default for Share {
    fn default() -> Self {
        let [bytes, effects, records, streams] =
            [AGENT_BODY_BYTES_MAX, AGENT_EFFECTS_MAX, AGENT_IN_FLIGHT_MAX, AGENT_STREAMS_MAX].map(Semaphore::new);
        Self {
            bytes,
            effects,
            records,
            servers_bytes: Semaphore::new(AGENT_BODY_BYTES_MAX),
            servers_records: Semaphore::new(AGENT_STREAMS_MAX),
            streams,
            parked_bytes: Semaphore::new(AGENT_BODY_BYTES_MAX),
            questions: Semaphore::new(AGENT_QUESTIONS_MAX),
            calls: Semaphore::new(AGENT_EFFECTS_MAX),
            parser: Semaphore::new(1),
            parsing: Cell::new((Instant::now(), Duration::ZERO)),
        }
    }
}

/// Every queue is first come, first served, and an agent's own share is taken before the common one.
pub(crate) struct Quotas {
    agents: HashMap<u32, Share>,
    /// All unknown callers have one share between them.
    strangers: Share,
    bytes: Semaphore,
    parked_bytes: Semaphore,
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
            bytes: Semaphore::new(BODIES_BYTES_MAX),
            parked_bytes: Semaphore::new(PARKED_BYTES_MAX),
            records: Semaphore::new(IN_FLIGHT_MAX),
        }
    }

    fn share(&self, agent: u32) -> &Share {
        self.agents.get(&agent).unwrap_or(&self.strangers)
    }

    /// Waits for room to read a body of up to `bytes`.
    pub(crate) async fn for_body(&'static self, agent: u32, is_server: bool, bytes: usize) -> Permits {
        if bytes <= SMALL_BODY_BYTES {
            return Permits::default();
        }
        let own = if is_server { &self.share(agent).servers_bytes } else { &self.share(agent).bytes };
        Permits { room: [take(own, bytes).await, take(&self.bytes, bytes).await], ..Permits::default() }
    }

    /// Gives back all that other requests could need, and takes room among those that wait for the body and for
    /// `result_bytes`. False if there is none.
    pub(crate) fn park(&'static self, agent: u32, result_bytes: usize, permits: &mut Permits) -> bool {
        *permits = Permits { body_bytes: permits.body_bytes, ahead: permits.ahead.take(), ..Permits::default() };
        let bytes = permits.body_bytes + result_bytes;
        let take = |room: &'static Semaphore| room.try_acquire_many(bytes as u32).ok();
        bytes <= SMALL_BODY_BYTES || {
            permits.room = [&self.share(agent).parked_bytes, &self.parked_bytes].map(take);
            permits.room.iter().all(Option::is_some)
        }
    }

    pub(crate) fn has_all_its_questions(&self, agent: u32) -> bool {
        self.share(agent).questions.available_permits() == 0
    }

    /// Waits for a place for one more question.
    pub(crate) async fn for_question(&'static self, agent: u32) -> Option<SemaphorePermit<'static>> {
        take(&self.share(agent).questions, 1).await
    }

    /// Waits for a place for one more stream.
    pub(crate) async fn for_stream(&'static self, agent: u32) -> Option<SemaphorePermit<'static>> {
        take(&self.share(agent).streams, 1).await
    }

    /// Runs `parse` on a body of `bytes`. If that would keep other agents waiting, it runs on another thread.
    pub(crate) async fn parse<T: Send + 'static>(
        &'static self,
        agent: u32,
        bytes: usize,
        parse: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let (share, now) = (self.share(agent), Instant::now());
        let (began, spent) = Some(share.parsing.get())
            .filter(|(began, _)| now < *began + PARSING_WINDOW)
            .unwrap_or((now, Duration::ZERO));
        if bytes <= SMALL_BODY_BYTES && spent < PARSING_TIME_MAX {
            let parsed = parse();
            let spent = spent + now.elapsed();
            // A parse that overran pushes the window's end back in proportion.
            let overrun =
                spent.saturating_sub(PARSING_TIME_MAX).mul_f32(PARSING_WINDOW.div_duration_f32(PARSING_TIME_MAX));
            share.parsing.set((began + overrun, spent));
            return Some(parsed);
        }
        let turn = take(&share.parser, 1).await;
        tokio::task::spawn_blocking(move || (parse(), turn)).await.ok().map(|(parsed, _)| parsed)
    }

    /// Waits for room for all of a body's requests at once, so that a hold never ends with some of them debited.
    pub(crate) async fn for_requests(&'static self, agent: u32, count: usize, work: Work, permits: &mut Permits) {
        let share = self.share(agent);
        permits.effect = match work {
            Work::None | Work::OfServer => None,
            Work::Local => take(&share.effects, 1).await,
            Work::Outward => take(&share.calls, 1).await,
        };
        let own = if matches!(work, Work::OfServer) { &share.servers_records } else { &share.records };
        permits.records = [take(own, count).await, take(&self.records, count).await];
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::thread;

    #[tokio::test]
    async fn a_costly_parser_loses_the_gates_thread_and_other_agents_keep_it() {
        let law =
            pawl_law::testing::law("agent.costly.capacity = 1\nagent.modest.capacity = 1\nagent.large.capacity = 1");
        let (quotas, own): (&Quotas, _) = (Box::leak(Box::new(Quotas::new(&law))), Some(thread::current().id()));
        let slow = || {
            thread::sleep(PARSING_WINDOW * 100);
            thread::current().id()
        };
        assert_eq!(quotas.parse(0, 1, slow).await, own);
        assert_ne!(quotas.parse(0, 1, || thread::current().id()).await, own);
        assert_eq!(quotas.parse(1, SMALL_BODY_BYTES, || thread::current().id()).await, own);
        assert_ne!(quotas.parse(2, SMALL_BODY_BYTES + 1, || thread::current().id()).await, own);
    }
}
