//! `pawl seal` and `pawl renew`: check `law.toml`, and put it in force.

pub mod folders;
pub mod keys;
pub mod layout;
mod machine;
pub mod offers;
mod renewal;
pub mod tracked;

pub use keys::random_hex;
pub use renewal::{Chosen, Renewing};

use crate::certificate::Replacement;
use crate::{system, up};
use anyhow::{Context, Result, anyhow, bail, ensure};
use layout::Layout;
use machine::Machine;
use pawl_abi::bounds::LAW_BYTES_MAX;
use pawl_abi::stamp::Key;
use pawl_audit::status::status;
use pawl_audit::text::write_json_line;
use pawl_law::{Agent, Amendment, Change, History, Law, Sealed, UnreadableLaw, changes_with_users, draft};
use pawl_stage::journal::Store;
use pawl_stage::{Home, now_us};
use serde::Serialize;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;

/// How every token starts.
pub const TOKEN_PREFIX: &str = "pawl_";

/// What the operator asks of a sealing, beyond what `law.toml` states.
pub enum Order {
    /// Open the next term of some agents. By itself, that changes nothing else.
    Renew(Renewing),
    /// Take what the server of this domain now says of its tools.
    Repin(String),
}

/// What a sealing did.
#[derive(Serialize)]
pub struct Report {
    serial: u32,
    digest: String,
    is_new: bool,
    #[serde(skip)]
    is_first: bool,
    is_dry_run: bool,
    pub changes: Vec<Change>,
    new_tokens: Vec<PathBuf>,
    warnings: Vec<String>,
}

pub fn run(home: &Home, orders: &[Order], dry_run: bool, json: bool) -> Result<()> {
    if dry_run {
        return Report { is_dry_run: true, ..plan(home, orders)?.report(home) }.print(json);
    }
    let report = seal(home, orders)?;
    let restart = put_in_force(home);
    report.print(json)?;
    let ending = ending(restart?, report.is_new, report.is_first, home.is_system()).filter(|_| !json);
    Ok(ending.iter().try_for_each(|line| writeln!(io::stdout(), "{line}"))?)
}

/// What has become of the pipeline, if that is worth saying.
fn ending(is_running: bool, is_new: bool, is_first: bool, is_system: bool) -> Option<&'static str> {
    match is_running {
        true if is_first => Some("The pipeline has started under it."),
        true => (is_new || is_system).then_some("The pipeline has restarted under it."),
        false => is_system.then_some("The pipeline is stopped; `systemctl start pawl.target` starts it."),
    }
}

/// Has a running pipeline take up the sealed law, and waits for that. False if none runs.
pub fn put_in_force(home: &Home) -> Result<bool> {
    if home.is_system() { system::activate(home) } else { up::ask_for_restart(home) }
}

/// The text of `law.toml`.
pub fn read_source(home: &Home) -> Result<Vec<u8>> {
    let (path, mut source) = (home.law_source(), Vec::new());
    (File::open(&path).and_then(|file| file.take(LAW_BYTES_MAX as u64 + 1).read_to_end(&mut source)))
        .with_context(|| format!("cannot read {path:?}, which `pawl init` writes"))?;
    // An empty file is more often a failed save than a law.
    ensure!(
        !source.trim_ascii().is_empty(),
        "{}:1: the file is empty; to grant nothing, leave a comment in it",
        path.display()
    );
    Ok(source)
}

/// The law that `source` states, which is `previous` itself if nothing has changed, and the machine with any tokens
/// that it has minted. It writes nothing.
pub fn draft_law(
    home: &Home,
    source: &[u8],
    previous: Option<&Law>,
    key: &Key,
    Chosen { renewals, reinstated, passed_over, only_renews }: &Chosen,
    offers: &offers::Offers,
) -> Result<(Law, Machine)> {
    let at_line = |error| anyhow!("{}:{error}", home.law_source().display());
    let amendment = Amendment { deployment: pawl_actuator::deployment(key), previous, renewals };
    // A renewal may be unattended, so it takes no new code from a publisher.
    let kept = previous.iter().filter(|_| !renewals.is_empty()).flat_map(|law| law.packages().into_values());
    let mut machine = Machine::new(home, key, kept.cloned().collect())?;
    machine.rotated.clone_from(reinstated);
    let mut drafted =
        draft(source, &amendment, &mut machine).map_err(at_line).map_err(|error| match &passed_over[..] {
            [] => error,
            names => anyhow!(
                "{error}\nThe revoked get no new term, so leave their budgets as they were: {}",
                names.join(" ")
            ),
        })?;
    drafted.pin(offers).map_err(at_line)?;
    let same = previous.filter(|previous| ***previous == Sealed { serial: previous.serial, ..drafted.clone() });
    let law = Law::decode(same.map_or_else(|| drafted.encode(), |same| Ok(same.file().to_vec()))?)?;
    // What an agent has put in its workspace must not keep the others from their terms.
    if !only_renews {
        tracked::check(&law).map_err(at_line)?;
    }
    if home.is_system() {
        system::units::drop_ins(&law).map_err(at_line)?;
    }
    Ok((law, machine))
}

