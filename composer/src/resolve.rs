//! Whether an offer is an action: a pure function of the law and the offer.

use pawl_abi::Reason;
use pawl_abi::bounds::MAGNITUDE_MAX;
use pawl_abi::wire::{Claim, NO_DOMAIN, Offer};
use pawl_law::Law;

/// An action that exists. Only [`resolve_action`] makes one.
#[derive(Debug, PartialEq, Eq)]
pub struct Effect {
    pub(crate) ticket: u64,
    pub(crate) claim: Claim,
}

/// Why an offer is no action. It goes to the refusal log and nowhere else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Impossibility {
    pub(crate) reason: Reason,
    /// What was left under a limit, or the id of the domain that closed this one.
    pub(crate) detail: u64,
}

/// Decides one offer.
pub fn resolve_action(law: &Law, offer: &Offer) -> Result<Effect, Impossibility> {
    let (claim, standing) = (offer.record.claim, &offer.standing);
    let impossible = |reason, detail| Err(Impossibility { reason, detail });
    if let Some(reason) = claim.denied() {
        return impossible(reason, 0);
    }
    if !(1..=MAGNITUDE_MAX).contains(&claim.magnitude) {
        return impossible(Reason::Magnitude, 0);
    }
    if !law.domain(claim.domain_id).is_some_and(|(position, _)| law.is_granted(claim.agent, position)) {
        return impossible(Reason::NotGranted, 0);
    }
    let has_used = |id| law.domain(id).is_some_and(|(position, _)| standing.used.contains(position));
    let closing =
        law.closings_of(claim.domain_id).iter().find(|closing| closing.until.is_none() && has_used(closing.by));
    let closed_by = closing.map_or(standing.closed_earlier_by, |closing| closing.by);
    if closed_by != NO_DOMAIN {
        return impossible(Reason::Closed, closed_by);
    }
    if standing.shortfall != 0 {
        return impossible(Reason::from_code(standing.shortfall as u32).unwrap_or(Reason::Capacity), standing.left);
    }
    Ok(Effect { ticket: offer.record.ticket, claim })
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use pawl_abi::wire::{ALLOW, Label, Record, Standing};

    pub(crate) fn law() -> Law {
        pawl_law::testing::law(
            "[agent.a]\ncapacity = 9\ndomains = ['x', 'y']\n[domain.x]\nkind = 'frame'\nid = '0x1'\ncloses = ['y']\n\
             [domain.y]\nkind = 'frame'\nid = '0x2'\n[domain.z]\nkind = 'frame'\nid = '0x3'",
        )
    }

    pub(crate) fn offer() -> Offer {
        let claim = Claim { domain_id: 2, magnitude: 1, digest: [0; 32], agent: 0, denial: ALLOW };
        Offer { record: Record { ticket: 7, claim, label: Label::new("") }, standing: Standing::default() }
    }

    #[test]
    fn an_action_exists_only_where_all_four_agree() {
        let law = law();
        type Case = (fn(&mut Offer), Option<(Reason, u64)>);
        let cases: [Case; 13] = [
            (|_| {}, None),
            (|offer| offer.standing.used.insert(1), None),
            (|offer| offer.record.claim.magnitude = MAGNITUDE_MAX, None),
            (|offer| offer.record.claim.denial = Reason::Hidden.code(), Some((Reason::Hidden, 0))),
            (|offer| offer.record.claim.denial = 999, Some((Reason::Malformed, 0))),
            (|offer| offer.record.claim.magnitude = 0, Some((Reason::Magnitude, 0))),
            (|offer| offer.record.claim.magnitude = MAGNITUDE_MAX + 1, Some((Reason::Magnitude, 0))),
            (|offer| offer.record.claim.agent = 1, Some((Reason::NotGranted, 0))),
            (|offer| offer.record.claim.domain_id = 3, Some((Reason::NotGranted, 0))),
            (|offer| offer.record.claim.domain_id = 4, Some((Reason::NotGranted, 0))),
            (|offer| offer.standing.used.insert(0), Some((Reason::Closed, 1))),
            (|offer| offer.standing.closed_earlier_by = 8, Some((Reason::Closed, 8))),
            (|offer| (offer.standing.shortfall, offer.standing.left) = (13, 4), Some((Reason::Capacity, 4))),
        ];
        for (change, expected) in cases {
            let mut offer = offer();
            change(&mut offer);
            assert_eq!(resolve_action(&law, &offer).err().map(|why| (why.reason, why.detail)), expected, "{offer:?}");
        }
    }
}
