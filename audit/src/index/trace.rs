//! Finding every row that belongs with an id.

use super::logs::warnings;
use super::row::{Kind, Row};
use super::scope::Scope;
use super::story::{Story, tell};
use crate::Time;
use pawl_abi::bounds::QUESTION_TIME_MAX;
use rusqlite::{Connection, OptionalExtension, Result, params, params_from_iter};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// A shorter start of an id is more likely a slip.
const PREFIX_CHARACTERS_MIN: usize = 4;
const CANDIDATES_MAX: usize = 10;
/// Rows that are shown for sharing an action id with one row.
const ECHOES_MAX: u32 = 16;
/// How far from a question its refusal is looked for. A batch's verdicts wait for its other questions.
const REACH_US: u64 = 2 * QUESTION_TIME_MAX.as_micros() as u64;

/// The columns in which an id is looked for, each with the condition of its index.
pub(super) const KEYS: [(&str, &str); 5] = [
    ("action_id", "true"),
    ("ledger_id", "true"),
    ("question", "true"),
    ("turn_id", "true"),
    ("authorization_decision_id", "kind = 'ingested'"),
];

/// What is on record of one id.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Trace {
    /// In full, if it was given by its start.
    pub id: String,
    /// One for each host, agent and turn, by when each began. Empty if nothing was found.
    pub stories: Vec<Story>,
    /// False if earlier rows were left out.
    pub complete: bool,
    /// If several ids start so, the first few.
    pub candidates: Vec<String>,
    /// Which logs do not verify, and what the index lacks.
    pub warnings: Vec<String>,
}

/// Traces a turn, an effect, a question or a ledger id, or the start of one, through its last `count` rows.
pub fn trace(connection: &Connection, id: &str, scope: &Scope, count: u32) -> Result<Trace> {
    let mut candidates = starting_with(connection, id)?;
    if candidates.is_empty() {
        candidates = starting_with(connection, &as_logged(id))?;
    }
    let id = if candidates.len() == 1 { candidates.remove(0) } else { id.to_owned() };

    let (mut rows, mut complete) = (BTreeMap::new(), true);
    // Each column has its own limit, so that no agent can bury an effect under a turn of the same name.
    for key in KEYS {
        let own = params![id, i64::from(count) + 1];
        let values = scope.values().into_iter().chain(own.iter().copied());
        let mut found = Row::select(connection, &exactly(key), params_from_iter(values))?;
        complete &= found.len() <= count as usize;
        found.truncate(count as usize);
        rows.extend(found.into_iter().map(|row| (row.id, row)));
    }
    let wanted: BTreeSet<i64> = rows.keys().copied().collect();
    let echoes = echoes(connection, &rows)?;
    let wanted = wanted.into_iter().chain(echoes.iter().map(|row| row.id)).collect();
    rows.extend(echoes.into_iter().map(|row| (row.id, row)));
    add_oversight(connection, &mut rows)?;

    let mut waiting = connection.prepare_cached("SELECT id FROM waiting WHERE expires_us > ?")?;
    let waiting = waiting.query_map([Time(pawl_stage::now_us())], |row| row.get(0))?.collect::<Result<_>>()?;
    let stories = tell(rows.into_values().collect(), &wanted, &waiting);
    Ok(Trace { id, stories, complete, candidates, warnings: warnings(connection)? })
}

/// A UUID may have been copied in capitals, without its dashes or with a space.
fn as_logged(id: &str) -> String {
    uuid::Uuid::try_parse(id.trim()).map_or_else(|_| id.trim().to_lowercase(), |uuid| uuid.to_string())
}

pub(super) fn exactly((column, condition): (&str, &str)) -> String {
    format!("{} AND {column} = ?5 AND {condition} ORDER BY entry.id DESC LIMIT ?6", Scope::CONDITION)
}

pub(super) fn least((column, condition): (&str, &str), comparison: &str) -> String {
    format!("SELECT {column} FROM tool_call_ledger WHERE {column} {comparison} ? AND {condition} ORDER BY 1 LIMIT 1")
}

/// Just `start`, if that is an id. Otherwise the first few that begin with it.
fn starting_with(connection: &Connection, start: &str) -> Result<Vec<String>> {
    let mut found = BTreeSet::new();
    for key in KEYS {
        let (mut from, mut comparison) = (start.to_owned(), ">=");
        for _ in 0..CANDIDATES_MAX {
            let next = connection.prepare_cached(&least(key, comparison))?.query_row([&from], |row| row.get(0));
            let Some(next) = next.optional()?.filter(|next: &String| next.starts_with(start)) else { break };
            if next == start {
                return Ok(vec![next]);
            }
            found.insert(next.clone());
            (from, comparison) = (next, ">");
        }
    }
    let is_long_enough = start.chars().count() >= PREFIX_CHARACTERS_MIN;
    Ok(found.into_iter().take(if is_long_enough { CANDIDATES_MAX } else { 0 }).collect())
}

/// What other tools say of these frames, and the frames that these ingested rows name.
fn echoes(connection: &Connection, rows: &BTreeMap<i64, Row>) -> Result<Vec<Row>> {
    let mut echoes = Vec::new();
    for Row { entry, .. } in rows.values().filter(|row| row.entry.action_id.is_some()) {
        let other = if entry.kind == Kind::Frame { Kind::Ingested } else { Kind::Frame };
        let condition = "action_id = ? AND +kind = ? ORDER BY entry.id LIMIT ?";
        echoes.extend(Row::select(connection, condition, params![entry.action_id, other, ECHOES_MAX])?);
    }
    Ok(echoes)
}

pub(super) const ASKED: &str =
    "SELECT 1 FROM tool_call_ledger WHERE kind = 'question' AND digest = ? AND id BETWEEN ? AND ? AND +log = ?";
pub(super) const SAME_REQUEST: &str =
    "kind IN ('question', 'refusal', 'forfeit') AND digest = ? AND entry.id BETWEEN ? AND ? AND +log = ?";

/// Adds the rows of each question that is named, and all that could be a question's verdict or a verdict's question.
fn add_oversight(connection: &Connection, rows: &mut BTreeMap<i64, Row>) -> Result<()> {
    let mut seen = BTreeSet::new();
    let mut add_questions = |rows: &mut BTreeMap<i64, Row>| {
        let named: Vec<_> = rows.values().filter_map(|row| Some((row.log?, row.entry.question.clone()?))).collect();
        for (log, question) in named.into_iter().filter(|named| seen.insert(named.clone())) {
            let found = Row::select(connection, "question = ? AND +log = ?", params![question, log])?;
            rows.extend(found.into_iter().map(|row| (row.id, row)));
        }
        Ok::<_, rusqlite::Error>(())
    };
    add_questions(rows)?;

    let mut spans = BTreeMap::new();
    for row in rows.values().filter(|row| matches!(row.entry.kind, Kind::Question | Kind::Refusal | Kind::Forfeit)) {
        let (first, last) = spans.entry((row.log, row.entry.digest)).or_insert((row.id, row.id));
        (*first, *last) = (row.id.min(*first), row.id.max(*last));
    }
    let reach = super::first_id_at(Time(REACH_US));
    for ((log, digest), (first, last)) in spans {
        let values = params![digest, first.saturating_sub(reach), last.saturating_add(reach), log];
        // Most refusals had no question, and an agent in a loop makes many that are alike.
        if connection.prepare_cached(ASKED)?.exists(values)? {
            rows.extend(Row::select(connection, SAME_REQUEST, values)?.into_iter().map(|row| (row.id, row)));
        }
    }
    add_questions(rows)
}
