//! The kinds of domain. Each has a module that parses its table, and prices and scopes its requests.

pub mod command;
pub mod files;
pub mod frame;
pub mod https;
pub mod mcp;
mod object;
pub mod plugin;
mod text;

use crate::draft::table::{Table, suggestion};
use crate::{Agent, Change, Denial, Host, LawError, Root, Tool};
use command::CommandDomain;
use files::{Cover, DEFAULT_HIDE, DEFAULT_PROTECT, FilesDomain};
use frame::FrameDomain;
use https::{HttpsDomain, Route};
use mcp::{McpDomain, Server};
use pawl_abi::bounds::{APPLY_TIME_MAX, EFFECT_TIME_MAX, MAGNITUDE_MAX};
use plugin::PluginDomain;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

/// What an action in a domain does, with the settings of that kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The effect is the synced record.
    Frame(FrameDomain),
    /// Operations on files beneath a root.
    Files(FilesDomain),
    /// A fixed program, in a jail.
    Command(Box<CommandDomain>),
    /// Requests to one host, or tunnels to it.
    Https(Box<HttpsDomain>),
    /// Tools of another MCP server.
    Mcp(Box<McpDomain>),
    /// Tools of a WebAssembly component.
    Plugin(Box<PluginDomain>),
}

/// What the actuator is to do.
#[derive(Debug)]
pub enum Effect {
    /// Keep this payload in the log.
    Frame(Vec<u8>),
    /// Perform this operation.
    Files(files::Op),
    /// Run this.
    Command(command::Invocation),
    /// Send this.
    Https(https::Call),
    /// Connect to the domain's host.
    Tunnel,
    /// Call this tool.
    Mcp(mcp::ToolCall),
    /// Run this tool.
    Plugin(mcp::ToolCall),
}

impl Effect {
    /// A few words for the logs. They hold no file content.
    pub fn summary(&self) -> Cow<'static, str> {
        match self {
            Self::Frame(payload) => frame::summary(payload),
            Self::Files(op) => op.summary().into(),
            Self::Command(invocation) => invocation.summary().into(),
            Self::Https(call) => call.summary().into(),
            Self::Mcp(call) | Self::Plugin(call) => call.summary().into(),
            Self::Tunnel => https::TUNNEL.into(),
        }
    }

    /// Whether it depends on a service that may be down, and so must pass a breaker.
    pub fn needs_service(&self) -> bool {
        matches!(self, Self::Https(_) | Self::Tunnel | Self::Mcp(_) | Self::Plugin(_))
    }

    /// Whether its result is only the way to a stream, which the gate must take up.
    pub fn is_stream(&self) -> bool {
        matches!(self, Self::Tunnel | Self::Https(https::Call { is_streamed: true, .. }))
    }

    /// What the frame log keeps besides the summary.
    pub fn payload(&self) -> &[u8] {
        match self {
            Self::Frame(payload) => payload,
            _ => &[],
        }
    }
}

/// The top-level fields of a request. Unknown and repeated ones are errors.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Fields<'a> {
    #[serde(borrow)]
    pub domain: Cow<'a, str>,
    pub magnitude: Option<u64>,
    pub payload: Option<String>,
    pub op: Option<String>,
    #[serde(borrow)]
    pub args: Option<&'a RawValue>,
}

const KINDS: [(&str, &[&str]); 6] = [
    ("frame", FrameDomain::KEYS),
    ("files", FilesDomain::KEYS),
    ("command", CommandDomain::KEYS),
    ("https", HttpsDomain::KEYS),
    ("mcp", McpDomain::KEYS),
    ("plugin", PluginDomain::KEYS),
];

