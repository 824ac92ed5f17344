//! What the servers of a law's `mcp` domains offer, which a sealing pins.

use super::programs_folder;
use anyhow::{Context, Result, anyhow, ensure};
use pawl_abi::stamp::Key;
use pawl_actuator::Vault;
use pawl_law::kinds::command::CommandDomain;
use pawl_law::kinds::mcp::{McpDomain, Offer};
use pawl_law::{Agent, Domain, Law};
use pawl_stage::{Home, system};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};

/// The program, and in the system deployment its user.
const OUTBOUND: &str = "pawl-outbound";

/// By domain.
pub type Offers = BTreeMap<String, Offer>;

/// As `law` has pinned them. Nothing is run.
pub fn pinned(law: &Law) -> Offers {
    law.servers().map(|(_, domain, mcp)| (domain.name.clone(), mcp.pins())).collect()
}

/// Asks each server of `law`. A remote one that gives no answer keeps the pins of `previous`, so that an outage
/// elsewhere cannot keep the operator from amending the law.
pub fn ask(home: &Home, law: &Law, previous: Option<&Law>, key: &Key) -> Result<Offers> {
    let (mut offers, mut remote) = (Offers::new(), ask_remote(home, law, key)?);
    for (agent, domain, mcp) in law.servers() {
        let failure = |key, why| {
            let (path, line) = (home.law_source(), domain.lines.of(key));
            format!("{}:{line}: cannot list this server's tools: {why}", path.display())
        };
        let offer = match (mcp.program(), remote.remove(&domain.name).unwrap_or(Err("it was not asked".into()))) {
            (Some(program), _) => ask_jailed(home, law, agent, domain, program).map_err(|why| {
                let fix = "It has no network while it is asked, and its program and any interpreter must lie in the \
                           system's folders or in `read`";
                anyhow!("{}. {fix}", failure("argv", format!("{why:#}")))
            })?,
            (None, Ok(offer)) => offer,
            (None, Err(why)) => {
                let failure = failure("url", why.escape_debug().to_string().replace(r"\'", "'"));
                let fix = "check its `url`, `headers` and secrets, and that it speaks Streamable HTTP";
                let kept = previous.and_then(|previous| kept_pins(mcp, previous.domain(domain.id)?.1.mcp()?));
                let kept = kept.ok_or_else(|| anyhow!("{failure}; {fix}"))?;
                eprintln!("pawl: warning: {failure}; they stay as they were pinned");
                kept
            }
        };
        offers.insert(domain.name.clone(), offer);
    }
    Ok(offers)
}

/// The pins of `old`, if it has the same server and every tool of `new`.
fn kept_pins(new: &McpDomain, old: &McpDomain) -> Option<Offer> {
    let place = |mcp: &McpDomain| mcp.remote().map(|remote| (remote.origin.clone(), remote.path.clone()));
    Some(old.pins()).filter(|pins| place(new) == place(old) && new.tools.keys().all(|tool| pins.contains_key(tool)))
}

/// Starts the server in the jail of `agent`.
fn ask_jailed(home: &Home, law: &Law, agent: &Agent, domain: &Domain, program: &CommandDomain) -> Result<Offer> {
    let inquiry = pawl_worker::Inquiry {
        agent: law.agent_name(agent.number).to_owned(),
        user: law.host_of(agent),
        view: law.server_view(agent, domain, program),
        argv: program.words(agent, |_| None),
        timeout_seconds: program.timeout_seconds,
    };
    inquire(home, "pawl-worker", &inquiry)
}

fn ask_remote(home: &Home, law: &Law, key: &Key) -> Result<pawl_outbound::Offers> {
    if law.servers().all(|(.., mcp)| mcp.remote().is_none()) {
        return Ok(BTreeMap::new());
    }
    let inquiry = pawl_outbound::Inquiry {
        law: String::from_utf8(law.file().to_vec())?,
        secrets: Vault::sent_by(home, law, key)?.0,
        user: home.is_system().then(|| system::user(OUTBOUND)).transpose()?.map(|user| user.as_raw()),
    };
    inquire(home, OUTBOUND, &inquiry).context("cannot ask the remote servers for their tools")
}

fn inquire<T: DeserializeOwned>(home: &Home, program: &str, inquiry: &impl Serialize) -> Result<T> {
    let mut helper = Command::new(programs_folder()?.join(program));
    helper.arg("list").env_clear().env(Home::VARIABLE, home.path());
    let helper = helper.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut helper =
        helper.with_context(|| format!("cannot start {program}; install Pawl's nine programs in one folder"))?;
    let inquiry = serde_json::to_vec(inquiry)?;
    helper.stdin.take().map(|mut input| input.write_all(&inquiry)).transpose()?;
    let output = helper.wait_with_output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{}",
        if said.is_empty() { output.status.to_string() } else { said.trim().into() }
    );
    Ok(serde_json::from_slice(&output.stdout)?)
}
