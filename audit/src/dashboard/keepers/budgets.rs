//! Every account, and what is closed to it.

use crate::Error;
use crate::dashboard::board::Board;
use crate::stamp::Stamp;
use crate::status::{Accounts, AgentStatus, agent_status};
use crate::verify::Stamps;
use pawl_law::{Law, Tally};
use serde::Serialize;

/// What an operator should know of an account, the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// It has spent all that it may without a check-in.
    Unattended,
    Paused,
    Low,
    Spent,
    Revoked,
    /// The law no longer has it.
    Removed,
}

pub struct Account {
    pub number: u32,
    pub status: AgentStatus,
    pub states: Vec<State>,
}

/// A grant that an agent has lost.
pub struct Closed {
    pub agent: u32,
    pub domain_id: u64,
    pub by: u64,
    /// The law under which it first used `by`.
    pub law_serial: u32,
}

pub struct Budgets {
    pub accounts: Accounts,
    pub tally: Tally,
    pub all: Vec<Account>,
    pub closings: Vec<Closed>,
}

/// It reads nothing while the frame log, the ledger and the law are unchanged, as in a flood of refusals.
pub fn keeper() -> impl FnMut(&Board) -> bool {
    let mut read = None;
    move |board| {
        let (logs, law) = (Stamps::of(&board.home), board.home.sealed_law().metadata().ok().as_ref().map(Stamp::of));
        let is_settled = logs.is_settled() && law.iter().all(Stamp::is_settled);
        let now = Some((logs, law));
        if now == read {
            return true;
        }
        let went_well = board.budgets.set(Accounts::read(&board.home).and_then(budgets));
        read = now.filter(|_| went_well && is_settled);
        went_well
    }
}

fn budgets(accounts: Accounts) -> Result<Budgets, Error> {
    let law = accounts.law();
    let (tally, restraints) = accounts.under(law)?;
    let all = (0..).zip(&law.accounts).map(|(number, account)| {
        let status = agent_status(law, number, account, &tally, &restraints);
        Account { number, states: states(&status), status }
    });
    Ok(Budgets { all: all.collect(), closings: closings(law, &tally), tally, accounts })
}

fn states(agent: &AgentStatus) -> Vec<State> {
    let may_act = agent.in_law && !agent.sealed;
    let states = [
        (State::Unattended, may_act && agent.unattended.is_some_and(|most| agent.unattended_units >= most)),
        (State::Paused, agent.paused),
        (State::Low, agent.is_low()),
        (State::Spent, agent.sealed && !agent.revoked),
        (State::Revoked, agent.revoked),
        (State::Removed, !agent.in_law),
    ];
    states.into_iter().filter_map(|(state, holds)| holds.then_some(state)).collect()
}

fn closings(law: &Law, tally: &Tally) -> Vec<Closed> {
    let debited = law.agents.iter().filter_map(|agent| Some((agent, tally.agent(agent.number)?)));
    let closed = debited.flat_map(|(agent, spent)| {
        law.grants(agent).filter_map(move |domain| {
            let by = spent.closed_by(law, domain.id)?;
            Some(Closed { agent: agent.number, domain_id: domain.id, by, law_serial: spent.uses.get(&by)?.first_law })
        })
    });
    closed.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Forge, LAW, PAY};
    use std::sync::Arc;

    #[test]
    fn the_budgets_are_read_again_only_after_a_change() {
        let mut forge = Forge::new(LAW);
        let (board, mut keep) = (Board::new(&forge.act(PAY, 1).home, "unused".into()), keeper());
        std::thread::sleep(crate::stamp::SETTLING);
        let mut round = || {
            assert!(keep(&board));
            board.budgets.get().unwrap()
        };
        let first = round();
        assert!(Arc::ptr_eq(&first, &round()));
        forge.act(PAY, 1);
        assert_eq!(round().accounts.history.engagement, 2);
    }
}
