//! What the servers of a law's `mcp` domains offer, which a sealing pins.

use crate::programs::{self, WORKER};
use anyhow::{Context, Result, anyhow, bail};
use pawl_abi::stamp::Key;
use pawl_actuator::Vault;
use pawl_law::kinds::command::CommandDomain;
use pawl_law::kinds::mcp::{McpDomain, Offer};
use pawl_law::{Agent, Domain, Law};
use pawl_stage::{Home, OUTBOUND, system};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::{BTreeMap, BTreeSet};

/// By domain.
pub type Offers = BTreeMap<String, Offer>;

/// As `law` has pinned them. Nothing is run.
pub fn pinned(law: &Law) -> Offers {
    law.servers().map(|(_, domain, mcp)| (domain.name.clone(), mcp.pins())).collect()
}

/// Fails unless each of `names` is a granted `mcp` domain of `law`.
pub fn require_servers(home: &Home, law: &Law, names: &[&str]) -> Result<()> {
    let servers: Vec<_> = law.servers().map(|(_, domain, _)| domain.name.as_str()).collect();
    let Some(name) = names.iter().find(|name| !servers.contains(name)) else { return Ok(()) };
    bail!("{} grants no mcp domain {name:?}; give --repin one of {servers:?}", home.law_source().display())
}

/// Asks each server of `law`. A remote one that gives no answer keeps the pins of `previous`, so that an outage
/// elsewhere cannot keep the operator from amending the law.
/// For a law that is only tried, no secret goes anywhere new, since that could not be taken back.
pub fn ask(home: &Home, law: &Law, previous: Option<&Law>, key: &Key, is_trial: bool) -> Result<Offers> {
    let (spared, asked): (Vec<_>, Vec<_>) =
        law.servers().partition(|(_, domain, _)| is_trial && sends_a_secret_anew(domain, previous));
    for (_, domain, _) in spared {
        let (path, line) = (home.law_source(), domain.lines.of("url"));
        let why = "this server gets its secret only at the sealing, so its tools were not listed";
        eprintln!("pawl: warning: {}:{line}: {why}", path.display());
    }
    let remote = asked.iter().filter(|(.., mcp)| mcp.remote().is_some()).map(|(_, domain, _)| domain.name.clone());
    let (mut offers, mut remote) = (Offers::new(), ask_remote(home, law, remote.collect(), key)?);
    for (agent, domain, mcp) in asked {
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

/// Whether `domain` has a remote server with a secret, which `previous` does not send there in just that way.
fn sends_a_secret_anew(domain: &Domain, previous: Option<&Law>) -> bool {
    let mut old = previous.into_iter().flat_map(|previous| previous.outward()).map(|(_, route)| route);
    domain.kind.route().is_some_and(|new| {
        new.secrets().next().is_some()
            && !old.any(|old| (old.origin, old.path, old.headers) == (new.origin, new.path, new.headers))
    })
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
    inquire(home, WORKER, &inquiry)
}

fn ask_remote(home: &Home, law: &Law, domains: BTreeSet<String>, key: &Key) -> Result<pawl_outbound::Offers> {
    if domains.is_empty() {
        return Ok(BTreeMap::new());
    }
    let inquiry = pawl_outbound::Inquiry {
        law: String::from_utf8(law.file().to_vec())?,
        domains,
        secrets: Vault::sent_by(home, law, key)?.0,
        user: home
            .is_system()
            .then(|| system::user(&format!("pawl-{OUTBOUND}")))
            .transpose()?
            .map(|user| user.as_raw()),
    };
    inquire(home, OUTBOUND, &inquiry).context("cannot ask the remote servers for their tools")
}

fn inquire<T: DeserializeOwned>(home: &Home, process: &str, inquiry: &impl Serialize) -> Result<T> {
    Ok(serde_json::from_slice(&programs::ask(process, "list", Some(home), &[&serde_json::to_vec(inquiry)?])?)?)
}
