//! The shield's decisions: which offers to make, when, and what to debit. No I/O.

use crate::account::Reserved;
use crate::books::Books;
use crate::budget::Engagement;
use foldhash::HashMap;
use pawl_abi::bounds::IN_FLIGHT_MAX;
use pawl_abi::item::{Item, put};
use pawl_abi::stamp::{Stamp, Stamper};
use pawl_abi::wire::{Accept, Balance, Claim, Decline, Engaged, Forfeit, Hello, Offer, Request, Standing};
use pawl_abi::{End, reconcile};
use pawl_law::Law;
use pawl_stage::{Fault, OrFault, Setting};
use std::collections::VecDeque;

/// The gate may hear of a refusal, and use its place again, before the shield has read the `Decline`.
const UNANSWERED_MAX: usize = 2 * IN_FLIGHT_MAX;

/// Passes on an agent's balance, with what the ledger says it has left.
pub(crate) fn balance(books: &Books, balance: Balance, to_composer: &mut Vec<u8>) {
    let units_left = books.account(balance.agent as u32).map_or(0, |account| account.budget().units_left());
    put(to_composer, &Balance { units_left, ..balance }, &[]);
}

/// Holds the ledger's end against the frame log's, and passes on the forfeits and the `Hello`.
pub(crate) fn greet(
    setting: &Setting,
    books: &Books,
    ledger: End,
    hello: Hello,
    to_composer: &mut Vec<u8>,
) -> Result<Stamper, Fault> {
    const CONTEXT: &str = "Pawl will not guess what was spent, so restore the latest ledger and frame log";
    let stamper = setting.greet(&hello)?;
    let forfeits = books.last_debits(reconcile(ledger, hello.log).or_lasting(CONTEXT)?);
    let why = "the frame log lacks actions from before the last start: it is cut short, or an older copy";
    for debit in forfeits.ok_or(why).or_lasting(CONTEXT)? {
        let stamp = stamper.forfeit(&debit.claim, debit.engagement);
        put(to_composer, &Forfeit { engagement: debit.engagement, claim: debit.claim, stamp }, &[]);
    }
    put(to_composer, &stamper.hello(Hello { ledger, ..hello }), &[]);
    Ok(stamper)
}

/// An offer that the composer has yet to answer.
struct Unanswered {
    ticket: u64,
    claim: Claim,
    gate_stamp: Stamp,
    /// What it holds of its account meanwhile. One that cannot be accepted holds nothing.
    hold: Option<Hold>,
}

#[derive(Clone, Copy)]
struct Hold {
    would_close: bool,
}

/// One account's offers in flight, and its requests that must wait for their answers.
#[derive(Default)]
struct Lane {
    units: u64,
    actions: u64,
    units_by_domain: HashMap<u64, u64>,
    would_close: usize,
    waiting: VecDeque<Request>,
}

/// Debits that have been made and not yet synced.
#[derive(Default)]
pub(crate) struct Unsynced {
    /// For the ledger.
    pub records: Vec<u8>,
    engagements: Vec<(Engagement, u64, Unanswered)>,
}

/// Proof that some debits are on disk. Only [`Unsynced::sync_with`] makes it.
pub(crate) struct Synced<'a>(&'a mut Unsynced);

impl Unsynced {
    /// Has `write` put the records on disk, if there are any.
    pub(crate) fn sync_with(&mut self, write: impl FnOnce(&[u8]) -> Result<(), Fault>) -> Result<Synced<'_>, Fault> {
        if !self.records.is_empty() {
            write(&self.records)?;
            self.records.clear();
        }
        Ok(Synced(self))
    }
}

pub(crate) struct Core<'a> {
    law: &'a Law,
    stamper: Stamper,
    pub books: Books,
    lanes: Vec<Lane>,
    unanswered: VecDeque<Unanswered>,
    in_flight: usize,
}

impl<'a> Core<'a> {
    pub(crate) fn new(law: &'a Law, stamper: Stamper, books: Books) -> Self {
        let lanes = law.accounts.iter().map(|_| Lane::default()).collect();
        Self { law, stamper, books, lanes, unanswered: VecDeque::new(), in_flight: 0 }
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.in_flight == 0
    }

