//! The grants that agents have lost.

use super::{Query, View, page};
use crate::dashboard::board::Board;
use serde_json::json;

pub fn list(board: &Board, query: &Query) -> View {
    let (budgets, search) = (board.budgets.get()?, query.search());
    let law = budgets.accounts.law();
    let domain = |id| law.domain_name(id).unwrap_or_default();
    let named = budgets
        .closings
        .iter()
        .map(|closed| ([law.agent_name(closed.agent), domain(closed.domain_id), domain(closed.by)], closed.law_serial));
    let found: Vec<_> = named.filter(|(names, _)| search.is_in(names)).collect();
    page(query, &found, |shown| {
        let row = |&([agent, domain, by], serial): &([&str; 3], u32)| json!({ "agent": agent, "domain": domain, "closed_by": by, "law_serial": serial });
        shown.iter().map(row).collect::<Vec<_>>()
    })
}
