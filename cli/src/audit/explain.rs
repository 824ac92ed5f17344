//! `pawl explain`.

use super::Output;
use crate::text::counted;
use anyhow::Result;
use pawl_audit::refusals::{Lost, Refusal, Refusals};
use pawl_audit::{Laws, Watch};
use pawl_stage::Home;
use std::{fmt, io};

/// Show why recent requests were refused, with the line of the law that says so
///
/// The newest comes last. Given a request, it says instead what would become of that, and sends nothing. An agent hears only IMPOSSIBLE, so keep this output from it.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pawl explain                        The last 20 refusals
  pawl explain --agent coder -n 1     Why coder was last refused
  pawl explain --follow -n 0 --json   Each new refusal, as it happens
  pawl explain --agent coder files read path=.env    What would become of this request
  pawl explain --draft payments magnitude=250        The same under law.toml, before it is sealed")]
pub struct Arguments {
    /// A request to judge, written as for `pawl call`
    #[arg(value_name = "WORD", conflicts_with_all = ["last", "follow"])]
    words: Vec<String>,
    /// Judge it under law.toml as it stands, instead of the sealed law
    #[arg(long, requires = "words")]
    draft: bool,
    /// How many to show
    #[arg(short = 'n', long, value_name = "COUNT", default_value_t = 20)]
    last: usize,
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
    let laws = Laws::new(home);
    laws.newest()?;
    let agent = arguments.agent.as_ref().map(|name| laws.agent_number(name)).transpose()?;
    let watch = arguments.follow.then(|| Watch::new(&home.refusals())).transpose()?;
    let mut refusals = Refusals::new(home);
    let (recent, lost) = refusals.last(arguments.last, agent)?;
    if recent.is_empty() && arguments.last > 0 && !arguments.follow && !out.is_json {
        out.line("No refusals are on record.")?;
    }
    show(&recent, lost, out)?;
    while let Some(watch) = &watch {
        out.flush()?;
        watch.wait(io::stdout())?;
        let (new, lost) = refusals.last(usize::MAX, agent)?;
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
