//! What a server says of its tools. It is taken at the sealing, and an agent is shown nothing newer.

use super::McpDomain;
use crate::draft::table::suggestion;
use crate::kinds::Kind;
use crate::kinds::command::slot_schema;
use crate::kinds::text::printable_schema;
use crate::{Agent, Change, Domain, Law, LawError, Sealed, Tool};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, HashSet};

/// One tool's description and schema together.
pub const PIN_BYTES_MAX: usize = 64 << 10;
/// Leaves room for the sealed law around it, within what a JSON parser takes.
const SCHEMA_DEPTH_MAX: usize = 64;

/// A server's tools, by name.
pub type Offer = BTreeMap<String, Pin>;

/// All of a tool's text that a model reads. The order of keys makes no difference.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    /// What it does, in the server's words.
    #[serde(default)]
    pub description: Option<String>,
    /// The JSON Schema of its arguments.
    #[serde(default, alias = "inputSchema")]
    pub input_schema: Value,
}

impl Pin {
    /// The objects that make up the top of its schema, once each: those that always hold and, if asked, the alternatives.
    fn parts(&self, with_alternatives: bool) -> impl Iterator<Item = &Value> {
        let (schema, mut seen) = (&self.input_schema, HashSet::new());
        let keywords = if with_alternatives { &["allOf", "oneOf", "anyOf"][..] } else { &["allOf"] };
        let listed = keywords.iter().filter_map(|keyword| schema.get(keyword)?.as_array()).flatten();
        let followed = [schema].into_iter().chain(listed).map(|part| {
            let pointer = part.get("$ref").and_then(Value::as_str).and_then(|target| target.strip_prefix('#'));
            pointer.and_then(|pointer| schema.pointer(pointer)).unwrap_or(part)
        });
        followed.filter(move |&part| seen.insert(std::ptr::from_ref(part)))
    }

    /// The schema as a plain object, which is all that model APIs take. Of alternatives, it has every property.
    pub(super) fn plain_schema(&self) -> Map<String, Value> {
        let (schema, mut choices) = (&self.input_schema, BTreeMap::<_, Vec<_>>::new());
        for (name, own) in self.parts(true).filter_map(|part| part.get("properties")?.as_object()).flatten() {
            choices.entry(name).or_default().push(own);
        }
        let merged = |(name, mut choices): (&String, Vec<&Value>)| {
            choices.dedup();
            (name.clone(), if let [only] = choices[..] { only.clone() } else { json!({ "anyOf": choices }) })
        };
        let properties: Map<_, _> = choices.into_iter().map(merged).collect();
        let required = self.parts(false).filter_map(|part| part.get("required")?.as_array()).flatten().cloned();
        let own = [("type", "object".into()), ("properties", properties.into()), ("required", required.collect())];
        let kept =
            ["$schema", "$defs", "definitions"].into_iter().filter_map(|key| Some((key, schema.get(key)?.clone())));
        own.into_iter().chain(kept).map(|(key, value)| (key.to_owned(), value)).collect()
    }

    /// For the operator to read.
    fn shown(&self) -> String {
        format!("{:?} with {}", self.description.as_deref().unwrap_or_default(), printable_schema(&self.input_schema))
    }

    /// Whether its schema names this argument.
    pub(super) fn takes(&self, name: &str) -> bool {
        self.parts(true).any(|part| part.get("properties").is_some_and(|properties| properties.get(name).is_some()))
    }
}

impl McpDomain {
    pub(crate) fn offered(&self) -> Vec<Tool> {
        let pinned = self.tools.iter().filter_map(|(name, tool)| Some((name, tool, tool.pin.as_ref()?)));
        let described = pinned.map(|(name, tool, pin)| {
            let mut schema = pin.plain_schema();
            if let Some(Value::Array(required)) = schema.get_mut("required") {
                required.retain(|name| {
                    name.as_str().is_some_and(|name| tool.args.get(name).is_none_or(|rule| rule.default.is_none()))
                });
                required
                    .extend(tool.args.iter().filter(|(_, rule)| !rule.optional).map(|(name, _)| name.as_str().into()));
                required.sort_by_key(Value::to_string);
                required.dedup();
            }
            for (name, rule) in &tool.args {
                if let Some(property) = schema.get_mut("properties").and_then(|properties| properties.get_mut(name)) {
                    let description = property.get("description").cloned();
                    *property = slot_schema(rule);
                    if let (Some(property), Some(description), None) =
                        (property.as_object_mut(), description, &rule.description)
                    {
                        property.insert("description".into(), description);
                    }
                }
            }
            schema.extend((!tool.args.is_empty()).then(|| ("additionalProperties".into(), false.into())));
            let description = pin.description.clone().unwrap_or_default().into();
            Tool { op: Some(name.clone().into()), description, read_only: tool.read_only, input_schema: schema.into() }
        });
        described.collect()
    }

