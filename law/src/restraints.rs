//! What the rulings in a frame log add up to: who is paused or revoked, and how much each had spent at its check-in.

use crate::{Law, Tally};
use pawl_abi::Act;
use pawl_abi::oversight::{Restraint, Terms};
use pawl_abi::wire::NO_AGENT;
use std::collections::BTreeMap;

/// Every account that a ruling has touched, by number.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Restraints(BTreeMap<u32, Restraint>);

fn free(agent: u32, term: u32) -> Restraint {
    Restraint { agent, term, is_paused: 0, is_revoked: 0, attended_units: 0 }
}

impl Law {
    /// The numbers of the agents that a ruling is about.
    pub fn subjects(&self, terms: &Terms) -> Vec<u32> {
        match terms.agent {
            NO_AGENT => self.agents.iter().map(|agent| agent.number).collect(),
            agent => vec![agent],
        }
    }
}

impl Restraints {
    /// In order of number.
    pub fn all(&self) -> impl Iterator<Item = &Restraint> {
        self.0.values()
    }

    /// Whether the agent with this number is paused.
    pub fn is_paused(&self, agent: u32) -> bool {
        self.0.get(&agent).is_some_and(|own| own.is_paused != 0)
    }

    /// Whether its term was revoked.
    pub fn is_revoked(&self, agent: u32) -> bool {
        self.0.get(&agent).is_some_and(|own| own.is_revoked != 0)
    }

    /// The magnitude of its frames since the last check-in, or else in its term.
    pub fn unattended_units(&self, tally: &Tally, agent: u32) -> u64 {
        tally.performed_units(agent).saturating_sub(self.0.get(&agent).map_or(0, |own| own.attended_units))
    }

    /// Takes one from a snapshot.
    pub fn restore(&mut self, restraint: Restraint) {
        self.0.insert(restraint.agent, restraint);
    }

    /// Puts `law` in force. Only a pause outlives a term.
    pub fn adopt(&mut self, law: &Law) {
        for own in self.0.values_mut() {
            if let Some(account) = law.account(own.agent).filter(|account| account.term != own.term) {
                *own = Restraint { is_paused: own.is_paused, ..free(own.agent, account.term) };
            }
        }
    }

    /// Applies `act` to the account of `agent`. It fails if the law has none.
    pub fn apply(&mut self, law: &Law, tally: &Tally, act: Act, agent: u32) -> Option<()> {
        let term = law.account(agent)?.term;
        if !act.is_answer() {
            let own = self.0.entry(agent).or_insert(free(agent, term));
            match act {
                Act::Pause => own.is_paused = 1,
                Act::Resume => (own.is_paused, own.attended_units) = (0, tally.performed_units(agent)),
                Act::CheckIn => own.attended_units = tally.performed_units(agent),
                Act::Revoke => own.is_revoked = 1,
                Act::Approve | Act::Deny => {}
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Renewal, testing};

    #[test]
    fn a_check_in_counts_frames_and_only_a_pause_outlives_the_term() {
        let source = "agent.a.capacity = 99";
        let (law, mut tally, mut restraints) = (testing::law(source), Tally::default(), Restraints::default());
        tally.count(&law, 0, 1, 5, false).unwrap();
        for act in [Act::Pause, Act::CheckIn, Act::Revoke] {
            restraints.apply(&law, &tally, act, 0).unwrap();
        }
        [(3, false), (7, true)].into_iter().try_for_each(|(units, lost)| tally.count(&law, 0, 1, units, lost)).unwrap();
        let seen =
            |all: &Restraints, tally: &Tally| (all.is_paused(0), all.is_revoked(0), all.unattended_units(tally, 0));
        assert_eq!(seen(&restraints, &tally), (true, true, 3));

        let renewed = testing::amend(&law, source, &[Renewal { agent: "a".into(), reopen: false }]).unwrap();
        restraints.adopt(&renewed);
        tally.adopt(&renewed);
        tally.count(&renewed, 0, 1, 2, false).unwrap();
        assert_eq!(seen(&restraints, &tally), (true, false, 2));
        restraints.apply(&renewed, &tally, Act::Resume, 0).unwrap();
        assert_eq!(seen(&restraints, &tally), (false, false, 0));
    }
}
