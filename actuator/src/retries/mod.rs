//! Safe retries: which `Idempotency-Key`s already have a frame, and what those frames answered.
//!
//! The frame log is the truth. Its latest `Retry` records are held in memory, and the rest in an index on disk.

mod index;
mod results;

use crate::effect::Performed;
use index::Index;
use pawl_abi::disk::{Retry, RetryCount};
use pawl_abi::item::put;
use pawl_abi::wire::{LookedUp, Lookup, Outcome, RESULT_EXPIRED};
use pawl_abi::{Digest, Kept};
use pawl_stage::journal::Store;
use pawl_stage::{Fault, OrFault, Setting};
use results::Results;
use std::collections::BTreeMap;
use std::path::Path;

/// Records held in memory before they move to the index. It bounds the pause that one move makes.
const RECENT_RECORDS_MAX: u64 = 1024;
const INDEX_FILE: &str = "keys.redb";

/// A disk that fails needs mending. Anything else is damage to the index, which the log can make good.
fn index_fault(error: redb::Error) -> Fault {
    let fix = match &error {
        redb::Error::Io(error) if error.raw_os_error().is_some() => "mend the disk, then start again",
        _ => "delete retries/keys.redb, and a start rebuilds it",
    };
    Fault::Lasting(format!("cannot use the index of retry keys ({fix}): {error}"))
}

/// Puts every readable `Retry` record of a log, damaged or not, into the index in `folder`. Gives the count that the
/// index then has, from which a new log must go on.
pub fn salvage_retry_keys(log: &Store, folder: &Path) -> Result<u64, Fault> {
    let mut index = Index::open(log.disk.clone(), folder.join(INDEX_FILE)).map_err(index_fault)?;
    let (mut records, mut logged, mut absorbed) = (Vec::new(), 0, Ok(()));
    let mut absorb_up_to = |records: &mut Vec<Retry>, count: u64| {
        if count > index.count() && absorbed.is_ok() {
            absorbed = index.absorb(records.iter(), count);
        }
        records.clear();
    };
    let salvaged = log.salvage(|batch| {
        for item in batch.items() {
            if let Some(RetryCount { count }) = item.get() {
                absorb_up_to(&mut records, count);
                logged = count;
            }
            records.extend(item.get::<Retry>().inspect(|_| logged += 1));
        }
    });
    salvaged.or_lasting("cannot read the frame log")?;
    absorbed.map_err(index_fault)?;
    // Unreadable batches make `logged` too low, so the last segment's records go in whatever it says.
    if !records.is_empty() || logged > index.count() {
        index.absorb(records.iter(), logged.max(index.count())).map_err(index_fault)?;
    }
    Ok(index.count())
}

/// What the log's last segment says of retries.
#[derive(Default)]
pub(crate) struct Logged {
    /// How many records earlier segments hold.
    pub before: u64,
    pub records: Vec<Retry>,
}

pub(crate) struct Retries {
    recent: BTreeMap<(Digest, u32), Retry>,
    recent_max: u64,
    /// The log's `Retry` records so far.
    count: u64,
    index: Index,
    results: Results,
}

impl Retries {
    /// Opens the index in `folder`, and brings it level with the log.
    pub fn recover(folder: &Path, log: &Store, logged: Logged, setting: &Setting) -> Result<Self, Fault> {
        let index = Index::open(log.disk.clone(), folder.join(INDEX_FILE)).map_err(index_fault)?;
        let results = Results::new(log.disk.clone(), folder.join("results"), &setting.key);
        let recent_max = log.disk.scaled(RECENT_RECORDS_MAX);
        let mut retries = Self { recent: BTreeMap::new(), recent_max, count: index.count(), index, results };
        if retries.count > logged.before + logged.records.len() as u64 {
            retries.count = logged.before;
        }
        if retries.count < logged.before {
            tracing::warn!("the index of retry keys is missing or behind; rebuilding it from the frame log");
            retries.catch_up(log)?;
        }
        retries.take_segment(logged.before, logged.records.into_iter())?;
        retries.settle()?;
        Ok(retries)
    }

