//! What a run of frames and forfeits adds up to. The frame log's snapshots hold it, and `verify` recomputes it.
//!
//! The shield keeps accounts of its own and shares none of this, so each checks the other.

use crate::{Account, Law};
use pawl_abi::disk::{DomainUse, LoggedAccount};
use std::collections::BTreeMap;

/// Every agent that has been debited, by number.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally(BTreeMap<u32, AgentTally>);

/// One agent's spending in its term, and the domains that it has used.
#[derive(Clone, Debug, PartialEq)]
pub struct AgentTally {
    /// Its term and totals.
    pub account: LoggedAccount,
    /// By domain id.
    pub uses: BTreeMap<u64, DomainUse>,
}

impl AgentTally {
    /// The id of a domain whose use has closed `domain_id` to this agent.
    pub fn closed_by(&self, law: &Law, domain_id: u64) -> Option<u64> {
        let mut closings = law.closings_of(domain_id).iter();
        closings.find(|c| self.uses.get(&c.by).is_some_and(|used| c.binds(used.first_law))).map(|closing| closing.by)
    }

    fn enter_term(&mut self, account: &Account) {
        if account.reopened != self.account.reopened {
            self.uses.clear();
        }
        if account.term != self.account.term {
            self.account = unspent(self.account.agent, account);
            self.uses.values_mut().for_each(|used| used.units = 0);
        }
    }
}

fn unspent(agent: u64, account: &Account) -> LoggedAccount {
    LoggedAccount { agent, term: account.term, reopened: account.reopened, units: 0, actions: 0, forfeited_units: 0 }
}

impl Tally {
    /// The agent with this number, if it has ever been debited.
    pub fn agent(&self, number: u32) -> Option<&AgentTally> {
        self.0.get(&number)
    }

    /// The magnitude of its frames in this term, which leaves out forfeits.
    pub fn performed_units(&self, agent: u32) -> u64 {
        self.agent(agent).map_or(0, |spent| spent.account.units.saturating_sub(spent.account.forfeited_units))
    }

    /// Every agent that has been debited, in order of number.
    pub fn agents(&self) -> impl Iterator<Item = &AgentTally> {
        self.0.values()
    }

    /// Takes an account from a snapshot.
    pub fn restore_account(&mut self, account: LoggedAccount) {
        self.0.insert(account.agent as u32, AgentTally { account, uses: BTreeMap::new() });
    }

    /// Takes a use from a snapshot. It fails if the agent's account has not come first.
    pub fn restore_use(&mut self, used: DomainUse) -> Option<()> {
        self.0.get_mut(&used.agent)?.uses.insert(used.domain_id, used);
        Some(())
    }

    /// Puts `law` in force: a renewed account starts from nothing.
    pub fn adopt(&mut self, law: &Law) {
        for (&number, agent) in &mut self.0 {
            if let Some(account) = law.account(number) {
                agent.enter_term(account);
            }
        }
    }

    /// Counts one debit made under `law`, lawful or not. It fails for an agent that the law has no account for.
    pub fn count(&mut self, law: &Law, agent: u32, domain_id: u64, magnitude: u64, forfeited: bool) -> Option<()> {
        let account = law.account(agent)?;
        let fresh = || AgentTally { account: unspent(agent.into(), account), uses: BTreeMap::new() };
        let AgentTally { account, uses } = self.0.entry(agent).or_insert_with(fresh);
        let used = uses.entry(domain_id).or_insert(DomainUse { domain_id, units: 0, agent, first_law: law.serial });
        used.units = used.units.saturating_add(magnitude);
        account.units = account.units.saturating_add(magnitude);
        account.actions = account.actions.saturating_add(1);
        account.forfeited_units = account.forfeited_units.saturating_add(if forfeited { magnitude } else { 0 });
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Renewal, testing};

    const OPEN: &str = "[agent.a]\ncapacity = 9\n[domain.y]\nkind = 'frame'\nid = '0x2'\n\
        [domain.x]\nkind = 'frame'\nid = '0x1'\n";

    fn closing() -> String {
        format!("{OPEN}closes = ['y']\n")
    }

    #[test]
    fn a_closing_outlives_its_line_but_binds_only_those_who_met_it() {
        let first = testing::law(&closing());
        let second = testing::amend(&first, OPEN, &[]).unwrap();
        let (mut early, mut late) = (Tally::default(), Tally::default());
        early.count(&first, 0, 1, 3, false).unwrap();
        late.count(&second, 0, 1, 3, false).unwrap();
        early.adopt(&second);
        assert_eq!(early.agent(0).unwrap().closed_by(&second, 2), Some(1));
        assert_eq!(late.agent(0).unwrap().closed_by(&second, 2), None);
    }

    #[test]
    fn a_new_term_resets_spending_and_only_reopening_resets_closings() {
        let first = testing::law(&closing());
        for (reopen, closed_by) in [(false, Some(1)), (true, None)] {
            let mut tally = Tally::default();
            tally.count(&first, 0, 1, 3, true).unwrap();
            let renewed = testing::amend(&first, &closing(), &[Renewal { agent: "a".into(), reopen }]).unwrap();
            tally.adopt(&renewed);
            let agent = tally.agent(0).unwrap();
            assert_eq!((agent.account.term, agent.account.units, agent.account.forfeited_units), (2, 0, 0));
            assert_eq!(agent.closed_by(&renewed, 2), closed_by);
        }
    }
}
