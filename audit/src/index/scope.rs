//! Narrowing a trace or an export.

use crate::Time;
use rusqlite::ToSql;

/// A row is in scope if it passes every test that is set.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// The agent's name.
    pub agent: Option<String>,
    /// The name of the log.
    pub host: Option<String>,
    /// At or after.
    pub since: Option<Time>,
    /// Before.
    pub until: Option<Time>,
}

impl Scope {
    pub(super) const CONDITION: &str = "(?1 IS NULL OR agent = ?1) AND (?2 IS NULL OR host = ?2) \
        AND (?3 IS NULL OR time_us >= ?3) AND (?4 IS NULL OR time_us < ?4)";

    /// Whether any test is set.
    pub fn is_narrowed(&self) -> bool {
        self.agent.is_some() || self.host.is_some() || self.since.or(self.until).is_some()
    }

    pub(super) fn values(&self) -> [&dyn ToSql; 4] {
        [&self.agent, &self.host, &self.since, &self.until]
    }
}
