//! The `pawl` command.

#![forbid(unsafe_code)]

mod audit;
mod call;
mod certificate;
mod client;
mod connect;
mod doctor;
mod init;
mod links;
mod manuals;
mod mcp;
mod operator;
mod places;
mod plugin;
mod programs;
mod repair;
mod repository;
mod run;
mod seal;
mod secret;
mod system;
mod text;
mod up;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use pawl_stage::Home;
use seal::Order;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

/// Pawl stands between an AI agent and the world. Every action spends from a budget that never refills, and is on
/// disk before it happens.
#[derive(Parser)]
#[command(
    name = "pawl",
    version,
    after_help = "Examples:
  pawl init                            Write and seal a starter law for the current folder
  pawl up                              Run the guard
  pawl call files read path=README.md  Act as the agent
  pawl status                          See what each agent has left
  pawl verify                          Check the log as an auditor would"
)]
struct Cli {
    /// The deployment's folder [default: ~/.local/state/pawl or, if you have none, the system's /etc/pawl]
    #[arg(long, global = true, env = Home::VARIABLE, value_name = "DIR", display_order = 100)]
    home: Option<PathBuf>,
    /// Print data as JSON
    #[arg(long, global = true, display_order = 101)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Arguments),
    /// Check law.toml and put it in force
    ///
    /// Every change is listed, and each that lets an agent do more is marked. A running pipeline drains and restarts.
    /// If the law has a mistake, the law in force stays.
    #[command(after_help = "Examples:
  $EDITOR ~/.local/state/pawl/law.toml && pawl seal
  pawl seal --dry-run    See what would change
  pawl seal --repin git  After upgrading the MCP server of the domain git")]
    Seal {
        /// Only list the changes. MCP servers are still started, to list their tools
        #[arg(long)]
        dry_run: bool,
        /// Take what this domain's MCP server now says of its tools. Without it, a changed tool is withheld
        #[arg(long, value_name = "DOMAIN")]
        repin: Vec<String>,
    },
    /// Run the five stages in the foreground, and show why requests are refused
    ///
    /// Ctrl-C or SIGTERM stops them in order. If a stage crashes, all five restart while connections queue. The exit
    /// status is 78 for a fault of law or state.
    #[command(after_help = "Example:\n  pawl up")]
    Up,
    /// Seal an agent's account for good, and open its next term
    ///
    /// The new term has the capacity that law.toml now states. It is refused if law.toml has any other change.
    #[command(after_help = "Examples:
  pawl renew coder           A new budget; closed domains stay closed
  pawl renew --all           The same for every agent that is not revoked
  pawl renew coder --reopen  Also lift its closings")]
    Renew {
        #[command(flatten)]
        renewing: seal::Renewing,
        /// Only list the changes
        #[arg(long)]
        dry_run: bool,
    },
    /// Rebuild a lost or damaged ledger from the frame log, or begin a new frame log from the ledger
    ///
    /// The pipeline must be stopped, and one of the two must be whole. Nothing that was spent comes back, and what is
    /// replaced is kept under evidence/ in the home.
    #[command(after_help = "Examples:
  pawl repair --dry-run  Say what is wrong, and what would be done
  pawl repair")]
    Repair {
        /// Change nothing
        #[arg(long)]
        dry_run: bool,
        /// Go on without the retry keys that are lost with their index and the old segments
        #[arg(long)]
        forget_keys: bool,
    },
    /// Check the kernel, the programs, owners and modes, disk space, the law, and the ledger against the log
    ///
    /// It changes nothing. Each failure comes with its fix, and the exit status is then 1.
    #[command(after_help = "Examples:\n  pawl doctor\n  sudo pawl doctor --json")]
    Doctor,
    #[command(flatten)]
    Rule(operator::Command),
    #[command(subcommand)]
    Secret(secret::Command),
    #[command(subcommand)]
    Plugin(plugin::Command),
    Certificate(certificate::Arguments),
    Connect(connect::Arguments),
    Run(run::Arguments),
    Call(call::Arguments),
    Mcp(mcp::Arguments),
    #[command(flatten)]
    Audit(audit::Command),
    /// Print a completion script for a shell
    #[command(after_help = "Examples:
  source <(pawl completions bash)
  pawl completions fish > ~/.config/fish/completions/pawl.fish")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write the manual pages into a folder
    #[command(hide = true)]
    Manuals {
        /// It must exist
        folder: PathBuf,
    },
}

impl Command {
    /// Whether its user may take it to be about the project in the current folder. `connect` sees to that itself.
    fn is_about_a_project(&self) -> bool {
        use audit::Command::{Explain, Log, Status};
        match self {
            Self::Seal { .. } | Self::Up | Self::Renew { .. } | Self::Repair { .. } | Self::Doctor => true,
            Self::Secret(_) | Self::Plugin(_) | Self::Certificate(_) | Self::Run(_) => true,
            Self::Rule(command) => !matches!(command, operator::Command::Notify),
            Self::Call(arguments) => arguments.access.is_by_home(),
            Self::Audit(command) => matches!(command, Status(_) | Explain(_) | Log(_)),
            Self::Init(_) | Self::Connect(_) | Self::Mcp(_) | Self::Completions { .. } | Self::Manuals { .. } => false,
        }
    }
}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(status) => status,
        Err(error) if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            let _ = writeln!(io::stderr(), "pawl: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(Cli { home, json, command }: Cli) -> Result<ExitCode> {
    let is_init = matches!(command, Command::Init { .. });
    let is_home_named = home.is_some();
    let may_mistake = !is_home_named && command.is_about_a_project();
    let home = || {
        let home = places::home(home, is_init)?;
        may_mistake.then(|| places::other_project(&home)).flatten().into_iter().for_each(text::remark);
        Ok(home)
    };
    match command {
        Command::Init(arguments) => init::run(arguments, &home()?, is_home_named, json)?,
        Command::Seal { dry_run, repin } => {
            seal::run(&home()?, &Vec::from_iter(repin.into_iter().map(Order::Repin)), dry_run, json)?;
        }
        Command::Renew { renewing, dry_run } => seal::run(&home()?, &[Order::Renew(renewing)], dry_run, json)?,
        Command::Repair { dry_run, forget_keys } => repair::run(&home()?, dry_run, forget_keys, json)?,
        Command::Doctor => return doctor::run(&home()?, json),
        Command::Up => return up::run(&home()?),
        Command::Rule(command) => operator::run(command, home, json)?,
        Command::Secret(command) => secret::run(command, &home()?, json)?,
        Command::Plugin(command) => plugin::run(command, home, json)?,
        Command::Certificate(arguments) => certificate::run(arguments, &home()?, json)?,
        Command::Connect(arguments) => connect::run(arguments, home(), is_home_named, json)?,
        Command::Run(arguments) => match run::run(arguments, &home()?)? {},
        Command::Call(arguments) => return call::run(arguments, home(), json),
        Command::Mcp(arguments) => mcp::run(arguments, home())?,
        Command::Audit(command) => return audit::run(command, &home()?, json),
        Command::Completions { shell } => io::stdout().write_all(&manuals::completions(&Cli::command(), shell))?,
        Command::Manuals { folder } => manuals::write(Cli::command(), &folder)?,
    }
    Ok(ExitCode::SUCCESS)
}
