//! What the ledger means: every account, rebuilt from its records and written back as records. No I/O.

use crate::account::{Account, Reserved};
use crate::budget::Engagement;
use pawl_abi::bounds::IN_FLIGHT_MAX;
use pawl_abi::disk::{Debit, LedgerEntry, Opening, RecentDebit};
use pawl_abi::item::{Item, put};
use pawl_abi::wire::Claim;
use pawl_law::{History, Law};
use std::collections::VecDeque;

#[derive(Debug, Default)]
pub(crate) struct Books {
    /// By agent number.
    accounts: Vec<Account>,
    law_serial: u32,
    engagement: u64,
    /// The latest debits of this start, which a crash could keep from the frame log.
    recent: VecDeque<Debit>,
    is_clean: bool,
}

impl Books {
    /// The books of a frame log that has come as far as `history`, under `law`.
    pub(crate) fn of(history: &History, law: &Law) -> Self {
        let spent = |(terms, number)| {
            history.tally.agent(number).map_or_else(|| Account::open(terms), |spent| Account::of(spent, terms))
        };
        let accounts = law.accounts.iter().zip(0..).map(spent).collect();
        let mut books = Self { accounts, engagement: history.engagement, ..Self::default() };
        for restraint in history.restraints.all().filter(|restraint| restraint.is_revoked != 0) {
            books.revoke(restraint.agent.into());
        }
        books.adopt(law);
        books
    }

    /// Takes the ledger's next record.
    pub(crate) fn replay(&mut self, item: Item<'_>) -> Result<(), String> {
        let entry = LedgerEntry::decode(item).ok_or("a record of no known kind")?;
        self.is_clean = entry == LedgerEntry::Clean;
        let fits = match entry {
            LedgerEntry::Opening(Opening { engagement, law_serial }) => {
                (self.engagement, self.law_serial) = (engagement, law_serial as u32);
                self.accounts.is_empty()
            }
            LedgerEntry::Account(row) => {
                self.accounts.push(Account::restore(&row));
                row.agent == self.accounts.len() as u64 - 1
            }
            LedgerEntry::DomainUse(used) => {
                self.accounts.get_mut(used.agent as usize).map(|a| a.restore_use(used)).is_some()
            }
            LedgerEntry::Recent(debit) => {
                self.remember(debit);
                true
            }
            LedgerEntry::Debit(debit) => self.debit(&debit.claim).is_some_and(|(_, made)| made == debit),
            LedgerEntry::Revoked(revoked) => self.revoke(revoked.agent),
            LedgerEntry::Started(_) | LedgerEntry::Clean => {
                self.recent.clear();
                true
            }
        };
        if fits { Ok(()) } else { Err("a record does not fit those before it".into()) }
    }

    /// The records that open a segment.
    pub(crate) fn snapshot(&self) -> Vec<u8> {
        let mut records = Vec::new();
        put(&mut records, &Opening { engagement: self.engagement, law_serial: self.law_serial.into() }, &[]);
        for (account, agent) in self.accounts.iter().zip(0..) {
            let (row, uses) = account.snapshot(agent);
            put(&mut records, &row, &[]);
            uses.for_each(|used| put(&mut records, used, &[]));
        }
        self.recent.iter().for_each(|&debit| put(&mut records, &RecentDebit { debit }, &[]));
        records
    }

    /// Puts `law` in force.
    pub(crate) fn adopt(&mut self, law: &Law) {
        let new = law.accounts.iter().skip(self.accounts.len());
        self.accounts.extend(new.map(Account::open));
        self.accounts.iter_mut().zip(&law.accounts).for_each(|(account, terms)| account.adopt(terms, law));
        self.law_serial = law.serial;
    }

    pub(crate) fn law_serial(&self) -> u32 {
        self.law_serial
    }

    pub(crate) fn engagement(&self) -> u64 {
        self.engagement
    }

    /// Whether the last record was the mark of an orderly stop.
    pub(crate) fn is_clean(&self) -> bool {
        self.is_clean
    }

    pub(crate) fn account(&self, agent: u32) -> Option<&Account> {
        self.accounts.get(agent as usize)
    }

    /// The last `count` debits, if all were made since the last start.
    pub(crate) fn last_debits(&self, count: u64) -> Option<impl Iterator<Item = &Debit>> {
        Some(self.recent.range(self.recent.len().checked_sub(count as usize)?..))
    }

    /// Seals the account of `agent` for good. False if there is none.
    pub(crate) fn revoke(&mut self, agent: u64) -> bool {
        self.accounts.get_mut(agent as usize).map(Account::revoke).is_some()
    }

    /// The frame log now accounts for every debit.
    pub(crate) fn settle(&mut self) {
        self.recent.clear();
    }

    /// Debits `claim` if it was admitted and fits every limit, whatever the composer said.
    pub(crate) fn engage(&mut self, claim: &Claim, law: &Law) -> Option<(Engagement, Debit)> {
        let (position, _) = law.domain(claim.domain_id)?;
        let account = self.accounts.get_mut(claim.agent as usize)?;
        if claim.denied().is_some() || account.shortfall(claim, Reserved::default(), law).is_some() {
            return None;
        }
        account.mark_used(position);
        self.debit(claim)
    }

    fn debit(&mut self, claim: &Claim) -> Option<(Engagement, Debit)> {
        let number = self.engagement.checked_add(1)?;
        let engagement = self.accounts.get_mut(claim.agent as usize)?.engage(claim, self.law_serial)?;
        self.engagement = number;
        let debit = Debit { engagement: self.engagement, claim: *claim };
        self.remember(debit);
        Some((engagement, debit))
    }

    fn remember(&mut self, debit: Debit) {
        if self.recent.len() == IN_FLIGHT_MAX {
            self.recent.pop_front();
        }
        self.recent.push_back(debit);
    }
}
