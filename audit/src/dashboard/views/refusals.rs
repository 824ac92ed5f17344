//! Refusals, counted by reason and listed newest first.

use super::{Query, ROWS, View};
use crate::Error;
use crate::dashboard::board::Board;
use crate::refusals::Refusal;
use serde_json::json;
use std::cmp::Reverse;
use std::collections::BTreeMap;

pub fn list(board: &Board, query: &Query) -> View {
    let (before, search) = (query.number("before")?.unwrap_or(u64::MAX), query.search());
    let [agent, domain, reason] = ["agent", "domain", "reason"].map(|name| query.text(name));
    let fits = |wanted: Option<&str>, found: Option<&str>| wanted.is_none() || wanted == found;
    let is_sought = |refusal: &&Refusal| {
        let Refusal { request, reason, .. } = refusal;
        let [by, within, turn] = [&refusal.agent, &refusal.domain, &refusal.turn].map(Option::as_deref);
        let texts = [by, within, turn, Some(request), Some(reason)].map(Option::unwrap_or_default);
        fits(agent, by) && fits(domain, within) && search.is_in(&texts)
    };

    let kept = board.refusals.lock();
    if kept.counted.is_none() {
        return Err(kept.trouble.clone().unwrap_or_else(|| Error::new("the refusal log is still being read")).into());
    }
    let (mut counts, mut matching, mut rows, mut older) = (BTreeMap::<_, u64>::new(), 0, Vec::<&Refusal>::new(), None);
    for refusal in kept.refusals.iter().rev().filter(is_sought) {
        *counts.entry(refusal.reason).or_default() += 1;
        if !fits(reason, Some(refusal.reason)) {
            continue;
        }
        matching += 1;
        if rows.len() == ROWS {
            older = rows.last().map(|last| last.sequence);
        } else if refusal.sequence < before {
            rows.push(refusal);
        }
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| Reverse(count));
    let reasons: Vec<_> = counts.iter().map(|(reason, count)| json!({ "reason": reason, "count": count })).collect();
    Ok(json!({ "rows": rows, "older": older, "matching": matching, "reasons": reasons, "lost": kept.lost() }))
}
