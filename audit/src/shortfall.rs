//! Whether an account can bear one more debit, given what the log says it has spent. No I/O.

use pawl_abi::Reason;
use pawl_law::{Law, Tally};

/// Why it cannot, with what is left under that limit or the id of the domain that closed this one.
pub(crate) fn shortfall(law: &Law, tally: &Tally, agent: u32, domain_id: u64, magnitude: u64) -> Option<(Reason, u64)> {
    let (account, spent) = (law.account(agent)?, tally.agent(agent));
    let (units, actions) = spent.map_or((0, 0), |spent| (spent.account.units, spent.account.actions));
    let here = spent.and_then(|spent| spent.uses.get(&domain_id)).map_or(0, |used| used.units);
    let within = |reason, most: Option<u64>, used, wanted| {
        most.map(|most| most.saturating_sub(used)).filter(|&left| wanted > left).map(|left| (reason, left))
    };
    (spent.and_then(|spent| spent.closed_by(law, domain_id)).map(|by| (Reason::Closed, by)))
        .or_else(|| within(Reason::Actions, account.actions, actions, 1))
        .or_else(|| within(Reason::Capacity, Some(account.capacity), units, magnitude))
        .or_else(|| within(Reason::DomainCapacity, law.domain(domain_id)?.1.capacity, here, magnitude))
}
