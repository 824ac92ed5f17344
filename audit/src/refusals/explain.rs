//! A refusal in plain words, with the line of the law that caused it. No I/O.

use super::keys::line_of;
use crate::Time;
use crate::laws::domain_name;
use pawl_abi::bounds::MAGNITUDE_MAX;
use pawl_abi::disk::RefusalSlot;
use pawl_abi::wire::{NO_AGENT, NO_DOMAIN};
use pawl_abi::{DomainId, Reason};
use pawl_law::Law;
use pawl_law::kinds::files::{DEFAULT_HIDE, DEFAULT_PROTECT};
use serde::Serialize;
use std::fmt;

/// One refusal, for the operator.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "type", rename = "refusal")]
pub struct Refusal {
    /// Its number, from 0.
    pub sequence: u64,
    /// When the membrane recorded it.
    pub time: Time,
    /// The agent's name, if the caller was known.
    pub agent: Option<String>,
    /// The domain's name, if the request named one of the law's.
    pub domain: Option<String>,
    /// Its id, in hex.
    pub domain_id: Option<String>,
    /// The price, or 0 if it was never priced.
    pub cost: u64,
    /// The name of its [`Reason`].
    pub reason: &'static str,
    /// The reason, as a sentence.
    pub explanation: String,
    /// What was asked, or what was wrong with it. An agent chose parts of it.
    pub request: String,
    /// The digest of its raw bytes, in hex, or zeros if it had none.
    pub digest: String,
    /// Its `Pawl-Turn` header. An agent chose it.
    pub turn: Option<String>,
    /// The law that was in force.
    pub law_serial: u32,
    /// Where that law says so, if a line of it does.
    pub law: Option<Citation>,
}

/// A line of `law.toml`, as it was sealed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Citation {
    /// From 1.
    pub line: usize,
    /// What stands there.
    pub text: String,
}

impl fmt::Display for Citation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "law.toml:{}: {}", self.line, self.text)
    }
}

/// Explains `slot` by `law`: the one in force then, or a later one, which knows the names but not the lines.
pub(crate) fn explain(slot: &RefusalSlot, law: &Law) -> Refusal {
    let (claim, reason) = (slot.claim, Reason::from_code(slot.reason));
    let domain_id = Some(claim.domain_id).filter(|&id| id != NO_DOMAIN);
    let line = reason.filter(|_| law.serial == slot.law_serial).and_then(|reason| line(reason, slot, law));
    let cite = |line: usize| Some(Citation { line, text: law.source.lines().nth(line.checked_sub(1)?)?.trim().into() });
    Refusal {
        sequence: slot.sequence,
        time: Time(slot.time_us),
        agent: (claim.agent != NO_AGENT).then(|| law.agent_name(claim.agent).to_owned()),
        domain: domain_id.map(|id| domain_name(law, id)),
        domain_id: domain_id.map(|id| DomainId(id).to_string()),
        cost: claim.magnitude,
        reason: reason.map_or("unknown", Reason::name),
        explanation: reason
            .map_or("this release does not know the reason".into(), |reason| sentence(reason, slot, law)),
        request: slot.label.text(),
        digest: hex::encode(claim.digest),
        turn: Some(slot.label.turn()).filter(|turn| !turn.is_empty()),
        law_serial: slot.law_serial,
        law: line.and_then(cite),
    }
}

/// The last law in which the domain that closed this one still said so, if the law in force no longer does.
fn closed_until(slot: &RefusalSlot, law: &Law) -> Option<u32> {
    let closing = law.closings_of(slot.claim.domain_id).iter().find(|closing| closing.by == slot.detail);
    closing?.until.filter(|&until| until < slot.law_serial)
}

/// Why a path is hidden or protected, by the list `key`. The label ends with the pattern, if there was room for that.
fn covered(what: &str, key: &str, defaults: &[&str], slot: &RefusalSlot) -> String {
    let label = slot.label.text();
    let pattern = label.rsplit_once(", matched by \"").and_then(|(_, rest)| rest.strip_suffix('"'));
    match pattern.filter(|pattern| defaults.contains(pattern)) {
        Some(pattern) => {
            format!("the path is {what} by default; \"!{pattern}\" in the domain's `{key}` lifts that pattern")
        }
        None => format!("the path is {what}, by default or by the domain's `{key}`"),
    }
}

