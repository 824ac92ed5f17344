//! `pawl explain` with a request: its verdict, were it sent now.

use super::{Output, RefusalLine};
use crate::client::Catalogue;
use crate::seal;
use crate::text::counted;
use anyhow::{Context, Result};
use pawl_audit::hypothesis::{Judgement, judge};
use pawl_audit::status::Accounts;
use pawl_law::Law;
use pawl_stage::{Home, now_us};

pub(super) fn run(agent: Option<&str>, words: &[String], is_draft: bool, home: &Home, out: &mut Output) -> Result<()> {
    let mut draft = is_draft.then(|| seal::plan(home, &[])).transpose()?.map(|plan| plan.law);
    if !is_draft {
        pawl_audit::require_deployment(home)?;
    }
    let accounts = draft
        .take_if(|_| !home.frames().exists() && !home.sealed_law().exists())
        .map_or_else(|| Accounts::read(home), |first| Ok(Accounts::unspent(first)))?;
    let law = draft.as_ref().unwrap_or(accounts.law());
    let only = || if let [only] = &law.agents[..] { Some(law.agent_name(only.number)) } else { None };
    let agent = agent.or_else(only).context("say whose request it is, with --agent")?;
    let judgement = judge(&accounts, law, agent, &request(law, agent, words)?, now_us())?;
    if out.is_json {
        return Ok(out.json(&judgement)?);
    }
    match judgement {
        Judgement::Impossible(refusal) => {
            out.line(format_args!("IMPOSSIBLE  {}", RefusalLine(&refusal)))?;
            refusal.law.iter().try_for_each(|citation| out.line(format_args!("    {citation}")))?;
        }
        Judgement::Authorized { domain, cost, summary, units_left, closes, waits_for } => {
            out.line(format_args!("AUTHORIZED  {agent} in {domain}: {summary}"))?;
            out.line(format_args!("    It would cost {}, and leave {units_left}.", counted(cost, "unit")))?;
            if !closes.is_empty() {
                out.line(format_args!("    It would close {}.", closes.join(", ")))?;
            }
            for what in waits_for {
                let command = if what == "approval" { "approve".into() } else { what.replace('_', "-") };
                out.line(format_args!("    It would wait for `pawl {command}`."))?;
            }
        }
    }
    Ok(())
}

/// A whole request is judged as it is written. Words are read as `pawl call` reads them, in any domain of the law.
fn request(law: &Law, agent: &str, words: &[String]) -> Result<Vec<u8>> {
    match (words, law.agent(pawl_audit::agent_number(law, agent)?)) {
        ([whole], _) if whole.trim_start().starts_with('{') => Ok(whole.clone().into_bytes()),
        (_, Some(agent)) => {
            let catalogue: Catalogue = serde_json::from_slice(&law.catalogue(agent, law.domains.iter()))?;
            catalogue.unchecked_request(words)
        }
        (_, None) => Ok(Vec::new()),
    }
}
