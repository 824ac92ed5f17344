//! `/metrics`, in Prometheus's text format. What is not known is left out, never guessed.

use super::board::Board;
use super::keepers::{Budgets, Indexing, State, Verdict};
use crate::status::AgentStatus;
use crate::verify::Stamps;
use pawl_abi::Reason;
use std::fmt::{Display, Write};

pub(super) const MEDIA_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

type Figure = fn(&AgentStatus) -> Option<u64>;

const OF_EACH_AGENT: [(&str, &str, Figure); 9] = [
    ("agent_term", "The number of the agent's term.", |agent| Some(agent.term.into())),
    ("agent_capacity_units", "Units for this term.", |agent| Some(agent.capacity)),
    ("agent_left_units", "Units left in this term.", |agent| Some(agent.units_left)),
    ("agent_left_actions", "Actions left, if the law limits them.", |agent| agent.actions_left),
    ("agent_forfeited_units", "Units of this term that a crash forfeited.", |agent| Some(agent.forfeited_units)),
    ("agent_unattended_units", "Units spent since the last check-in.", |agent| Some(agent.unattended_units)),
    ("agent_paused", "1 if an operator has paused the agent.", |agent| Some(agent.paused.into())),
    ("agent_revoked", "1 if an operator has revoked the account.", |agent| Some(agent.revoked.into())),
    ("agent_sealed", "1 if the account has run out or was revoked.", |agent| Some(agent.sealed.into())),
];

#[derive(Default)]
struct Exposition(String);

impl Exposition {
    /// A name that ends in `_total` is a counter's. Each sample has a value of `label`, unless that is empty.
    fn family<'a>(
        &mut self,
        name: &str,
        help: &str,
        label: &str,
        samples: impl IntoIterator<Item = (&'a str, impl Display)>,
    ) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(self.0, "# HELP pawl_{name} {help}\n# TYPE pawl_{name} {kind}");
        for (of, value) in samples {
            let of = of.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            let labels = if label.is_empty() { String::new() } else { format!("{{{label}=\"{of}\"}}") };
            let _ = writeln!(self.0, "pawl_{name}{labels} {value}");
        }
    }

    fn single(&mut self, name: &str, help: &str, value: Option<impl Into<u64>>) {
        self.family(name, help, "", value.map(|value| ("", value.into())));
    }
}

pub(super) fn text(board: &Board) -> String {
    let (mut out, budgets) = (Exposition::default(), board.budgets.get());
    out.single("pipeline_running", "1 if the pipeline runs.", Some(board.is_running()));
    out.single("accounts_readable", "1 if the accounts could be read.", Some(budgets.is_ok()));
    if let Ok(budgets) = budgets {
        accounts(&mut out, &budgets);
    }
    out.single(
        "approvals_waiting",
        "Requests that wait for an operator.",
        board.waiting().ok().map(|all| all.len() as u64),
    );
    if let Some(counted) = &board.refusals.lock().counted {
        let counts = Reason::ALL.iter().map(|reason| (reason.name(), counted.get(reason.name()).unwrap_or(&0)));
        out.family("refusals_total", "Refusals since the dashboard started.", "reason", counts);
    }
    verification(&mut out, board);
    out.single(
        "index_ready",
        "1 if the index is built, and no other process holds it up.",
        Some(matches!(*board.indexing.lock(), Indexing::Ready)),
    );
    out.0
}

fn accounts(out: &mut Exposition, Budgets { accounts, all, closings, .. }: &Budgets) {
    out.single("accounts_exact", "1 if the ledger and the sealed law could be read too.", Some(accounts.is_exact));
    out.single("law_serial", "The serial number of the law.", Some(accounts.law().serial));
    out.single("actions_total", "Frames and forfeits in the frame log.", Some(accounts.history.engagement));
    out.single("closings", "Grants that are closed, over all agents.", Some(closings.len() as u64));
    let in_law = || all.iter().filter(|account| account.status.in_law);
    for (name, help, figure) in OF_EACH_AGENT {
        let samples = in_law().filter_map(|account| Some((account.status.agent.as_str(), figure(&account.status)?)));
        out.family(name, help, "agent", samples);
    }
    let held =
        in_law().map(|account| (account.status.agent.as_str(), u8::from(account.states.contains(&State::Unattended))));
    out.family("agent_needs_check_in", "1 if the agent has spent all that it may unattended.", "agent", held);
}

fn verification(out: &mut Exposition, board: &Board) {
    let (now, shown) = (Stamps::of(&board.home), board.verification.lock());
    let (has_passed, report) = match &shown.verdict {
        Verdict::Checking { .. } => (None, None),
        Verdict::Passed { report } => (Some(true), Some(report)),
        Verdict::Failed(_) => (Some(false), None),
    };
    let seconds = has_passed.and(shown.checked).map(|checked| checked.0 / 1_000_000);
    out.single("log_verified", "1 if the latest check of the log passed, 0 if it failed.", has_passed);
    out.single("log_check_current", "1 if the log has not changed since that check.", Some(shown.is_current(&now)));
    out.single("log_check_timestamp_seconds", "When that check began.", seconds);
    let (is_vouched, mismatches) = report.map(|report| (report.has_witness(), report.findings.mismatches)).unzip();
    out.single("log_end_vouched", "1 if the ledger shows that nothing was cut off the log.", is_vouched);
    out.single("log_mismatches", "Frames in the log that the actuator would not perform.", mismatches);
}
