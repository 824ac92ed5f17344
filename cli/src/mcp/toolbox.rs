//! From the reply to `GET /tools` to MCP tools.

use super::names::names;
use crate::client::{Catalogue, Tool};
use rmcp::model::{self, ToolAnnotations};

/// What one agent can call under one law.
#[derive(Default)]
pub struct Toolbox {
    /// The gate's reply, by which a change is noticed.
    pub source: Vec<u8>,
    /// The gate knows no such agent.
    pub is_refused: bool,
    tools: Vec<(String, Tool)>,
}

impl Toolbox {
    pub fn new(source: Vec<u8>) -> Self {
        let Ok(Catalogue { tools, .. }) = serde_json::from_slice(&source) else {
            return Self { source, is_refused: true, tools: Vec::new() };
        };
        let names = names(&Vec::from_iter(tools.iter().map(|tool| (&*tool.domain, tool.op.as_deref()))));
        Self { source, is_refused: false, tools: names.into_iter().zip(tools).collect() }
    }

    pub fn find(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find_map(|(own, tool)| (own == name).then_some(tool))
    }

    pub fn list(&self) -> Vec<model::Tool> {
        self.tools.iter().map(|(name, tool)| describe(name, tool)).collect()
    }
}

fn describe(name: &str, tool: &Tool) -> model::Tool {
    let mut schema = tool.input_schema.as_object().cloned().unwrap_or_default();
    schema.insert("type".into(), "object".into());
    schema.entry("properties").or_insert_with(|| serde_json::json!({}));
    let images = if reads_a_file(tool) { " A PNG, JPEG, GIF or WebP file comes back as an image." } else { "" };
    let description = format!("{}{images} Acts in the {} domain `{}`.", tool.description, tool.kind, tool.domain);
    model::Tool::new(name.to_owned(), description, schema).with_annotations(annotations(tool))
}

/// A kind that is not named here gets the cautious answer to each question.
fn annotations(tool: &Tool) -> ToolAnnotations {
    let operation = (&*tool.kind, tool.op.as_deref().unwrap_or_default());
    ToolAnnotations::new()
        .read_only(tool.read_only)
        .destructive(!tool.read_only && operation != ("files", "mkdir"))
        .idempotent(tool.read_only || matches!(operation, ("files", "write" | "mkdir" | "delete")))
        .open_world(tool.open_world.unwrap_or(true))
}

pub fn reads_a_file(tool: &Tool) -> bool {
    tool.kind == "files" && tool.op.as_deref() == Some("read")
}

/// Looking at files again changes nothing, so it goes without the key that would have its result stored.
pub fn needs_key(tool: &Tool) -> bool {
    !(tool.kind == "files" && tool.read_only)
}
