//! Finding every row that belongs with an id.

use super::logs::{Unsound, unsound, warnings};
use super::row::{Kind, Row};
use super::scope::Scope;
use super::sources::LOCAL;
use super::story::{Story, may_lead_to, tell};
use crate::Time;
use crate::time::still_waits;
use pawl_abi::bounds::QUESTION_TIME_MAX;
use rusqlite::{Connection, OptionalExtension, Result, params, params_from_iter};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// A shorter start of an id is more likely a slip.
const PREFIX_CHARACTERS_MIN: usize = 4;
const CANDIDATES_MAX: usize = 10;
/// However few rows are asked for, this many may be shown for sharing an action id with one row.
const ECHO_LIMIT_MIN: u32 = 16;
/// Verdicts that each question brings from each side of its answer, beyond those that like questions brought.
const NEAR_VERDICTS_MAX: usize = 2;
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

/// The ids that Pawl makes itself, which no agent or other tool can choose.
pub(super) const OWN_KEYS: [(&str, &str); 3] =
    [("action_id", "+kind = 'frame'"), ("ledger_id", "+kind <> 'ingested'"), ("question", "true")];

/// What is on record of one id.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Trace {
    /// In full, if it was given by its start.
    pub id: String,
    /// One of Pawl's own ids that starts as was asked, and is shown as well as `id`.
    pub also: Option<String>,
    /// One for each host, agent and turn, by when each began. Empty if nothing was found.
    pub stories: Vec<Story>,
    /// False if earlier rows were left out.
    pub complete: bool,
    /// If several ids start so, the first few.
    pub candidates: Vec<String>,
    /// Which logs do not verify, and what the index lacks.
    pub warnings: Vec<String>,
    /// The logs on which no answer can rest.
    pub unsound: Vec<Unsound>,
}

/// Traces a turn, an effect, a question or a ledger id, or the start of one, through its last `count` rows.
///
/// `is_running` says whether the local pipeline runs.
pub fn trace(connection: &Connection, id: &str, scope: &Scope, count: u32, is_running: bool) -> Result<Trace> {
    let mut named = starting_with(connection, &KEYS, id)?;
    if named.is_empty() {
        named = starting_with(connection, &KEYS, &as_logged(id))?;
    }
    // Sought apart and listed first, so that no turn can hide an effect by taking the start of its id.
    let mut candidates = starting_with(connection, &OWN_KEYS, &as_logged(id))?;
    let (id, also) = if named.len() == 1 {
        let id = named.remove(0);
        candidates.retain(|own| *own != id);
        (id, if candidates.len() == 1 { candidates.pop() } else { None })
    } else {
        named.retain(|other| !candidates.contains(other));
        candidates.extend(named);
        candidates.truncate(CANDIDATES_MAX);
        (id.to_owned(), None)
    };
    let ids = Vec::from_iter([id.as_str()].into_iter().chain(also.as_deref()));
    let (stories, complete) = gather(connection, &ids, (scope, "true"), count, is_running)?;
    Ok(Trace {
        id,
        also,
        stories,
        complete,
        candidates,
        warnings: warnings(connection)?,
        unsound: unsound(connection)?,
    })
}

/// The stories of exactly `id` in the local log and from other tools, and whether they are complete.
pub(crate) fn trace_here(
    connection: &Connection,
    id: &str,
    scope: &Scope,
    count: u32,
    is_running: bool,
) -> Result<(Vec<Story>, bool)> {
    gather(connection, &[id], (scope, &format!("coalesce(host, '{LOCAL}') = '{LOCAL}'")), count, is_running)
}

/// Starts from the rows that are in `scope` and meet the SQL condition `only`.
fn gather(
    connection: &Connection,
    ids: &[&str],
    (scope, only): (&Scope, &str),
    count: u32,
    is_running: bool,
) -> Result<(Vec<Story>, bool)> {
    let (mut rows, mut complete) = (BTreeMap::new(), true);
    // Each column has its own limit, so that no agent can bury an effect under a turn of the same name.
    for (id, key) in ids.iter().flat_map(|id| KEYS.map(|key| (id, key))) {
        let own = params![id, i64::from(count) + 1];
        let values = scope.values().into_iter().chain(own.iter().copied());
        let found = Row::select(connection, &format!("{only} AND {}", exactly(key)), params_from_iter(values))?;
        complete &= add_first(&mut rows, found, count);
    }
    complete &= add_echoes(connection, &mut rows, count.max(ECHO_LIMIT_MIN))?;
    let wanted = rows.keys().copied().collect();
    add_oversight(connection, &mut rows)?;
    Ok((tell(rows.into_values().collect(), &wanted, &waiting(connection, is_running)?), complete))
}

/// Says whether the first `count` were all.
fn add_first(rows: &mut BTreeMap<i64, Row>, found: Vec<Row>, count: u32) -> bool {
    let is_all = found.len() <= count as usize;
    rows.extend(found.into_iter().take(count as usize).map(|row| (row.id, row)));
    is_all
}

/// The rows of open questions. A copy does not tell whether its host's pipeline runs, so that is assumed.
fn waiting(connection: &Connection, is_running: bool) -> Result<BTreeSet<i64>> {
    let (sql, now) = ("SELECT waiting.id, expires_us, host <> ? FROM waiting JOIN logs ON logs.id = log", Time::now());
    let mut statement = connection.prepare_cached(sql)?;
    let open = statement.query_map([LOCAL], |row| {
        let (id, expires, is_copy): (i64, Time, bool) = row.try_into()?;
        Ok(still_waits(expires, now, is_running || is_copy).then_some(id))
    })?;
    open.filter_map(Result::transpose).collect()
}