    /// The tools as they are pinned.
    pub fn pins(&self) -> Offer {
        self.tools.iter().filter_map(|(name, tool)| Some((name.clone(), tool.pin.clone()?))).collect()
    }

    fn pin(&mut self, offer: &Offer) -> Result<(), String> {
        for (name, tool) in &mut self.tools {
            let Some(pin) = offer.get(name) else {
                let names = || offer.keys().map(String::as_str);
                let fix =
                    suggestion(name, names()).unwrap_or_else(|| format!("; it has {:?}", Vec::from_iter(names())));
                return Err(format!("the server has no tool {name:?}{fix}"));
            };
            let schema = pin.input_schema.to_string();
            if schema.len() + pin.description.as_ref().map_or(0, String::len) > PIN_BYTES_MAX
                || crate::request::nests_deeper_than(&schema, SCHEMA_DEPTH_MAX)
            {
                return Err(format!("the server's text for {name} is too long or too deep to keep; remove that tool"));
            }
            if let Some(unknown) = tool.args.keys().find(|argument| !pin.takes(argument)) {
                return Err(format!(
                    "the tool {name} has no argument {unknown:?}, so its rule would guard nothing; correct it"
                ));
            }
            tool.pin = Some(pin.clone());
        }
        Ok(())
    }
}

impl Domain {
    /// Its settings, if it is an `mcp` domain.
    pub fn mcp(&self) -> Option<&McpDomain> {
        if let Kind::Mcp(mcp) = &self.kind { Some(mcp) } else { None }
    }
}

impl Sealed {
    /// Each `mcp` domain that is granted, with the first agent that has it.
    pub fn servers(&self) -> impl Iterator<Item = (&Agent, &Domain, &McpDomain)> {
        let granted = self.domains.iter().enumerate().filter_map(|(at, domain)| Some((at, domain, domain.mcp()?)));
        granted.filter_map(|(at, domain, mcp)| {
            Some((self.agents.iter().find(|agent| agent.domains.contains(&at))?, domain, mcp))
        })
    }

    /// Each pinned text that `old` lacks, for the operator to read.
    pub(crate) fn new_pins(&self, old: Option<&Law>) -> Vec<Change> {
        let mut changes = Vec::new();
        for (_, domain, mcp) in self.servers() {
            let old = old.and_then(|old| old.domain(domain.id)?.1.mcp()).map(McpDomain::pins).unwrap_or_default();
            for (name, pin) in mcp.pins().iter().filter(|(name, pin)| old.get(*name) != Some(pin)) {
                let was = old.get(name).map_or("is".into(), |old| format!("was {}, is now", old.shown()));
                let text = format!("domain {}: tool {name}: the server's text {was} {}", domain.name, pin.shown());
                changes.push(Change::widening(text));
            }
        }
        changes
    }

    /// Puts each text that `previous` pins back into `offers`, but for the domains in `repinned`, so that no sealing
    /// takes a changed text unasked. It says what each server has changed, with the line.
    pub fn keep_pins(
        &self,
        previous: &Law,
        offers: &mut BTreeMap<String, Offer>,
        repinned: &[&str],
    ) -> Vec<(usize, String)> {
        let mut withheld = Vec::new();
        for (_, domain, mcp) in self.servers().filter(|(_, domain, _)| !repinned.contains(&domain.name.as_str())) {
            let old = previous.domain(domain.id).and_then(|(_, old)| old.mcp());
            let Some((old, offer)) = old.zip(offers.get_mut(&domain.name)) else { continue };
            for (name, pin) in old.pins().into_iter().filter(|(name, _)| mcp.tools.contains_key(name)) {
                let Some(offered) = offer.get_mut(&name).filter(|offered| **offered != pin) else { continue };
                let (was, is, server) = (pin.shown(), offered.shown(), &domain.name);
                withheld.push((
                    domain.lines.of("tools"),
                    format!(
                        "the tool {name} is withheld, since the server's text was {was}, is now {is}; to show agents \
                         the new text, run `pawl seal --repin {server}`"
                    ),
                ));
                *offered = pin;
            }
        }
        withheld
    }

    /// Pins the tools of each domain that `offers` has, by its name.
    pub fn pin(&mut self, offers: &BTreeMap<String, Offer>) -> Result<(), LawError> {
        self.domains.iter_mut().try_for_each(|Domain { name, kind, lines, .. }| match (kind, offers.get(name)) {
            (Kind::Mcp(mcp), Some(offer)) => mcp.pin(offer).map_err(|why| LawError::new(lines.of("tools"), why)),
            _ => Ok(()),
        })
    }
}
