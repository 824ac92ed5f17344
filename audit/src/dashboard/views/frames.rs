//! The frames, newest first.

use super::indexed::ask;
use super::search::Wanted;
use super::{Query, ROWS, View};
use crate::dashboard::board::Board;
use crate::index::Row;
use serde_json::json;

/// A page that is short and has an `older` is of a search that ran out of time there.
pub fn list(board: &Board, query: &Query) -> View {
    let [agent, domain, outcome] = ["agent", "domain", "outcome"].map(|name| query.text(name));
    let wanted = Wanted { agent, domain, outcome, search: query.search() };
    let before = query.number("before")?.and_then(|before| before.try_into().ok()).unwrap_or(i64::MAX);
    let found = ask(board, |index| {
        let found = wanted.find(index, before, ROWS)?;
        let rows = found.ids.iter().map(|id| Row::select(index.connection, "entry.id = ?", [id]));
        Ok((rows.collect::<Result<Vec<_>, _>>()?.concat(), found.older))
    });
    let (rows, older) = found?.unwrap_or_default();
    // An id has more digits than JavaScript's numbers hold.
    Ok(json!({ "rows": rows, "limit": ROWS, "older": older.map(|id| id.to_string()) }))
}
