//! Whether each batch of a frame log is one that an honest pipeline writes. No I/O.

use super::lawful::{self, Spending};
use super::outcomes::Outcomes;
use super::rulings::Rulings;
use super::signature::Signed;
use crate::Error;
use crate::reader::{Located, Record};
use ed25519_dalek::VerifyingKey;
use pawl_abi::Frame;
use pawl_abi::disk::{Checkpoint, Clean, Debit, Gap, LogEntry, LoggedAccount};
use pawl_abi::item::{items, put};
use pawl_abi::oversight::Restraint;
use pawl_law::{History, Law};
use serde::Serialize;

/// What a frame log holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Findings {
    /// Above 1 if the oldest segments were archived. This one's snapshot was then taken as given.
    pub first_segment: u64,
    /// The records before that segment.
    pub absent_records: u64,
    /// Segments.
    pub segments: u64,
    /// Laws that were in force.
    pub laws: u64,
    /// Signed checkpoints.
    pub signatures: u64,
    /// Authorized actions.
    pub frames: u64,
    /// The sum of their magnitudes.
    pub units: u128,
    /// Debits that a crash kept from being performed.
    pub forfeits: u64,
    /// The sum of their magnitudes.
    pub forfeited_units: u128,
    /// Decisions that operators signed.
    pub rulings: u64,
    /// Unfinished batches that a start set aside.
    pub set_asides: u64,
    /// Frames that the actuator would not perform.
    pub mismatches: u64,
    /// Times that `pawl repair` rebuilt the ledger.
    pub ledgers_rebuilt: u64,
    /// Set if `pawl repair` began this log.
    pub gap: Option<GapFound>,
}

/// The actions between these two are in no log that verifies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct GapFound {
    /// The last action that the log before was verified to.
    pub verified_to_engagement: u64,
    /// The last action that this log's first snapshot counts.
    pub resumes_after_engagement: u64,
}

#[derive(Default)]
pub(crate) struct Judge {
    pub history: History,
    pub(super) outcomes: Outcomes,
    pub findings: Findings,
    pub(super) latest_signature: Option<Signed>,
    pub unsigned_records: u64,
    key: Option<VerifyingKey>,
    rulings: Rulings,
    /// Whether a start has been logged, and nothing since shows that it ended.
    is_serving: bool,
}

impl Judge {
    /// What it must know to judge the next batch. Of its findings, that is only the count of segments.
    pub fn save(&self) -> Option<Vec<u8>> {
        let snapshot = self.history.opening(self.history.law.as_ref()?);
        let marks = (self.history.is_clean, self.is_serving, self.unsigned_records, self.findings.segments);
        postcard::to_stdvec(&(snapshot, &self.outcomes, &self.rulings, marks)).ok()
    }

    /// Goes on from [`Self::save`].
    pub fn restore(saved: &[u8]) -> Option<Self> {
        let (snapshot, outcomes, rulings, (is_clean, is_serving, unsigned_records, segments)) =
            postcard::from_bytes(saved).ok()?;
        let mut history = History::default();
        items(snapshot).try_for_each(|item| history.replay(&LogEntry::decode(item)?).ok())?;
        history.is_clean = is_clean;
        let key = VerifyingKey::from_bytes(&history.law.as_ref()?.deployment).ok();
        let findings = Findings { segments, ..Findings::default() };
        Some(Self { history, outcomes, findings, latest_signature: None, unsigned_records, key, rulings, is_serving })
    }

    /// Takes the next batch of the chain.
    pub fn take(&mut self, located: &Located<'_>) -> Result<(), Error> {
        if located.opens_segment {
            return self.open_segment(located);
        }
        for record in located.records() {
            let entry = record.entry()?;
            self.unsigned_records += 1;
            self.check(&entry, located).and_then(|()| self.history.replay(&entry)).map_err(|why| record.fault(why))?;
        }
        self.rulings.require_none_unused().map_err(|why| located.fault(why))
    }

    fn open_segment(&mut self, located: &Located<'_>) -> Result<(), Error> {
        if self.unsigned_records > 0 {
            return Err(located.fault("the segment before this one does not end with a signature"));
        }
        let follows_archive = self.findings.segments == 0 && located.segment.number > 1;
        let mut earlier = std::mem::take(&mut self.history);
        for record in located.records() {
            self.history.replay(&record.entry()?).map_err(|why| record.fault(why))?;
            self.unsigned_records += 1;
        }
        let law = self.history.law.as_ref().ok_or_else(|| located.fault("the segment opens with no law"))?;
        let blame_law = |why: String| located.records().nth(1).map_or(located.fault(&why), |record| record.fault(&why));
        if law.deployment != *located.deployment {
            return Err(blame_law("the law belongs to another deployment than its segment".into()));
        }
        let earlier_law = earlier.law.take();
        if let Some(earlier) = &earlier_law {
            law.may_follow(earlier).map_err(|why| blame_law(format!("the law cannot follow the one before: {why}")))?;
        }
        let gap = located.batch.items().find_map(|item| item.get::<Gap>()).filter(|_| located.segment.number == 1);
        let mut snapshot = if follows_archive || gap.is_some() { &self.history } else { &earlier }.opening(law);
        if let Some(gap) = gap {
            put(&mut snapshot, &gap, &[]);
            let resumes_after_engagement = self.history.engagement;
            self.findings.gap = Some(GapFound { verified_to_engagement: gap.engagement, resumes_after_engagement });
        }
        if located.segment.number == 1 {
            put(&mut snapshot, &Clean {}, &[]);
        }
        check_snapshot(located, &snapshot)?;
        if !self.history.tally.agents().all(|agent| is_in_term(&agent.account, law)) {
            return Err(located.fault("the snapshot has an account that is not the law's, or not in its term"));
        }

        let is_whole = |own: &Restraint| own.is_paused <= 1 && own.is_revoked <= 1 && law.account(own.agent).is_some();
        if !self.history.restraints.all().all(is_whole) {
            return Err(located.fault("the snapshot restrains an account that is not the law's, or in no known way"));
        }

        if earlier_law.is_none_or(|earlier| earlier.digest() != law.digest()) {
            self.findings.laws += 1;
            self.is_serving = follows_archive;
        }
        if self.findings.segments == 0 {
            self.findings.first_segment = located.segment.number;
            self.findings.absent_records = located.batch.before().records;
            self.outcomes = Outcomes::after(self.history.engagement);
            self.key = VerifyingKey::from_bytes(located.deployment).ok();
        }
        self.findings.segments += 1;
        Ok(())
    }

