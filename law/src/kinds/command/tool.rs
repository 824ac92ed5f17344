//! A command, described for an agent.

use super::slot::{VALUE_BYTES_MAX, anchored};
use super::{CommandDomain, OP, STDIN, Slot, SlotType};
use crate::Tool;
use crate::kinds::text::printable;
use serde_json::{Map, Value, json};

impl CommandDomain {
    pub(crate) fn tool(&self) -> Tool {
        let mut properties: Map<_, _> =
            self.args.iter().map(|(name, slot)| (name.clone(), slot_schema(slot))).collect();
        if self.stdin {
            properties
                .insert(STDIN.into(), json!({ "type": "string", "description": "The command's standard input." }));
        }
        let required: Vec<_> = self.args.iter().filter(|(_, slot)| !slot.optional).map(|(name, _)| name).collect();
        let description = format!(
            "{}Runs `{}` with no shell and no network. {} Returns `exit_code`, `stdout` and `stderr`; \
             if `truncated` is true, the middle of a long output was cut.",
            self.description.as_ref().map(|own| format!("{own} ")).unwrap_or_default(),
            self.argv.iter().map(|word| printable(word)).collect::<Vec<_>>().join(" "),
            if self.is_read_only() {
                "It cannot change files."
            } else {
                "It may change files; `discarded` lists changes that were not kept."
            },
        );
        Tool {
            op: Some(OP.into()),
            description: description.into(),
            read_only: self.is_read_only(),
            input_schema: json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false }),
        }
    }
}

pub(crate) fn slot_schema(slot: &Slot) -> Value {
    let dash = if slot.allow_dash { "" } else { "It must not start with a dash." };
    let (mut schema, hint) = match &slot.kind {
        SlotType::String => (json!({ "type": "string", "maxLength": VALUE_BYTES_MAX }), dash),
        SlotType::Path => {
            (json!({ "type": "string", "maxLength": VALUE_BYTES_MAX }), "A path relative to the workspace.")
        }
        SlotType::Choice(choices) => (json!({ "type": "string", "enum": choices }), ""),
        SlotType::Integer { min, max } => (json!({ "type": "integer", "minimum": min, "maximum": max }), ""),
    };
    let description = format!("{} {hint}", slot.description.as_deref().unwrap_or_default());
    let more = [
        ("description", Some(description.trim()).filter(|text| !text.is_empty()).map(Value::from)),
        ("pattern", slot.pattern.as_deref().map(|pattern| anchored(pattern).into())),
        ("default", slot.default_value()),
    ];
    if let Some(schema) = schema.as_object_mut() {
        schema.extend(more.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
    }
    schema
}