    /// Offers `request` now, or once the answers that could change its standing have come.
    pub(crate) fn request(&mut self, request: Request, to_composer: &mut Vec<u8>) -> Result<(), Fault> {
        self.in_flight += 1;
        if self.in_flight > UNANSWERED_MAX {
            return Err(Fault::protocol("more records in flight than the bound"));
        }
        let claim = &request.record.claim;
        match self.lanes.get_mut(claim.agent as usize).filter(|_| claim.denied().is_none()) {
            Some(lane) => {
                lane.waiting.push_back(request);
                self.offer_what_is_settled(claim.agent, to_composer);
            }
            None => offer(&request, Standing::default(), None, &mut self.unanswered, to_composer),
        }
        Ok(())
    }

    fn offer_what_is_settled(&mut self, agent: u32, to_composer: &mut Vec<u8>) {
        let (Some(lane), Some(account)) = (self.lanes.get_mut(agent as usize), self.books.account(agent)) else {
            return;
        };
        while let Some(request) = lane.waiting.front() {
            let claim = &request.record.claim;
            let standing = account.standing(claim, self.law);
            // Answers only take capacity away, so a request that does not fit now never will.
            let mut hold = None;
            if standing.shortfall == 0 {
                let units_in_domain = lane.units_by_domain.entry(claim.domain_id).or_default();
                let reserved = Reserved { units: lane.units, actions: lane.actions, units_in_domain: *units_in_domain };
                if lane.would_close > 0 || account.shortfall(claim, reserved, self.law).is_some() {
                    return;
                }
                let would_close = self.law.closes_any(claim.domain_id) && !account.has_used(claim.domain_id);
                *units_in_domain += claim.magnitude;
                lane.units += claim.magnitude;
                lane.actions += 1;
                lane.would_close += usize::from(would_close);
                hold = Some(Hold { would_close });
            }
            offer(request, standing, hold, &mut self.unanswered, to_composer);
            lane.waiting.pop_front();
        }
    }

    /// Takes the answer to the oldest offer, and on `Accept` debits.
    pub(crate) fn answer(
        &mut self,
        item: Item<'_>,
        unsynced: &mut Unsynced,
        to_composer: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        let accepted = item.get().map(|Accept { ticket }| ticket);
        let ticket = accepted.or(item.get().map(|Decline { ticket }| ticket));
        let offer = self.unanswered.pop_front().filter(|offer| Some(offer.ticket) == ticket);
        let offer = offer.ok_or_else(|| Fault::protocol("an answer to no offer"))?;
        let (claim, hold) = (offer.claim, offer.hold);
        self.in_flight -= 1;
        if accepted.is_some() {
            let engaged = self.books.engage(&claim, self.law);
            let (engagement, debit) = engaged.ok_or_else(|| Fault::protocol("an Accept of what cannot be debited"))?;
            put(&mut unsynced.records, &debit, &[]);
            unsynced.engagements.push((engagement, debit.engagement, offer));
        }
        if let (Some(hold), Some(lane)) = (hold, self.lanes.get_mut(claim.agent as usize)) {
            lane.units -= claim.magnitude;
            lane.actions -= 1;
            lane.would_close -= usize::from(hold.would_close);
            lane.units_by_domain.entry(claim.domain_id).and_modify(|units| *units -= claim.magnitude);
            self.offer_what_is_settled(claim.agent, to_composer);
        }
        Ok(())
    }

    /// Hands over each synced debit, once.
    pub(crate) fn hand_over(&self, Synced(synced): Synced<'_>, to_composer: &mut Vec<u8>) {
        for (proof, engagement, offer) in synced.engagements.drain(..) {
            let (claim, units_left) = proof.redeem();
            let stamp = self.stamper.action(&claim, offer.gate_stamp, engagement);
            put(to_composer, &Engaged { ticket: offer.ticket, engagement, claim, units_left, stamp }, &[]);
        }
    }
}

fn offer(
    request: &Request,
    standing: Standing,
    hold: Option<Hold>,
    unanswered: &mut VecDeque<Unanswered>,
    to_composer: &mut Vec<u8>,
) {
    let record = request.record;
    unanswered.push_back(Unanswered { ticket: record.ticket, claim: record.claim, gate_stamp: request.stamp, hold });
    put(to_composer, &Offer { record, standing }, &[]);
}

#[cfg(test)]
mod tests;
