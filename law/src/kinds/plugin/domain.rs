//! The settings of a `plugin` domain, and what its requests mean.

use super::manifest::{self, Manifest, is_id};
use crate::draft::table::Table;
use crate::kinds::mcp::ToolCall;
use crate::kinds::text::{excerpt, printable_schema};
use crate::kinds::{Effect, Fields, Kind, object};
use crate::{Change, Denial, Domain, Host, Law, LawError, Price, Sealed, Tool};
use pawl_abi::Reason;
use pawl_abi::bounds::{EFFECT_TIME_MAX, JSON_DEPTH_MAX, PLUGIN_FUEL_MAX};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::collections::{BTreeMap, BTreeSet};

const FUEL_DEFAULT: u64 = 10_000_000;
const ARGUMENTS_MAX: usize = 256;

/// One package, as it was installed. The manifest holds the hash of the code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    /// The key that signed it.
    #[serde(with = "hex")]
    pub publisher: [u8; 32],
    /// What was signed.
    pub manifest: Manifest,
}

/// The settings of a `plugin` domain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PluginDomain {
    /// The only package that may serve it.
    pub pin: Pin,
    /// The positions in the law of the domains in which its host calls are performed.
    pub uses: BTreeSet<usize>,
    /// What follows from those.
    pub reach: Reach,
    /// About as many instructions as one call may run.
    pub fuel: u64,
    /// How long one call may run.
    pub timeout_seconds: u64,
    /// What a call costs, whatever host calls it makes.
    pub price: Price,
}

/// What a plugin can do through the domains that it uses.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reach {
    /// Their names.
    pub domains: BTreeSet<String>,
    /// Whether it works in each agent's workspace.
    pub workspace: bool,
    /// Whether it can send requests.
    pub sends: bool,
    /// Whether it can change anything.
    pub changes: bool,
}

/// Whether `json` can be a call's result: one object, which every client of the gate can read.
pub fn is_result(json: &[u8]) -> bool {
    let is_shallow = |text: &&str| text.starts_with('{') && !crate::request::nests_deeper_than(text, JSON_DEPTH_MAX);
    serde_json::from_slice::<&RawValue>(json).is_ok_and(|raw| raw.get().len() == json.len() && is_shallow(&raw.get()))
}

impl PluginDomain {
    pub(crate) const KEYS: &[&str] = &["plugin", "version", "uses", "fuel", "timeout", "cost", "cost_per_kib"];

