//! From the frame log's records to changes in the index. No I/O.

use super::row::{Entry, Hash, Kind, bounded, fitting, nonempty};
use crate::laws::domain_name;
use crate::reader::Located;
use crate::{Error, Time};
use pawl_abi::disk::{Debit, LogEntry, LoggedOutcome};
use pawl_abi::oversight::{Ruling, Terms};
use pawl_abi::wire::Claim;
use pawl_abi::{DomainId, Frame, Status};
use pawl_law::Law;
use std::collections::BTreeMap;
use uuid::Uuid;

pub(super) enum Change {
    Row(Box<Entry>),
    /// Of a frame that has been written already.
    Outcome(Ended),
    /// A start or a stop: no question waits any longer, and no effect runs.
    Interruption,
    /// `pawl repair` began the log, after this engagement number.
    Gap(u64),
    Law {
        serial: u32,
        time: Time,
        digest: Hash,
        source: String,
    },
}

pub(super) struct Ended {
    pub logged: LoggedOutcome,
    status: Status,
    time: Time,
}

impl Ended {
    pub fn put_into(&self, frame: &mut Entry) {
        (frame.outcome, frame.ended_us) = (Some(self.status.name().into()), Some(self.time));
        (frame.result_bytes, frame.result_digest) = (Some(self.logged.result_bytes), Some(Hash(self.logged.digest)));
    }
}

#[derive(Default)]
pub(super) struct Scribe {
    law: Option<Law>,
    /// Each agent's units in its term, by number.
    pub spent: BTreeMap<u32, u64>,
    changes: Vec<Change>,
    /// Where in `changes` the frames are that have no outcome yet, by engagement number.
    awaited: BTreeMap<u64, usize>,
}

impl Scribe {
    /// Goes on in the middle of a segment.
    pub fn resume(law: Law, spent: BTreeMap<u32, u64>) -> Self {
        Self { law: Some(law), spent, ..Self::default() }
    }

    pub fn pending(&self) -> usize {
        self.changes.len()
    }

    pub fn drain(&mut self) -> Vec<Change> {
        self.awaited.clear();
        std::mem::take(&mut self.changes)
    }

    /// Takes the next batch, or fails and takes none of it.
    pub fn take(&mut self, located: &Located<'_>) -> Result<(), Error> {
        let records: Vec<_> =
            located.records().map(|record| Ok((record, record.entry()?))).collect::<Result<_, Error>>()?;
        let time = bounded(located.batch.header.time_us);
        if located.opens_segment {
            self.open_segment(records.iter().map(|(_, entry)| entry), time).map_err(|why| located.fault(why))?;
        }
        let Some(law) = &self.law else { return Ok(()) };
        let (batch, mut approval, mut opened_after) = (hex::encode(located.batch.hash.split_at(4).0), None, 0);
        for (record, logged) in records {
            let used = approval.take();
            match logged {
                LogEntry::Approval(logged) => approval = Some(logged.ruling.terms),
                LogEntry::Gap(_) => self.changes.push(Change::Gap(opened_after)),
                LogEntry::Opening(opening) => opened_after = opening.engagement,
                LogEntry::Started(_) | LogEntry::Clean => {
                    self.awaited.clear();
                    self.changes.push(Change::Interruption);
                }
                LogEntry::Outcome(logged, status) => {
                    let ended = Ended { logged, status, time };
                    match self.awaited.remove(&logged.engagement).and_then(|at| self.changes.get_mut(at)) {
                        Some(Change::Row(frame)) => ended.put_into(frame),
                        _ => self.changes.push(Change::Outcome(ended)),
                    }
                }
                LogEntry::Frame(logged, _) => drop(self.awaited.insert(logged.engagement, self.changes.len())),
                _ => {}
            }
            if let Some(entry) = describe(law, logged, used, &mut self.spent) {
                let entry =
                    Entry { time_us: time, law_serial: Some(law.serial), record: fitting(record.number), ..entry };
                self.changes.push(Change::Row(Box::new(entry.of_pawl(format_args!("{}-{batch}", record.number)))));
            }
        }
        Ok(())
    }

