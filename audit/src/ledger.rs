//! What the ledger says, and whether the frame log says the same.

use crate::Error;
use crate::reader::{Ending, JournalReader};
use pawl_abi::disk::{Debit, DomainUse, LedgerEntry, LoggedAccount, Opening};
use pawl_abi::{End, reconcile};
use pawl_law::{AgentTally, History, Law, Tally};
use pawl_stage::journal::LEDGER;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// The ledger, as of its last segment.
#[derive(Default)]
pub(crate) struct Ledger {
    pub deployment: [u8; 32],
    pub law_serial: u32,
    pub engagement: u64,
    accounts: BTreeMap<u64, LoggedAccount>,
    uses: BTreeMap<(u32, u64), DomainUse>,
    /// The agents whose accounts have been left nothing.
    pub revoked: BTreeSet<u64>,
    /// Since the last start, as far back as the segment goes.
    debits: Vec<Debit>,
    is_clean: bool,
}

impl Ledger {
    pub fn read(folder: &Path) -> Result<(Self, Ending), Error> {
        let mut ledger = Self::default();
        let ending = JournalReader::latest(folder, &LEDGER, 1)?.read(|located| {
            let mut previous = None;
            located.records().try_for_each(|record| {
                let entry = LedgerEntry::decode(record.item);
                let fits = entry.filter(|&entry| may_stand(entry, previous.replace(entry), located.opens_segment));
                let fits = fits.and_then(|entry| ledger.replay(entry));
                fits.ok_or_else(|| record.fault("it does not fit the records before it"))
            })?;
            ledger.deployment = *located.deployment;
            Ok(())
        })?;
        ledger.is_clean &= ending == Ending::Whole;
        Ok((ledger, ending))
    }

    fn replay(&mut self, entry: LedgerEntry) -> Option<()> {
        match entry {
            LedgerEntry::Opening(Opening { engagement, law_serial }) => {
                *self = Self { engagement, law_serial: law_serial.try_into().ok()?, ..Self::default() };
            }
            LedgerEntry::Account(row) if row.agent != self.accounts.len() as u64 => return None,
            LedgerEntry::Account(row) => {
                let (agent, term, reopened, units, actions) =
                    (row.agent, row.term, row.reopened, row.units, row.actions);
                self.revoked.extend(((row.units_limit, row.actions_limit) == (0, 0)).then_some(agent));
                self.accounts
                    .insert(agent, LoggedAccount { agent, term, reopened, units, actions, forfeited_units: 0 });
            }
            LedgerEntry::DomainUse(used) => {
                self.accounts.last_key_value().filter(|&(&last, _)| last == u64::from(used.agent))?;
                self.uses.insert((used.agent, used.domain_id), used).is_none().then_some(())?;
            }
            LedgerEntry::Revoked(revoked) if !self.accounts.contains_key(&revoked.agent) => return None,
            LedgerEntry::Revoked(revoked) => drop(self.revoked.insert(revoked.agent)),
            LedgerEntry::Recent(debit) => self.debits.push(debit),
            LedgerEntry::Debit(debit) => self.spend(debit)?,
            LedgerEntry::Started(_) | LedgerEntry::Clean => self.debits.clear(),
        }
        self.is_clean = entry == LedgerEntry::Clean;
        Some(())
    }

    fn spend(&mut self, debit: Debit) -> Option<()> {
        let (agent, domain_id, magnitude) = (debit.claim.agent, debit.claim.domain_id, debit.claim.magnitude);
        self.engagement = self.engagement.checked_add(1).filter(|&next| next == debit.engagement)?;
        let account = self.accounts.get_mut(&agent.into())?;
        (account.units, account.actions) = (account.units.checked_add(magnitude)?, account.actions.checked_add(1)?);
        let first = DomainUse { domain_id, units: 0, agent, first_law: self.law_serial };
        let used = self.uses.entry((agent, domain_id)).or_insert(first);
        used.units = used.units.checked_add(magnitude)?;
        self.debits.push(debit);
        Some(())
    }

    /// The log's accounts with the debits that only the ledger has, if that makes them the ledger's accounts.
    ///
    /// The ledger must have been read after the log. Unless `is_running`, those debits count as forfeited.
    pub fn complete(&self, log: &History, is_running: bool) -> Result<Tally, String> {
        let law = log.law.as_ref().ok_or("the frame log holds no law")?;
        if self.deployment != law.deployment {
            return Err("the ledger belongs to another deployment".into());
        }
        if !is_running || self.engagement < log.engagement {
            reconcile(End::new(self.engagement, self.is_clean), log.end()).map_err(|why| why.to_string())?;
        }
        if self.is_under_a_later_law_than(log) {
            return Err(format!("the frame log lacks law {}: it is cut short, or an older copy", self.law_serial));
        }
        if self.accounts.len() > law.accounts.len() {
            return Err("the ledger has an account that the logged law lacks".into());
        }
        let unlogged = self.debits.iter().filter(|debit| debit.engagement > log.engagement);
        if unlogged.clone().count() as u64 != self.engagement - log.engagement {
            return Err(
                "the frame log lacks actions that are no longer in flight: it is cut short, or an older copy".into()
            );
        }
        let mut tally = log.tally.clone();
        for Debit { claim, .. } in unlogged {
            let counted = tally.count(law, claim.agent, claim.domain_id, claim.magnitude, !is_running);
            counted.ok_or("the ledger debits an agent that the logged law does not know")?;
        }
        match self.first_to_differ(&tally, law) {
            Some(agent) => {
                Err(format!("the ledger and the frame log differ on the account of {}", law.agent_name(agent)))
            }
            None => Ok(tally),
        }
    }

    pub fn is_under_a_later_law_than(&self, log: &History) -> bool {
        log.law.as_ref().is_some_and(|law| self.law_serial > law.serial)
    }

    /// Its accounts, in the frame log's form.
    pub fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        self.accounts.values().for_each(|&account| tally.restore_account(account));
        self.uses.values().try_for_each(|&used| tally.restore_use(used));
        tally
    }

    fn first_to_differ(&self, logged: &Tally, law: &Law) -> Option<u32> {
        let mut own = self.tally();
        // A start records a new law in the frame log first, and may have got no further.
        if self.law_serial < law.serial {
            own.adopt(law);
        }
        (0..).zip(&law.accounts).find_map(|(number, terms)| {
            let spending = |tally: &Tally| match tally.agent(number) {
                Some(AgentTally { account, uses }) => {
                    (account.term, account.reopened, account.units, account.actions, uses.clone())
                }
                None => (terms.term, terms.reopened, 0, 0, BTreeMap::new()),
            };
            (spending(&own) != spending(logged)).then_some(number)
        })
    }
}

/// Whether `entry` may come after `previous` in its batch.
fn may_stand(entry: LedgerEntry, previous: Option<LedgerEntry>, in_opening: bool) -> bool {
    use LedgerEntry::{Account, Clean, Debit, DomainUse, Opening, Recent, Revoked, Started};
    match (entry, previous) {
        (Opening(_), None)
        | (Account(_) | DomainUse(_), Some(Opening(_) | Account(_) | DomainUse(_)))
        | (Clean, Some(Opening(_) | Account(_) | DomainUse(_) | Recent(_))) => in_opening,
        (Recent(debit), Some(Opening(_) | Account(_) | DomainUse(_) | Recent(_))) => debit.claim.denied().is_none(),
        (Debit(debit), _) => !in_opening && debit.claim.denied().is_none(),
        (Started(_) | Revoked(_) | Clean, _) => !in_opening,
        _ => false,
    }
}
