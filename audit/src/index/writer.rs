//! Putting rows into the index and taking them out, with the tables that follow from them.

use super::row::{Entry, INSERT, Kind, Row, first_id_at, fitting};
use super::scribe::{Change, Ended};
use crate::Time;
use rusqlite::{Connection, Result, ToSql, params, params_from_iter};
use std::collections::HashMap;

/// Kind, agent, domain and outcome.
type Group = (Kind, String, String, String);

/// Writes one log's rows, or ingested ones, inside a transaction. Nothing is whole until [`Writer::finish`].
pub(super) struct Writer<'a> {
    connection: &'a Connection,
    log: Option<i64>,
    /// The last record that counts as verified.
    verified_to: i64,
    last_id: i64,
    totals: HashMap<Group, (i64, i64)>,
    /// Written last, since the search table is slow to take rows between other statements.
    texts: Vec<(i64, Option<String>, Option<String>)>,
}

impl<'a> Writer<'a> {
    /// Its rows will come after `last_id`, whatever their times.
    pub fn new(connection: &'a Connection, log: Option<i64>, verified_to: u64, last_id: i64) -> Self {
        let verified_to = fitting(verified_to).unwrap_or(0);
        Self { connection, log, verified_to, last_id, totals: HashMap::new(), texts: Vec::new() }
    }

    fn execute(&self, sql: &str, values: &[&dyn ToSql]) -> Result<()> {
        self.connection.prepare_cached(sql)?.execute(values).map(drop)
    }

    pub fn apply(&mut self, change: Change) -> Result<()> {
        let log = self.log;
        match change {
            Change::Row(entry) => self.insert_logged(*entry),
            Change::Outcome(ended) => self.end_frame(&ended),
            Change::Interruption => (self.execute("DELETE FROM waiting WHERE log = ?", params![log]))
                .and_then(|()| self.execute("DELETE FROM running WHERE log = ?", params![log])),
            Change::Gap(after) => self.execute("UPDATE logs SET gap = ? WHERE id = ?", params![fitting(after), log]),
            Change::Law { serial, time, digest, source } => self.execute(
                "INSERT OR REPLACE INTO laws VALUES (?, ?, ?, ?, ?)",
                params![log, serial, time, digest, source],
            ),
        }
    }

    fn insert_logged(&mut self, mut entry: Entry) -> Result<()> {
        if matches!(entry.kind, Kind::Ruling | Kind::Lapse) && entry.question.is_some() {
            let key = params![self.log, entry.question];
            self.execute("DELETE FROM waiting WHERE log = ? AND question = ?", key)?;
            let asked = Row::select(self.connection, "+log = ? AND question = ? AND kind = 'question'", key)?.pop();
            if let Some(Row { entry: Entry { turn_id, capability_id, domain, domain_id, .. }, .. }) = asked {
                entry = Entry { turn_id, capability_id, domain, domain_id, ..entry };
            }
        }
        let is_running = entry.kind == Kind::Frame && entry.outcome.is_none();
        let (running, time) = (entry.engagement.filter(|_| is_running), entry.time_us);
        let waiting = entry.expires_us.map(|expires| (entry.question.clone(), expires));
        let (id, log) = (self.insert(entry, time)?, self.log);
        if let Some(engagement) = running {
            self.execute("INSERT OR REPLACE INTO running VALUES (?, ?, ?)", params![log, engagement, id])?;
        }
        waiting.map_or(Ok(()), |(question, expires)| {
            self.execute("INSERT OR REPLACE INTO waiting VALUES (?, ?, ?, ?)", params![log, question, id, expires])
        })
    }

    /// Gives the row's id, which is the first free one from `time` on.
    pub fn insert(&mut self, entry: Entry, time: Time) -> Result<i64> {
        let is_verified = entry.kind != Kind::Refusal && entry.record.is_some_and(|record| record <= self.verified_to);
        let (mut statement, checksum) = (self.connection.prepare_cached(INSERT)?, entry.checksum());
        loop {
            self.last_id = first_id_at(time).max(self.last_id.saturating_add(1));
            let own: [&dyn ToSql; 4] = [&self.last_id, &self.log, &is_verified, &checksum];
            if statement.execute(params_from_iter(own.into_iter().chain(entry.values())))? == 1 {
                break;
            }
            // It fails, unless the row was left out because another has its id.
            let mut taken = self.connection.prepare_cached("SELECT 1 FROM tool_call_ledger WHERE id = ?")?;
            taken.query_row([self.last_id], |_| Ok(()))?;
        }
        self.count(&entry, 1);
        if entry.kind == Kind::Frame {
            self.texts.push((self.last_id, entry.summary, entry.turn_id));
        }
        Ok(self.last_id)
    }

    fn end_frame(&mut self, ended: &Ended) -> Result<()> {
        let key = params![self.log, fitting(ended.logged.engagement)];
        let running = "entry.id = (SELECT id FROM running WHERE log = ? AND engagement = ?)";
        let Some(Row { id, mut entry, .. }) = Row::select(self.connection, running, key)?.pop() else { return Ok(()) };
        self.execute("DELETE FROM running WHERE log = ? AND engagement = ?", key)?;
        self.count(&entry, -1);
        ended.put_into(&mut entry);
        self.count(&entry, 1);
        self.execute(
            "UPDATE tool_call_ledger SET outcome = ?, ended_us = ?, result_bytes = ?, result_digest = ?, checksum = ?
             WHERE id = ?",
            params![entry.outcome, entry.ended_us, entry.result_bytes, entry.result_digest, entry.checksum(), id],
        )
    }

    fn count(&mut self, entry: &Entry, sign: i64) {
        if self.log.is_some() {
            let [agent, domain, outcome] =
                [&entry.agent, &entry.domain, &entry.outcome].map(|text| text.clone().unwrap_or_default());
            let (count, units) = self.totals.entry((entry.kind, agent, domain, outcome)).or_default();
            let debit = entry.spent.and(entry.magnitude).unwrap_or(0);
            (*count, *units) = (*count + sign, units.saturating_add(debit * sign));
        }
    }

    /// Gives the last id that it used.
    pub fn finish(self) -> Result<i64> {
        for ((kind, agent, domain, outcome), (count, units)) in &self.totals {
            self.execute(
                "INSERT INTO totals VALUES (?, ?, ?, ?, ?, ?, ?)
                 ON CONFLICT DO UPDATE
                 SET count = count + excluded.count, units = CAST(units + excluded.units AS INTEGER)",
                params![self.log, kind, agent, domain, outcome, count, units],
            )?;
        }
        if self.totals.values().any(|&(count, _)| count < 0) {
            self.execute("DELETE FROM totals WHERE log = ? AND count = 0", params![self.log])?;
        }
        let mut search =
            self.connection.prepare_cached("INSERT INTO search (rowid, summary, turn_id) VALUES (?, ?, ?)")?;
        for (id, summary, turn) in &self.texts {
            search.execute(params![id, summary, turn])?;
        }
        Ok(self.last_id)
    }
}

/// Takes out all that came from one log.
pub(super) fn forget(connection: &Connection, log: i64) -> Result<()> {
    connection.execute(
        "INSERT INTO search (search, rowid, summary, turn_id)
         SELECT 'delete', id, summary, turn_id FROM tool_call_ledger WHERE +log = ? AND +kind = 'frame' ORDER BY id",
        [log],
    )?;
    for table in ["tool_call_ledger", "segments", "laws", "running", "waiting", "totals"] {
        connection.execute(&format!("DELETE FROM {table} WHERE log = ?"), [log])?;
    }
    connection.execute("DELETE FROM logs WHERE id = ?", [log]).map(drop)
}
