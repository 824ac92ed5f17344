//! `pawl index`.

use super::{Output, Period, exit};
use crate::places::beyond_agents;
use crate::text::{counted, remark};
use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use pawl_audit::Laws;
use pawl_audit::index::rusqlite::{self, Connection};
use pawl_audit::index::{self, Format, Index, Log, Progress, Scope, Unsound, Watcher};
use pawl_audit::text::Escaped;
use pawl_stage::Home;
use serde::Serialize;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

/// Keep the index: a SQLite database of the logs, for `pawl trace`, SQL and spreadsheets
///
/// Whatever reads the index brings it up to date first, and rebuilds it if it is missing or damaged. No verdict depends
/// on it.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pawl index update                     Catch up, and say what the index holds
  pawl index add /srv/copies/web-2      Also index another host's logs
  other-tool --json | pawl index ingest
  pawl index export --format csv > index.csv")]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    location: Location,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Index what is new in the logs, and say what the index holds
    ///
    /// The exit status is 1 if a log cannot be read, does not verify or was cut. An added host's copy may end in an
    /// unfinished batch, which is only a warning.
    #[command(after_help = "Example:\n  pawl index update")]
    Update,
    /// Make the index again from the logs
    ///
    /// Added hosts and ingested rows stay. Rows of segments that have been archived since are lost.
    #[command(after_help = "Example:\n  pawl index rebuild")]
    Rebuild,
    /// Index another host's logs too, from now on
    ///
    /// Copy newer logs over the folder at any time. A newer copy in another folder takes the older one's place,
    /// and a shorter one is refused.
    #[command(
        after_help = "Example:\n  rsync -a web-2:/var/log/pawl/ /srv/copies/web-2 && pawl index add /srv/copies/web-2"
    )]
    Add {
        /// A copy of a home or of /var/log/pawl, or a folder of segments
        folder: PathBuf,
        /// What to call the host [default: the folder's name]
        #[arg(long, value_name = "NAME")]
        host: Option<String>,
    },
    /// Take an added host out of the index. Its logs are not touched
    #[command(after_help = "Example:\n  pawl index remove web-2")]
    Remove {
        /// Its name
        host: String,
    },
    /// Add rows from other tools. They stay marked as unverified
    ///
    /// Each line is a JSON object with ledger_id, turn_id, action_id, capability_id, authorization_decision_id and
    /// surface, and perhaps time, agent and summary. A bad row is reported, the good ones are kept, and the exit status
    /// is then 1. A row that is there already is passed over.
    #[command(after_help = "Examples:\n  pawl index ingest calls.jsonl\n  tail -F calls.jsonl | pawl index ingest")]
    Ingest {
        /// JSON Lines [default: standard input]
        file: Option<PathBuf>,
    },
    /// Write the index to standard output, in the order in which rows were logged or ingested
    ///
    /// The exit status is 1 if a log cannot be read, does not verify or was cut, since rows may then be missing.
    #[command(after_help = "Examples:
  pawl index export > index.jsonl
  pawl index export --format csv --agent coder --since 24h > coder.csv")]
    Export {
        /// JSON Lines, or CSV in which no text can act as a formula
        #[arg(long, default_value = "jsonl", value_parser = ["jsonl", "csv"])]
        format: String,
        #[command(flatten)]
        narrowing: Narrowing,
    },
}

/// Where the index is.
#[derive(clap::Args)]
pub struct Location {
    /// The index's folder, out of every agent's reach [default: index/ in the home, or /var/lib/pawl/index/UID]
    #[arg(long, global = true, env = "PAWL_INDEX", value_name = "DIR", display_order = 99)]
    index: Option<PathBuf>,
}

impl Location {
    pub fn open(&self, home: &Home) -> Result<Index> {
        Ok(Index::open(home, self.folder(home)?)?)
    }

    /// The one that was named. A home with no law has no agents.
    fn folder(&self, home: &Home) -> Result<Option<&Path>> {
        if let Some((folder, law)) =
            self.index.as_ref().and_then(|folder| Some((folder, Laws::new(home).newest().ok()?)))
        {
            beyond_agents(&law, folder, "the index, which has the reasons for refusals,", "--index")?;
        }
        Ok(self.index.as_deref())
    }
}

#[derive(clap::Args)]
pub(super) struct Narrowing {
    /// Only this agent's
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only this host's: `local`, or one that `pawl index add` named
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    #[command(flatten)]
    period: Period,
}

impl Narrowing {
    pub fn scope(self) -> Result<Scope> {
        let (since, until) = self.period.bounds()?;
        Ok(Scope { agent: self.agent, host: self.host, since, until })
    }
}

/// Whether an answer in `scope` rests on none of these logs. It remarks on each that it does rest on.
pub(super) fn is_reliable(unsound: &[Unsound], scope: &Scope) -> bool {
    let bearing = Vec::from_iter(unsound.iter().filter(|log| scope.host.as_ref().is_none_or(|host| *host == log.host)));
    bearing.iter().for_each(remark);
    bearing.is_empty()
}

