//! What stands around every view.

use super::{Query, View};
use crate::dashboard::board::Board;
use crate::dashboard::keepers::Budgets;
use crate::verify::Stamps;
use serde_json::{Value, json};
use std::collections::BTreeSet;

pub fn summary(board: &Board, _: &Query) -> View {
    // Read first, so that a change during the rest is not missed.
    let version = board.version();
    let (budgets, waiting, index) = (board.budgets.get(), board.waiting(), board.indexing.lock().clone());
    let (refusals, refusal_trouble) = {
        let kept = board.refusals.lock();
        (kept.refusals.len(), kept.trouble.clone())
    };
    let troubles = [budgets.as_ref().err(), waiting.as_ref().err(), refusal_trouble.as_ref(), index.trouble()];
    let troubles: BTreeSet<_> = troubles.into_iter().flatten().map(|trouble| &trouble.why).collect();
    let accounts = budgets.as_ref().ok().map(|budgets| &budgets.accounts);
    Ok(json!({
        "version": version,
        "home": board.home.path().to_string_lossy(),
        "running": board.is_running(),
        "law_serial": accounts.map(|accounts| accounts.law().serial),
        "notes": accounts.map_or([].as_slice(), |accounts| &accounts.notes),
        "troubles": troubles,
        "totals": budgets.as_deref().ok().map(totals),
        "waiting": waiting.as_ref().map_or(0, Vec::len),
        "refusals": refusals,
        "index": index,
        "verification": verification(board),
    }))
}

fn totals(budgets: &Budgets) -> Value {
    let in_law = || budgets.all.iter().map(|account| &account.status).filter(|agent| agent.in_law);
    json!({
        "agents": in_law().count(),
        "capacity": in_law().map(|agent| agent.capacity).fold(0, u64::saturating_add),
        "units_left": in_law().map(|agent| agent.units_left).fold(0, u64::saturating_add),
        "actions": budgets.accounts.history.engagement,
        "closings": budgets.closings.len(),
    })
}

fn verification(board: &Board) -> Value {
    #[derive(serde::Serialize)]
    struct Shown<'a, T> {
        #[serde(flatten)]
        verification: &'a T,
        current: bool,
    }
    let (now, verification) = (Stamps::of(&board.home), board.verification.lock());
    let current = verification.is_current(&now);
    // A report counts units in 128 bits, which only JSON's text can always hold.
    let text = serde_json::to_string(&Shown { verification: &*verification, current });
    text.and_then(|text| serde_json::from_str(&text)).unwrap_or_default()
}