/// A UUID may have been copied in capitals, without its dashes or with a space.
fn as_logged(id: &str) -> String {
    uuid::Uuid::try_parse(id.trim()).map_or_else(|_| id.trim().to_lowercase(), |uuid| uuid.to_string())
}

pub(super) fn exactly((column, condition): (&str, &str)) -> String {
    format!("{} AND {column} = ?5 AND {condition} ORDER BY entry.id DESC LIMIT ?6", Scope::CONDITION)
}

pub(super) fn least((column, condition): (&str, &str), comparison: &str) -> String {
    let range = format!("{column} {comparison} ?1 AND {column} < ?2");
    format!("SELECT {column} FROM tool_call_ledger WHERE {range} AND {condition} ORDER BY 1 LIMIT 1")
}

/// Just `start`, if that is an id. Otherwise the first few that begin with it.
fn starting_with(connection: &Connection, keys: &[(&str, &str)], start: &str) -> Result<Vec<String>> {
    let (mut found, end) = (BTreeSet::new(), format!("{start}{}", char::MAX));
    for &key in keys {
        let (mut from, mut comparison) = (start.to_owned(), ">=");
        for _ in 0..CANDIDATES_MAX {
            let next = connection.prepare_cached(&least(key, comparison))?.query_row([&from, &end], |row| row.get(0));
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

/// Adds what other tools say of these frames, and the frames that these ingested rows name. Says if that was all.
fn add_echoes(connection: &Connection, rows: &mut BTreeMap<i64, Row>, limit: u32) -> Result<bool> {
    let named = rows.values().filter_map(|row| Some((row.entry.action_id.clone()?, row.entry.kind == Kind::Frame)));
    let mut is_all = true;
    for (action, is_frame) in BTreeSet::from_iter(named) {
        let other = if is_frame { Kind::Ingested } else { Kind::Frame };
        let condition = "action_id = ? AND +kind = ? ORDER BY entry.id DESC LIMIT ?";
        is_all &=
            add_first(rows, Row::select(connection, condition, params![action, other, i64::from(limit) + 1])?, limit);
    }
    Ok(is_all)
}

pub(super) const ASKED: &str = "kind = 'question' AND digest = ? AND entry.id BETWEEN ? AND ? AND +log = ?";
const SAME_REQUEST: &str = "FROM tool_call_ledger INDEXED BY by_request
    WHERE kind IN ('refusal', 'forfeit') AND digest = ?1 AND log = ?2 AND agent IS ?3 AND turn_id IS ?4";

pub(super) fn next_reason() -> String {
    format!("SELECT outcome {SAME_REQUEST} AND outcome > ?5 ORDER BY outcome LIMIT 1")
}

pub(super) fn verdicts(order: &str) -> String {
    format!("SELECT id {SAME_REQUEST} AND outcome IS ?5 AND id BETWEEN ?6 AND ?7 ORDER BY id {order} LIMIT ?8")
}

fn reach() -> i64 {
    super::first_id_at(Time(REACH_US))
}

/// Adds to `near` the ids of the few verdicts that fit a question and lie nearest to its last row, `ended`.
fn seek_verdicts(connection: &Connection, asked: &Row, ended: &Row, near: &mut BTreeSet<i64>) -> Result<()> {
    let (log, question) = (asked.log, &asked.entry);
    // A forfeit has neither a turn nor a reason.
    let (mut kinds, mut last) = (vec![(None, None)], String::new());
    let mut reasons = connection.prepare_cached(&next_reason())?;
    let turn = question.turn_id.as_deref();
    while let Some(reason) =
        reasons.query_row(params![question.digest, log, question.agent, turn, last], |row| row.get(0)).optional()?
    {
        last = reason;
        kinds.push((turn, Some(last.clone())));
    }
    let before = ("DESC", super::first_id_at(question.time_us), ended.id);
    let after = ("ASC", ended.id, ended.id.saturating_add(reach()));
    for (turn, reason) in kinds.iter().filter(|(_, reason)| may_lead_to(ended, reason.as_deref())) {
        for (order, from, to) in [before, after] {
            // Like questions that end together need a verdict each, so those that were found already do not count.
            let limit = (near.len() + NEAR_VERDICTS_MAX) as u64;
            let values = params![question.digest, log, question.agent, turn, reason, from, to, limit];
            let mut statement = connection.prepare_cached(&verdicts(order))?;
            let found = statement.query_map(values, |row| row.get(0))?;
            let new = found.filter(|id| !id.as_ref().is_ok_and(|id| near.contains(id))).take(NEAR_VERDICTS_MAX);
            let new: Vec<i64> = new.collect::<Result<_>>()?;
            near.extend(new);
        }
    }
    Ok(())
}

/// Adds the rows of each question that is named or could be a verdict's, and the verdicts that could be theirs.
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
    for ((log, digest), (first, last)) in spans {
        let values = params![digest, first.saturating_sub(reach()), last.saturating_add(reach()), log];
        rows.extend(Row::select(connection, ASKED, values)?.into_iter().map(|row| (row.id, row)));
    }
    add_questions(rows)?;

    let (mut questions, mut near) = (BTreeMap::new(), BTreeSet::new());
    for row in rows.values().filter(|row| row.entry.question.is_some()) {
        questions.entry((row.log, &row.entry.question)).or_insert((row, row)).1 = row;
    }
    questions.into_values().try_for_each(|(asked, ended)| seek_verdicts(connection, asked, ended, &mut near))?;
    for id in near {
        rows.extend(Row::select(connection, "entry.id = ?", [id])?.pop().map(|row| (id, row)));
    }
    Ok(())
}
