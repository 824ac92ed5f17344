//! From records to events, with each frame held back a little for its outcome. No I/O.

use super::{Approved, Event, Filter, Outcome, Party, What};
use crate::laws::domain_name;
use crate::reader::Located;
use crate::{Error, Time};
use base64::prelude::*;
use pawl_abi::disk::{Debit, LogEntry, LoggedOutcome};
use pawl_abi::oversight::{Ask, Ruling, Terms};
use pawl_abi::{DomainId, Frame, Status};
use pawl_law::Law;
use std::collections::{BTreeMap, VecDeque};
use uuid::Uuid;

/// Events held behind a frame that awaits its outcome. With the largest payloads they take some 180 MiB.
pub(super) const HELD_EVENTS_MAX: usize = 2048;

#[derive(Default)]
pub(super) struct Narrator {
    filter: Filter,
    law: Option<Law>,
    held: VecDeque<Event>,
    /// The record number and effect id of each selected frame that awaits its outcome, by engagement number.
    awaited: BTreeMap<u64, (u64, Uuid)>,
}

impl Narrator {
    pub fn new(filter: Filter) -> Self {
        Self { filter, ..Self::default() }
    }

    pub fn take(&mut self, located: &Located<'_>) -> Result<(), Error> {
        let time = Time(located.batch.header.time_us);
        let mut approval = None;
        for record in located.records() {
            let (entry, used) = (record.entry()?, approval.take());
            let mut earlier_law = None;
            match entry {
                LogEntry::Law(file) if self.law.as_ref().is_some_and(|law| law.file() == file) => continue,
                LogEntry::Law(file) => {
                    earlier_law = self.law.replace(Law::decode(file.to_vec()).map_err(|why| record.fault(why))?)
                }
                // A new log is marked clean, though nothing has stopped.
                LogEntry::Clean if located.opens_segment => continue,
                LogEntry::Approval(logged) => approval = Some(logged.ruling.terms),
                LogEntry::Started(_) => self.awaited.clear(),
                _ => {}
            }
            let what = match (entry, &self.law) {
                (LogEntry::Outcome(outcome, status), _) => self.join(outcome, status),
                (_, Some(law)) if self.filter.selects(&entry, time) => describe(law, entry, used),
                _ => None,
            };
            if let Some(What::Frame { effect_id, party, .. }) = &what {
                self.awaited.insert(party.engagement, (record.number, *effect_id));
            }
            let terms = earlier_law.map(|earlier| self.new_terms(&earlier, time));
            let shown =
                what.into_iter().chain(terms.into_iter().flatten()).filter(|what| self.filter.shows_type(what.name()));
            self.held.extend(shown.map(|what| Event { what, time, record: record.number }));
        }
        Ok(())
    }

    /// The selected terms that the law in force opens after `earlier`.
    fn new_terms(&self, earlier: &Law, time: Time) -> Vec<What> {
        let Some(law) = &self.law else { return Vec::new() };
        let accounts = (0..).zip(law.accounts.iter().zip(&earlier.accounts));
        accounts
            .filter(|(number, (now, before))| now.term != before.term && self.filter.selects_account(*number, time))
            .map(|(_, (now, _))| What::Term {
                agent: now.name.clone(),
                term: now.term,
                capacity: now.capacity,
                law_serial: law.serial,
            })
            .collect()
    }

    /// Puts an outcome into its frame's event if that is still held, and else gives it an event of its own.
    fn join(&mut self, logged: LoggedOutcome, status: Status) -> Option<What> {
        let LoggedOutcome { engagement, digest, result_bytes, .. } = logged;
        let (record, effect_id) = self.awaited.remove(&engagement)?;
        let ended = Outcome { status: status.name(), result_bytes, result_digest: hex::encode(digest) };
        let position = self.held.binary_search_by_key(&record, |event| event.record).ok();
        let Some(Event { what: What::Frame { outcome, .. }, .. }) = position.and_then(|at| self.held.get_mut(at))
        else {
            return Some(What::Outcome { effect_id, engagement, outcome: ended });
        };
        *outcome = Some(ended);
        None
    }

