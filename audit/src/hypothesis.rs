//! What would become of a request, judged from the law and the logs. Nothing is sent, spent or logged.

use crate::Error;
use crate::laws::{agent_number, domain_name};
use crate::refusals::{Refusal, explain};
use crate::shortfall::shortfall;
use crate::status::Accounts;
use pawl_abi::disk::RefusalSlot;
use pawl_abi::wire::{ALLOW, Claim, Label, NO_DOMAIN};
use pawl_abi::{Reason, digest};
use pawl_law::{Denial, Denied, Law};
use serde::Serialize;

/// The verdict that a request would get now.
#[derive(Debug, Serialize)]
#[serde(tag = "verdict", rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Judgement {
    /// It would have a frame, once what it waits for has come.
    Authorized {
        /// The domain's name.
        domain: String,
        /// Its price.
        cost: u64,
        /// What it would do. The request chose parts of this.
        summary: String,
        /// What the account would have left.
        units_left: u64,
        /// The domains that it would close.
        closes: Vec<String>,
        /// Some of `resume`, `check_in` and `approval`.
        waits_for: Vec<&'static str>,
    },
    /// It would have none.
    Impossible(Refusal),
}

/// Judges the body of a `POST /action` by the agent with this name, under `law`, which may be a draft.
pub fn judge(accounts: &Accounts, law: &Law, agent: &str, request: &[u8], now_us: u64) -> Result<Judgement, Error> {
    let ((tally, restraints), number) = (accounts.under(law)?, agent_number(law, agent)?);
    let own = law.agent(number).ok_or_else(|| Error::new(format!("the agent {agent} is no longer in the law")))?;
    let impossible = |domain_id, magnitude, (reason, detail): (Reason, u64), words: &str| {
        let claim = Claim { domain_id, magnitude, digest: digest(request), agent: number, denial: ALLOW };
        let (reason, label) = (reason.code(), Label::new(words));
        let slot = RefusalSlot { sequence: 0, time_us: now_us, law_serial: law.serial, reason, detail, claim, label };
        Ok(Judgement::Impossible(explain(&slot, law)))
    };
    if request.len() > pawl_abi::bounds::REQUEST_BYTES_MAX {
        return impossible(NO_DOMAIN, 0, (Reason::Oversized, 0), "");
    }
    let action = match law.interpret(own, request) {
        Ok(action) if action.effect.is_stream() => {
            return impossible(action.domain_id, 0, (Reason::Malformed, 0), "only /via and CONNECT open a stream");
        }
        Ok(action) => action,
        Err(Denied { domain_id, magnitude, denial: Denial { reason, detail } }) => {
            return impossible(domain_id, magnitude, (reason, 0), &detail);
        }
    };
    let (domain_id, cost, summary) = (action.domain_id, action.magnitude, action.effect.summary());
    let revoked = restraints.is_revoked(number).then_some((Reason::Revoked, 0));
    if let Some(why) = revoked.or_else(|| shortfall(law, &tally, number, domain_id, cost)) {
        return impossible(domain_id, cost, why, &summary);
    }
    let spent = tally.agent(number);
    let is_open = |id| spent.is_none_or(|spent| spent.closed_by(law, id).is_none());
    let closed =
        law.grants(own).filter(|other| is_open(other.id) && law.closers_of(other.id).any(|by| by == domain_id));
    let is_unattended =
        own.brakes.unattended.is_some_and(|most| restraints.unattended_units(&tally, number) + cost > most);
    let waits =
        [(restraints.is_paused(number), "resume"), (is_unattended, "check_in"), (action.needs_approval, "approval")];
    let capacity = law.account(number).map_or(0, |account| account.capacity);
    Ok(Judgement::Authorized {
        domain: domain_name(law, domain_id),
        cost,
        summary: summary.into_owned(),
        units_left: capacity - spent.map_or(0, |spent| spent.account.units) - cost,
        closes: closed.map(|other| other.name.clone()).collect(),
        waits_for: waits.into_iter().filter_map(|(does, what)| does.then_some(what)).collect(),
    })
}
