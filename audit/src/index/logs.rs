//! What the index knows of each log as a whole.

use super::row::Kind;
use rusqlite::{Connection, Result};
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;

/// One host's logs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Log {
    /// What the column `log` holds in other tables. It changes when the log is indexed anew.
    #[serde(skip)]
    pub id: i64,
    /// `local`, or the name that it was added under.
    pub host: String,
    /// Its public key, in hex, once any of it has been read.
    pub deployment: Option<String>,
    /// The number of the last record that was indexed.
    pub records: u64,
    /// Of the last that a good signature covers.
    pub signed_records: u64,
    /// If `pawl repair` began it, the last action of the log before.
    pub gap: Option<u64>,
    /// Why it does not verify. None of its rows is then verified.
    pub fault: Option<String>,
    /// What of the frame log is not in the index, and why.
    pub warning: Option<String>,
    /// The same of the refusal log.
    pub refusals_warning: Option<String>,
    /// The last record that was once indexed, if the log has since been cut or replaced and no longer has it.
    pub lost_record: Option<u64>,
}

/// How the warning of a log that cannot be read begins.
pub(super) const UNREAD: &str = "the index may lack later records";

impl Log {
    /// Whether it could be read, verifies, and still has all that was indexed.
    pub fn is_sound(&self) -> bool {
        self.fault.is_none()
            && self.lost_record.is_none()
            && !self.warning.as_ref().is_some_and(|warning| warning.starts_with(UNREAD))
    }
}

/// A log on which no answer can rest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Unsound {
    /// Whose it is.
    pub host: String,
    /// The number of the last record that was indexed.
    pub records: u64,
}

impl fmt::Display for Unsound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (host, next) = (&self.host, self.records.saturating_add(1));
        write!(f, "{host}: this answer cannot be relied on, and any rows from record {next} on are missing")
    }
}

/// The logs that are not [sound](Log::is_sound).
pub(super) fn unsound(connection: &Connection) -> Result<Vec<Unsound>> {
    let failing = logs(connection)?.into_iter().filter(|log| !log.is_sound());
    Ok(failing.map(|Log { host, records, .. }| Unsound { host, records }).collect())
}

/// Every log, by host.
pub fn logs(connection: &Connection) -> Result<Vec<Log>> {
    let mut statement = connection.prepare_cached(
        "SELECT id, host, deployment, records, signed_records, gap, fault, warning, refusals_warning, lost_record
         FROM logs ORDER BY host",
    )?;
    let logs = statement.query_map([], |row| {
        let (id, host, deployment, records, signed_records, gap, fault, warning, refusals_warning, lost_record) =
            row.try_into()?;
        Ok(Log { id, host, deployment, records, signed_records, gap, fault, warning, refusals_warning, lost_record })
    });
    logs?.collect()
}

/// How many rows of each kind a log has, or with no log how many were ingested. A kind with none is left out.
pub fn count_rows(connection: &Connection, log: Option<i64>) -> Result<BTreeMap<&'static str, u64>> {
    // `totals` goes on counting refusals that have left the ring.
    let mut statement = connection.prepare_cached(
        "SELECT kind, sum(count) FROM totals WHERE log = ?1 AND kind <> 'refusal' GROUP BY kind
         UNION ALL SELECT 'refusal', count(*) FROM tool_call_ledger WHERE kind = 'refusal' AND log = ?1
         UNION ALL SELECT 'ingested', count(*) FROM tool_call_ledger WHERE kind = 'ingested' AND ?1 IS NULL",
    )?;
    let counts = statement.query_map([log], |row| Ok((row.get::<_, Kind>(0)?.name(), row.get(1)?)))?;
    counts.filter(|count| !matches!(count, Ok((_, 0)))).collect()
}

/// What a reader of any answer should know: which logs do not verify, and what the index lacks.
pub fn warnings(connection: &Connection) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for Log { host, gap, fault, warning, refusals_warning, lost_record, .. } in logs(connection)? {
        let gap =
            gap.map(|last| format!("`pawl repair` began this log after action {last}, so the index lacks all before"));
        let fault = fault.map(|fault| format!("the log does not verify: {fault}"));
        let lost = lost_record.map(|record| {
            format!(
                "the log no longer has record {record} as it was indexed, so it was cut or replaced; \
                 put the longer log back, or accept this one with `pawl index rebuild`"
            )
        });
        warnings.extend(
            [fault, lost, gap, warning, refusals_warning].into_iter().flatten().map(|text| format!("{host}: {text}")),
        );
    }
    warnings.extend(connection.query_row("SELECT warning FROM ingested", [], |row| row.get::<_, Option<String>>(0))?);
    Ok(warnings)
}

/// The log of `host`, which is begun if the index has none.
pub(super) fn of_host(store: &super::Store, host: &str) -> std::result::Result<Log, super::Fault> {
    loop {
        if let Some(log) = logs(&store.connection)?.into_iter().find(|log| log.host == host) {
            return Ok(log);
        }
        store.write(|connection| Ok(connection.execute("INSERT INTO logs (host) VALUES (?)", [host])?))?;
    }
}
