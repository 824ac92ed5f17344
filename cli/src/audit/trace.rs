//! `pawl trace`.

use super::index::{Location, Narrowing, is_reliable, watched};
use super::{Output, exit};
use crate::text::{counted, remark};
use anyhow::Result;
use pawl_audit::index::{Entry, Kind, Request, Row, State, Story, Trace, Unsound};
use pawl_stage::Home;
use std::collections::BTreeMap;
use std::io;
use std::process::ExitCode;

const UNVERIFIED: &str = "UNVERIFIED";

/// Show one turn or action from request to outcome, with its refusals and approvals
///
/// It brings the index up to date first. Times are in UTC. The exit status is 1 if nothing has the id, if several ids
/// start with it and none is it, or if a log cannot be read, does not verify or was cut.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pawl trace fix-login-7                Each request with that Pawl-Turn header
  pawl trace 3f9c2a1e                   The action or question whose id starts so
  pawl trace fix-login-7 --agent coder --json")]
pub struct Arguments {
    /// A turn, an effect id, a question id or a ledger id, or its first four characters or more
    id: String,
    #[command(flatten)]
    narrowing: Narrowing,
    /// Only the last COUNT rows that have the id, and what belongs with them
    #[arg(short = 'n', long, value_name = "COUNT", default_value_t = 200)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    last: u32,
    #[command(flatten)]
    location: Location,
}

pub(super) fn run(
    Arguments { id, narrowing, last, location }: Arguments,
    home: &Home,
    out: &mut Output,
) -> Result<ExitCode> {
    let (scope, mut index) = (narrowing.scope()?, location.open(home)?);
    let found = watched(false, |watcher| index.trace(&id, &scope, last, watcher))??;
    let said = if out.is_json { out.json(&found) } else { show(&found, &id, out) }.and_then(|()| out.flush());
    if !out.is_json {
        found.warnings.iter().for_each(remark);
    }
    let is_reliable = is_reliable(&found.unsound, &scope);
    if !found.candidates.is_empty() {
        remark(format_args!("several ids start with {id:?}; give more of it. Among them:"));
        found.candidates.iter().for_each(|candidate| remark(format_args!("  {candidate:?}")));
    } else if found.stories.is_empty() {
        let hint = if scope.is_narrowed() {
            "try without --agent, --host, --since and --until"
        } else {
            "`pawl log` shows ids"
        };
        remark(format_args!("no turn, effect, question or ledger id is {id:?}; {hint}"));
    }
    exit(is_reliable && !found.stories.is_empty(), said)
}

fn show(found: &Trace, asked: &str, out: &mut Output) -> io::Result<()> {
    if found.id != asked {
        out.line(format!("Taking {asked:?} for {:?}.", found.id))?;
    }
    if let Some(also) = &found.also {
        out.line(format!("Also showing {also:?}, which starts with {asked:?}."))?;
    }
    if !found.complete {
        out.line("Earlier rows are left out, and are not counted below. Raise -n, or give --until.")?;
    }
    for (place, story) in found.stories.iter().enumerate() {
        if place > 0 || found.id != asked || found.also.is_some() || !found.complete {
            out.line("")?;
        }
        out.line(heading(story))?;
        for request in &story.requests {
            out.line("")?;
            out.line(title(request))?;
            request.rows.iter().flat_map(|row| steps(row, &found.unsound)).try_for_each(|step| out.line(step))?;
        }
    }
    let mut rows = found.stories.iter().flat_map(|story| &story.requests).flat_map(|request| &request.rows);
    if rows.any(|row| standing(row, &found.unsound) == UNVERIFIED && row.host.is_some()) {
        out.line("")?;
        out.line("UNVERIFIED: its log does not verify.")?;
    }
    Ok(())
}

fn name(state: State) -> &'static str {
    match state {
        State::Authorized => "authorized",
        State::Refused => "refused",
        State::Forfeited => "forfeited",
        State::Mismatched => "mismatched",
        State::Waiting => "waiting",
        State::Approved => "approved",
        State::Unanswered => "unanswered",
        State::Ruling => "ruling",
        State::Ingested => "ingested",
    }
}

