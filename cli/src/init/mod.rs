//! `pawl init`: a new deployment, with a starter law that suits the project.

mod cargo;
mod git;
mod go;
mod jail;
mod npm;
mod project;
mod python;
mod secrets;
mod starter;

use crate::repository::Repository;
use crate::seal;
use anyhow::{Context, Result, bail};
use pawl_audit::text::{Escaped, write_json_line};
use pawl_stage::disk::{Disk, RealDisk};
use pawl_stage::system::Login;
use pawl_stage::{Home, Socket};
use project::Project;
use secrets::Choice;
use serde::Serialize;
use starter::{Command, Starter};
use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

/// Write a starter law for a folder, and seal it
///
/// In a Cargo, npm, Python or Go project the law grants commands that test and build it, with the toolchains that this
/// shell would use. At the top of a git repository it grants status, diff, log and show.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pawl init                         Guard the current folder
  pawl init --tracked-secrets show  The same, where git tracks a test's key
  pawl --home ~/guards/shop init    A second deployment, with a home of its own")]
pub struct Arguments {
    /// The agent's workspace
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// What to do if git has a copy of a file that Pawl would hide [default: ask]
    #[arg(long, value_name = "CHOICE")]
    tracked_secrets: Option<Choice>,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    sealed: seal::Report,
    #[serde(skip)]
    summary: Vec<String>,
    commands: Vec<String>,
    /// The folders that they read, besides the workspace.
    read: BTreeSet<PathBuf>,
    notes: Vec<String>,
}

/// The commands for one kind of project, if the folder is one. An error says why it can have none.
type Kind = fn(&Project) -> Result<Vec<Command>>;
const KINDS: [(&str, Kind); 4] =
    [("cargo", cargo::commands), ("npm", npm::commands), ("python", python::commands), ("go", go::commands)];

pub fn run(
    Arguments { folder, tracked_secrets }: Arguments,
    home: &Home,
    is_home_named: bool,
    json: bool,
) -> Result<()> {
    crate::system::require_root(home)?;
    let source = home.law_source();
    if source.exists() || home.sealed_law().exists() {
        bail!(
            "{:?} already holds a deployment. Edit its law.toml and run `pawl seal`, \
             or start another with `pawl --home DIR init`",
            home.path()
        );
    }
    let workspace = fs::canonicalize(&folder).with_context(|| format!("cannot use the folder {folder:?}"))?;
    workspace.to_str().with_context(|| format!("{workspace:?} is not UTF-8; rename it"))?;
    let project = Project::new(workspace, home);
    // Root looks at another user's project as that user, since the project has a say in what is run and read.
    let owner = home.is_system().then(|| Login::of(fs::metadata(&project.folder)?.uid())).transpose()?;
    let look = || plan(&project, home, tracked_secrets);
    let (starter, notes) = owner.map_or_else(|| Ok(look()), |owner| owner.within(look))??;

    let home_is_new = !home.path().exists();
    seal::folders::create_home(home)?;
    RealDisk.write_new(&source, starter.law().as_bytes()).with_context(|| format!("cannot write {source:?}"))?;
    let sealed = seal::seal(home, &[]).inspect_err(|_| {
        // Leave nothing behind that would stop a second try.
        let _ = fs::remove_file(&source);
        let _ = home_is_new.then(|| fs::remove_dir(home.path()));
    })?;
    let summary = starter.summary();
    let commands = starter.commands.into_iter().map(|command| command.name).collect();
    let read =
        home.load_law()?.ways().map(|way| way.root.path.clone()).filter(|root| *root != project.folder).collect();
    let is_running = seal::put_in_force(home);
    Report { sealed, summary, commands, read, notes }.print(
        home,
        is_home_named,
        json,
        matches!(is_running, Ok(true)),
    )?;
    is_running.map(drop)
}

fn plan(project: &Project, home: &Home, choice: Option<Choice>) -> Result<(Starter, Vec<String>)> {
    let mut notes = Vec::new();
    let mut or_noted = |kind, commands: Result<Vec<Command>>| {
        commands.map_err(|why| notes.push(format!("There are no commands for {kind}: {why:#}."))).unwrap_or_default()
    };
    let repository = Repository::at(&project.folder);
    let git = or_noted("git", repository.as_ref().map_or(Ok(Vec::new()), |found| git::commands(project, found)));
    let settlement = secrets::settle(&project.folder, repository.as_ref().filter(|_| !git.is_empty()), choice)?;

    let mut kinds = KINDS.map(|(kind, commands)| (kind, or_noted(kind, commands(project)))).to_vec();
    kinds.retain(|(_, commands)| !commands.is_empty());
    if kinds.len() > 1 {
        for (kind, commands) in &mut kinds {
            commands.iter_mut().for_each(|command| command.name = format!("{kind}_{}", command.name));
        }
    }
    notes.extend(settlement.notes.iter().cloned());
    let (git, withheld) = if settlement.withholds_git { (Vec::new(), git) } else { (git, Vec::new()) };
    notes.extend((!withheld.is_empty()).then(|| {
        "So the agent has no git commands. To grant them later, add them to its `domains` and take .git out of `hide`; \
         `pawl seal` then says what is left to do."
            .to_owned()
    }));
    let commands: Vec<_> = kinds.into_iter().flat_map(|(_, commands)| commands).chain(git).collect();
    notes.extend(
        commands.iter().filter_map(|command| Some(format!("For {}, {}.", command.name, command.lacks.as_ref()?))),
    );
    // Root is nobody's agent, so in the system deployment the agent starts with a token.
    let uid = (!home.is_system()).then(|| nix::unistd::geteuid().as_raw());
    Ok((Starter { uid, workspace: project.folder.clone(), settlement, commands, withheld }, notes))
}

impl Report {
    fn print(mut self, home: &Home, is_home_named: bool, json: bool, is_running: bool) -> Result<()> {
        let out = &mut io::stdout();
        if json {
            return Ok(write_json_line(out, &self)?);
        }
        self.summary.iter().try_for_each(|line| writeln!(out, "{}", Escaped(line)))?;
        self.read
            .iter()
            .try_for_each(|folder| writeln!(out, "Commands can also read {}", Escaped(folder.display())))?;
        self.notes.iter().try_for_each(|note| writeln!(out, "{}", Escaped(note)))?;
        // In a first law every grant is a widening, and the summary has named them.
        self.sealed.changes.clear();
        writeln!(out)?;
        self.sealed.print(false)?;
        let named = (is_home_named && !home.is_system()).then(|| crate::doctor::quoted(home.path()));
        let pawl = named.as_ref().map_or("pawl".into(), |home| format!("pawl --home {home}"));
        if let Some(home) = named {
            writeln!(out, "Every command for this project needs its home: add --home, or `export PAWL_HOME={home}`.")?;
        }
        let next = match (home.is_system(), is_running) {
            (_, true) => "The guard is running.".into(),
            (true, _) => "Start the guard with `systemctl start pawl.target`.".into(),
            (false, _) => format!("Start the guard with `{pawl} up`."),
        };
        Ok(writeln!(
            out,
            "The law is {}\n{next} Agents connect to {}\n\
             To put a coding agent behind it: {pawl} connect claude|codex|cursor|vscode --write",
            home.law_source().display(),
            home.socket(Socket::Gate).display()
        )?)
    }
}
