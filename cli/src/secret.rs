//! `pawl secret`: the vault, from the operator's side. Nothing here prints a value.

use crate::seal::{self, folders, keys, layout::Layout};
use crate::system;
use anyhow::{Context, Result, bail, ensure};
use nix::sys::termios::{LocalFlags, SetArg, tcgetattr, tcsetattr};
use pawl_abi::bounds::is_name;
use pawl_actuator::Vault;
use pawl_law::Law;
use pawl_stage::Home;
use serde_json::json;
use std::io::{self, BufRead, IsTerminal, Read, Write};

/// A shorter one would be found, and taken out, where a reply has it by chance.
const VALUE_BYTES_MIN: usize = 8;
const VALUE_BYTES_MAX: usize = 8 << 10;

/// Keep the credentials that `https` domains send, encrypted
///
/// A law names one as {{secret.NAME}}. No agent and no command of Pawl's shows its value.
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:
  pawl secret set github                  Ask for the value, without showing it
  gh auth token | pawl secret set github  Take it from another program
  pawl secret list")]
pub enum Command {
    /// Add or replace a secret, from standard input or a prompt
    ///
    /// If the law in force sends it, a running pipeline drains and restarts.
    Set {
        /// Letters, digits, _ and -
        name: String,
        #[arg(hide = true, allow_hyphen_values = true)]
        value: Vec<String>,
    },
    /// Name each secret, and the domains that send it
    List,
    /// Remove a secret that the law in force does not send
    Remove {
        /// As `pawl secret list` shows it
        name: String,
    },
}

pub fn run(command: Command, home: &Home, json: bool) -> Result<()> {
    system::require_root(home)?;
    match command {
        Command::Set { name, value } => {
            let in_arguments =
                "other users and your shell's history can see an argument, so give the value on standard input";
            ensure!(value.is_empty() && !name.contains('='), in_arguments);
            ensure!(is_name(&name), "a secret's name has 1 to 64 of the characters A-Z, a-z, 0-9, _ and -");
            let value = value_of(&read(&name).context("cannot read the value")?)?;
            let is_sent = change(home, |vault, law| {
                vault.0.insert(name.clone(), value);
                Ok(!senders(law, &name).is_empty())
            })?;
            let restarted = if is_sent && seal::put_in_force(home)? { " The pipeline now sends it." } else { "" };
            eprintln!("Set {name}.{restarted}");
        }
        Command::Remove { name } => change(home, |vault, law| {
            if let Some(domain) = senders(law, &name).first() {
                bail!("the domain {domain} sends {name}; take it out of the law and run `pawl seal` first");
            }
            vault
                .0
                .remove(&name)
                .map(drop)
                .with_context(|| format!("there is no secret {name:?}; see `pawl secret list`"))
        })?,
        Command::List => {
            let law = seal::previous_law(home)?;
            let Vault(secrets) = Vault::load(home, &keys::actuator_key(home, law.as_ref())?)?;
            let (rows, mut out) = (secrets.keys().map(|name| (name, senders(law.as_ref(), name))), io::stdout().lock());
            if json {
                let rows = rows.map(|(name, domains)| json!({ "name": name, "domains": domains }));
                return Ok(writeln!(out, "{}", serde_json::Value::from_iter(rows))?);
            }
            for (name, domains) in rows {
                let used = if domains.is_empty() { "unused".into() } else { format!("sent by {}", domains.join(", ")) };
                writeln!(out, "{name}  {used}")?;
            }
        }
    }
    Ok(())
}

fn senders<'a>(law: Option<&'a Law>, name: &str) -> Vec<&'a str> {
    let domains = law.into_iter().flat_map(|law| &law.domains);
    let sends =
        domains.filter(|domain| domain.kind.route().is_some_and(|route| route.secrets().any(|sent| sent == name)));
    sends.map(|domain| domain.name.as_str()).collect()
}

/// A secret may be set before the first law is sealed, which then finds its key.
fn change<T>(home: &Home, change: impl FnOnce(&mut Vault, Option<&Law>) -> Result<T>) -> Result<T> {
    seal::read_source(home)?;
    let (_lock, layout) = (folders::lock_home(home)?, Layout::of(home)?);
    let law = seal::previous_law(home)?;
    let key = keys::actuator_key(home, law.as_ref())?;
    let mut vault = Vault::load(home, &key)?;
    let changed = change(&mut vault, law.as_ref())?;
    layout.create(false)?;
    keys::write_keys(home, &key)?;
    layout.vault.write(&vault.seal(&key)?).map(|()| changed)
}

fn read(name: &str) -> io::Result<Vec<u8>> {
    let (stdin, mut bytes) = (io::stdin(), Vec::new());
    let mut input = stdin.lock().take(2 * VALUE_BYTES_MAX as u64);
    if !stdin.is_terminal() {
        return input.read_to_end(&mut bytes).map(|_| bytes);
    }
    let usual = tcgetattr(&stdin)?;
    let mut quiet = usual.clone();
    quiet.local_flags = (quiet.local_flags - LocalFlags::ECHO) | LocalFlags::ECHONL;
    tcsetattr(&stdin, SetArg::TCSAFLUSH, &quiet)?;
    eprint!("The value of {name}, which will not be shown: ");
    let read = input.read_until(b'\n', &mut bytes);
    tcsetattr(&stdin, SetArg::TCSAFLUSH, &usual)?;
    read.map(|_| bytes)
}

/// Less what a file or a paste adds around it.
fn value_of(bytes: &[u8]) -> Result<String> {
    let text = str::from_utf8(bytes).ok().context("the value is not UTF-8 text; save it with the UTF-8 encoding")?;
    let value = text.trim_start_matches('\u{feff}').trim();
    ensure!(!value.contains(char::is_control), "the value has a line break or another control character inside it");
    ensure!(
        (VALUE_BYTES_MIN..=VALUE_BYTES_MAX).contains(&value.len()),
        "a secret has {VALUE_BYTES_MIN} to {VALUE_BYTES_MAX} bytes, and this has {}",
        value.len()
    );
    Ok(value.to_owned())
}
