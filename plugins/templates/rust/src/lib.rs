//! A Pawl plugin. Each tool is also described in plugin.toml.

use serde::Deserialize;
use serde_json::{Value, json};

// This makes `Guest`, `export!`, and `pawl::plugin::host`, which has the functions for files and HTTPS.
wit_bindgen::generate!("plugin");

struct Plugin;
export!(Plugin);

impl Guest for Plugin {
    fn tools() -> Vec<String> {
        vec!["{{id}}".into()]
    }

    fn call(tool: String, arguments: String) -> Result<String, String> {
        let result = match tool.as_str() {
            "{{id}}" => count(serde_json::from_str(&arguments).map_err(|error| error.to_string())?)?,
            _ => return Err(format!("there is no tool named {tool}")),
        };
        Ok(result.to_string())
    }
}

#[derive(Deserialize)]
struct Count {
    text: String,
}

/// An `Err` reaches the agent as the result's `error`.
fn count(Count { text }: Count) -> Result<Value, String> {
    Ok(json!({ "lines": text.lines().count(), "words": text.split_whitespace().count() }))
}