impl Kind {
    /// Reads a domain's table, which may also hold `common_keys`. `top` is the whole law.
    pub(crate) fn parse(
        table: &Table<'_>,
        top: &Table<'_>,
        common_keys: &[&str],
        host: &dyn Host,
    ) -> Result<Self, LawError> {
        let name = table.text("kind")?;
        let kinds = KINDS.iter().filter(|(kind, _)| name.is_none_or(|name| name == *kind));
        let keys: Vec<_> = common_keys.iter().chain(kinds.flat_map(|(_, keys)| *keys)).copied().collect();
        let choices = KINDS.map(|(kind, _)| format!("kind = {kind:?}")).join(" or ");
        if let Some(other) = name.filter(|name| KINDS.iter().all(|(kind, _)| kind != name)) {
            let fix = suggestion(other, KINDS.map(|(kind, _)| kind)).unwrap_or(format!("; write {choices}"));
            return Err(table.error("kind", format!("unknown kind {other:?}{fix}")));
        }
        table.allow_only(&keys)?;
        Ok(match name {
            Some("frame") => Self::Frame(FrameDomain::parse(table, host)?),
            Some("files") => Self::Files(FilesDomain::parse(table, host)?),
            Some("command") => Self::Command(CommandDomain::parse(table, top, host)?.into()),
            Some("https") => Self::Https(HttpsDomain::parse(table, host)?.into()),
            Some("mcp") => Self::Mcp(McpDomain::parse(table, top, host)?.into()),
            Some("plugin") => Self::Plugin(PluginDomain::parse(table, host)?.into()),
            _ => return Err(table.error("kind", format!("this domain needs {choices}"))),
        })
    }

    /// The price and the effect of a request of `request_bytes`.
    pub(crate) fn interpret(
        &self,
        fields: &Fields<'_>,
        request_bytes: usize,
        agent: &Agent,
    ) -> Result<(u64, Effect), Denial> {
        match self {
            Self::Frame(domain) => domain.interpret(fields),
            Self::Files(domain) => domain.interpret(fields, request_bytes, agent),
            Self::Command(domain) => domain.interpret(fields, request_bytes, agent),
            Self::Https(domain) => domain.interpret(fields, request_bytes),
            Self::Mcp(domain) => domain.interpret(fields, request_bytes, agent),
            Self::Plugin(domain) => domain.interpret(fields, request_bytes),
        }
    }

    /// How these settings differ from `old`.
    pub(crate) fn changes_from(&self, old: &Self) -> Vec<Change> {
        match (self, old) {
            (Self::Frame(new), Self::Frame(old)) => new.changes_from(old),
            (Self::Files(new), Self::Files(old)) => new.changes_from(old),
            (Self::Command(new), Self::Command(old)) => new.changes_from(old),
            (Self::Https(new), Self::Https(old)) => new.changes_from(old),
            (Self::Mcp(new), Self::Mcp(old)) => new.changes_from(old),
            (Self::Plugin(new), Self::Plugin(old)) => new.changes_from(old),
            _ => vec![Change::widening(format!("kind was {}, is now {}", old.name(), self.name()))],
        }
    }

