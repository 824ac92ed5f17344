//! The commands that read the logs: `status`, `explain`, `log`, `verify`, `trace`, `index` and `dashboard`.

mod dashboard;
mod explain;
mod index;
mod log;
mod status;
mod trace;
mod trial;
mod verify;

pub use explain::RefusalLine;
pub use verify::MISMATCH_ADVICE;

use crate::text::remark;
use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use pawl_audit::Time;
use pawl_audit::text::{Escaped, write_json_line};
use pawl_stage::Home;
use serde::Serialize;
use std::fmt::{self, Display};
use std::io::{self, BufWriter, StdoutLock, Write};
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    Status(status::Arguments),
    Explain(explain::Arguments),
    Log(log::Arguments),
    Verify(verify::Arguments),
    Trace(trace::Arguments),
    Index(index::Arguments),
    Dashboard(dashboard::Arguments),
}

/// The exit status for bad arguments, as the parser gives it.
const MISUSED: u8 = 2;

/// Arguments that parse, and cannot be what was meant.
#[derive(Debug)]
struct Misuse(String);

impl Display for Misuse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub fn run(command: Command, home: &Home, json: bool) -> Result<ExitCode> {
    dispatch(command, home, json).or_else(|error| {
        remark(error.downcast::<Misuse>()?);
        Ok(MISUSED.into())
    })
}

fn dispatch(command: Command, home: &Home, json: bool) -> Result<ExitCode> {
    let mut out = Output { stdout: BufWriter::new(io::stdout().lock()), is_json: json };
    match command {
        Command::Status(arguments) => status::run(&arguments, home, &mut out)?,
        Command::Explain(arguments) => explain::run(&arguments, home, &mut out)?,
        Command::Log(arguments) => log::run(arguments, home, &mut out)?,
        Command::Dashboard(arguments) => match dashboard::run(&arguments, home, &mut out)? {},
        Command::Verify(arguments) => return verify::run(&arguments, home, &mut out),
        Command::Trace(arguments) => return trace::run(arguments, home, &mut out),
        Command::Index(arguments) => return index::run(arguments, home, &mut out),
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// Runs `work`, which reports how many of a log's segments it has read, with a bar if standard error is a terminal.
pub fn with_progress<T>(work: impl FnOnce(&dyn Fn(u64, u64)) -> T) -> Result<T> {
    let bar = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{wide_bar} segment {pos} of {len}, {eta} to go")?);
    let outcome = work(&|done, total| {
        if done > 0 {
            bar.set_length(total);
            bar.set_position(done);
        }
    });
    bar.finish_and_clear();
    Ok(outcome)
}

/// Standard output, on which nothing from a log goes unescaped.
struct Output {
    stdout: BufWriter<StdoutLock<'static>>,
    is_json: bool,
}

impl Output {
    fn line(&mut self, text: impl Display) -> io::Result<()> {
        writeln!(self.stdout, "{}", Escaped(text))
    }

    fn json(&mut self, value: &impl Serialize) -> io::Result<()> {
        write_json_line(&mut self.stdout, value)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stdout.flush()
    }
}

/// A closed pipe must not turn a failure into a success.
fn exit(is_success: bool, said: io::Result<()>) -> Result<ExitCode> {
    if is_success { Ok(said.map(|()| ExitCode::SUCCESS)?) } else { Ok(ExitCode::FAILURE) }
}

#[derive(Clone, Copy, clap::Args)]
struct Period {
    /// From this time on: 2027-01-31T09:30:00Z, 2027-01-31, or an age such as 10m or 7d
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Time>,
    /// Before this time. A date stands for its start, in UTC
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Time>,
}

impl Period {
    /// `since` and `until`, unless no time lies between them.
    fn bounds(self) -> Result<(Option<Time>, Option<Time>)> {
        const DAY_US: u64 = 24 * 60 * 60 * 1_000_000;
        let Some((since, until)) = self.since.zip(self.until).filter(|(since, until)| since >= until) else {
            return Ok((self.since, self.until));
        };
        let fix = if since == until && since.0.is_multiple_of(DAY_US) {
            format!("--until is exclusive, so for that day write --until {:.10}", Time(since.0 + DAY_US).to_string())
        } else {
            "give --since the earlier time, or the greater age".into()
        };
        bail!(Misuse(format!("no time lies from {since:.0} to before {until:.0}; {fix}")))
    }
}

fn time(text: &str) -> Result<Time, String> {
    Time::parse(text, Time::now())
}
