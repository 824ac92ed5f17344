//! The commands by which operators rule: `approve`, `pause`, `resume`, `check-in` and `revoke`.

mod approve;
pub mod key;
mod notify;
mod session;
mod showing;

use anyhow::{Context, Result, ensure};
use pawl_abi::Act;
use pawl_audit::text::write_json_line;
use pawl_stage::Home;
use session::Session;
use std::io::{self, Write};
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Command {
    Approve(approve::Arguments),
    /// Hold an agent's requests, and cut its tunnels and streams, until `pawl resume`
    ///
    /// Nothing is refused or charged meanwhile. Actions that were already authorized run to their end. A pause outlasts
    /// restarts and renewals.
    #[command(after_help = "Examples:\n  pawl pause coder\n  pawl pause        Every agent of the law")]
    Pause(Subjects),
    /// End a pause, and check in
    #[command(after_help = "Examples:\n  pawl resume coder\n  pawl resume       Every agent of the law")]
    Resume(Subjects),
    /// Say that you have looked at an agent: its `unattended` count and its loop brake start afresh
    #[command(after_help = "Examples:\n  pawl check-in coder\n  pawl check-in       Every agent of the law")]
    CheckIn(Subjects),
    /// Seal an agent's account for good, at once
    ///
    /// What it has left is lost, and all that it asks is IMPOSSIBLE. Only `pawl renew --reinstate` can give it
    /// another account, and that replaces its token.
    #[command(after_help = "Example:\n  pawl revoke coder", mut_arg("agents", |agents| agents.required(true).help("The agents")))]
    Revoke(Subjects),
    /// Make your own operator's key, and print the lines that name it in the law
    ///
    /// A key that is already there is kept.
    #[command(after_help = "Example:\n  pawl operator night-shift")]
    Operator {
        /// What the log is to call you
        name: String,
        #[command(flatten)]
        key: KeyFile,
    },
    /// Run the law's `approval.notify` for each request that waits
    ///
    /// `pawl up` and systemd start this by themselves.
    #[command(after_help = "Example:\n  pawl notify")]
    Notify,
}

#[derive(clap::Args)]
pub struct Subjects {
    /// The agents [default: all]
    #[arg(value_name = "AGENT")]
    agents: Vec<String>,
    #[command(flatten)]
    key: KeyFile,
}

#[derive(clap::Args)]
pub struct KeyFile {
    /// Your operator's key [default: ~/.config/pawl/operator.key or, to sign, operator.key in the home]
    #[arg(long = "key", env = "PAWL_OPERATOR_KEY", value_name = "FILE")]
    path: Option<PathBuf>,
}

pub fn run(command: Command, home: impl FnOnce() -> Result<Home>, json: bool) -> Result<()> {
    match command {
        Command::Approve(arguments) => approve::run(&arguments, &home()?, json),
        Command::Pause(subjects) => rule(Act::Pause, &subjects, &home()?, json),
        Command::Resume(subjects) => rule(Act::Resume, &subjects, &home()?, json),
        Command::CheckIn(subjects) => rule(Act::CheckIn, &subjects, &home()?, json),
        Command::Revoke(subjects) => rule(Act::Revoke, &subjects, &home()?, json),
        Command::Operator { name, key } => enrol(&name, key, json),
        Command::Notify => notify::run(&home()?),
    }
}

fn rule(act: Act, Subjects { agents, key }: &Subjects, home: &Home, json: bool) -> Result<()> {
    let mut session = Session::open(home)?;
    let signer = key::find(key.path.as_deref(), home, &session.law)?;
    let numbered = |name| Ok((Some(name), pawl_audit::agent_number(&session.law, name)?));
    let mut subjects = agents.iter().map(String::as_str).map(numbered).collect::<Result<Vec<_>>>()?;
    subjects.extend(agents.is_empty().then_some((None, pawl_abi::wire::NO_AGENT)));
    // All are ruled on before anything is printed, so that a closed pipe cannot leave one out.
    for (name, number) in &subjects {
        let terms = session.terms(act, *number, &signer)?;
        session.rule(terms, &signer).with_context(|| format!("for {}", name.unwrap_or("every agent")))?;
    }
    let done = match act {
        Act::Pause => "Paused",
        Act::Resume => "Resumed",
        Act::Revoke => "Revoked",
        _ => "Checked in on",
    };
    for (agent, _) in subjects {
        match json {
            true => write_json_line(&mut io::stdout(), &serde_json::json!({ "act": act.name(), "agent": agent }))?,
            false => writeln!(io::stdout(), "{done} {}.", agent.unwrap_or("every agent"))?,
        }
    }
    Ok(())
}

fn enrol(name: &str, KeyFile { path }: KeyFile, json: bool) -> Result<()> {
    ensure!(pawl_abi::bounds::is_name(name), "{name:?} is not a name; use 1 to 64 of A-Z, a-z, 0-9, _ and -");
    let path = path.or_else(key::personal_path).context("this user has no home folder; name a file with --key")?;
    let public = hex::encode(key::load_or_create(&path)?.verifying_key());
    if json {
        let report = serde_json::json!({ "operator": name, "key": public, "file": path });
        return Ok(write_json_line(&mut io::stdout(), &report)?);
    }
    eprintln!("Your key is in {}. Add these lines to law.toml, and run `pawl seal`:", path.display());
    Ok(writeln!(io::stdout(), "\n[operator.{name}]\nkey = \"{public}\"")?)
}