    /// Its `uses` are left to [`link`](super::link), which needs the other domains.
    pub(crate) fn parse(table: &Table<'_>, host: &dyn Host) -> Result<Self, LawError> {
        let id = table.text("plugin")?.filter(|id| is_id(id));
        let id =
            id.ok_or_else(|| table.error("plugin", r#"write plugin = "ID", with an id from `pawl plugin list`"#))?;
        let version = table.has("version").then(|| manifest::version(table, "version")).transpose()?;
        Ok(Self {
            pin: host.plugin(id, version.as_ref()).map_err(|why| table.error("plugin", why))?,
            uses: BTreeSet::new(),
            reach: Reach::default(),
            fuel: table.number("fuel", 1..=PLUGIN_FUEL_MAX)?.unwrap_or(FUEL_DEFAULT),
            timeout_seconds: table.seconds("timeout", EFFECT_TIME_MAX)?.unwrap_or(EFFECT_TIME_MAX.as_secs()),
            price: Price::parse(table)?,
        })
    }

    pub(crate) fn interpret(&self, fields: &Fields<'_>, request_bytes: usize) -> Result<(u64, Effect), Denial> {
        let (Some(tool), None, None) = (&fields.op, fields.magnitude, &fields.payload) else {
            return Err(Denial::malformed("a plugin domain takes `op` and `args`"));
        };
        if !self.pin.manifest.tools.contains_key(tool) {
            return Err(Denial::new(Reason::Tool, excerpt(tool)));
        }
        let given = object::entries(fields.args, ARGUMENTS_MAX, |name, value| Ok((name.into(), value)));
        let arguments = given.and_then(|given| serde_json::to_string(&given));
        let arguments = arguments.map_err(Denial::malformed)?;
        Ok((self.price.of(request_bytes), Effect::Plugin(ToolCall { tool: tool.clone(), arguments })))
    }

    pub(crate) fn reads_files(&self) -> bool {
        self.pin.manifest.paths(false).next().is_some()
    }

    /// Whether one is read-only follows from the law. The publisher is not asked.
    pub(crate) fn tools(&self) -> Vec<Tool> {
        let tools = self.pin.manifest.tools.iter().map(|(name, tool)| Tool {
            op: Some(name.clone().into()),
            description: tool.description.clone().into(),
            read_only: !self.reach.changes,
            input_schema: tool.schema.clone(),
        });
        tools.collect()
    }

    /// All but its package, which [`Sealed::new_packages`] tells of.
    pub(crate) fn changes_from(&self, old: &Self) -> Vec<Change> {
        let limits = [
            Change::of_limit("fuel", old.fuel, self.fuel),
            Change::of_limit("timeout", old.timeout_seconds, self.timeout_seconds),
        ];
        limits.into_iter().flatten().chain(self.price.changes_from(old.price)).collect()
    }

    /// What it runs and can reach, where that differs from `old`.
    fn news(&self, old: Option<&Self>) -> Vec<Change> {
        type List = fn(&PluginDomain) -> BTreeSet<String>;
        let runs = |Self { pin: Pin { publisher, manifest }, .. }: &Self| {
            let Manifest { id, version, entrypoint_sha256, .. } = manifest;
            [format!("{id} {version} by {}, with the code {entrypoint_sha256}", hex::encode(publisher))].into()
        };
        let offers = |of: &Self| {
            let shown = |(name, tool): (_, &manifest::PluginTool)| {
                format!("{name}, {:?} with {}", tool.description, printable_schema(&tool.schema))
            };
            of.pin.manifest.tools.iter().map(shown).collect()
        };
        let asks = |of: &Self| of.pin.manifest.capabilities.iter().map(ToString::to_string).collect();
        let lists: [(List, _); 4] = [
            (runs, ["runs", "no longer runs"]),
            (offers, ["offers", "no longer offers"]),
            (asks, ["asks to", "no longer asks to"]),
            (|of| of.reach.domains.clone(), ["uses", "no longer uses"]),
        ];
        let changes =
            lists.map(|(list, words)| Change::of_sets(&old.map(list).unwrap_or_default(), &list(self), words, true));
        changes.concat()
    }
}

impl Domain {
    /// Its settings, if it is a `plugin` domain.
    pub fn plugin(&self) -> Option<&PluginDomain> {
        if let Kind::Plugin(plugin) = &self.kind { Some(plugin) } else { None }
    }
}

impl Sealed {
    /// Each `plugin` domain, granted or not.
    pub fn plugins(&self) -> impl Iterator<Item = (&Domain, &PluginDomain)> {
        self.domains.iter().filter_map(|domain| Some((domain, domain.plugin()?)))
    }

    /// The packages that they pin, once each, by id and version.
    pub fn packages(&self) -> BTreeMap<(&str, &semver::Version), &Pin> {
        self.plugins().map(|(_, PluginDomain { pin, .. })| ((&*pin.manifest.id, &pin.manifest.version), pin)).collect()
    }

    /// What each `plugin` domain runs and can reach that it did not under `old`, for the operator to read.
    pub(crate) fn new_packages(&self, old: Option<&Law>) -> Vec<Change> {
        let of_each = self.plugins().flat_map(|(domain, plugin)| {
            let news = plugin.news(old.and_then(|old| old.domain(domain.id)?.1.plugin())).into_iter();
            news.map(|change| change.after(&format!("domain {}:", domain.name)))
        });
        of_each.collect()
    }
}
