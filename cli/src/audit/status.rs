//! `pawl status`.

use super::Output;
use crate::text::counted;
use anyhow::Result;
use pawl_audit::status::{AgentStatus, DomainStatus, status};
use pawl_stage::Home;

/// Show what each agent has left, and what is closed to it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pawl status
  pawl status coder --json | jq '.agents[0].units_left'")]
pub struct Arguments {
    /// Only this agent
    agent: Option<String>,
}

pub(super) fn run(arguments: &Arguments, home: &Home, out: &mut Output) -> Result<()> {
    let status = status(home, arguments.agent.as_deref())?;
    if out.is_json {
        return Ok(out.json(&status)?);
    }
    let state = if status.running { "running" } else { "not running" };
    out.line(format!("Law {}. The pipeline is {state}.", status.law_serial))?;
    for agent in &status.agents {
        out.line("")?;
        out.line(account(agent))?;
        let width = agent.domains.iter().map(|domain| domain.domain.len()).max().unwrap_or(0);
        for domain in &agent.domains {
            out.line(format!("  {:width$}  {}", domain.domain, grant(domain)))?;
        }
    }
    if !status.notes.is_empty() {
        out.line("")?;
    }
    Ok(status.notes.iter().try_for_each(|note| out.line(format!("Note: {note}.")))?)
}

fn account(agent: &AgentStatus) -> String {
    let facts = [
        Some(format!("{} of {} left", agent.units_left, counted(agent.capacity, "unit"))),
        agent.actions_left.zip(agent.actions).map(|(left, all)| format!("{left} of {} left", counted(all, "action"))),
        (agent.forfeited_units > 0).then(|| format!("{} forfeited", counted(agent.forfeited_units, "unit"))),
        (!agent.in_law).then(|| "no longer in the law".into()),
        agent.unattended.map(|most| format!("{} of {most} spent unattended", agent.unattended_units)),
        agent.paused.then(|| format!("paused (`pawl resume {}` ends that)", agent.agent)),
        agent.revoked.then(|| "revoked".into()),
        (agent.in_law && agent.sealed).then(|| format!("sealed (`pawl renew {}` opens a new term)", agent.agent)),
    ];
    format!("{}, term {}: {}", agent.agent, agent.term, facts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

fn grant(domain: &DomainStatus) -> String {
    let limit = domain.units_left.zip(domain.capacity).map(|(left, all)| format!(", {left} of {all} left"));
    let closed = domain.closed_by.as_ref().map(|by| format!(", closed by {by}"));
    format!("{} spent{}{}", domain.units_spent, limit.unwrap_or_default(), closed.unwrap_or_default())
}
