//! The settings of an `mcp` domain.

use super::{Pin, Remote};
use crate::draft::table::Table;
use crate::kinds::command::{CommandDomain, Slot};
use crate::template::{self, AGENT_WORKSPACE};
use crate::{Change, Host, LawError, Price};
use pawl_abi::bounds::MAGNITUDE_MAX;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

/// The protocol's own bound.
const TOOL_NAME_BYTES_MAX: usize = 128;

/// The settings of an `mcp` domain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct McpDomain {
    /// Where its server is.
    pub server: Server,
    /// The names of the `https` domains in which a jailed server can act, as its agent.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub reaches: BTreeSet<String>,
    /// Those that an agent may call, by the server's names for them.
    pub tools: BTreeMap<String, McpTool>,
}

/// The two ways to a server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Server {
    /// Its program and its jail. It has no slots.
    Jailed(CommandDomain),
    /// Its URL.
    Remote(Remote),
}

/// One tool that the law lists.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct McpTool {
    /// What a call costs.
    pub price: Price,
    /// The operator's word that it changes nothing. The server's own is not taken.
    pub read_only: bool,
    /// What some of its arguments must be.
    pub args: BTreeMap<String, Slot>,
    /// What the server said of it at the sealing. Absent if no agent is granted the domain.
    pub pin: Option<Pin>,
}

impl McpDomain {
    #[rustfmt::skip]
    pub(crate) const KEYS: &[&str] = &[
        "argv", "url", "tools", "timeout", "cost", "cost_per_kib", "address", "ca", "headers",
        "reaches", "read", "write", "cache", "env", "hide", "protect", "memory_mib", "processes",
    ];

    pub(crate) fn parse(table: &Table<'_>, top: &Table<'_>, host: &dyn Host) -> Result<Self, LawError> {
        let (server, example) = (Server::parse(table, top, host)?, "tools.NAME = {}");
        let listed = table.table("tools", example)?.filter(|listed| !listed.keys().is_empty());
        let listed =
            listed.ok_or_else(|| table.error("tools", format!("list each tool in a line such as {example}")))?;
        let tool = |(line, name): (usize, &str)| {
            if name.is_empty() || name.len() > TOOL_NAME_BYTES_MAX || !name.bytes().all(|byte| byte.is_ascii_graphic())
            {
                return Err(LawError::new(line, format!("{name:?} is not a tool's name")));
            }
            let tool = listed.table(name, example)?.map(|tool| McpTool::parse(&tool, &server)).transpose()?;
            Ok(tool.map(|tool| (name.to_owned(), tool)))
        };
        let tools = listed.keys().into_iter().map(tool).filter_map(Result::transpose).collect::<Result<_, _>>()?;
        let reaches = table.texts("reaches")?.into_iter().map(|(_, name)| name.to_owned()).collect();
        let mut domain = Self { server, reaches, tools };
        // A server that can send is shown the workspace only if the law names it.
        let is_read = |(_, entry): &(_, &str)| template::names(entry).any(|name| name == AGENT_WORKSPACE);
        let is_named = domain.needs_workspace() || table.texts("read")?.iter().any(is_read);
        if let Server::Jailed(program) = &mut domain.server {
            program.lacks_workspace = !domain.reaches.is_empty() && !is_named;
        }
        Ok(domain)
    }

    /// Its server's program, if that runs in a jail.
    pub fn program(&self) -> Option<&CommandDomain> {
        if let Server::Jailed(program) = &self.server { Some(program) } else { None }
    }

    /// Its server's place, if that is reached over HTTP.
    pub fn remote(&self) -> Option<&Remote> {
        if let Server::Remote(remote) = &self.server { Some(remote) } else { None }
    }

    pub(crate) fn magnitudes(&self) -> RangeInclusive<u64> {
        let ranges = || self.tools.values().map(|tool| tool.price.range());
        let least = ranges().map(|range| *range.start()).min();
        least.unwrap_or(1)..=ranges().map(|range| *range.end()).max().unwrap_or(1)
    }

    pub(crate) fn needs_workspace(&self) -> bool {
        self.program().is_some_and(CommandDomain::needs_workspace)
            || self.tools.values().flat_map(|tool| tool.args.values()).any(Slot::is_path)
    }

