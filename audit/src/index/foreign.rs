//! A row from another tool: one line of JSON. No I/O but reading lines.

use super::row::{Entry, Kind, SURFACE, bounded};
use crate::Time;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::io::{self, BufRead, Read};

/// A line of input, without its end.
pub(super) const LINE_BYTES_MAX: usize = 64 << 10;
/// Each of the six ids, and `agent`. They are keys in the index.
const ID_BYTES_MAX: usize = 512;
/// Of a value that an error quotes.
const SHOWN_CHARACTERS_MAX: usize = 40;
const IDS: [&str; 6] = ["ledger_id", "turn_id", "action_id", "capability_id", "authorization_decision_id", "surface"];

/// Reads the next line into `line`, without its end. Of one past `bytes_max`, it keeps just enough to tell.
pub(super) fn read_line(input: &mut impl BufRead, line: &mut Vec<u8>, bytes_max: usize) -> io::Result<bool> {
    line.clear();
    let limit = bytes_max + "\r\n".len();
    let read = input.take(limit as u64).read_until(b'\n', line)?;
    if line.pop_if(|last| *last == b'\n').is_some() {
        line.pop_if(|last| *last == b'\r');
    } else if read == limit {
        input.skip_until(b'\n')?;
    }
    Ok(read > 0)
}

/// Whether an input that starts with `line` is one JSON array of objects, in any layout. A blank line does not tell.
pub(super) fn opens_array(line: &[u8]) -> Option<bool> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    let (&first, rest) = line.split_first()?;
    Some(first == b'[' && matches!(rest.trim_ascii_start().first(), None | Some(b'{')))
}

/// The keys that are read. Any other is ignored, so a row has no say in its `kind`, `host` or `verified`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    ledger_id: Value,
    turn_id: Value,
    action_id: Value,
    capability_id: Value,
    authorization_decision_id: Value,
    surface: Value,
    time: Value,
    agent: Value,
    summary: Value,
}

/// A row that passed, as `ingested.jsonl` keeps it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Foreign {
    pub ledger_id: String,
    turn_id: String,
    action_id: String,
    capability_id: String,
    authorization_decision_id: String,
    pub surface: String,
    pub time_us: Option<u64>,
    agent: Option<String>,
    summary: Option<String>,
    pub ingested_us: u64,
}

fn text(name: &str, value: Value, bytes_max: usize) -> Result<Option<String>, String> {
    match value {
        Value::Null => Ok(None),
        Value::String(text) if text.len() > bytes_max => Err(format!("`{name}` is longer than {bytes_max} bytes")),
        Value::String(text) => Ok(Some(text).filter(|text| !text.trim().is_empty())),
        Value::Number(number) if !number.is_f64() => Ok(Some(number.to_string())),
        other => Err(format!(
            "`{name}` must be a string or a whole number, not {:.SHOWN_CHARACTERS_MAX$}",
            other.to_string()
        )),
    }
}

fn time_us(value: &Value) -> Result<Option<u64>, String> {
    let instant = value.as_str().and_then(|text| text.parse::<jiff::Timestamp>().ok());
    match instant.and_then(|instant| instant.as_microsecond().try_into().ok()) {
        Some(time_us) if bounded(time_us).0 == time_us => Ok(Some(time_us)),
        _ if value.is_null() || value == "" => Ok(None),
        _ => {
            Err("`time` must be like 2027-01-31T09:30:00Z, with its offset and from 1970 to 2111, or be left out"
                .into())
        }
    }
}

impl Foreign {
    /// The row on a line, or none if it is blank.
    pub fn parse(line: &[u8], now: Time) -> Result<Option<Self>, String> {
        if line.len() > LINE_BYTES_MAX {
            return Err(format!("the line is longer than {LINE_BYTES_MAX} bytes; put each row on a line of its own"));
        }
        let line = str::from_utf8(line).ok().filter(|line| !line.contains('\0'));
        let line = line.ok_or("the line is not UTF-8 text; save the file as UTF-8")?.trim_start_matches('\u{feff}');
        match line.trim().chars().next() {
            None => return Ok(None),
            Some('{') => {}
            Some(_) => return Err("the line is not a JSON object; write one on each line, as `jq -c` does".into()),
        }
        let fields: Fields = serde_json::from_str(line).map_err(|error| {
            let why = error.to_string().replace(" at line 1 column ", " at column ");
            format!("the line is not one whole JSON object: {why}; write one on each line, ended by LF or CRLF")
        })?;
        let Fields { ledger_id, turn_id, action_id, capability_id, authorization_decision_id, surface, .. } = fields;
        let given = [ledger_id, turn_id, action_id, capability_id, authorization_decision_id, surface];
        let (mut ids, mut missing) = (<[String; 6]>::default(), Vec::new());
        for ((name, value), id) in IDS.into_iter().zip(given).zip(&mut ids) {
            match text(name, value, ID_BYTES_MAX)? {
                Some(text) => *id = text,
                None => missing.push(format!("`{name}`")),
            }
        }
        if !missing.is_empty() {
            return Err(format!("the row lacks {}; all six ids are needed", missing.join(", ")));
        }
        let [ledger_id, turn_id, action_id, capability_id, authorization_decision_id, surface] = ids;
        let row = Self {
            ledger_id,
            turn_id,
            action_id,
            capability_id,
            authorization_decision_id,
            surface,
            time_us: time_us(&fields.time)?,
            agent: text("agent", fields.agent, ID_BYTES_MAX)?,
            summary: text("summary", fields.summary, LINE_BYTES_MAX)?,
            ingested_us: now.0,
        };
        row.require_own_names().map(|()| Some(row))
    }

    pub fn require_own_names(&self) -> Result<(), String> {
        let [ledger_id, surface] = [&self.ledger_id, &self.surface].map(|name| name.trim().to_lowercase());
        if surface == SURFACE || ledger_id.strip_prefix(SURFACE).is_some_and(|rest| rest.starts_with(':')) {
            return Err(format!(
                "the surface `{SURFACE}` and ledger ids that start with `{SURFACE}:` are Pawl's own. \
                 For another host's rows, give its logs to `pawl index add`"
            ));
        }
        Ok(())
    }

    pub fn entry(&self) -> Entry {
        let Self { ledger_id, turn_id, action_id, capability_id, authorization_decision_id, surface, .. } =
            self.clone();
        Entry {
            ledger_id,
            turn_id: Some(turn_id),
            action_id: Some(action_id),
            capability_id: Some(capability_id),
            authorization_decision_id,
            surface,
            kind: Kind::Ingested,
            time_us: bounded(self.time_us.unwrap_or(self.ingested_us)),
            agent: self.agent.clone(),
            summary: self.summary.clone(),
            ..Entry::default()
        }
    }

    /// Whether it says what `entry` says. A row with no time fits any.
    pub fn repeats(&self, entry: &Entry) -> bool {
        Self { ingested_us: entry.time_us.0, ..self.clone() }.entry() == *entry
    }
}
