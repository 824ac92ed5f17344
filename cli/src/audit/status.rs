//! `pawl status`.

use super::Output;
use crate::text::counted;
use anyhow::Result;
use pawl_audit::require_deployment;
use pawl_audit::status::{AgentStatus, DomainStatus, status};
use pawl_stage::Home;
use std::io;

/// Of more agents than this, each gets one line, unless they were named.
const DETAILED_AGENTS_MAX: usize = 10;

/// Show what each agent has left, and what is closed to it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pawl status
  pawl status coder --json | jq '.agents[0].units_left'")]
pub struct Arguments {
    /// Only these agents
    #[arg(value_name = "AGENT")]
    agents: Vec<String>,
}

pub(super) fn run(arguments: &Arguments, home: &Home, out: &mut Output) -> Result<()> {
    require_deployment(home)?;
    let status = status(home, &arguments.agents)?;
    if out.is_json {
        return Ok(out.json(&status)?);
    }
    let state = match (status.running, status.copy) {
        (true, _) => " The pipeline is running.",
        (false, false) => " The pipeline is not running.",
        (false, true) => "",
    };
    out.line(format!("Law {}.{state}", status.law_serial))?;
    if arguments.agents.is_empty() && status.agents.len() > DETAILED_AGENTS_MAX {
        out.line("")?;
        status.agents.iter().try_for_each(|agent| out.line(account(agent)))?;
        out.line("")?;
        out.line(summary(&status.agents))?;
    } else {
        status.agents.iter().try_for_each(|agent| show_in_full(agent, out))?;
    }
    if status.waiting > 0 {
        let verb = if status.waiting == 1 { "waits" } else { "wait" };
        out.line("")?;
        out.line(format!("{} {verb} for an answer: see `pawl approve`.", counted(status.waiting, "request")))?;
    }
    if !status.notes.is_empty() {
        out.line("")?;
    }
    Ok(status.notes.iter().try_for_each(|note| out.line(format!("Note: {note}.")))?)
}

fn show_in_full(agent: &AgentStatus, out: &mut Output) -> io::Result<()> {
    out.line("")?;
    out.line(account(agent))?;
    let width = agent.domains.iter().map(|domain| domain.domain.len()).max().unwrap_or(0);
    agent.domains.iter().try_for_each(|domain| out.line(format!("  {:width$}  {}", domain.domain, grant(domain))))
}

fn summary(agents: &[AgentStatus]) -> String {
    let count = |holds: fn(&AgentStatus) -> bool| agents.iter().filter(|agent| agent.in_law && holds(agent)).count();
    format!(
        "{}: {} low, {} spent, {} paused, {} revoked. Name some to see their domains.",
        counted(count(|_| true) as u64, "agent"),
        count(AgentStatus::is_low),
        count(|agent| agent.sealed && !agent.revoked),
        count(|agent| agent.paused),
        count(|agent| agent.revoked),
    )
}

fn account(agent: &AgentStatus) -> String {
    let facts = [
        Some(format!("{} of {} left", agent.units_left, counted(agent.capacity, "unit"))),
        agent.actions_left.zip(agent.actions).map(|(left, all)| format!("{left} of {} left", counted(all, "action"))),
        (agent.forfeited_units > 0).then(|| format!("{} forfeited", counted(agent.forfeited_units, "unit"))),
        agent.is_low().then(|| "low".into()),
        (!agent.in_law).then(|| "no longer in the law".into()),
        agent.unattended.map(|most| format!("{} of {most} spent unattended", agent.unattended_units)),
        agent.paused.then(|| format!("paused (`pawl resume {}` ends that)", agent.agent)),
        agent.revoked.then(|| "revoked".into()),
        (agent.in_law && agent.sealed).then(|| format!("sealed (`pawl renew {}` opens a new term)", agent.agent)),
        agent.workspace.as_ref().map(|folder| format!("works in {}", folder.display())),
    ];
    format!("{}, term {}: {}", agent.agent, agent.term, facts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

fn grant(domain: &DomainStatus) -> String {
    let limit = domain.units_left.zip(domain.capacity).map(|(left, all)| format!(", {left} of {all} left"));
    let closed = domain.closed_by.as_ref().map(|by| format!(", closed by {by}"));
    format!("{} spent{}{}", domain.units_spent, limit.unwrap_or_default(), closed.unwrap_or_default())
}