/// A law that has passed every check, and what its sealing would write besides.
pub struct Plan {
    pub law: Law,
    previous: Option<Law>,
    key: Key,
    machine: Machine,
    gate_tls: Option<Replacement>,
    /// Each tool whose changed text was not taken, with its line.
    withheld: Vec<(usize, String)>,
    /// The revoked agents that a renewal of all leaves out.
    passed_over: Vec<String>,
    /// Sealings take turns.
    _lock: File,
}

/// Checks `law.toml`. It writes nothing, and sends no secret where the sealed law does not.
pub fn plan(home: &Home, orders: &[Order]) -> Result<Plan> {
    prepare(home, orders, true)
}

fn prepare(home: &Home, orders: &[Order], is_trial: bool) -> Result<Plan> {
    let (mut renewing, mut repinned) = (None, Vec::new());
    for order in orders {
        match order {
            Order::Renew(asked) => renewing = Some(asked),
            Order::Repin(domain) => repinned.push(domain.as_str()),
        }
    }
    system::require_root(home)?;
    let source = read_source(home)?;
    let _lock = folders::lock_home(home)?;
    let previous = previous_law(home)?;
    let key = keys::actuator_key(home, previous.as_ref())?;
    let chosen = renewing.map(|asked| asked.choose(home, &source, previous.as_ref())).transpose()?.unwrap_or_default();
    // Root can build a jail only while it has its privileges, so the servers are asked under a first draft.
    let (mut offers, mut withheld) = (offers::Offers::new(), Vec::new());
    if pawl_law::names_a_server(&source) || !repinned.is_empty() {
        let (first, _) = draft_law(home, &source, previous.as_ref(), &key, &chosen, &offers)?;
        offers::require_servers(home, &first, &repinned)?;
        if chosen.only_renews {
            renewal::require_no_other_change(home, previous.as_ref(), &first, &chosen.reinstated)?;
            offers.extend(previous.iter().flat_map(offers::pinned));
        } else {
            offers = offers::ask(home, &first, previous.as_ref(), &key, is_trial)?;
            withheld.extend(previous.iter().flat_map(|previous| first.keep_pins(previous, &mut offers, &repinned)));
        }
    }
    // Under `pawl up` the stages are this user with no capabilities, so the folders are checked without any.
    if !home.is_system() {
        pawl_stage::confine::shed_privileges()?;
    }

    // A new rule may need a text that was not taken, so a failure tells of those too.
    let (law, machine) = draft_law(home, &source, previous.as_ref(), &key, &chosen, &offers)
        .inspect_err(|_| withheld.iter().for_each(|tool| eprintln!("pawl: warning: {}", at_line(home, tool))))?;
    if chosen.only_renews {
        renewal::require_no_other_change(home, previous.as_ref(), &law, &chosen.reinstated)?;
    }
    if let Some(agent) =
        home.is_system().then(|| system::misplaced_agents(&law)).and_then(|found| found.privileged.into_iter().next())
    {
        bail!(at_line(home, &agent));
    }
    let (law, gate_tls) = Replacement::for_law(home, law, previous.as_ref())?;
    home.is_system().then(|| system::require_addresses(&law, previous.as_ref())).transpose()?;

    Ok(Plan { law, previous, key, machine, gate_tls, withheld, passed_over: chosen.passed_over, _lock })
}

fn at_line(home: &Home, (line, text): &(usize, String)) -> String {
    format!("{}:{line}: {text}", home.law_source().display())
}

/// The agents that `law` adds while all the others are paused, with the line of the first.
fn unpaused(home: &Home, previous: &Law, law: &Law) -> Option<(usize, String)> {
    let mut added: Vec<_> = law.agents.iter().filter(|agent| previous.agent(agent.number).is_none()).collect();
    let accounts = added.first().and(previous.agents.first()).and_then(|_| status(home, &[]).ok())?.agents;
    let is_paused = |agent: &Agent| accounts.get(agent.number as usize).is_some_and(|account| account.paused);
    added.retain(|agent| !is_paused(agent));
    let first = added.first().filter(|_| previous.agents.iter().all(is_paused))?;
    let names = Vec::from_iter(added.iter().map(|agent| law.agent_name(agent.number))).join(" ");
    Some((first.lines.of(""), format!("all the other agents are paused, but not {names}; `pawl pause` holds all")))
}