    fn open_segment<'a>(
        &mut self,
        snapshot: impl Iterator<Item = &'a LogEntry<'a>> + Clone,
        time: Time,
    ) -> Result<(), String> {
        let file = snapshot.clone().find_map(|entry| if let LogEntry::Law(file) = entry { Some(*file) } else { None });
        let file = file.ok_or("the segment opens with no law")?;
        if self.law.as_ref().is_none_or(|law| law.file() != file) {
            let law = Law::decode(file.to_vec()).map_err(|why| why.to_string())?;
            let (serial, digest, source) = (law.serial, Hash(*law.digest()), law.source.clone());
            self.changes.push(Change::Law { serial, time, digest, source });
            self.law = Some(law);
        }
        let accounts = snapshot.filter_map(|entry| if let LogEntry::Account(own) = entry { Some(own) } else { None });
        self.spent = accounts.map(|account| (account.agent as u32, account.units)).collect();
        Ok(())
    }
}

/// `approval` is that of the record before.
fn describe(law: &Law, logged: LogEntry<'_>, approval: Option<Terms>, spent: &mut BTreeMap<u32, u64>) -> Option<Entry> {
    let of_agent = |kind, agent| {
        let account = law.account(agent);
        let (agent, term) = account.map(|account| (account.name.clone(), account.term)).unzip();
        Entry { kind, agent, term, ..Entry::default() }
    };
    let of_claim = |kind, claim: Claim| Entry {
        domain: Some(domain_name(law, claim.domain_id)),
        domain_id: Some(DomainId(claim.domain_id).to_string()),
        magnitude: fitting(claim.magnitude),
        digest: Some(Hash(claim.digest)),
        ..of_agent(kind, claim.agent)
    };
    let mut of_debit = |kind, Debit { engagement, claim }| {
        let units = spent.entry(claim.agent).or_default();
        *units = units.saturating_add(claim.magnitude);
        Entry { spent: fitting(*units), engagement: fitting(engagement), ..of_claim(kind, claim) }
    };
    let question = |id| Uuid::from_bytes(id).to_string();
    let operator = |terms: Terms| law.operator(terms.operator).map(|operator| operator.name.clone());
    Some(match logged {
        LogEntry::Frame(logged, tail) => {
            let frame = Frame::decode(logged.frame);
            let (Frame { domain_id, magnitude, .. }, denial) = (frame, pawl_abi::wire::ALLOW);
            let claim = Claim { domain_id, magnitude, digest: logged.digest, agent: logged.agent, denial };
            Entry {
                action_id: Some(frame.effect_id().to_string()),
                turn_id: nonempty(tail.turn),
                summary: nonempty(tail.summary),
                question: approval.map(|terms| question(terms.nonce)),
                operator: approval.and_then(operator),
                ..of_debit(Kind::Frame, Debit { engagement: logged.engagement, claim })
            }
        }
        LogEntry::Forfeit(debit) => of_debit(Kind::Forfeit, debit),
        LogEntry::Mismatch(mismatch, why) => Entry {
            engagement: fitting(mismatch.engagement),
            detail: nonempty(why),
            ..of_claim(Kind::Mismatch, mismatch.claim)
        },
        LogEntry::Question(ask, tail) => Entry {
            turn_id: nonempty(tail.turn),
            summary: nonempty(tail.summary),
            question: Some(question(ask.id)),
            expires_us: Some(bounded(ask.expires_us)),
            ..of_claim(Kind::Question, ask.claim)
        },
        LogEntry::Ruling(Ruling { terms, .. }, act) => Entry {
            outcome: Some(act.name().into()),
            question: act.is_answer().then(|| question(terms.nonce)),
            operator: operator(terms),
            ..of_agent(Kind::Ruling, terms.agent)
        },
        LogEntry::Lapse(lapse, cause) => Entry {
            outcome: Some(cause.name().into()),
            question: Some(question(lapse.id)),
            ..of_agent(Kind::Lapse, lapse.agent)
        },
        _ => return None,
    })
}
