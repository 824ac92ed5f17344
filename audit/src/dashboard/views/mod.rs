//! What the page asks for, as JSON. `page/types.d.ts` has the shapes.

mod agents;
mod burn_down;
mod closings;
mod frames;
mod indexed;
mod query;
mod refusals;
mod search;
mod summary;
mod trace;

pub(super) use query::Query;

use super::board::Board;
use crate::Error;
use serde::Serialize;
use serde_json::{Value, json};

/// The rows of one page.
const ROWS: usize = 50;

/// Why a view cannot be given.
pub(super) enum Trouble {
    BadQuery(String),
    NotFound(String),
    Unreadable(Error),
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::Unreadable(error)
    }
}

type View = Result<Value, Trouble>;

pub(super) fn named(name: &str) -> Option<fn(&Board, &Query) -> View> {
    Some(match name {
        "summary" => summary::summary,
        "agents" => agents::list,
        "agent" => agents::one,
        "frames" => frames::list,
        "frame" => trace::frame,
        "turn" => trace::turn,
        "refusals" => refusals::list,
        "closings" => closings::list,
        "approvals" => |board, query| page(query, &board.waiting()?, |questions| questions),
        _ => return None,
    })
}

/// The page of `all` at the query's `offset`, or the last one if the list has shrunk below that.
fn page<'a, T, Rows: Serialize>(query: &Query, all: &'a [T], show: impl FnOnce(&'a [T]) -> Rows) -> View {
    let last = all.len().saturating_sub(1) / ROWS * ROWS;
    let offset = query.number("offset")?.map_or(0, |offset| offset.min(last as u64) as usize);
    let rows = show(all.get(offset..all.len().min(offset + ROWS)).unwrap_or_default());
    Ok(json!({ "rows": rows, "offset": offset, "limit": ROWS, "total": all.len() }))
}