    /// Its name in `law.toml`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Frame(_) => "frame",
            Self::Files(_) => "files",
            Self::Command(_) => "command",
            Self::Https(_) => "https",
            Self::Mcp(_) => "mcp",
            Self::Plugin(_) => "plugin",
        }
    }

    /// The least and the most that one action can cost.
    pub fn magnitudes(&self) -> RangeInclusive<u64> {
        match self {
            Self::Frame(domain) => 1..=domain.max_magnitude.unwrap_or(MAGNITUDE_MAX),
            Self::Files(domain) => domain.price.range(),
            Self::Command(domain) => domain.price.range(),
            Self::Https(domain) => domain.cost.range(),
            Self::Mcp(domain) => domain.magnitudes(),
            Self::Plugin(domain) => domain.price.range(),
        }
    }

    /// The operations that it offers.
    pub fn tools(&self) -> Vec<Tool> {
        match self {
            Self::Frame(_) => vec![frame::tool()],
            Self::Files(domain) => files::tools(domain.write),
            Self::Command(domain) => vec![domain.tool()],
            Self::Https(domain) => Vec::from_iter(domain.tool()),
            Self::Mcp(domain) => domain.offered(),
            Self::Plugin(domain) => domain.tools(),
        }
    }

    /// How long one of its effects may take, all told.
    pub fn time_limit(&self) -> Duration {
        match self {
            Self::Frame(_) | Self::Files(_) => EFFECT_TIME_MAX,
            Self::Command(domain) => Duration::from_secs(domain.timeout_seconds) + APPLY_TIME_MAX,
            Self::Mcp(domain) => match &domain.server {
                // A call may wait as long for its turn.
                Server::Jailed(program) => 2 * Duration::from_secs(program.timeout_seconds) + APPLY_TIME_MAX,
                Server::Remote(remote) => Duration::from_secs(remote.timeout_seconds),
            },
            Self::Https(domain) => Duration::from_secs(domain.timeout_seconds),
            // A call may wait as long for its turn.
            Self::Plugin(domain) => 2 * Duration::from_secs(domain.timeout_seconds),
        }
    }

    /// The folder of its file operations, if that is the same for every agent.
    pub(crate) fn fixed_root(&self) -> Option<&Root> {
        match self {
            Self::Files(domain) => domain.root.as_ref(),
            _ => None,
        }
    }

    /// The program that it runs in a jail.
    pub fn program(&self) -> Option<&CommandDomain> {
        match self {
            Self::Command(command) => Some(command),
            Self::Mcp(mcp) => mcp.program(),
            _ => None,
        }
    }

    /// Its `hide` or its `protect` as the operator wrote it, without the defaults.
    pub fn own_patterns(&self, cover: Cover) -> &[String] {
        let own = match (self, cover) {
            (Self::Files(files), Cover::Hidden) => files.hide.get(DEFAULT_HIDE.len()..),
            (Self::Files(files), Cover::Protected) => files.protect.get(DEFAULT_PROTECT.len()..),
            (_, Cover::Hidden) => self.program().map(|program| &program.hide[..]),
            (_, Cover::Protected) => self.program().map(|program| &program.protect[..]),
        };
        own.unwrap_or_default()
    }

    /// Where the outbound process sends its traffic.
    pub fn route(&self) -> Option<Route<'_>> {
        match self {
            Self::Https(https) => Some(https.route()),
            Self::Mcp(mcp) => mcp.remote().map(mcp::Remote::route),
            _ => None,
        }
    }

    /// Whether its actions can reach more than the folders of the law.
    pub(crate) fn is_open_world(&self) -> bool {
        match self {
            Self::Frame(_) | Self::Https(_) => true,
            Self::Files(_) | Self::Command(_) => false,
            Self::Mcp(mcp) => mcp.remote().is_some() || !mcp.reaches.is_empty(),
            Self::Plugin(plugin) => plugin.reach.sends,
        }
    }

    /// Whether an agent needs a workspace to be granted it.
    pub fn uses_workspace(&self) -> bool {
        match self {
            Self::Frame(_) | Self::Https(_) => false,
            Self::Files(domain) => domain.root.is_none(),
            Self::Command(domain) => domain.needs_workspace(),
            Self::Mcp(domain) => domain.needs_workspace(),
            Self::Plugin(domain) => domain.reach.workspace,
        }
    }

    /// The folder of its file operations for `agent`.
    pub fn root<'a>(&'a self, agent: &'a Agent) -> Option<&'a Root> {
        self.fixed_root().or(agent.workspace.as_ref().filter(|_| matches!(self, Self::Files(_))))
    }

    /// Whether its file operations can change that folder.
    pub fn writes(&self) -> bool {
        matches!(self, Self::Files(domain) if domain.write)
    }

    /// Whether logging an action is all there is to do.
    pub fn is_record_only(&self) -> bool {
        matches!(self, Self::Frame(domain) if domain.forward.is_none())
    }

    /// The socket that it connects to.
    pub fn socket(&self) -> Option<&PathBuf> {
        match self {
            Self::Frame(domain) => domain.forward.as_ref(),
            _ => None,
        }
    }
}

/// Lets domains with the same settings share what is compiled from them.
pub(crate) fn share_compiled_parts<'a>(kinds: impl Iterator<Item = &'a mut Kind>) {
    FilesDomain::share_rules(kinds.filter_map(|kind| if let Kind::Files(domain) = kind { Some(domain) } else { None }));
}
