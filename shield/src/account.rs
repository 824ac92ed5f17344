//! One agent's account: its budget in this term, and the domains that it has used.

use crate::budget::{Active, Budget, Capacity, Engagement, Progression, Sealed, Shield};
use pawl_abi::disk::{DomainUse, LedgerAccount};
use pawl_abi::wire::{Claim, NO_DOMAIN, Standing};
use pawl_abi::{DomainSet, Reason};
use pawl_law::{AgentTally, Law};
use std::collections::BTreeMap;

#[derive(Debug)]
enum State {
    Active(Shield<Active>),
    Sealed(Shield<Sealed>),
}

impl State {
    /// An account is sealed as soon as it has run out.
    fn of(shield: Shield<Active>) -> Self {
        if shield.budget().shortfall(1, 1).is_some() { Self::Sealed(shield.seal()) } else { Self::Active(shield) }
    }

    fn new(capacity: Capacity, progression: Progression) -> Self {
        Self::of(Shield::open(Budget::new(capacity, progression)))
    }

    /// Runs `change` on an active account. A sealed one is out of its reach.
    fn change<T>(&mut self, change: impl FnOnce(&mut Shield<Active>) -> T) -> Option<T> {
        let Self::Active(shield) = self else { return None };
        let changed = change(shield);
        let nothing = Self::new(Capacity::new(0, 0), Progression::new(0, 0));
        if let Self::Active(shield) = std::mem::replace(self, nothing) {
            *self = Self::of(shield);
        }
        Some(changed)
    }
}

/// What offers that are still unanswered would take, if all were accepted.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reserved {
    pub units: u64,
    pub actions: u64,
    pub units_in_domain: u64,
}

#[derive(Debug)]
pub(crate) struct Account {
    term: u32,
    reopened: u32,
    state: State,
    uses: BTreeMap<u64, DomainUse>,
    /// `uses`, by position in the law in force.
    used: DomainSet,
}

fn capacity(terms: &pawl_law::Account) -> Capacity {
    Capacity::new(terms.capacity, terms.actions.unwrap_or(u64::MAX))
}

impl Account {
    pub(crate) fn open(terms: &pawl_law::Account) -> Self {
        let state = State::new(capacity(terms), Progression::new(0, 0));
        Self { term: terms.term, reopened: terms.reopened, state, uses: BTreeMap::new(), used: DomainSet::default() }
    }

    pub(crate) fn of(AgentTally { account, uses }: &AgentTally, terms: &pawl_law::Account) -> Self {
        let state = State::new(capacity(terms), Progression::new(account.units, account.actions));
        Self { term: account.term, reopened: account.reopened, state, uses: uses.clone(), used: DomainSet::default() }
    }

    pub(crate) fn restore(row: &LedgerAccount) -> Self {
        let state =
            State::new(Capacity::new(row.units_limit, row.actions_limit), Progression::new(row.units, row.actions));
        Self { term: row.term, reopened: row.reopened, state, uses: BTreeMap::new(), used: DomainSet::default() }
    }

    pub(crate) fn restore_use(&mut self, used: DomainUse) {
        self.uses.insert(used.domain_id, used);
    }

    pub(crate) fn snapshot(&self, agent: u64) -> (LedgerAccount, impl Iterator<Item = &DomainUse>) {
        let (capacity, progression) = (self.budget().capacity(), self.budget().progression());
        let row = LedgerAccount {
            agent,
            term: self.term,
            reopened: self.reopened,
            units_limit: capacity.units(),
            actions_limit: capacity.actions(),
            units: progression.units(),
            actions: progression.actions(),
        };
        (row, self.uses.values())
    }

    pub(crate) fn budget(&self) -> &Budget {
        match &self.state {
            State::Active(shield) => shield.budget(),
            State::Sealed(shield) => shield.budget(),
        }
    }

    /// Within a term, a law can only lower the capacity. A later term is a new budget with the old closings.
    pub(crate) fn adopt(&mut self, terms: &pawl_law::Account, law: &Law) {
        if terms.term > self.term {
            let old = std::mem::replace(self, Self::open(terms));
            if terms.reopened <= old.term {
                self.uses = old.uses.into_iter().map(|(id, used)| (id, DomainUse { units: 0, ..used })).collect();
            }
        }
        self.lower_to(&capacity(terms));
        self.used = self.uses.keys().filter_map(|&id| law.domain(id)).map(|(position, _)| position).collect();
    }

    /// Leaves it nothing for the rest of its term.
    pub(crate) fn revoke(&mut self) {
        self.lower_to(&Capacity::new(0, 0));
    }

    fn lower_to(&mut self, capacity: &Capacity) {
        // A sealed account may have units left, and the signal gives those as a share of the law's capacity.
        if let State::Sealed(shield) = &mut self.state {
            shield.lower_to(capacity);
        }
        self.state.change(|shield| shield.lower_to(capacity));
    }

    pub(crate) fn has_used(&self, domain_id: u64) -> bool {
        self.uses.contains_key(&domain_id)
    }

    /// The limit that `claim` would pass after `reserved` is spent, and what is left under it.
    pub(crate) fn shortfall(&self, claim: &Claim, reserved: Reserved, law: &Law) -> Option<(Reason, u64)> {
        let budget = self.budget();
        match budget.shortfall(reserved.units.saturating_add(claim.magnitude), reserved.actions + 1) {
            Some(Reason::Actions) => Some((Reason::Actions, budget.actions_left())),
            Some(reason) => Some((reason, budget.units_left())),
            None => {
                let limit = law.domain(claim.domain_id)?.1.capacity?;
                let left = limit.saturating_sub(self.uses.get(&claim.domain_id).map_or(0, |used| used.units));
                (reserved.units_in_domain + claim.magnitude > left).then_some((Reason::DomainCapacity, left))
            }
        }
    }

    pub(crate) fn standing(&self, claim: &Claim, law: &Law) -> Standing {
        let (shortfall, left) =
            self.shortfall(claim, Reserved::default(), law).map_or((0, 0), |(why, left)| (why.code().into(), left));
        let mut earlier = law.closings_of(claim.domain_id).iter().filter(|closing| closing.until.is_some());
        let closed =
            earlier.find(|closing| self.uses.get(&closing.by).is_some_and(|used| closing.binds(used.first_law)));
        Standing { shortfall, left, closed_earlier_by: closed.map_or(NO_DOMAIN, |closing| closing.by), used: self.used }
    }

    /// Debits `claim` under the law numbered `serial`, if the budget covers it.
    pub(crate) fn engage(&mut self, claim: &Claim, serial: u32) -> Option<Engagement> {
        let engagement = self.state.change(|shield| shield.engage(claim))?.ok()?;
        let first = DomainUse { domain_id: claim.domain_id, units: 0, agent: claim.agent, first_law: serial };
        let used = self.uses.entry(claim.domain_id).or_insert(first);
        used.units = used.units.saturating_add(claim.magnitude);
        Some(engagement)
    }

    pub(crate) fn mark_used(&mut self, position: usize) {
        self.used.insert(position);
    }
}