    fn catch_up(&mut self, log: &Store) -> Result<(), Fault> {
        let context = "cannot read the frame log to rebuild the index of retry keys";
        for segment in log.segments().or_lasting(context)? {
            let (mut reader, mut before, mut records) = (log.read(&segment).or_lasting(context)?, 0, Vec::new());
            while let Some(batch) = reader.next_batch().or_lasting(context)? {
                before = batch.items().find_map(|item| item.get()).map_or(before, |RetryCount { count }| count);
                records.extend(batch.items().filter_map(|item| item.get::<Retry>()));
            }
            self.take_segment(before, records.into_iter())?;
            self.settle()?;
        }
        Ok(())
    }

    /// Takes those of a segment's records that are new to the index.
    fn take_segment(&mut self, before: u64, records: impl Iterator<Item = Retry>) -> Result<(), Fault> {
        let known = self
            .count
            .checked_sub(before)
            .ok_or("it lacks keys from segments that are archived, damaged or from before a gap");
        let known = known.or_lasting(
            "restore retries/keys.redb or bring back the old segments, or else run `pawl repair --forget-keys`: the index of retry keys is incomplete",
        )?;
        records.skip(known as usize).for_each(|retry| self.remember(retry));
        Ok(())
    }

    fn remember(&mut self, retry: Retry) {
        self.recent.insert((retry.key.key, retry.position), retry);
        self.count += 1;
    }

    /// Appends the record that binds a key to its frame, in the frame's own batch.
    pub fn record(&mut self, retry: Retry, records: &mut Vec<u8>) {
        put(records, &retry, &[]);
        self.remember(retry);
    }

    /// Keeps a result for later retries, if it can, and appends the record that says so.
    pub fn record_result(&mut self, retry: Retry, reopened: u32, result: &[u8], now_us: u64, records: &mut Vec<u8>) {
        let retry = match self.results.keep(&retry.effect_id, reopened, result, now_us) {
            Ok((result_offset, result_bytes)) => {
                Retry { result: Kept::InRing.code(), result_offset, result_bytes, ..retry }
            }
            Err(_) => Retry { result: Kept::Lost.code(), ..retry },
        };
        self.record(retry, records);
    }

    pub fn is_full(&self) -> bool {
        self.count - self.index.count() >= self.recent_max
    }

    /// Moves the recent records to the index. They must be on disk in the log first.
    pub fn settle(&mut self) -> Result<(), Fault> {
        if !self.recent.is_empty() || self.count != self.index.count() {
            self.index.absorb(std::mem::take(&mut self.recent).values(), self.count).map_err(index_fault)?;
        }
        Ok(())
    }

    /// Answers with the outcome of each action that the key already has a frame for, unless the key is another request's.
    pub fn look_up(
        &mut self,
        Lookup { first_ticket, requests, answered, key, .. }: Lookup,
        reopened: u32,
        now_us: u64,
        to_gate: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        let mut found = BTreeMap::from_iter(
            self.index.find(&key.key).map_err(index_fault)?.into_iter().map(|retry| (retry.position, retry)),
        );
        found.extend(self.recent.range((key.key, 0)..=(key.key, u32::MAX)).map(|(_, retry)| (retry.position, *retry)));
        let is_reused = found.values().any(|retry| retry.key != key || retry.position >= requests);
        for retry in found.values().filter(|retry| !is_reused && u64::from(retry.position) >= answered) {
            let outcome =
                Outcome { ticket: first_ticket.wrapping_add(retry.position.into()), effect_id: retry.effect_id };
            put(to_gate, &outcome, &[&self.result(retry, reopened, now_us)]);
        }
        put(to_gate, &LookedUp { first_ticket, is_reused: is_reused.into() }, &[]);
        Ok(())
    }

    fn result(&mut self, retry: &Retry, reopened: u32, now_us: u64) -> Vec<u8> {
        let expired = || RESULT_EXPIRED.to_vec();
        match Kept::from_code(retry.result) {
            Some(Kept::RecordOnly) => Performed::recorded().json,
            Some(Kept::InRing) => self.results.fetch(retry, reopened, now_us).unwrap_or_else(expired),
            Some(Kept::Lost) => expired(),
            Some(Kept::NoOutcome) | None => {
                Performed::failed("outcome unknown: the action may or may not have happened, and will not run again")
                    .json
            }
        }
    }
}
