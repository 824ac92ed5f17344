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

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use pawl_audit::Time;
use pawl_audit::text::{Escaped, write_json_line};
use pawl_stage::Home;
use serde::Serialize;
use std::fmt::Display;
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

pub fn run(command: Command, home: &Home, json: bool) -> Result<ExitCode> {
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

/// Reads `--since` and `--until`.
fn time(text: &str) -> Result<Time, String> {
    Time::parse(text, Time::now())
}
