//! `pawl log`.

use super::{Output, Period};
use crate::text::{counted, remark};
use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use pawl_audit::log::{Event, Events, Filter, What, late_start};
use pawl_audit::{Laws, Watch, require_deployment};
use pawl_stage::Home;
use std::io::{self, IsTerminal, Write};
use uuid::Uuid;

/// Show the frame log: every action with its outcome, approvals and other rulings, forfeits, laws, starts and stops
///
/// The oldest comes first, and times are in UTC. With --json each line is one object, with a `type`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pawl log -n 20                         The last 20 events
  pawl log --agent coder --since 10m -f  What coder did in the last ten minutes, and from now on
  pawl log --type frame --json | jq -s 'map(.magnitude) | add'
  pawl --home ./copy log --since 7d      The last week of a copy, which holds frames/
  pawl log --law 1                       The text of the first law")]
pub struct Arguments {
    /// Only this agent's actions
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only actions in this domain, by name or by id in hex
    #[arg(long, value_name = "NAME")]
    domain: Option<String>,
    /// Only actions with this Pawl-Turn header
    #[arg(long, value_name = "TEXT")]
    turn: Option<String>,
    /// Only the action with this effect_id
    #[arg(long, value_name = "ID")]
    effect: Option<Uuid>,
    #[command(flatten)]
    period: Period,
    /// Only these types of event
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',', value_parser = PossibleValuesParser::new(What::TYPES))]
    types: Vec<String>,
    /// Only the last COUNT events that match
    #[arg(short = 'n', long, value_name = "COUNT")]
    last: Option<usize>,
    /// Then wait for more, across restarts
    #[arg(short, long)]
    follow: bool,
    /// Print the text of a logged law instead [default: the last]
    #[arg(long, value_name = "SERIAL")]
    #[arg(conflicts_with_all = ["agent", "domain", "turn", "effect", "since", "until", "types", "last", "follow"])]
    law: Option<Option<u32>>,
}

pub(super) fn run(arguments: Arguments, home: &Home, out: &mut Output) -> Result<()> {
    let Arguments { agent, domain, turn, effect: effect_id, period, types, last, follow, law } = arguments;
    let (since, until) = period.bounds()?;
    require_deployment(home)?;
    let (laws, folder) = (Laws::new(home), home.frames());
    if let Some(serial) = law {
        return show_law(&laws, serial, out);
    }
    let agent = agent.map(|name| laws.agent_number(&name)).transpose()?;
    let domain_id = domain.map(|name| laws.domain_id(&name)).transpose()?;
    let filter = Filter { agent, domain_id, turn, effect_id, since, until, types };
    let (mut events, earlier) = match last {
        Some(count) => Events::last(&folder, &filter, count)?,
        None => (Events::new(&folder, filter)?, Default::default()),
    };
    if let Some((absent, start)) = late_start(&folder)
        && since.is_none_or(|since| since <= start)
        && last.is_none_or(|count| earlier.len() < count)
    {
        remark(format_args!(
            "this log starts at {start:.3}: records 1 to {absent} are archived or missing, so nothing earlier is shown"
        ));
    }
    earlier.iter().try_for_each(|event| show(event, out))?;
    let watch = follow.then(|| Watch::new(&folder)).transpose()?;
    if last.is_none() || follow {
        events.read(|event| show(&event, out))?;
    }
    while let Some(watch) = &watch {
        out.flush()?;
        watch.wait(io::stdout())?;
        events.read(|event| show(&event, out))?;
    }
    Ok(events.require_whole()?)
}

fn show_law(laws: &Laws, serial: Option<u32>, out: &mut Output) -> Result<()> {
    let law = match serial {
        Some(serial) => laws
            .logged(serial)?
            .with_context(|| format!("the frame log holds no law {serial}; `pawl log --type law` lists its laws"))?,
        None => laws.last_logged()?,
    };
    if out.is_json {
        let digest = hex::encode(law.digest());
        out.json(&serde_json::json!({"type": "law", "serial": law.serial, "digest": digest, "source": law.source}))?;
    } else if io::stdout().is_terminal() {
        law.source.lines().try_for_each(|line| out.line(line.replace('\t', "    ")))?;
    } else {
        out.stdout.write_all(law.source.as_bytes())?;
    }
    Ok(())
}

fn show(event: &Event, out: &mut Output) -> Result<()> {
    if out.is_json {
        return Ok(out.json(event)?);
    }
    let in_turn = |turn: &Option<String>| turn.as_ref().map(|turn| format!("turn {turn:?}  ")).unwrap_or_default();
    // An agent's words come last, so that they cannot pass for another field.
    let details = match &event.what {
        What::Frame { effect_id, party, magnitude, summary, turn, approval, outcome, .. } => {
            let by =
                approval.as_ref().map(|approved| format!("approved by {}  ", approved.operator)).unwrap_or_default();
            let status = outcome.as_ref().map_or("no outcome", |outcome| outcome.status);
            let cost = counted(*magnitude, "unit");
            format!("{effect_id}  {}  {}  {cost}  {status}  {by}{}{summary}", party.agent, party.domain, in_turn(turn))
        }
        What::Outcome { effect_id, outcome, .. } => format!("{effect_id}  {}", outcome.status),
        What::Forfeit { party, forfeited_units, .. } => {
            let cost = counted(*forfeited_units, "unit");
            format!("{}  {}  {cost}  spent, and never performed", party.agent, party.domain)
        }
        What::Question { question, agent, domain, cost, summary, turn, .. } => {
            format!("{question}  {agent}  {domain}  {}  {}{summary}", counted(*cost, "unit"), in_turn(turn))
        }
        What::Ruling { act, operator, agent, question } => {
            let question = question.map(|id| format!("{id}  ")).unwrap_or_default();
            format!("{question}{}  {act}  by {operator}", agent.as_deref().unwrap_or("every agent"))
        }
        What::Lapse { question, agent, cause } => format!("{question}  {agent}  {cause}"),
        What::Law { serial, .. } => format!("law {serial} is in force"),
        What::Term { agent, term, capacity, law_serial } => {
            format!("{agent}  term {term} opens with {}, under law {law_serial}", counted(*capacity, "unit"))
        }
        What::Gap { verified_to_engagement: last } => {
            format!("`pawl repair` began this log; the last one verified up to action {last}")
        }
        What::LedgerRebuilt => "`pawl repair` rebuilt the ledger from this log".into(),
        What::Start => "the pipeline started".into(),
        What::Stop => "the pipeline stopped in order".into(),
        What::SetAside { bytes, digest } => {
            format!("{} that a crash left: set-aside-{digest}", counted(*bytes, "byte"))
        }
        What::Mismatch { party, why, .. } => format!("{}  {}  not performed: {why}", party.agent, party.domain),
    };
    Ok(out.line(format_args!("{:.3}  {:8}  {details}", event.time, event.what.name()))?)
}