    /// The next event, unless it is worth holding for its outcome.
    pub fn next_ready(&mut self) -> Option<Event> {
        let awaits = matches!(&self.held.front()?.what, What::Frame { party, .. } if self.awaited.contains_key(&party.engagement));
        if awaits && self.held.len() <= HELD_EVENTS_MAX { None } else { self.held.pop_front() }
    }

    /// All that is held, ready or not.
    pub fn rest(&mut self) -> impl Iterator<Item = Event> {
        self.held.drain(..)
    }
}

/// `approval` is that of the record before.
fn describe(law: &Law, entry: LogEntry<'_>, approval: Option<Terms>) -> Option<What> {
    let operator =
        |terms: Terms| law.operator(terms.operator).map(|operator| operator.name.clone()).unwrap_or_default();
    let party = |agent, id, engagement| Party {
        agent: law.agent_name(agent).to_owned(),
        domain: domain_name(law, id),
        domain_id: DomainId(id).to_string(),
        engagement,
    };
    Some(match entry {
        LogEntry::Frame(logged, tail) => {
            let frame = Frame::decode(logged.frame);
            What::Frame {
                effect_id: frame.effect_id(),
                party: party(logged.agent, frame.domain_id, logged.engagement),
                term: logged.term,
                magnitude: frame.magnitude,
                frame: hex::encode(logged.frame),
                digest: hex::encode(logged.digest),
                summary: tail.summary.to_owned(),
                turn: (!tail.turn.is_empty()).then(|| tail.turn.to_owned()),
                payload: BASE64_STANDARD.encode(tail.payload),
                approval: approval
                    .map(|terms| Approved { question: Uuid::from_bytes(terms.nonce), operator: operator(terms) }),
                outcome: None,
            }
        }
        LogEntry::Forfeit(Debit { engagement, claim }) => What::Forfeit {
            party: party(claim.agent, claim.domain_id, engagement),
            forfeited_units: claim.magnitude,
            digest: hex::encode(claim.digest),
        },
        LogEntry::Mismatch(mismatch, why) => What::Mismatch {
            party: party(mismatch.claim.agent, mismatch.claim.domain_id, mismatch.engagement),
            claimed_units: mismatch.claim.magnitude,
            refused_frame: hex::encode(mismatch.frame),
            why: why.to_owned(),
        },
        LogEntry::Question(Ask { id, claim, expires_us, .. }, tail) => What::Question {
            question: Uuid::from_bytes(id),
            agent: law.agent_name(claim.agent).to_owned(),
            domain: domain_name(law, claim.domain_id),
            domain_id: DomainId(claim.domain_id).to_string(),
            cost: claim.magnitude,
            digest: hex::encode(claim.digest),
            summary: tail.summary.to_owned(),
            turn: (!tail.turn.is_empty()).then(|| tail.turn.to_owned()),
            expires: Time(expires_us),
        },
        LogEntry::Ruling(Ruling { terms, .. }, act) => What::Ruling {
            act: act.name(),
            operator: operator(terms),
            agent: law.account(terms.agent).map(|account| account.name.clone()),
            question: act.is_answer().then(|| Uuid::from_bytes(terms.nonce)),
        },
        LogEntry::Lapse(lapse, cause) => What::Lapse {
            question: Uuid::from_bytes(lapse.id),
            agent: law.agent_name(lapse.agent).to_owned(),
            cause: cause.name(),
        },
        LogEntry::Law(_) => What::Law { serial: law.serial, digest: hex::encode(law.digest()) },
        LogEntry::Started(_) => What::Start,
        LogEntry::Clean => What::Stop,
        LogEntry::SetAside(aside) => What::SetAside { bytes: aside.bytes, digest: hex::encode(aside.digest) },
        LogEntry::Gap(gap) => What::Gap { verified_to_engagement: gap.engagement },
        LogEntry::LedgerRebuilt => What::LedgerRebuilt,
        LogEntry::Opening(_)
        | LogEntry::Retry(_)
        | LogEntry::RetryCount(_)
        | LogEntry::Approval(_)
        | LogEntry::Restraint(_)
        | LogEntry::Account(_)
        | LogEntry::DomainUse(_)
        | LogEntry::Outcome(..)
        | LogEntry::Checkpoint(_) => return None,
    })
}
