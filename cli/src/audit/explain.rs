//! `pawl explain`.

use super::{Output, Period};
use crate::text::counted;
use anyhow::Result;
use pawl_audit::refusals::{Lost, Refusal, Refusals, Selection};
use pawl_audit::{Laws, Watch, require_deployment, require_refusal_log};
use pawl_stage::Home;
use std::{fmt, io};

/// How many are shown, unless a count or a time is given.
const SHOWN_BY_DEFAULT: usize = 20;

/// Show why recent requests were refused, with the line of the law that says so
///
/// The newest comes last. Given a request, it says instead what would become of that, and sends nothing. An agent hears only IMPOSSIBLE, so keep this output from it.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pawl explain                        The last 20 refusals
  pawl explain --agent coder -n 1     Why coder was last refused
  pawl explain --since 1d             Every refusal of the last day
  pawl explain --follow -n 0 --json   Each new refusal, as it happens
  pawl explain --agent coder files read path=.env    What would become of this request
  pawl explain --draft payments magnitude=250        The same under law.toml, before it is sealed")]
pub struct Arguments {
    /// A request to judge, written as for `pawl call`
    #[arg(value_name = "WORD", conflicts_with_all = ["last", "follow", "since", "until"])]
    words: Vec<String>,
    /// Judge it under law.toml as it stands, instead of the sealed law
    #[arg(long, requires = "words")]
    draft: bool,
    /// How many to show [default: 20, or all with --since or --until]
    #[arg(short = 'n', long, value_name = "COUNT")]
    last: Option<usize>,
    #[command(flatten)]
    period: Period,
    /// Only this agent's
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Then wait for more
    #[arg(short, long)]
    follow: bool,
}

pub(super) fn run(arguments: &Arguments, home: &Home, out: &mut Output) -> Result<()> {
    if !arguments.words.is_empty() {
        return super::trial::run(arguments.agent.as_deref(), &arguments.words, arguments.draft, home, out);
    }
    let (since, until) = arguments.period.bounds()?;
    require_deployment(home)?;
    let laws = Laws::new(home);
    laws.newest()?;
    require_refusal_log(home)?;
    let agent = arguments.agent.as_ref().map(|name| laws.agent_number(name)).transpose()?;
    let selection = Selection { agent, since, until };
    let count = arguments.last.unwrap_or(if since.or(until).is_some() { usize::MAX } else { SHOWN_BY_DEFAULT });
    let watch = arguments.follow.then(|| Watch::new(&home.refusals())).transpose()?;
    let mut refusals = Refusals::new(home);
    let (recent, lost) = refusals.last(count, selection)?;
    if recent.is_empty() && count > 0 && !arguments.follow && !out.is_json {
        out.line(if selection.is_all() {
            "No refusals are on record."
        } else {
            "No refusals that match are on record."
        })?;
    }
    show(&recent, lost, out)?;
    while let Some(watch) = &watch {
        out.flush()?;
        watch.wait(io::stdout())?;
        let (new, lost) = refusals.last(usize::MAX, selection)?;
        show(&new, lost, out)?;
    }
    Ok(())
}

fn show(refusals: &[Refusal], lost: Lost, out: &mut Output) -> io::Result<()> {
    if lost != Lost::default() && out.is_json {
        out.json(&lost)?;
    } else if lost != Lost::default() {
        let (overwritten, dropped) = (counted(lost.overwritten, "refusal"), lost.dropped);
        out.line(format!("Not on record: {overwritten} overwritten by newer ones, {dropped} dropped."))?;
    }
    for refusal in refusals {
        if out.is_json {
            out.json(refusal)?;
        } else {
            out.line(format_args!("{:.3}  {}", refusal.time, RefusalLine(refusal)))?;
            refusal.law.iter().try_for_each(|citation| out.line(format_args!("    {citation}")))?;
        }
    }
    Ok(())
}

/// Who was refused what, and why. It is not escaped.
pub struct RefusalLine<'a>(pub &'a Refusal);

impl fmt::Display for RefusalLine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Refusal { agent, domain, request, reason, explanation, .. } = self.0;
        f.write_str(agent.as_deref().unwrap_or("an unknown caller"))?;
        domain.iter().try_for_each(|domain| write!(f, " in {domain}"))?;
        if !request.is_empty() {
            write!(f, " ({request})")?;
        }
        write!(f, ": {explanation} [{reason}]")
    }
}
