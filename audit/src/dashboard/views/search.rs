//! Finding frames, newest first, in bounded time.
//!
//! Some SQL indexes name candidates, and each candidate is then tested in full.

use super::indexed::Indexed;
use super::query::Search;
use crate::index::search_pattern;
use rusqlite::{Result, ToSql, params};
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

/// After this, a search gives what it has, and says where to go on.
const SEARCH_TIME_MAX: Duration = Duration::from_millis(80);
/// Candidates that are taken at once.
const ROUND_IDS: usize = 1024;
/// Each group costs a look-up in each round. Frames of more groups than this are found sooner by reading them all.
const GROUPS_MAX: usize = 4096;
/// A filter that leaves no more frames than this is quicker than the text index.
const FEW_FRAMES: u64 = 10_000;
/// The least of an effect id that is looked for.
const ID_START_BYTES_MIN: usize = 8;

/// A frame must pass all of it.
pub struct Wanted<'a> {
    pub agent: Option<&'a str>,
    pub domain: Option<&'a str>,
    pub outcome: Option<&'a str>,
    /// Each word is in its summary, turn, agent, domain or outcome, or starts its effect id.
    pub search: Search,
}

pub struct Found {
    pub ids: Vec<i64>,
    /// Where to go on, unless all was searched.
    pub older: Option<i64>,
}

/// The frames of one agent, domain and outcome.
struct Group {
    agent: String,
    domain: String,
    outcome: Option<String>,
    frames: u64,
}

enum Source {
    All,
    Agent(String),
    Group(Group),
    Text(String),
    IdStart(String),
}

impl Source {
    /// Adds its newest ids under `before`, and leaves the newest [`ROUND_IDS`] of all.
    fn add_to(&self, ids: &mut BTreeSet<i64>, index: &Indexed<'_>, before: i64) -> Result<()> {
        let log = &index.log;
        let (from, values): (&str, &[&dyn ToSql]) = match self {
            Self::All => ("tool_call_ledger WHERE", params![]),
            Self::Agent(agent) => (
                "tool_call_ledger INDEXED BY by_agent WHERE log = ? AND agent = ? AND spent IS NOT NULL AND",
                params![log, *agent],
            ),
            Self::Group(group) => (
                "tool_call_ledger INDEXED BY by_party
                 WHERE kind = 'frame' AND log = ? AND agent = ? AND domain = ? AND outcome IS ? AND",
                params![log, group.agent, group.domain, group.outcome],
            ),
            Self::Text(pattern) => ("search WHERE search MATCH ? AND", params![*pattern]),
            Self::IdStart(start) => (
                "tool_call_ledger INDEXED BY by_action WHERE action_id >= ?1 AND action_id < ?1 || '~' AND",
                params![*start],
            ),
        };
        let sql = format!("SELECT rowid FROM {from} rowid < ? ORDER BY rowid DESC");
        let mut statement = index.connection.prepare_cached(&sql)?;
        let mut rows = statement.query(&*[values, params![before]].concat())?;
        while let Some(row) = rows.next()? {
            let id = row.get(0)?;
            if ids.insert(id) && ids.len() > ROUND_IDS && ids.pop_first() == Some(id) {
                break;
            }
        }
        Ok(())
    }
}

