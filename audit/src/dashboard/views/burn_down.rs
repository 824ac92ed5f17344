//! An account's units over its term. Each point is one look-up, however many frames there are.

use super::indexed::Indexed;
use crate::Time;
use crate::status::AgentStatus;
use rusqlite::{OptionalExtension, Result, params};
use serde::Serialize;

const LAST_DEBIT_UP_TO: &str = "SELECT id, term, spent, time_us FROM tool_call_ledger INDEXED BY by_agent
    WHERE log = ? AND agent = ? AND spent IS NOT NULL AND id <= ? ORDER BY id DESC LIMIT 1";
const FIRST_DEBIT_FROM: &str = "SELECT id, term, spent, time_us FROM tool_call_ledger INDEXED BY by_agent
    WHERE log = ? AND agent = ? AND spent IS NOT NULL AND id >= ? ORDER BY id LIMIT 1";

#[derive(Serialize)]
pub struct Point {
    time: Time,
    units_left: u64,
}

#[derive(Clone, Copy)]
struct Debit {
    id: i64,
    term: u32,
    spent: u64,
    time: Time,
}

/// The term's first debit, and the last one before each of `steps` even steps from there to its last.
pub fn burn_down(index: &Indexed<'_>, agent: &AgentStatus, steps: i64) -> Result<Vec<Point>> {
    if !index.is_sorted {
        return Ok(Vec::new());
    }
    let seek = |sql, id: i64| {
        let read =
            |row: &rusqlite::Row<'_>| row.try_into().map(|(id, term, spent, time)| Debit { id, term, spent, time });
        index.connection.prepare_cached(sql)?.query_row(params![index.log, agent.agent, id], read).optional()
    };
    let last = seek(LAST_DEBIT_UP_TO, i64::MAX)?.filter(|last| last.term == agent.term);
    let Some((oldest, last)) = seek(FIRST_DEBIT_FROM, 0)?.zip(last) else { return Ok(Vec::new()) };

    // Terms rise with ids, so halving finds where this one begins.
    let (mut earlier, mut first) = (oldest.id, if oldest.term == agent.term { oldest } else { last });
    while earlier < first.id - 1 {
        let middle = earlier.midpoint(first.id);
        match seek(LAST_DEBIT_UP_TO, middle)? {
            Some(debit) if debit.term == agent.term => first = debit,
            _ => earlier = middle,
        }
    }

    // Ids rise evenly with time.
    let (stride, mut debits) = ((last.id - first.id) / steps, vec![first]);
    for step in 1..steps {
        debits.extend(seek(LAST_DEBIT_UP_TO, first.id + stride * step)?);
    }
    debits.push(last);
    debits.dedup_by_key(|debit| debit.id);
    Ok(debits
        .iter()
        .map(|debit| Point { time: debit.time, units_left: agent.capacity.saturating_sub(debit.spent) })
        .collect())
}
