//! An agent's or a server's text, as the logs and `pawl seal` show it.

use pawl_abi::bounds::LABEL_BYTES;
use serde_json::Value;

/// `text` as it is if that is unambiguous on a terminal, else quoted and escaped.
pub(super) fn printable(text: &str) -> String {
    let quoted = format!("{text:?}");
    match text {
        "" => ".".to_owned(),
        _ if quoted.len() == text.len() + 2 && !text.contains(' ') => text.to_owned(),
        _ => quoted,
    }
}

/// As much of `text` as the refusal log could keep.
pub(super) fn excerpt(text: &str) -> String {
    printable(text.get(..text.floor_char_boundary(LABEL_BYTES)).unwrap_or_default())
}

/// `schema` on one line, with all that a terminal would act on escaped.
pub(super) fn printable_schema(schema: &Value) -> String {
    schema.to_string().escape_debug().to_string().replace(r#"\""#, "\"")
}