fn sentence(reason: Reason, slot: &RefusalSlot, law: &Law) -> String {
    let cost = slot.claim.magnitude;
    let left = if slot.detail == 1 { "1 unit is left".into() } else { format!("{} units are left", slot.detail) };
    match reason {
        Reason::UnknownAgent => "no token was given, and no agent has the caller's user".into(),
        Reason::BadToken => "the token is no agent's".into(),
        Reason::UnknownCertificate => "the client has no certificate that the law names".into(),
        Reason::ExpiredCertificate => "the agent's certificate has expired, or is not yet valid".into(),
        Reason::Malformed => "the request is not well formed".into(),
        Reason::Oversized => "the request is past a fixed bound".into(),
        Reason::UnknownDomain => "the law has no such domain".into(),
        Reason::NotGranted => "the agent's `domains` do not list this domain".into(),
        Reason::Magnitude if cost == 0 => "the magnitude is 0, and the least is 1".into(),
        Reason::Magnitude if cost > MAGNITUDE_MAX => {
            format!("the magnitude {cost} is past the bound of {MAGNITUDE_MAX}")
        }
        Reason::Magnitude => format!("the magnitude {cost} is above the domain's `max_magnitude`"),
        Reason::OutsideRoot => "the path leaves the domain's folder".into(),
        Reason::Hidden => covered("hidden", "hide", DEFAULT_HIDE, slot),
        Reason::Protected => covered("protected from change", "protect", DEFAULT_PROTECT, slot),
        Reason::ReadOnly => "it would change files, and the domain lacks `write = true`".into(),
        Reason::InvalidSignal => "the membrane's signal for this agent is invalid".into(),
        Reason::KeyReused => "the agent has used this Idempotency-Key for another request".into(),
        Reason::Slot => "a value does not fit what the law's `args` allow".into(),
        Reason::Method => "the domain's `methods` do not list this one".into(),
        Reason::Path => "the path fits none of the domain's `paths`, or has no one meaning".into(),
        Reason::Tool => "the domain's `tools` do not list this one, or its plugin has none such".into(),
        Reason::Header => "an agent may not set this header; see the domain's `allow_headers`".into(),
        Reason::CostField => "the field that is its cost cannot be read as one whole number".into(),
        Reason::Denied => "an operator denied it".into(),
        Reason::Unapproved => "it needs an approval, and got none in time".into(),
        Reason::Revoked => "an operator has revoked the agent's account".into(),
        Reason::Capacity => format!("it costs {cost} and {left}"),
        Reason::Actions => "the agent has used all its actions".into(),
        Reason::DomainCapacity => format!("it costs {cost} and {left} in this domain"),
        Reason::Closed => {
            let under = closed_until(slot, law).map(|until| format!(", which closed it up to law {until}"));
            format!("closed because the agent used `{}`{}", domain_name(law, slot.detail), under.unwrap_or_default())
        }
    }
}

fn line(reason: Reason, slot: &RefusalSlot, law: &Law) -> Option<usize> {
    let domain = law.domain(slot.claim.domain_id).map(|(_, domain)| domain);
    let of_agent = |key| Some(law.agent(slot.claim.agent)?.lines.of(key));
    let of_domain = |key: &str| Some(domain?.lines.of(key));
    match reason {
        Reason::NotGranted => of_agent("domains"),
        Reason::Capacity => of_agent("capacity"),
        Reason::Actions => of_agent("actions"),
        Reason::OutsideRoot if domain?.kind.uses_workspace() => of_agent("workspace"),
        Reason::OutsideRoot => of_domain("root"),
        Reason::Magnitude if slot.claim.magnitude > 0 => of_domain("max_magnitude"),
        Reason::Tool if domain?.plugin().is_some() => of_domain("plugin"),
        // The label starts with the argument's name, after that of a server's tool.
        Reason::Slot => {
            let (label, name) = (slot.label.text(), domain?.name.as_str());
            let mut words = label.split(' ');
            let mut word = || words.next().unwrap_or_default();
            let path = match domain?.mcp() {
                Some(_) => vec!["domain", name, "tools", word().trim_end_matches(':'), "args", word()],
                None => vec!["domain", name, "args", word()],
            };
            Some(line_of(&law.source, of_domain(path.get(2)?)?, &path))
        }
        Reason::Tool if domain?.mcp().is_some() => of_domain("tools"),
        Reason::Tool => of_domain("args"),
        Reason::Method => of_domain("methods"),
        Reason::Path => of_domain("paths"),
        Reason::Header => of_domain("allow_headers"),
        Reason::CostField => of_domain("cost"),
        Reason::Denied | Reason::Unapproved if domain?.approval_above == Some(0) => of_domain("approval"),
        Reason::Denied | Reason::Unapproved => of_domain("approval_above"),
        Reason::Hidden => of_domain("hide"),
        Reason::Protected => of_domain("protect"),
        Reason::ReadOnly => of_domain("write"),
        Reason::DomainCapacity => of_domain("capacity"),
        Reason::Closed if closed_until(slot, law).is_none() => Some(law.domain(slot.detail)?.1.lines.of("closes")),
        Reason::Closed
        | Reason::Magnitude
        | Reason::UnknownAgent
        | Reason::BadToken
        | Reason::UnknownCertificate
        | Reason::ExpiredCertificate
        | Reason::KeyReused
        | Reason::Revoked
        | Reason::Malformed
        | Reason::Oversized
        | Reason::UnknownDomain
        | Reason::InvalidSignal => None,
    }
}
