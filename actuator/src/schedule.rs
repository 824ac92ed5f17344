//! Running logged frames. Effects run side by side, except that those of one series run in its order.

use crate::core::Job;
use crate::effect::Performed;
use crate::world::World;
use foldhash::HashMap;
use pawl_abi::digest;
use pawl_abi::disk::LoggedOutcome;
use pawl_abi::item::put;
use pawl_abi::wire::Outcome;
use pawl_stage::{Fault, OrFault};
use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::LazyLock;
use tokio::task::{JoinError, JoinSet};

/// An effect that has ended: what the log keeps of it, and what the agent gets.
pub(crate) struct Ended {
    series: u64,
    logged: LoggedOutcome,
    outcome: Outcome,
    result: Vec<u8>,
}

fn logged(engagement: u64, performed: &Performed) -> LoggedOutcome {
    let (status, result_bytes) = (performed.status.code(), performed.json.len() as u32);
    LoggedOutcome { engagement, digest: digest(&performed.json), status, result_bytes }
}

fn outcome(job: &Job) -> Outcome {
    Outcome { ticket: job.ticket, effect_id: job.frame.effect_id().into_bytes() }
}

/// Appends the outcome of a job whose effect is its record. It goes in the same batch as that record.
pub(crate) fn end_at_once(job: &Job, records: &mut Vec<u8>, replies: &mut Vec<u8>) {
    static RECORDED: LazyLock<(LoggedOutcome, Vec<u8>)> = LazyLock::new(|| {
        let performed = Performed::done(&serde_json::json!({}));
        (logged(0, &performed), performed.json)
    });
    put(records, &LoggedOutcome { engagement: job.engagement, ..RECORDED.0 }, &[]);
    put(replies, &outcome(job), &[&RECORDED.1]);
}

pub(crate) struct Schedule {
    world: &'static World<'static>,
    running: JoinSet<Ended>,
    /// For each series with an effect running, the jobs behind it.
    queued: HashMap<u64, VecDeque<Job>>,
}

impl Schedule {
    pub fn new(world: &'static World<'static>) -> Self {
        Self { world, running: JoinSet::new(), queued: HashMap::default() }
    }

    pub fn is_idle(&self) -> bool {
        self.queued.is_empty()
    }

    /// Takes a job whose record is on disk.
    pub fn add(&mut self, job: Job) {
        match self.queued.entry(job.series) {
            Entry::Occupied(queue) => queue.into_mut().push_back(job),
            Entry::Vacant(place) => {
                place.insert(VecDeque::new());
                self.run(job);
            }
        }
    }

    fn run(&mut self, job: Job) {
        let (world, series, engagement, outcome) = (self.world, job.series, job.engagement, outcome(&job));
        self.running.spawn(async move {
            let performed = world.perform(job).await;
            Ended { series, logged: logged(engagement, &performed), outcome, result: performed.json }
        });
    }

    /// Waits for an effect to end, if any is running. Dropping the future loses nothing.
    pub async fn next_ended(&mut self) -> Option<Result<Ended, JoinError>> {
        self.running.join_next().await
    }

    /// Appends the outcomes of `first` and of all others that have ended, and starts what waited for them.
    pub fn collect(
        &mut self,
        first: Result<Ended, JoinError>,
        records: &mut Vec<u8>,
        replies: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        let mut next = Some(first);
        while let Some(ended) = next {
            let ended = ended.or_passing("an effect panicked")?;
            put(records, &ended.logged, &[]);
            put(replies, &ended.outcome, &[&ended.result]);
            match self.queued.get_mut(&ended.series).and_then(VecDeque::pop_front) {
                Some(job) => self.run(job),
                None => drop(self.queued.remove(&ended.series)),
            }
            next = self.running.try_join_next();
        }
        Ok(())
    }
}
