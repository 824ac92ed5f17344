//! What the frame log says so far: the law in force, the accounts, and where it ends.

use crate::{Law, Restraints, Tally};
use pawl_abi::disk::{LogEntry, LoggedLaw, Opening, RetryCount};
use pawl_abi::item::put;
use pawl_abi::{End, Frame};

/// The state that a segment's snapshot holds, and that its later records advance.
///
/// It counts what the log says and judges none of it: that is for `pawl verify`.
#[derive(Debug, Default)]
pub struct History {
    /// The law of the current segment.
    pub law: Option<Law>,
    /// The accounts.
    pub tally: Tally,
    /// What operators have made of them.
    pub restraints: Restraints,
    /// The last engagement number that is accounted for.
    pub engagement: u64,
    /// The `Retry` records so far.
    pub retries: u64,
    /// Whether nothing but checkpoints has followed the mark of an orderly stop.
    pub is_clean: bool,
}

impl History {
    /// Takes the log's next record. An `Opening` starts afresh from its snapshot.
    pub fn replay(&mut self, entry: &LogEntry<'_>) -> Result<(), String> {
        self.is_clean = matches!(entry, LogEntry::Clean) || (self.is_clean && matches!(entry, LogEntry::Checkpoint(_)));
        match *entry {
            LogEntry::Opening(opening) => {
                (self.engagement, self.tally, self.restraints) =
                    (opening.engagement, Tally::default(), Restraints::default());
            }
            LogEntry::Law(file) if self.law.as_ref().is_some_and(|law| law.file() == file) => {}
            LogEntry::Law(file) => self.law = Some(Law::decode(file.to_vec()).map_err(|error| error.to_string())?),
            LogEntry::Account(account) => self.tally.restore_account(account),
            LogEntry::DomainUse(used) => {
                self.tally.restore_use(used).ok_or("a domain's use comes before its account")?
            }
            LogEntry::Frame(logged, _) => {
                let frame = Frame::decode(logged.frame);
                self.count(logged.engagement, logged.agent, frame.domain_id, frame.magnitude, false)?;
            }
            LogEntry::Forfeit(debit) => {
                self.count(debit.engagement, debit.claim.agent, debit.claim.domain_id, debit.claim.magnitude, true)?;
            }
            LogEntry::Restraint(restraint) => self.restraints.restore(restraint),
            LogEntry::Ruling(ruling, act) => {
                let law = self.law.as_ref().ok_or("a ruling comes before any law")?;
                let apply = |agent| self.restraints.apply(law, &self.tally, act, agent);
                law.subjects(&ruling.terms).into_iter().try_for_each(apply).ok_or("a ruling on no account")?;
            }
            LogEntry::RetryCount(count) => self.retries = count,
            LogEntry::Retry(_) => self.retries = self.retries.saturating_add(1),
            LogEntry::Started(_)
            | LogEntry::Gap(_)
            | LogEntry::Question(..)
            | LogEntry::Lapse(..)
            | LogEntry::Approval(_)
            | LogEntry::LedgerRebuilt
            | LogEntry::Outcome(..)
            | LogEntry::Checkpoint(_)
            | LogEntry::SetAside(_)
            | LogEntry::Mismatch(..)
            | LogEntry::Clean => {}
        }
        Ok(())
    }

    fn count(
        &mut self,
        engagement: u64,
        agent: u32,
        domain_id: u64,
        magnitude: u64,
        forfeited: bool,
    ) -> Result<(), String> {
        if engagement.checked_sub(1) != Some(self.engagement) {
            return Err(format!("engagement {engagement} follows engagement {}", self.engagement));
        }
        let law = self.law.as_ref().ok_or("an action comes before any law")?;
        self.tally.count(law, agent, domain_id, magnitude, forfeited).ok_or("an action by an agent with no account")?;
        self.engagement = engagement;
        Ok(())
    }

    /// Where the log ends.
    pub fn end(&self) -> End {
        End::new(self.engagement, self.is_clean)
    }

    /// The accounts and their restraints once `law` is in force.
    pub fn under(&self, law: &Law) -> (Tally, Restraints) {
        let (mut tally, mut restraints) = (self.tally.clone(), self.restraints.clone());
        tally.adopt(law);
        restraints.adopt(law);
        (tally, restraints)
    }

    /// The records that open the next segment, under `law`.
    pub fn opening(&self, law: &Law) -> Vec<u8> {
        let (mut records, (tally, restraints)) = (Vec::new(), self.under(law));
        put(&mut records, &Opening { engagement: self.engagement, law_serial: law.serial.into() }, &[]);
        put(&mut records, &LoggedLaw {}, &[law.file()]);
        put(&mut records, &RetryCount { count: self.retries }, &[]);
        for agent in tally.agents() {
            put(&mut records, &agent.account, &[]);
            agent.uses.values().for_each(|used| put(&mut records, used, &[]));
        }
        restraints.all().for_each(|restraint| put(&mut records, restraint, &[]));
        records
    }
}