fn heading(Story { host, agent, turn, requests }: &Story) -> String {
    let turn = turn.as_ref().map(|turn| format!(", in turn {turn:?}")).unwrap_or_default();
    let Some(host) = host else {
        let agent = agent.as_ref().map(|agent| format!(" about agent {agent:?}")).unwrap_or_default();
        return format!("UNVERIFIED: {} from other tools{agent}{turn}", counted(requests.len() as u64, "row"));
    };
    let mut states = BTreeMap::<State, u64>::new();
    requests.iter().for_each(|request| *states.entry(request.state).or_default() += 1);
    let nobody = if states.contains_key(&State::Ruling) { "every agent" } else { "an unknown caller" };
    let states = Vec::from_iter(states.iter().map(|(state, count)| format!("{count} {}", name(*state)))).join(", ");
    let debits = requests.iter().flat_map(|request| &request.rows).filter(|row| row.entry.spent.is_some());
    let units: u128 = debits.filter_map(|row| row.entry.magnitude).map(|units| u128::from(units.unsigned_abs())).sum();
    format!("{} on {host}{turn}: {states}; {} spent", agent.as_deref().unwrap_or(nobody), counted(units, "unit"))
}

/// An agent's words come last, so that they cannot pass for another field.
fn title(Request { state, rows }: &Request) -> String {
    let entries = || rows.iter().map(|row| &row.entry);
    let parts = [
        entries().next().map(|entry| format!("{:.3}", entry.time_us)),
        Some(name(*state).to_uppercase()),
        entries().find_map(|entry| entry.domain.clone()),
        entries().find_map(|entry| entry.magnitude).map(|units| counted(units.unsigned_abs(), "unit")),
        entries().find_map(|entry| entry.summary.clone()),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join("  ")
}

fn standing(row: &Row, unsound: &[Unsound]) -> &'static str {
    match row.entry.kind {
        _ if row.verified => "verified",
        Kind::Refusal => "unsigned, like every refusal",
        _ if row.host.as_ref().is_some_and(|host| unsound.iter().all(|log| log.host != *host)) => "not signed yet",
        _ => UNVERIFIED,
    }
}

fn steps(row @ Row { entry, .. }: &Row, unsound: &[Unsound]) -> Vec<String> {
    let text = |text: &Option<String>| text.clone().unwrap_or_default();
    let step = |name: &str, details: String| format!("  {name:<10}{details}");
    let Entry { ledger_id, surface, authorization_decision_id: decision, time_us: time, .. } = entry;
    let (outcome, detail, action) = (text(&entry.outcome), text(&entry.detail), text(&entry.action_id));
    let source = format!("[{ledger_id}, {}]", standing(row, unsound));
    let law = entry.law_serial.map(|serial| format!("under law {serial}")).unwrap_or_default();
    match entry.kind {
        Kind::Question => {
            let expiry = entry.expires_us.map(|time| format!(", to be answered by {time:.0}")).unwrap_or_default();
            vec![step("question", format!("{decision}{expiry}  {source}"))]
        }
        Kind::Ruling => vec![step(&outcome, format!("by {} at {time:.3}  {source}", text(&entry.operator)))],
        Kind::Lapse => vec![step("lapse", format!("{outcome} at {time:.3}  {source}"))],
        Kind::Frame => {
            let approver = entry.operator.as_ref().map(|name| format!(", approved by {name}")).unwrap_or_default();
            let ended = entry.ended_us.zip(entry.result_bytes).map(|(ended, bytes)| {
                let millis = ended.0.saturating_sub(time.0) / 1000;
                format!("{outcome} after {millis} ms, with a result of {}", counted(bytes, "byte"))
            });
            vec![
                step("effect", format!("{action} {law}{approver}  {source}")),
                step("outcome", ended.unwrap_or("none: it is still running, or a crash cut it off".into())),
            ]
        }
        Kind::Refusal => vec![step("refusal", format!("{outcome} {law}  {source}")), step("because", detail)],
        Kind::Forfeit => vec![step("forfeit", format!("spent, and a crash kept it from being performed  {source}"))],
        Kind::Mismatch => vec![step("mismatch", format!("not performed  {source}")), step("because", detail)],
        Kind::Ingested => {
            let capability = text(&entry.capability_id);
            vec![
                step("source", format!("UNVERIFIED: surface {surface:?}, ledger id {ledger_id:?}")),
                step("claims", format!("action {action:?}, capability {capability:?}, decision {decision:?}")),
            ]
        }
    }
}