/// Runs `work` with a bar on a terminal. Elsewhere, if `is_asked_for`, there is a line for each step.
pub(super) fn watched<T>(is_asked_for: bool, work: impl FnOnce(Watcher<'_>) -> T) -> Result<T> {
    let style = ProgressStyle::with_template("{spinner} {msg} {wide_bar} {elapsed}")?;
    let mut bar: Option<ProgressBar> = None;
    let result = work(&mut |progress| {
        let (step, done, total) = match progress {
            Progress::Note(note) => {
                return bar.as_ref().map_or_else(|| remark(note), |bar| bar.suspend(|| remark(note)));
            }
            Progress::Finished => return bar.take().iter().for_each(ProgressBar::finish_and_clear),
            Progress::Waiting => ("waiting for another update of the index".into(), 0, 1),
            Progress::Reading { host, done, total } => {
                (format!("indexing {host}: segment {} of {total}", done + 1), done, total + 1)
            }
            Progress::Sorting => ("sorting the index".into(), 9, 10),
        };
        if io::stderr().is_terminal() {
            let bar = bar.get_or_insert_with(|| ProgressBar::new(total).with_style(style.clone()));
            bar.enable_steady_tick(Duration::from_millis(200));
            bar.update(|state| {
                state.set_len(total);
                state.set_pos(done);
            });
            bar.set_message(Escaped(step).to_string());
        } else if is_asked_for {
            remark(step);
        }
    });
    bar.iter().for_each(ProgressBar::finish_and_clear);
    Ok(result)
}

pub(super) fn run(Arguments { command, location }: Arguments, home: &Home, out: &mut Output) -> Result<ExitCode> {
    let mut index = match command {
        Command::Add { .. } | Command::Ingest { .. } => Index::create(home, location.folder(home)?)?,
        _ => location.open(home)?,
    };
    let is_rebuild = matches!(command, Command::Rebuild);
    watched(is_rebuild, |watcher| {
        match command {
            Command::Update => {}
            Command::Rebuild => index.rebuild(watcher)?,
            Command::Add { folder, host } => drop(index.add(&folder, host.as_deref(), watcher)?),
            Command::Remove { host } => index.remove(&host, watcher)?,
            Command::Ingest { file } => return ingest(&mut index, file.as_deref(), watcher, out),
            Command::Export { format, narrowing } => {
                ensure!(format != "csv" || !out.is_json, "--json and --format csv ask for two formats; give one");
                let format = if format == "csv" { Format::Csv } else { Format::JsonLines };
                let scope = narrowing.scope()?;
                let exported = index.export(&scope, format, &mut out.stdout, watcher)?;
                let is_closed = exported.written.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
                if !is_closed {
                    exported.written?;
                }
                exported.warnings.iter().for_each(remark);
                return exit(is_reliable(&exported.unsound, &scope), Ok(()));
            }
        }
        let path = index.path();
        show(&index.query(watcher, |connection| Contents::read(connection, &path))?, out)
    })?
}

fn ingest(index: &mut Index, file: Option<&Path>, watcher: Watcher<'_>, out: &mut Output) -> Result<ExitCode> {
    let (name, input): (String, Box<dyn Read>) = match file.filter(|file| *file != "-") {
        Some(file) => {
            (file.display().to_string(), Box::new(File::open(file).with_context(|| format!("cannot read {file:?}"))?))
        }
        None => ("stdin".into(), Box::new(io::stdin())),
    };
    let intake = index
        .ingest::<anyhow::Error>(input, watcher, |line, why| remark(format_args!("{name}:{line}: {why}")))
        .with_context(|| format!("cannot ingest {name}"))?;
    let (added, known, rejected) = (counted(intake.added, "row"), intake.known, intake.rejected);
    let undated = match intake.undated {
        0 => String::new(),
        count => format!(" Dated now, for want of a `time`: {count}."),
    };
    let said = match out.is_json {
        true => out.json(&intake),
        false => {
            out.line(format!("Ingested {added}, as unverified. Already there: {known}. Rejected: {rejected}.{undated}"))
        }
    };
    exit(intake.rejected == 0, said.and_then(|()| out.flush()))
}

#[derive(Serialize)]
struct Contents {
    path: PathBuf,
    hosts: Vec<Host>,
    ingested: u64,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Host {
    #[serde(flatten)]
    log: Log,
    /// By kind.
    rows: BTreeMap<&'static str, u64>,
}

impl Contents {
    fn read(connection: &Connection, path: &Path) -> rusqlite::Result<Self> {
        let host = |log: Log| Ok(Host { rows: index::count_rows(connection, Some(log.id))?, log });
        Ok(Self {
            path: path.to_owned(),
            hosts: index::logs(connection)?.into_iter().map(host).collect::<rusqlite::Result<_>>()?,
            ingested: index::count_rows(connection, None)?.into_values().sum(),
            warnings: index::warnings(connection)?,
        })
    }
}

fn show(contents: &Contents, out: &mut Output) -> Result<ExitCode> {
    let mut say = || {
        if out.is_json {
            return out.json(contents);
        }
        out.line(format!("The index is {}.", contents.path.display()))?;
        for Host { log, rows } in &contents.hosts {
            let rows = Vec::from_iter(rows.iter().map(|(kind, count)| format!("{kind} {count}"))).join(", ");
            let deployment = log.deployment.as_deref().unwrap_or("unknown");
            out.line(format!("{}: deployment {deployment}, {}", log.host, counted(log.records, "record")))?;
            out.line(format!("  Rows: {}.", if rows.is_empty() { "none" } else { &rows }))?;
        }
        if contents.ingested > 0 {
            out.line(format!("Ingested, and unverified: {}.", counted(contents.ingested, "row")))?;
        }
        contents.warnings.iter().try_for_each(|warning| out.line(format!("Warning: {warning}")))
    };
    let said = say();
    exit(contents.hosts.iter().all(|host| host.log.is_sound()), said.and_then(|()| out.flush()))
}