    /// Checks a record that opens no segment, against the history before it.
    fn check(&mut self, entry: &LogEntry<'_>, located: &Located<'_>) -> Result<(), String> {
        match *entry {
            LogEntry::Opening(_)
            | LogEntry::Restraint(_)
            | LogEntry::Law(_)
            | LogEntry::Account(_)
            | LogEntry::DomainUse(_)
            | LogEntry::RetryCount(_)
            | LogEntry::Gap(_) => {
                return Err("part of a snapshot stands outside the batch that opens a segment".into());
            }
            LogEntry::Frame(..)
            | LogEntry::Outcome(..)
            | LogEntry::Retry(_)
            | LogEntry::Mismatch(..)
            | LogEntry::Question(..)
            | LogEntry::Ruling(..)
            | LogEntry::Lapse(..)
            | LogEntry::Approval(_)
            | LogEntry::Clean
                if !self.is_serving =>
            {
                return Err("only a running pipeline writes this record, and no start was logged".into());
            }
            LogEntry::Frame(logged, _) => {
                let Frame { domain_id, magnitude, .. } = Frame::decode(logged.frame);
                self.check_lawful(&Spending { agent: logged.agent, term: Some(logged.term), domain_id, magnitude })?;
                self.outcomes.frame(logged.engagement)?;
                self.findings.frames += 1;
                self.findings.units += u128::from(magnitude);
            }
            LogEntry::Outcome(outcome, _) => self.outcomes.outcome(outcome.engagement)?,
            LogEntry::Forfeit(debit) => self.check_forfeit(debit)?,
            LogEntry::Checkpoint(checkpoint) => self.check_signature(checkpoint, located)?,
            LogEntry::Started(started) => {
                self.rulings = Rulings::of_start(started.nonce);
                self.outcomes.restart();
                self.is_serving = true;
            }
            LogEntry::SetAside(_) => {
                (self.findings.set_asides, self.is_serving) = (self.findings.set_asides + 1, false)
            }
            LogEntry::Mismatch(..) => {
                (self.findings.mismatches, self.is_serving) = (self.findings.mismatches + 1, false)
            }
            LogEntry::LedgerRebuilt => {
                (self.findings.ledgers_rebuilt, self.is_serving) = (self.findings.ledgers_rebuilt + 1, false)
            }
            LogEntry::Clean => self.is_serving = false,
            LogEntry::Ruling(..) => self.findings.rulings += 1,
            LogEntry::Retry(_) | LogEntry::Question(..) | LogEntry::Lapse(..) | LogEntry::Approval(_) => {}
        }
        self.rulings.check(&self.history, entry, located.batch.header.time_us)
    }

    fn check_lawful(&self, spending: &Spending) -> Result<(), String> {
        lawful::check(self.history.law.as_ref().ok_or("an action comes before any law")?, &self.history.tally, spending)
    }

    fn check_forfeit(&mut self, Debit { claim, .. }: Debit) -> Result<(), String> {
        if self.history.is_clean {
            return Err("a forfeit follows an orderly stop, which forfeits nothing".into());
        }
        if claim.denied().is_some() {
            return Err("a request that the gate denied was debited".into());
        }
        let (agent, domain_id, magnitude) = (claim.agent, claim.domain_id, claim.magnitude);
        self.check_lawful(&Spending { agent, term: None, domain_id, magnitude })?;
        self.findings.forfeits += 1;
        self.findings.forfeited_units += u128::from(magnitude);
        self.is_serving = false;
        Ok(())
    }

    fn check_signature(&mut self, checkpoint: Checkpoint, located: &Located<'_>) -> Result<(), String> {
        if located.batch.items().nth(1).is_some() {
            return Err("a checkpoint shares its batch with records that it does not sign".into());
        }
        let signed = Signed::new(&located.batch.header, checkpoint);
        if !self.key.is_some_and(|key| signed.is_by(&key)) {
            return Err(
                "the checkpoint's signature is not the deployment's: the log was rewritten here or earlier".into()
            );
        }
        self.findings.signatures += 1;
        (self.latest_signature, self.unsigned_records) = (Some(signed), 0);
        Ok(())
    }
}

fn is_in_term(account: &LoggedAccount, law: &Law) -> bool {
    let terms = account.agent.try_into().ok().and_then(|agent| law.account(agent));
    terms.is_some_and(|terms| (terms.term, terms.reopened) == (account.term, account.reopened))
}

fn check_snapshot(located: &Located<'_>, expected: &[u8]) -> Result<(), Error> {
    const WHY: &str = "the snapshot is not what the records before it add up to";
    let mut expected = items(expected);
    match located.records().find(|record: &Record<'_>| expected.next() != Some(record.item)) {
        Some(record) => Err(record.fault(WHY)),
        None => expected.next().map_or(Ok(()), |_| Err(located.fault(WHY))),
    }
}