impl Plan {
    fn report(&self, home: &Home) -> Report {
        let (law, previous) = (&self.law, self.previous.as_ref());
        let warnings = law
            .warnings()
            .chain(law.dangerous_pairs())
            .chain(if home.is_system() { system::misplaced_agents(law).shut_out } else { Vec::new() })
            .chain(self.withheld.iter().cloned())
            .chain(previous.and_then(|previous| unpaused(home, previous, law)))
            .map(|warning| at_line(home, &warning))
            .chain(self.passed_over.iter().map(|name| format!("{name} is revoked, and was not renewed")));
        Report {
            serial: law.serial,
            digest: hex::encode(law.digest()),
            is_new: previous.is_none_or(|previous| previous.digest() != law.digest()),
            is_first: previous.is_none(),
            is_dry_run: false,
            changes: changes_with_users(previous, law, system::user_name)
                .into_iter()
                .chain(self.gate_tls.as_ref().map(Replacement::change))
                .collect(),
            new_tokens: Vec::new(),
            warnings: warnings.collect(),
        }
    }
}

/// Writes nothing until the law has passed every check, and the sealed law last of all.
pub fn seal(home: &Home, orders: &[Order]) -> Result<Report> {
    let (plan, layout) = (prepare(home, orders, false)?, Layout::of(home)?);
    let Plan { law, previous, key, machine, gate_tls, .. } = &plan;
    crate::plugin::machine_code::refresh(home, law, key)?;
    folders::create_workspaces(law)?;
    layout.create(previous.is_none())?;
    keys::write_keys(home, key)?;
    gate_tls.iter().try_for_each(|file| file.write(home))?;
    machine.new_operator_key.iter().try_for_each(|key| layout.operator_key.write(key.as_bytes()))?;
    let new_tokens = machine.write_new_tokens()?;
    if previous.is_none() {
        pawl_shield::create_ledger(&Store::ledger(home, law), law, &History::default(), now_us())
            .context("cannot create the ledger")?;
        pawl_actuator::create_frame_log(&Store::frame_log(home, law), law, now_us())
            .context("cannot create the frame log")?;
    }
    layout.enforce()?;
    home.is_system().then(|| system::provide_for(home, law)).transpose()?;
    previous
        .iter()
        .try_for_each(|previous| renewal::require_no_new_revocation(home, previous, law, &machine.rotated))?;
    layout.sealed_law.write(law.file())?;
    Ok(Report { new_tokens, ..plan.report(home) })
}

/// The law that this one amends. If the sealed copy is lost, damaged or outdated, the frame log has the last to run.
pub fn previous_law(home: &Home) -> Result<Option<Law>> {
    let sealed = match fs::read(home.sealed_law()).map(Law::decode) {
        Ok(Err(later @ UnreadableLaw::Version(_))) => bail!(later),
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            return Err(error).context("cannot read the sealed law");
        }
        sealed => sealed.ok(),
    };
    match (sealed, pawl_actuator::logged_law(home)) {
        (Some(Ok(sealed)), Some(logged)) if sealed.may_follow(&logged).is_ok() => Ok(Some(sealed)),
        (_, Some(logged)) => {
            eprintln!(
                "pawl: the sealed law was lost, damaged or outdated, so this amends the last one in the frame log"
            );
            Ok(Some(logged))
        }
        (Some(sealed), None) => {
            Ok(Some(sealed.context("the frame log holds no readable law either; restore one of the two")?))
        }
        (None, None) if [home.ledger(), home.frames()].iter().any(|folder| folders::holds_files(folder)) => bail!(
            "{:?} has a ledger or a frame log but no law, and sealing afresh would forget what was spent. \
             Restore law.sealed, or start a new deployment in another home",
            home.path()
        ),
        (None, None) => Ok(None),
    }
}

impl Report {
    pub fn print(&self, json: bool) -> Result<()> {
        self.warnings.iter().for_each(|warning| eprintln!("pawl: warning: {warning}"));
        let mut out = io::stdout().lock();
        if json {
            return Ok(write_json_line(&mut out, self)?);
        }
        for change in &self.changes {
            writeln!(out, "  {:6}  {}", if change.widens { "widens" } else { "" }, change.text)?;
        }
        match &self.new_tokens[..] {
            [] => {}
            [only] => writeln!(out, "New token: {}", only.display())?,
            all @ [first, ..] => {
                writeln!(out, "{} new tokens: {}", all.len(), first.with_file_name("AGENT").display())?;
            }
        }
        match self.is_new {
            true if self.is_dry_run => writeln!(out, "This would be law {}. Nothing was sealed.", self.serial)?,
            true => writeln!(out, "Sealed law {}.", self.serial)?,
            false => writeln!(out, "Nothing changed. Law {} stays in force.", self.serial)?,
        }
        Ok(())
    }
}

#[test]
fn a_first_start_is_no_restart() {
    assert_eq!(ending(true, true, true, true), Some("The pipeline has started under it."));
    assert_eq!(ending(true, false, false, true), Some("The pipeline has restarted under it."));
    assert_eq!(ending(true, false, false, false), None);
}
