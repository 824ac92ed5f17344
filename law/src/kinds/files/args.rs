//! The JSON form of each operation's `args`.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::num::{NonZeroU64, NonZeroUsize};

/// Parses `text` as an object with the keys of `T`, each at most once. The error quotes no value.
pub(super) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    // Serde would also fill a struct from an array.
    if !text.trim_start().starts_with('{') {
        return Err("args must be an object".to_owned());
    }
    serde_json::from_str(text).map_err(|error| {
        let message = error.to_string();
        if ["unknown field", "missing field", "duplicate field"].iter().any(|about_key| message.starts_with(about_key))
        {
            message.chars().take(pawl_abi::bounds::LABEL_BYTES).flat_map(char::escape_debug).collect()
        } else {
            format!("bad value at line {} column {} of args", error.line(), error.column())
        }
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Read {
    pub path: String,
    pub offset: Option<u64>,
    pub length: Option<NonZeroU64>,
    pub start_line: Option<NonZeroU64>,
    pub line_count: Option<NonZeroU64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Write {
    pub path: String,
    pub content: Option<String>,
    pub base64: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Edit {
    pub path: String,
    pub old: String,
    pub new: String,
    pub all: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct List {
    pub path: Option<String>,
    pub after: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Search {
    pub pattern: String,
    pub path: Option<String>,
    pub glob: Option<String>,
    pub ignore_case: Option<bool>,
    pub limit: Option<NonZeroUsize>,
    pub after: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PathOnly {
    pub path: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Move {
    pub from: String,
    pub to: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Delete {
    pub path: String,
    pub recursive: Option<bool>,
}
