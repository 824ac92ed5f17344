//! Sorting rows into requests, and requests into turns. No I/O.

use super::row::{Kind, Row};
use pawl_abi::bounds::HOLD_TIME_MAX;
use pawl_abi::{Act, Cause, Reason};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// What one agent did on one host in one turn, or what other tools say of it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Story {
    /// None for ingested rows.
    pub host: Option<String>,
    /// None for an unknown caller, or a ruling on every agent.
    pub agent: Option<String>,
    /// The `Pawl-Turn` header.
    pub turn: Option<String>,
    /// By when each began.
    pub requests: Vec<Request>,
}

/// One request, from its question, if it had one, to its outcome.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Request {
    /// How far it got.
    pub state: State,
    /// In order. There is at least one.
    pub rows: Vec<Row>,
}

/// How far a request got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// A frame was emitted.
    Authorized,
    /// It was IMPOSSIBLE.
    Refused,
    /// It was debited, and a crash kept it from being performed.
    Forfeited,
    /// The actuator would not perform it.
    Mismatched,
    /// An operator has yet to answer.
    Waiting,
    /// An operator approved it, and no verdict is on record.
    Approved,
    /// Its question ended with no answer, and no verdict is on record.
    Unanswered,
    /// No request, but a pause, a resumption, a check-in or a revocation.
    Ruling,
    /// Another tool's word.
    Ingested,
}

fn outcome(rows: &[Row], kind: Kind) -> Option<&str> {
    rows.iter().find(|row| row.entry.kind == kind)?.entry.outcome.as_deref()
}

fn state(rows: &[Row], waiting: &BTreeSet<i64>) -> State {
    let has = |kind| rows.iter().any(|row| row.entry.kind == kind);
    match outcome(rows, Kind::Ruling) {
        _ if has(Kind::Frame) => State::Authorized,
        _ if has(Kind::Refusal) => State::Refused,
        _ if has(Kind::Forfeit) => State::Forfeited,
        _ if has(Kind::Mismatch) => State::Mismatched,
        _ if has(Kind::Ingested) => State::Ingested,
        Some(act) if act == Act::Approve.name() => State::Approved,
        Some(act) if act == Act::Deny.name() => State::Refused,
        Some(_) => State::Ruling,
        None if rows.iter().any(|row| waiting.contains(&row.id)) => State::Waiting,
        None => State::Unanswered,
    }
}

/// How long after or before its answer `verdict` came, if it can be what became of the question in `rows`.
///
/// Neither a refusal nor a forfeit names a question, so it is known by its request, its reason and its time.
fn distance_us(rows: &[Row], verdict: &Row) -> Option<u64> {
    let (asked, ended) = (rows.first().filter(|row| row.entry.kind == Kind::Question)?, rows.last()?);
    let (question, entry) = (&asked.entry, &verdict.entry);
    let is_same = (asked.log, &question.agent, question.digest) == (verdict.log, &entry.agent, entry.digest)
        && (entry.kind == Kind::Forfeit || question.turn_id == entry.turn_id)
        && entry.time_us >= question.time_us;
    let distance_us = entry.time_us.0.abs_diff(ended.entry.time_us.0);
    let is_late = ended.entry.kind == Kind::Lapse
        && entry.outcome.as_deref() == Some(Reason::Revoked.name())
        && u128::from(distance_us) >= HOLD_TIME_MAX.as_micros();
    (is_same && may_lead_to(ended, entry.outcome.as_deref()) && !is_late).then_some(distance_us)
}

/// Whether a question whose last row is `ended` can have been refused for `reason` or, with none, forfeited.
pub(super) fn may_lead_to(ended: &Row, reason: Option<&str>) -> bool {
    let is_for = |known: Reason| reason == Some(known.name());
    match (ended.entry.kind, ended.entry.outcome.as_deref()) {
        (Kind::Ruling, Some(act)) if act == Act::Deny.name() => is_for(Reason::Denied),
        (Kind::Ruling, Some(_)) => !is_for(Reason::Denied),
        (Kind::Lapse, Some(cause)) if cause == Cause::TimedOut.name() => is_for(Reason::Unapproved),
        (Kind::Lapse, Some(_)) => is_for(Reason::Revoked),
        _ => false,
    }
}

/// The stories of the requests that have a row in `wanted`. `rows` are in order, and `waiting` are open questions.
pub(super) fn tell(rows: Vec<Row>, wanted: &BTreeSet<i64>, waiting: &BTreeSet<i64>) -> Vec<Story> {
    let (mut questions, mut requests) = (BTreeMap::<_, Vec<Row>>::new(), Vec::new());
    let mut verdicts = BTreeMap::<_, Vec<Row>>::new();
    for row in rows {
        match (row.entry.question.clone(), row.entry.kind) {
            (Some(question), _) => questions.entry((row.log, question)).or_default().push(row),
            (None, Kind::Refusal | Kind::Forfeit) => verdicts.entry(row.entry.digest).or_default().push(row),
            (None, _) => requests.push(vec![row]),
        }
    }
    let mut questions = Vec::from_iter(questions.into_values());
    for (digest, verdicts) in verdicts {
        requests.extend(pair(
            questions.iter_mut().filter(|rows| rows.iter().any(|row| row.entry.digest == digest)),
            verdicts,
        ));
    }
    requests.extend(questions);
    requests.retain(|rows| rows.iter().any(|row| wanted.contains(&row.id)));
    // An ingested row lies in the table by when it was ingested.
    let begun = |row: &Row| if row.log.is_some() { row.id } else { super::first_id_at(row.entry.time_us) };
    requests.sort_by_key(|rows| rows.first().map(|row| (begun(row), row.id)));

    let mut stories = Vec::<Story>::new();
    for rows in requests {
        let Some(first) = rows.first() else { continue };
        let turn = rows.iter().find_map(|row| row.entry.turn_id.clone());
        let (host, agent) = (first.host.clone(), first.entry.agent.clone());
        let request = Request { state: state(&rows, waiting), rows };
        match stories.iter_mut().find(|story| (&story.host, &story.agent, &story.turn) == (&host, &agent, &turn)) {
            Some(story) => story.requests.push(request),
            None => stories.push(Story { host, agent, turn, requests: vec![request] }),
        }
    }
    stories
}

/// Gives each question the verdict nearest to its answer, nearest pairs first. The others are requests alone.
fn pair<'a>(questions: impl Iterator<Item = &'a mut Vec<Row>>, verdicts: Vec<Row>) -> impl Iterator<Item = Vec<Row>> {
    let (mut questions, mut pairs) = (Vec::from_iter(questions.map(Some)), Vec::new());
    for (question, rows) in questions.iter().flatten().enumerate() {
        let near = verdicts.iter().enumerate().filter_map(|(at, row)| Some((distance_us(rows, row)?, question, at)));
        pairs.extend(near);
    }
    pairs.sort_unstable();
    let mut verdicts = Vec::from_iter(verdicts.into_iter().map(Some));
    for (_, question, at) in pairs {
        if let Some(verdict) = verdicts.get_mut(at).filter(|verdict| verdict.is_some())
            && let Some(rows) = questions.get_mut(question).and_then(Option::take)
        {
            rows.extend(verdict.take());
        }
    }
    verdicts.into_iter().flatten().map(|row| vec![row])
}
