//! The refusal log, explained.

mod explain;
mod keys;
mod ring;
#[cfg(test)]
mod tests;

pub(crate) use explain::explain;
pub use explain::{Citation, Refusal};

use crate::{Error, Laws, Time};
use pawl_abi::disk::RefusalSlot;
use pawl_stage::Home;
use ring::Ring;
use serde::Serialize;
use std::path::PathBuf;

/// Refusals that cannot be shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(tag = "type", rename = "lost")]
pub struct Lost {
    /// Replaced in the ring by newer ones.
    pub overwritten: u64,
    /// Never written, because the disk failed or could not keep up.
    pub dropped: u64,
}

/// A refusal is shown if it passes every test that is set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// The agent's number.
    pub agent: Option<u32>,
    /// At or after.
    pub since: Option<Time>,
    /// Before.
    pub until: Option<Time>,
}

impl Selection {
    /// Whether no test is set.
    pub fn is_all(&self) -> bool {
        *self == Self::default()
    }

    fn has(&self, slot: &RefusalSlot) -> bool {
        self.agent.is_none_or(|agent| slot.claim.agent == agent)
            && self.since.is_none_or(|since| Time(slot.time_us) >= since)
            && self.until.is_none_or(|until| Time(slot.time_us) < until)
    }
}

/// A position in the refusal log.
pub struct Refusals {
    path: PathBuf,
    laws: Laws,
    next: u64,
    dropped: u64,
}

impl Refusals {
    /// Stands at the start of `home`'s refusal log.
    pub fn new(home: &Home) -> Self {
        Self { path: home.refusal_log(), laws: Laws::new(home), next: 0, dropped: 0 }
    }

    /// Stands at the refusal numbered `next`.
    pub(crate) fn at(home: &Home, next: u64) -> Self {
        Self { next, ..Self::new(home) }
    }

    fn open(&mut self) -> Result<Ring, Error> {
        let ring = Ring::open(&self.path)?;
        if ring.header.written < self.next || ring.header.dropped < self.dropped {
            // The log was begun anew.
            (self.next, self.dropped) = (0, 0);
        }
        Ok(ring)
    }

    /// Goes to the end, and gives the last `count` selected refusals on the way.
    pub fn last(&mut self, count: usize, selection: Selection) -> Result<(Vec<Refusal>, Lost), Error> {
        let ring = self.open()?;
        let (kept, wanted) = (ring.kept(), if selection.is_all() { count as u64 } else { u64::MAX });
        let start = self.next.max(kept.start).max(kept.end.saturating_sub(wanted));
        let mut slots = ring.slots(start..kept.end)?;
        let overwritten = kept.start.saturating_sub(self.next) + (kept.end - start - slots.len() as u64);
        let lost = Lost { overwritten, dropped: ring.header.dropped - self.dropped };
        (self.next, self.dropped) = (kept.end, ring.header.dropped);
        slots.retain(|slot| selection.has(slot));
        Ok((self.explain(slots.split_at(slots.len().saturating_sub(count)).1)?, lost))
    }

    /// Gives the next refusals, at most `count`, and goes no further. It passes over any that were overwritten.
    pub fn next(&mut self, count: usize) -> Result<Vec<Refusal>, Error> {
        let ring = self.open()?;
        let start = self.next.max(ring.kept().start);
        self.next = ring.kept().end.min(start.saturating_add(count as u64));
        self.explain(&ring.slots(start..self.next)?)
    }

    /// Goes to the end, and says how many refusals that passed over, dropped ones included.
    pub fn skip(&mut self) -> Result<u64, Error> {
        let header = self.open()?.header;
        let skipped = (header.written - self.next).saturating_add(header.dropped - self.dropped);
        (self.next, self.dropped) = (header.written, header.dropped);
        Ok(skipped)
    }

    fn explain(&mut self, slots: &[RefusalSlot]) -> Result<Vec<Refusal>, Error> {
        let mut refusals = Vec::with_capacity(slots.len());
        for run in slots.chunk_by(|a, b| a.law_serial == b.law_serial) {
            let newest;
            let law = match run.first().and_then(|slot| self.laws.numbered(slot.law_serial)) {
                Some(law) => law,
                None => {
                    newest = self.laws.newest()?;
                    &newest
                }
            };
            refusals.extend(run.iter().map(|slot| explain(slot, law)));
        }
        Ok(refusals)
    }
}
