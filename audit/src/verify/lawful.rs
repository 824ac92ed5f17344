//! Whether the law allowed one debit, given what the log says was spent before it. No I/O.

use crate::laws::domain_name;
use crate::shortfall::shortfall;
use pawl_abi::Reason;
use pawl_law::{Law, Tally};

/// A frame or a forfeit.
pub(super) struct Spending {
    pub agent: u32,
    /// A forfeit states none.
    pub term: Option<u32>,
    pub domain_id: u64,
    pub magnitude: u64,
}

pub(super) fn check(law: &Law, tally: &Tally, spending: &Spending) -> Result<(), String> {
    let &Spending { agent, term, domain_id, magnitude } = spending;
    let account = law.account(agent).ok_or_else(|| format!("law {} has no agent numbered {agent}", law.serial))?;
    let breach = |why: String| {
        let (name, domain, serial) = (&account.name, domain_name(law, domain_id), law.serial);
        Err(format!("{name} spent {magnitude} in {domain}, which law {serial} forbids: {why}"))
    };
    let Some((_, domain)) = law.domain(domain_id).filter(|&(position, _)| law.is_granted(agent, position)) else {
        return breach("the domain is not granted".into());
    };
    if term.is_some_and(|term| term != account.term) {
        return breach(format!("the record is not of term {}", account.term));
    }
    let prices = domain.kind.magnitudes();
    if !prices.contains(&magnitude) {
        return breach(format!("an action there costs from {} to {}", prices.start(), prices.end()));
    }
    match shortfall(law, tally, agent, domain_id, magnitude) {
        None => Ok(()),
        Some((Reason::Closed, by)) => breach(format!("its use of {} had closed the domain", domain_name(law, by))),
        Some((Reason::Actions, _)) => breach("it had no actions left".into()),
        Some((Reason::DomainCapacity, left)) => breach(format!("{left} of the domain's capacity was left")),
        Some((_, left)) => breach(format!("{left} of its capacity was left")),
    }
}
