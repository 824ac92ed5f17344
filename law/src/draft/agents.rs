//! The `[agent.NAME]` tables.

use super::domains::Positions;
use super::table::{LawError, Table};
use super::{folder, place};
use crate::template::AGENT_WORKSPACE;
use crate::{Account, Agent, Amendment, Brakes, Direct, Host, Identity, JailSettings, Renewal, Sealed};
use foldhash::HashMap;
use pawl_abi::bounds::MAGNITUDE_MAX;
use std::path::Path;

const KEYS: &[&str] =
    &["uid", "user", "certificate_sha256", "capacity", "actions", "domains", "workspace", "direct", "run"];
/// More agents than this are not named in one message.
const NAMED_MAX: usize = 8;
const WORKSPACE_FIX: &str = "set `workspace` here, or `workspace_root` at the top of the law";

/// Adds the agents to `law`, whose domains are in place, and opens or carries over their accounts.
pub(super) fn add(
    law: &mut Sealed,
    top: &Table<'_>,
    tables: &[(&str, Table<'_>)],
    positions: &Positions<'_>,
    amendment: &Amendment<'_>,
    host: &mut dyn Host,
) -> Result<(), LawError> {
    let workspace_root = top.text("workspace_root")?.map(Path::new);
    let numbers: HashMap<_, _> = law.accounts.iter().map(|account| account.name.clone()).zip(0..).collect();
    let mut names_by_identity = HashMap::default();
    for (name, table) in tables {
        table.allow_only(&[KEYS, Brakes::KEYS].concat())?;
        let number = numbers.get(*name).copied().unwrap_or(law.accounts.len() as u32);
        let renewal = amendment.renewals.iter().find(|renewal| renewal.agent == *name);
        let account = account(name, table, law.account(number), renewal, &|| renewal_of_risen(tables, amendment))?;
        match law.accounts.get_mut(number as usize) {
            Some(old) => *old = account,
            None => law.accounts.push(account),
        }

        let sealed_identity = amendment.previous.and_then(|previous| previous.agent(number)).map(|old| old.identity);
        let identity = identity(name, table, sealed_identity, host)?;
        if let Some(other) = names_by_identity.insert(identity, name) {
            if matches!(identity, Identity::Certificate(_)) {
                let fix = format!("issue another with `pawl certificate {name}`");
                return Err(
                    table.error("certificate_sha256", format!("the agent {other} already has this certificate; {fix}"))
                );
            }
            let message = format!("the agent {other} already has this user; leave out `uid` and `user` to get a token");
            return Err(LawError::new(table.lines().of("uid").max(table.lines().of("user")), message));
        }
        let workspace = match (folder(table, "workspace", host)?, workspace_root) {
            (None, Some(root)) => Some(place(top, "workspace_root", &root.join(name), host)?),
            (named, _) => named,
        };
        let domains = positions.listed(table, "domains")?;
        let (direct, run) = (Direct::parse(table)?, run(table, workspace.is_some(), host)?);
        if direct != Direct::None && workspace.is_none() {
            return Err(table.error(
                "direct",
                format!("`direct` is about the agent's workspace, and {name} has none; {WORKSPACE_FIX}"),
            ));
        }
        let brakes = Brakes::parse(table)?;
        let agent = Agent { number, identity, workspace, domains, direct, run, brakes, lines: table.lines() };
        if let Some(domain) =
            law.grants(&agent).find(|domain| agent.workspace.is_none() && domain.kind.uses_workspace())
        {
            return Err(table.error(
                "domains",
                format!(
                    "the domain {} works in the agent's workspace, and {name} has none; {WORKSPACE_FIX}",
                    domain.name
                ),
            ));
        }
        law.agents.push(agent);
    }
    match amendment.renewals.iter().find(|renewal| tables.iter().all(|(name, _)| *name != renewal.agent)) {
        Some(Renewal { agent, .. }) => Err(LawError::new(1, format!("there is no agent {agent:?} to renew; add it"))),
        None => Ok(()),
    }
}

fn run(table: &Table<'_>, has_workspace: bool, host: &dyn Host) -> Result<JailSettings, LawError> {
    let Some(run) = table.table("run", r#"run.read = ["~/.nvm"]"#)? else { return Ok(JailSettings::default()) };
    run.allow_only(JailSettings::KEYS)?;
    let settings = JailSettings::parse(&run, &[AGENT_WORKSPACE], host)?;
    if settings.read.len() < run.texts("read")?.len() {
        return Err(run.error("read", r#"to let the agent read its workspace, write direct = "read""#));
    }
    if !has_workspace && settings.env.values().any(|value| crate::template::names(value).next().is_some()) {
        return Err(run.error("env", format!("this agent has no workspace; {WORKSPACE_FIX}")));
    }
    Ok(settings)
}

/// The command that renews every agent whose budget is written higher than it is sealed.
fn renewal_of_risen(tables: &[(&str, Table<'_>)], amendment: &Amendment<'_>) -> String {
    let accounts = amendment.previous.iter().flat_map(|previous| &previous.accounts);
    let sealed: HashMap<_, _> = accounts.map(|account| (account.name.as_str(), account)).collect();
    let has_risen = |(name, table): &&(&str, Table<'_>)| {
        let fails = |old| account(name, table, old, None, &String::new).is_err();
        fails(sealed.get(name).copied()) && !fails(None)
    };
    let risen: Vec<_> = tables.iter().filter(has_risen).map(|(name, _)| *name).collect();
    let left_out = risen.iter().filter(|name| amendment.renewals.iter().all(|renewal| renewal.agent != **name));
    match Vec::from_iter(left_out.copied()) {
        _ if risen.len() <= NAMED_MAX => format!("`pawl renew {}`", risen.join(" ")),
        few if few.len() <= NAMED_MAX => format!("a renewal that also names {}", few.join(" ")),
        _ => format!("`pawl renew --all`, since it rises for {} agents", risen.len()),
    }
}

fn account(
    name: &str,
    table: &Table<'_>,
    old: Option<&Account>,
    renewal: Option<&Renewal>,
    how_to_renew: &dyn Fn() -> String,
) -> Result<Account, LawError> {
    let missing =
        || table.error("capacity", format!("the agent {name} needs a budget; add a line such as capacity = 1000"));
    let capacity = table.number("capacity", 0..=MAGNITUDE_MAX)?.ok_or_else(missing)?;
    let actions = table.number("actions", 0..=MAGNITUDE_MAX)?;
    let risen = |key: &str, was: u64| {
        table.error(
            key,
            format!(
                "`{key}` cannot rise within a term; write {key} = {was} or less, or open a new term with {}",
                how_to_renew()
            ),
        )
    };
    let (term, reopened) = match (old, renewal) {
        (None, _) => (1, 1),
        (Some(Account { term: u32::MAX, .. }), Some(_)) => {
            return Err(table.error("capacity", format!("the agent {name} is in its last term; give it a new name")));
        }
        (Some(old), Some(renewal)) => (old.term + 1, if renewal.reopen { old.term + 1 } else { old.reopened }),
        (Some(old), None) => match old.actions {
            _ if capacity > old.capacity => return Err(risen("capacity", old.capacity)),
            Some(was) if actions.is_none_or(|actions| actions > was) => return Err(risen("actions", was)),
            _ => (old.term, old.reopened),
        },
    };
    Ok(Account { name: name.to_owned(), term, reopened, capacity, actions })
}

fn identity(
    name: &str,
    table: &Table<'_>,
    sealed: Option<Identity>,
    host: &mut dyn Host,
) -> Result<Identity, LawError> {
    if let Some(text) = table.text("certificate_sha256")? {
        return certificate(name, table, text);
    }
    match (table.number("uid", 0..=u64::from(u32::MAX - 1))?, table.text("user")?) {
        (Some(_), Some(_)) => Err(table.error("user", "an agent has `uid` or `user`, not both; remove one")),
        (Some(uid), None) => Ok(Identity::Uid(uid as u32)),
        (None, Some(user)) => host.uid_of(user).map(Identity::Uid).ok_or_else(|| {
            table.error("user", format!("this machine has no user {user:?}; create it, or give a number as `uid`"))
        }),
        (None, None) => host.token_identity(name, sealed).map_err(|why| table.error("", why)),
    }
}

/// It also takes a fingerprint as `openssl` prints one, in capitals with colons.
fn certificate(name: &str, table: &Table<'_>, text: &str) -> Result<Identity, LawError> {
    let error = |message: String| table.error("certificate_sha256", message);
    if table.has("uid") || table.has("user") {
        return Err(error("an agent is known by its user or by its certificate, not both; remove one".into()));
    }
    hex::FromHex::from_hex(text.replace(':', "")).map(Identity::Certificate).map_err(|_| {
        error(format!("`certificate_sha256` must be 64 hex digits, as `pawl certificate {name}` prints them"))
    })
}
