//! The questions that wait for an operator, and the rulings on their way to the log. No I/O.

use crate::core::Outputs;
use crate::gauge::Gauge;
use crate::leash::Leashes;
use bytes::Bytes;
use foldhash::HashMap;
use pawl_abi::item::put;
use pawl_abi::oversight::{Ask, Lapse, Nonce, Ruling, Terms};
use pawl_abi::wire::Claim;
use pawl_abi::{Act, Cause, Rejection};
use pawl_law::{Docket, Law, require_current};
use std::collections::VecDeque;
use tokio::sync::oneshot;

/// A request as an operator is shown it.
#[derive(Clone)]
pub(crate) struct Question {
    pub ask: Ask,
    pub turn: Bytes,
    pub request: Bytes,
}

/// Brings the operator's answer, or closes at a lapse.
pub(crate) type Answer = oneshot::Receiver<Terms>;

pub(crate) struct Desk<'a> {
    law: &'a Law,
    pub start: [u8; 32],
    docket: Docket,
    open: HashMap<Nonce, (Question, oneshot::Sender<Terms>)>,
    /// It rises with every question, so it orders them and makes each id unique.
    last_expiry_us: u64,
    /// Good rulings that have yet to go to the actuator.
    rulings: VecDeque<(Ruling, Act)>,
    /// Who waits to hear that a ruling is on disk.
    receipts: HashMap<Nonce, (Terms, oneshot::Sender<()>)>,
}

impl<'a> Desk<'a> {
    pub(crate) fn new(law: &'a Law, start: [u8; 32]) -> Self {
        let (open, last_expiry_us, rulings, receipts) = Default::default();
        Self { law, start, docket: Docket::new(start), open, last_expiry_us, rulings, receipts }
    }

    /// Opens a question, and has it logged.
    pub(crate) fn ask<W>(
        &mut self,
        claim: Claim,
        turn: Bytes,
        request: Bytes,
        out: &mut Outputs<'_, W>,
    ) -> (Nonce, Answer) {
        self.last_expiry_us = (out.now_us + self.law.approval.timeout_seconds * 1_000_000).max(self.last_expiry_us + 1);
        let (ask, (sender, answer)) =
            (Ask::new(self.law.digest(), &self.start, claim, self.last_expiry_us, &turn), oneshot::channel());
        put(out.actuator, &ask, &[&turn, &request]);
        self.open.insert(ask.id, (Question { ask, turn, request }, sender));
        (ask.id, answer)
    }

    /// The open questions that expire after `after_us`, oldest first.
    pub(crate) fn questions(&self, after_us: u64) -> Vec<Question> {
        let open = self.open.values().map(|(question, _)| question);
        let mut questions: Vec<_> = open.filter(|question| question.ask.expires_us > after_us).cloned().collect();
        questions.sort_unstable_by_key(|question| question.ask.expires_us);
        questions
    }

    /// Ends a question with no answer, and says whether it was open.
    pub(crate) fn lapse(&mut self, id: Nonce, cause: Cause, to_actuator: &mut Vec<u8>) -> bool {
        let agent = self.open.remove(&id).map(|(question, _)| question.ask.claim.agent);
        agent.map(|agent| put(to_actuator, &Lapse { id, agent, cause: cause.code() }, &[])).is_some()
    }

    /// Ends the questions of one agent, or of all.
    pub(crate) fn lapse_all(&mut self, agent: Option<u32>, cause: Cause, to_actuator: &mut Vec<u8>) {
        for Question { ask, .. } in self.questions(0) {
            if agent.is_none_or(|agent| agent == ask.claim.agent) {
                self.lapse(ask.id, cause, to_actuator);
            }
        }
    }

    /// Checks a ruling. An answer acts at once, and any other at [`Desk::enforce`].
    pub(crate) fn rule<W>(
        &mut self,
        ruling: Ruling,
        out: &mut Outputs<'_, W>,
    ) -> Result<oneshot::Receiver<()>, Rejection> {
        let (terms, (receipt, logged)) = (ruling.terms, oneshot::channel());
        require_current(&ruling, out.now_us)?;
        let is_waiting = self.open.get(&terms.nonce).is_some_and(|(question, _)| terms.answers(&question.ask));
        if terms.act().is_some_and(Act::is_answer) && !is_waiting {
            return Err(Rejection::NotWaiting);
        }
        match self.docket.take(self.law, &ruling)? {
            Act::Approve | Act::Deny => {
                put(out.actuator, &ruling, &[]);
                self.open.remove(&terms.nonce).into_iter().for_each(|(_, answer)| answer.send(terms).unwrap_or(()));
            }
            act => self.rulings.push_back((ruling, act)),
        }
        self.receipts.insert(terms.nonce, (terms, receipt));
        Ok(logged)
    }

    /// Puts rulings in force, in order. One that stops an agent is logged after the last frame that it came too late for.
    pub(crate) fn enforce<W>(
        &mut self,
        gauges: &mut HashMap<u32, Gauge>,
        leashes: &mut Leashes,
        out: &mut Outputs<'_, W>,
    ) {
        while let Some(&(ruling, act)) = self.rulings.front() {
            let (stops, subjects) = (matches!(act, Act::Pause | Act::Revoke), self.law.subjects(&ruling.terms));
            let mut actions_in_flight = 0;
            for &agent in &subjects {
                let gauge = gauges.entry(agent).or_default();
                gauge.obey(act, out.now_us);
                actions_in_flight += gauge.actions_in_flight;
            }
            if stops && actions_in_flight > 0 {
                return;
            }
            self.rulings.pop_front();
            put(out.actuator, &ruling, &[]);
            subjects.into_iter().filter(|_| stops).for_each(|agent| leashes.cut_all(agent));
            if act == Act::Revoke {
                self.lapse_all(Some(ruling.terms.agent), Cause::Withdrawn, out.actuator);
            }
        }
    }

    /// The actuator has synced this ruling. Gives the agent that it has revoked, if any.
    pub(crate) fn logged(&mut self, nonce: &Nonce) -> Option<u32> {
        let (terms, receipt) = self.receipts.remove(nonce)?;
        let _ = receipt.send(());
        (terms.act() == Some(Act::Revoke)).then_some(terms.agent)
    }
}