    pub(crate) fn changes_from(&self, old: &Self) -> Vec<Change> {
        let names = |of: &Self| of.tools.keys().cloned().collect();
        let mut changes = match (&self.server, &old.server) {
            (Server::Jailed(new), Server::Jailed(old)) => new.changes_from(old),
            (Server::Remote(new), Server::Remote(old)) => new.changes_from(old),
            (Server::Jailed(new), _) => vec![Change::widening(format!("the server is now {:?}", new.argv))],
            (Server::Remote(new), _) => vec![Change::widening(format!("the server is now at {}", new.origin))],
        };
        changes.extend(Change::of_sets(&old.reaches, &self.reaches, ["reaches", "no longer reaches"], true));
        changes.extend(Change::of_sets(&names(old), &names(self), ["offers", "no longer offers"], true));
        for (name, new, old) in self.tools.iter().filter_map(|(name, new)| Some((name, new, old.tools.get(name)?))) {
            let own = [
                Change::of("read_only", old.read_only, new.read_only, false),
                (new.args != old.args).then(|| Change::widening("args are different".into())),
            ];
            let own = own.into_iter().flatten().chain(new.price.changes_from(old.price));
            changes.extend(own.map(|change| change.after(&format!("tool {name}:"))));
        }
        changes
    }
}

impl Server {
    fn parse(table: &Table<'_>, top: &Table<'_>, host: &dyn Host) -> Result<Self, LawError> {
        let (is_remote, shared) = (table.has("url"), ["tools", "timeout", "cost", "cost_per_kib"]);
        if is_remote == table.has("argv") {
            let ways = r#"argv = ["program"] or url = "https://mcp.example.com/mcp""#;
            return Err(table.error("url", format!("a server has one of {ways}")));
        }
        let is_misplaced = |key: &&&str| !shared.contains(key) && Remote::KEYS.contains(key) != is_remote;
        if let Some(key) = McpDomain::KEYS.iter().filter(is_misplaced).find(|key| table.has(key)) {
            let fix = match is_remote {
                true => "is for a server that Pawl starts; remove it",
                false => "is for a server with a `url`; move it to an https domain, and list that in `reaches`",
            };
            return Err(table.error(key, format!("`{key}` {fix}")));
        }
        if is_remote {
            return Remote::parse(table, host).map(Self::Remote);
        }
        let (words, mut values) = (table.texts("argv")?, Vec::new());
        if let Some(env) = table.table("env", r#"env.NAME = "value""#)? {
            for (line, name) in env.keys() {
                values.extend(env.any_text(name)?.map(|value| (line, value)));
            }
        }
        if let Some((line, _)) = words.iter().chain(&values).find(|(_, text)| template::secrets(text).next().is_some())
        {
            let why = "a server is given no secret, since it could pass it on to its agent";
            let fix =
                "put it in the `headers` of an https domain, list that in `reaches`, and give the server the base URL";
            return Err(LawError::new(*line, format!("{why}; {fix} http://{}/via/DOMAIN", crate::GATE_ADDRESS)));
        }
        if let Some((line, _)) = words.iter().find(|(_, word)| template::slots(word).next().is_some()) {
            let why = "a server's `argv` can name only {{agent_workspace}} and {{workspace_root}}";
            return Err(LawError::new(*line, why));
        }
        CommandDomain::parse(table, top, host).map(Self::Jailed)
    }

    fn price(&self) -> Price {
        let (Self::Jailed(CommandDomain { price, .. }) | Self::Remote(Remote { price, .. })) = self;
        *price
    }
}

impl McpTool {
    fn parse(table: &Table<'_>, server: &Server) -> Result<Self, LawError> {
        table.allow_only(&["cost", "read_only", "args"])?;
        let mut args = BTreeMap::new();
        if let Some(rules) = table.table("args", "args.NAME = { … }")? {
            for (_, name) in rules.keys() {
                let rule = Slot::parse(&rules, name)?;
                if rule.is_path() && matches!(server, Server::Remote(_)) {
                    return Err(rules.error(name, "a remote server's paths are not the workspace's; use a `pattern`"));
                }
                args.insert(name.to_owned(), rule);
            }
        }
        let usual = server.price();
        let price = Price { cost: table.number("cost", 1..=MAGNITUDE_MAX)?.unwrap_or(usual.cost), ..usual };
        Ok(Self { price, read_only: table.flag("read_only")?.unwrap_or(false), args, pin: None })
    }
}
