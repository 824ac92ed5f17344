//! The accounts, each with its burn-down.

use super::burn_down::{Point, burn_down};
use super::indexed::{Indexed, ask};
use super::{Query, Trouble, View, page};
use crate::dashboard::board::Board;
use crate::dashboard::keepers::{Account, State};
use crate::status::{AgentStatus, grants};
use serde::Serialize;
use serde_json::json;
use std::cmp::Reverse;

/// Of a burn-down in the list, and by itself.
const SMALL_STEPS: i64 = 48;
const LARGE_STEPS: i64 = 240;

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    status: &'a AgentStatus,
    states: &'a [State],
    burn_down: Vec<Point>,
}

/// The figures need no index, so they are shown whatever becomes of it.
fn shown<'a>(board: &Board, accounts: &[&'a Account], steps: i64) -> Vec<Shown<'a>> {
    let curves = |index: &Indexed<'_>| accounts.iter().map(|own| burn_down(index, &own.status, steps)).collect();
    let mut curves = ask::<Vec<_>>(board, curves).ok().flatten().into_iter().flatten();
    let shown = |own: &&'a Account| Shown {
        status: &own.status,
        states: &own.states,
        burn_down: curves.next().unwrap_or_default(),
    };
    accounts.iter().map(shown).collect()
}

fn share_left(agent: &AgentStatus) -> u128 {
    (u128::from(agent.units_left) << 64) / u128::from(agent.capacity.max(1))
}

/// Those that an operator can still help come first, and those whose term is over come last.
fn urgency(account: &Account) -> impl Ord + use<> {
    let is_over = account.status.sealed || !account.status.in_law;
    (is_over, account.states.is_empty(), account.states.first().copied(), share_left(&account.status))
}

pub fn list(board: &Board, query: &Query) -> View {
    let (budgets, search) = (board.budgets.get()?, query.search());
    let mut found: Vec<_> = budgets.all.iter().filter(|own| search.is_in(&[&own.status.agent])).collect();
    found.sort_by(|a, b| a.status.agent.cmp(&b.status.agent));
    match query.text("order").unwrap_or("attention") {
        "attention" => found.sort_by_cached_key(|own| urgency(own)),
        "left" => found.sort_by_cached_key(|own| share_left(&own.status)),
        "spent" => found.sort_by_cached_key(|own| Reverse(budgets.tally.performed_units(own.number))),
        "name" => {}
        _ => return Err(Trouble::BadQuery("`order` is attention, left, spent or name".into())),
    }
    page(query, &found, |accounts| shown(board, accounts, SMALL_STEPS))
}

pub fn one(board: &Board, query: &Query) -> View {
    let (budgets, name) = (board.budgets.get()?, query.required("name")?);
    let account = budgets.all.iter().find(|own| own.status.agent == name);
    let account = account.ok_or_else(|| Trouble::NotFound("no law has had such an agent".into()))?;
    let domains = grants(budgets.accounts.law(), account.number, &budgets.tally);
    Ok(json!({ "agent": shown(board, &[account], LARGE_STEPS).pop(), "grants": domains }))
}
