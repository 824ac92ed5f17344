//! Fits results into their room.

use super::fault::{Fault, Result};
use crate::effect::Performed;
use pawl_law::kinds::files::Cursor;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use std::collections::BTreeMap;

/// Room kept for a result's keys, numbers and punctuation.
pub(super) const FRAMING_BYTES: usize = 256;
/// The most that JSON makes of one byte: `\u0000`.
const ESCAPE_BYTES_MAX: usize = 6;
/// Counted at one go, with vector instructions. Its sum fits a byte.
const RUN_BYTES: usize = 32;

/// The longest start of `text` that takes at most `room_bytes` between the quotes of a JSON string.
pub(super) fn fit_text(text: &str, room_bytes: usize) -> &str {
    if text.len() <= room_bytes / ESCAPE_BYTES_MAX {
        return text;
    }
    let (mut end, mut used) = (0, 0);
    for run_bytes in [RUN_BYTES, 1] {
        for run in text.as_bytes().split_at(end).1.chunks(run_bytes) {
            let run_used = run.iter().fold(0, |sum: u8, &byte| sum.wrapping_add(escaped_bytes(byte)));
            if used + usize::from(run_used) > room_bytes {
                break;
            }
            (end, used) = (end + run.len(), used + usize::from(run_used));
        }
    }
    text.split_at(text.floor_char_boundary(end)).0
}

fn escaped_bytes(byte: u8) -> u8 {
    let is_short = (byte == b'"') | (byte == b'\\') | ((0x08..=0x0d).contains(&byte) & (byte != 0x0b));
    if is_short {
        2
    } else if byte < 0x20 {
        ESCAPE_BYTES_MAX as u8
    } else {
        1
    }
}

/// The items of a `list` or a `search` that fit, and where to go on if some did not.
pub(super) struct Page {
    items: Vec<Box<RawValue>>,
    items_max: usize,
    left_bytes: usize,
    last: Option<String>,
    truncated: bool,
}

impl Page {
    pub fn new(items_max: usize, room_bytes: usize) -> Self {
        let left_bytes = room_bytes.saturating_sub(FRAMING_BYTES);
        Self { items: Vec::new(), items_max, left_bytes, last: None, truncated: false }
    }

    /// Adds `item`, which stands at `cursor`, or returns false because the page is full.
    pub fn push(&mut self, item: &impl Serialize, cursor: &Cursor) -> Result<bool> {
        let item = to_raw_value(item).map_err(|error| Fault::failed(error.to_string()))?;
        let (item_bytes, cursor) = (item.get().len() + ",".len(), cursor.encode());
        if self.items.len() == self.items_max || item_bytes + cursor.len() > self.left_bytes {
            self.truncated = true;
            return if self.items.is_empty() { Err(no_room()) } else { Ok(false) };
        }
        self.left_bytes -= item_bytes;
        self.items.push(item);
        self.last = Some(cursor);
        Ok(true)
    }

    /// The result, with the items under `key`. `skipped` counts what could not be looked at.
    pub fn finish(self, key: &str, skipped: usize) -> Performed {
        #[derive(Serialize)]
        struct Body<'a> {
            #[serde(flatten)]
            items: BTreeMap<&'a str, Vec<Box<RawValue>>>,
            truncated: bool,
            #[serde(skip_serializing_if = "Option::is_none")]
            next: Option<serde_json::Value>,
            #[serde(skip_serializing_if = "Option::is_none")]
            skipped: Option<usize>,
        }
        Performed::done(&Body {
            items: [(key, self.items)].into(),
            truncated: self.truncated,
            next: self.truncated.then(|| serde_json::json!({ "after": self.last })),
            skipped: (skipped > 0).then_some(skipped),
        })
    }
}

/// For an answer that cannot be cut, in a batch so large that each result has little room.
pub(super) fn no_room() -> Fault {
    Fault::failed("too little room is left in this reply; send the request by itself")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_cut_where_one_more_character_would_not_fit() {
        let text = String::from_iter(('\0'..='\u{a0}').chain(['\0'; 70]));
        let escaped = |text: &str| serde_json::to_string(text).unwrap().len() - 2;
        for room_bytes in 0..=escaped(&text) {
            let fitted = fit_text(&text, room_bytes);
            let longer = &text[..text.ceil_char_boundary(fitted.len() + 1)];
            assert!(escaped(fitted) <= room_bytes && (fitted == text || escaped(longer) > room_bytes), "{room_bytes}");
        }
    }
}
