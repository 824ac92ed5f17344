//! Asking the index about this home's own log.

use crate::Error;
use crate::dashboard::board::Board;
use crate::dashboard::keepers::Indexing;
use crate::index::{LOCAL, read};
use rusqlite::Connection;

/// The index as it stands at one moment.
pub struct Indexed<'a> {
    pub connection: &'a Connection,
    pub log: i64,
    /// A new index gets its SQL indexes last. Until then, only the table's own order and the text search are quick.
    pub is_sorted: bool,
    /// Whether the pipeline runs.
    pub is_running: bool,
}

/// Gives nothing if an index that is being built cannot answer yet.
pub fn ask<T>(board: &Board, query: impl FnOnce(&Indexed<'_>) -> rusqlite::Result<T>) -> Result<Option<T>, Error> {
    let is_building = || matches!(*board.indexing.lock(), Indexing::Building { .. });
    let was_building = is_building();
    let answer = read(&board.index).and_then(|mut connection| {
        let ask = || {
            let connection = &*connection.transaction()?;
            let log = connection.query_row("SELECT id FROM logs WHERE host = ?", [LOCAL], |row| row.get(0))?;
            let is_sorted = connection.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'by_agent'")?.exists([])?;
            query(&Indexed { connection, log, is_sorted, is_running: board.is_running() })
        };
        ask()
            .map_err(|why| Error::new(format!("cannot read the index: {why}. If that lasts, run `pawl index rebuild`")))
    });
    match answer {
        Err(_) if was_building || is_building() => Ok(None),
        // Its keeper makes a lost or damaged index again.
        answer => answer.map(Some).inspect_err(|_| board.ring()),
    }
}