fn may_start_id(word: &str) -> bool {
    word.len() >= ID_START_BYTES_MIN && word.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

impl Wanted<'_> {
    /// The groups that pass the filters and have `word` in a name, unless they are too many.
    fn groups(&self, index: &Indexed<'_>, word: &str) -> Result<Option<Vec<Group>>> {
        let mut statement = index.connection.prepare_cached(
            "SELECT agent, domain, nullif(outcome, ''), count FROM totals WHERE log = ? AND kind = 'frame'
             AND agent = coalesce(?, agent) AND domain = coalesce(?, domain) AND outcome = coalesce(?, outcome)
             AND instr(lower(agent || ' ' || domain || ' ' || outcome), ?)",
        )?;
        let groups = statement.query_map(params![index.log, self.agent, self.domain, self.outcome, word], |row| {
            row.try_into().map(|(agent, domain, outcome, frames)| Group { agent, domain, outcome, frames })
        })?;
        let groups = groups.take(GROUPS_MAX + 1).collect::<Result<Vec<_>>>()?;
        Ok(Some(groups).filter(|groups| groups.len() <= GROUPS_MAX))
    }

    /// Sources that between them hold every wanted frame, and as few others as can be told.
    fn sources(&self, index: &Indexed<'_>) -> Result<Vec<Source>> {
        if !index.is_sorted {
            return Ok(vec![Source::All]);
        }
        let is_filtered = self.agent.or(self.domain).or(self.outcome).is_some();
        let groups = if is_filtered { self.groups(index, "")? } else { None };
        let is_few = groups.as_ref().is_some_and(|all| all.iter().map(|group| group.frames).sum::<u64>() <= FEW_FRAMES);
        let by_words = if is_few { None } else { self.sources_by_words(index)? };
        let by_filters = || groups.map(|groups| groups.into_iter().map(Source::Group).collect());
        Ok(by_words
            .or_else(by_filters)
            .unwrap_or_else(|| vec![self.agent.map_or(Source::All, |a| Source::Agent(a.into()))]))
    }

    fn sources_by_words(&self, index: &Indexed<'_>) -> Result<Option<Vec<Source>>> {
        let (mut only_in_text, mut union) = (Vec::new(), None);
        for (word, pattern) in self.search.words.iter().filter_map(|word| Some((word, search_pattern(word)?))) {
            match self.groups(index, word)? {
                Some(groups) if groups.is_empty() && !may_start_id(word) => only_in_text.push(pattern),
                Some(groups) if union.is_none() || may_start_id(word) => {
                    let own = [Some(Source::Text(pattern)), may_start_id(word).then(|| Source::IdStart(word.clone()))];
                    union = Some(groups.into_iter().map(Source::Group).chain(own.into_iter().flatten()).collect());
                }
                _ => {}
            }
        }
        Ok(if only_in_text.is_empty() { union } else { Some(vec![Source::Text(only_in_text.join(" AND "))]) })
    }

    fn holds_for(&self, index: &Indexed<'_>, id: i64) -> Result<bool> {
        let mut statement = index.connection.prepare_cached(
            "SELECT action_id, concat_ws(char(10), summary, turn_id, agent, domain, outcome) FROM tool_call_ledger
             WHERE id = ? AND +log = ? AND +kind = 'frame' AND (?3 IS NULL OR +agent = ?3)
             AND (?4 IS NULL OR +domain = ?4) AND (?5 IS NULL OR +outcome = ?5)",
        )?;
        let mut rows = statement.query(params![id, index.log, self.agent, self.domain, self.outcome])?;
        let Some(row) = rows.next()? else { return Ok(false) };
        let (effect_id, text): (String, String) = row.try_into()?;
        let text = text.to_ascii_lowercase();
        Ok(self
            .search
            .words
            .iter()
            .all(|word| text.contains(word) || (may_start_id(word) && effect_id.starts_with(word))))
    }

    /// Up to `count` frames under the id `before`.
    pub fn find(&self, index: &Indexed<'_>, mut before: i64, count: usize) -> Result<Found> {
        let (start, sources, mut ids) = (Instant::now(), self.sources(index)?, Vec::new());
        loop {
            let mut round = BTreeSet::new();
            sources.iter().try_for_each(|source| source.add_to(&mut round, index, before))?;
            for &id in round.iter().rev() {
                if self.holds_for(index, id)? {
                    if ids.len() == count {
                        return Ok(Found { ids, older: Some(before) });
                    }
                    ids.push(id);
                }
                before = id;
            }
            let is_done = round.len() < ROUND_IDS;
            if is_done || start.elapsed() > SEARCH_TIME_MAX {
                return Ok(Found { ids, older: (!is_done).then_some(before) });
            }
        }
    }
}
