//! `plugin.toml`: what a publisher says of a plugin.

use super::Capability;
use crate::LawError;
use crate::draft::document;
use crate::draft::table::{LineEnds, Table};
use crate::request::nests_deeper_than;
use pawl_abi::bounds::{JSON_DEPTH_MAX, is_name};
use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;

/// The major version of the WIT package that this release offers.
pub const API_VERSION: u64 = 1;
const TOOLS_MAX: usize = 128;
const CAPABILITIES_MAX: usize = 64;
#[rustfmt::skip]
const KEYS: &[&str] = &[
    "id", "name", "description", "version", "api_version", "min_core_version", "max_core_version", "experimental",
    "entrypoint_sha256", "tool", "capability",
];

/// A manifest for this release's interface, with no toxic pair.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// By which a law names it.
    pub id: String,
    /// For people.
    pub name: String,
    /// Likewise.
    pub description: Option<String>,
    /// Its own.
    pub version: Version,
    /// The first release of Pawl that it works with.
    pub min_core_version: Version,
    /// The last.
    pub max_core_version: Version,
    /// Whether the operator must ask for it as such.
    pub experimental: bool,
    /// Of its code, in hex. Empty until it is signed.
    pub entrypoint_sha256: String,
    /// By name.
    pub tools: BTreeMap<String, PluginTool>,
    /// All that it can do besides compute.
    pub capabilities: Vec<Capability>,
}

/// One `[tool.NAME]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PluginTool {
    /// What it does, for a model.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub schema: Value,
}

/// Whether `text` can be a plugin's id, and so a folder's name.
pub fn is_id(text: &str) -> bool {
    is_name(text) && text.starts_with(|first: char| first.is_ascii_alphabetic()) && text == text.to_ascii_lowercase()
}

fn required<'a>(table: &Table<'a>, key: &str) -> Result<&'a str, LawError> {
    table.text(key)?.ok_or_else(|| table.error(key, format!("`{key}` is missing; add {key} = \"…\"")))
}

/// The version at `key`.
pub(super) fn version(table: &Table<'_>, key: &str) -> Result<Version, LawError> {
    let text = required(table, key)?;
    Version::parse(text).map_err(|_| table.error(key, format!(r#"{text:?} is not a version, such as "1.0.0""#)))
}

impl Manifest {
    /// Reads `source`. With `core`, it must be one for that release of Pawl.
    pub fn parse(source: &[u8], core: Option<&Version>) -> Result<Self, LawError> {
        let ends = LineEnds::new(source);
        let (text, document) = document(source, &ends)?;
        let top = Table::top(document.get_ref(), &ends);
        // First, since another version may have other keys.
        let missing = || top.error("api_version", format!("`api_version` is missing; add api_version = {API_VERSION}"));
        if top.number("api_version", 0..=u32::MAX.into())?.ok_or_else(missing)? != API_VERSION {
            let why = format!("this Pawl takes only api_version = {API_VERSION}; use a plugin that is built for it");
            return Err(top.error("api_version", why));
        }
        top.allow_only(KEYS)?;
        let id = required(&top, "id")?;
        if !is_id(id) {
            let fix = "use 1 to 64 of the characters a-z, 0-9, _ and -, and start with a letter";
            return Err(top.error("id", format!("{id:?} is not an id; {fix}")));
        }
        let (least, most) = (version(&top, "min_core_version")?, version(&top, "max_core_version")?);
        if least > most {
            return Err(top.error("max_core_version", "this is below `min_core_version`; raise it"));
        }
        if let Some(core) = core.filter(|core| !(&least..=&most).contains(core)) {
            let key = if *core < least { "min_core_version" } else { "max_core_version" };
            let why = format!("it needs Pawl {least} to {most}, and this is {core}; use a version that is made for it");
            return Err(top.error(key, why));
        }
        let values: toml::Table = toml::from_str(text).map_err(|error| LawError::new(1, error.message()))?;
        let tools = top.named_tables("tool", TOOLS_MAX)?.into_iter().map(|(name, table)| {
            let schema = values.get("tool").and_then(|tools| tools.get(name)?.get("schema"));
            Ok((name.to_owned(), PluginTool::parse(&table, schema)?))
        });
        let tools: BTreeMap<_, _> = tools.collect::<Result<_, LawError>>()?;
        if tools.is_empty() {
            return Err(top.error("tool", "it has no tool; give each a [tool.NAME] table"));
        }
        Ok(Self {
            id: id.to_owned(),
            name: required(&top, "name")?.to_owned(),
            description: top.text("description")?.map(str::to_owned),
            version: version(&top, "version")?,
            min_core_version: least,
            max_core_version: most,
            experimental: top.flag("experimental")?.unwrap_or(false),
            entrypoint_sha256: top.any_text("entrypoint_sha256")?.unwrap_or_default().to_ascii_lowercase(),
            tools,
            capabilities: Capability::parse_all(&top.tables("capability", CAPABILITIES_MAX)?)?,
        })
    }

    /// The paths that it may write or, unless `writes`, read.
    pub(super) fn paths(&self, writes: bool) -> impl Iterator<Item = &std::path::PathBuf> {
        self.capabilities.iter().filter_map(move |capability| capability.path(writes))
    }
}

impl PluginTool {
    fn parse(table: &Table<'_>, schema: Option<&toml::Value>) -> Result<Self, LawError> {
        table.allow_only(&["description", "schema"])?;
        let schema = match schema {
            Some(toml::Value::String(json)) => serde_json::from_str(json),
            other => serde_json::to_value(other),
        };
        let schema: Value = schema.map_err(|error| table.error("schema", format!("`schema` is not JSON: {error}")))?;
        if schema.get("type").is_none_or(|kind| kind != "object") {
            let example = r#"schema = { type = "object", properties = {} }"#;
            return Err(table.error("schema", format!("a tool's arguments need a JSON Schema, such as {example}")));
        }
        if nests_deeper_than(&schema.to_string(), JSON_DEPTH_MAX) {
            return Err(
                table.error("schema", format!("`schema` is more than {JSON_DEPTH_MAX} levels deep; flatten it"))
            );
        }
        Ok(Self { description: required(table, "description")?.to_owned(), schema })
    }
}
