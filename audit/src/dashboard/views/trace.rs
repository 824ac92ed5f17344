//! One frame or one turn, from request to outcome. They are asked for apart, since an agent can name a turn anything.

use super::indexed::{Indexed, ask};
use super::{Query, Trouble, View};
use crate::dashboard::board::Board;
use crate::index::{Row, Scope, Story, trace_here};
use rusqlite::{Result, params};
use serde::Serialize;
use serde_json::{Value, json};

/// The last rows of a turn that are shown. `pawl trace` can show them all.
const STEPS_MAX: u32 = 100;

#[derive(Serialize)]
struct Steps {
    rows: Vec<Row>,
    is_whole: bool,
}

/// What `pawl trace ID` finds of this agent in this turn of this log, and what other tools say of that.
fn steps(index: &Indexed<'_>, id: &str, agent: Option<&str>, turn: Option<&str>) -> Result<Steps> {
    let scope = Scope { agent: agent.map(String::from), ..Scope::default() };
    let (stories, is_whole) = trace_here(index.connection, id, &scope, STEPS_MAX, index.is_running)?;
    let is_meant =
        |story: &Story| story.host.is_none() || (story.agent.as_deref() == agent && story.turn.as_deref() == turn);
    let requests = stories.into_iter().filter(is_meant).flat_map(|story| story.requests);
    Ok(Steps { rows: requests.flat_map(|request| request.rows).collect(), is_whole })
}

fn when_sorted(board: &Board, query: impl FnOnce(&Indexed<'_>) -> Result<Option<Value>>) -> View {
    let answer = ask(board, |index| index.is_sorted.then(|| query(index)).transpose())?.flatten();
    let answer = answer.ok_or_else(|| crate::Error::new("the index is still being built"))?;
    answer.ok_or_else(|| Trouble::NotFound("the index has no such frame".into()))
}

pub fn frame(board: &Board, query: &Query) -> View {
    let effect_id = query.required("id")?;
    when_sorted(board, |index| {
        let condition = "action_id = ? AND +log = ? AND +kind = 'frame'";
        let Some(frame) = Row::select(index.connection, condition, params![effect_id, index.log])?.pop() else {
            return Ok(None);
        };
        let (agent, turn) = (frame.entry.agent.as_deref(), frame.entry.turn_id.as_deref());
        let mut shown = steps(index, turn.unwrap_or(effect_id), agent, turn)?;
        if !shown.rows.contains(&frame) {
            shown = Steps { is_whole: false, ..steps(index, effect_id, agent, turn)? };
        }
        Ok(Some(json!({ "frame": frame, "steps": shown })))
    })
}

pub fn turn(board: &Board, query: &Query) -> View {
    let turn = query.required("id")?;
    when_sorted(board, |index| Ok(Some(json!(steps(index, turn, query.text("agent"), Some(turn))?))))
}
