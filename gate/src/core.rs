//! The requests in flight: a record for each, a parcel for each AUTHORIZED, and a reply when all are answered. No I/O.

use crate::admit::{Admission, Gauge, admit};
use crate::breaker::{Circuit, News};
use crate::leash::Leashes;
use crate::reply::{self, Reply};
use crate::request::{Request, Submission};
use foldhash::HashMap;
use pawl_abi::bounds::BATCH_REQUESTS_MAX;
use pawl_abi::item::put;
use pawl_abi::stamp::{BLANK, Stamper};
use pawl_abi::wire::{self, ALLOW, Claim, LookedUp, Lookup, Outcome, Parcel, Record, RetryKey, Verdict};
use pawl_abi::{Digest, Reason, Signal};
use pawl_law::kinds::https::is_outage;
use pawl_stage::Fault;
use std::collections::VecDeque;

/// A ticket is its series times this, plus its place in the series.
const TICKETS_PER_SERIES: u64 = BATCH_REQUESTS_MAX as u64;

/// What the gate has to send, and the replies that it has for `W`, whoever waits for them.
pub struct Outputs<'a, W> {
    /// Records.
    pub shield: &'a mut Vec<u8>,
    /// Parcels and lookups.
    pub actuator: &'a mut Vec<u8>,
    /// Takes a waiter and the body of its reply.
    pub reply: &'a mut dyn FnMut(W, Vec<u8>),
}

enum Stand {
    Unsent,
    AwaitsVerdict,
    AwaitsOutcome,
    Answered(Reply),
}

/// One HTTP request.
struct Series<W> {
    submission: Submission,
    stands: Vec<Stand>,
    is_looking_up: bool,
    unanswered: usize,
    results: Vec<u8>,
    waiter: W,
}

pub(crate) struct Core<W> {
    stamper: Stamper,
    gauges: HashMap<u32, Gauge>,
    series: HashMap<u64, Series<W>>,
    next_series: u64,
    /// For each retry key in use, the series that wait behind the one that has it.
    keys: HashMap<Digest, VecDeque<u64>>,
    disk_bytes: u64,
    unlogged: usize,
    leashes: Leashes,
    /// For the breakers.
    pub(crate) news: Vec<(Circuit, News)>,
}

fn claim(request: &Request, agent: u32) -> Claim {
    let denial = request.unlawful.map_or(ALLOW, Reason::code);
    Claim { domain_id: request.domain_id, magnitude: request.magnitude, digest: request.digest, agent, denial }
}

fn place_of(ticket: u64) -> (u64, usize) {
    (ticket / TICKETS_PER_SERIES, (ticket % TICKETS_PER_SERIES) as usize)
}

impl<W> Core<W> {
    pub(crate) fn new(stamper: Stamper, first_signals: impl IntoIterator<Item = (u32, Signal)>) -> Self {
        let gauges =
            first_signals.into_iter().map(|(agent, reported)| (agent, Gauge { reported, ..Gauge::UNREPORTED }));
        Self {
            stamper,
            gauges: gauges.collect(),
            series: HashMap::default(),
            next_series: 0,
            keys: HashMap::default(),
            disk_bytes: 0,
            unlogged: 0,
            leashes: Leashes::default(),
            news: Vec::new(),
        }
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.series.is_empty()
    }

    /// How many requests await a verdict, or only the sync of their record. Slow effects do not count.
    pub(crate) fn unlogged(&self) -> usize {
        self.unlogged
    }

    /// The most that what is in flight may still write.
    pub(crate) fn disk_bytes(&self) -> u64 {
        self.disk_bytes
    }

    /// With a retry key, the requests wait for any others with that key, and then the actuator is asked about it.
    pub(crate) fn submit(&mut self, submission: Submission, waiter: W, out: &mut Outputs<'_, W>) {
        let (number, key, unanswered) = (self.next_series, submission.key, submission.requests.len());
        let stands = submission.requests.iter().map(|_| Stand::Unsent).collect();
        self.next_series += 1;
        self.disk_bytes += submission.disk_bytes;
        self.series.insert(
            number,
            Series { submission, stands, is_looking_up: false, unanswered, results: Vec::new(), waiter },
        );
        match key.map(|key| (key.key, self.keys.get_mut(&key.key))) {
            None => self.send_unsent(number, out),
            Some((_, Some(behind))) => behind.push_back(number),
            Some((key, None)) => {
                self.keys.insert(key, VecDeque::new());
                self.look_up(number, out);
            }
        }
    }

    fn look_up(&mut self, number: u64, out: &mut Outputs<'_, W>) {
        if let Some(Series { submission: Submission { key: Some(key), requests, agent, .. }, is_looking_up, .. }) =
            self.series.get_mut(&number)
        {
            *is_looking_up = true;
            put(
                out.actuator,
                &Lookup {
                    first_ticket: number * TICKETS_PER_SERIES,
                    requests: requests.len() as u32,
                    agent: *agent,
                    key: *key,
                },
                &[],
            );
        }
    }

    pub(crate) fn looked_up(
        &mut self,
        LookedUp { first_ticket, is_reused }: LookedUp,
        out: &mut Outputs<'_, W>,
    ) -> Result<(), Fault> {
        let (number, _) = place_of(first_ticket);
        let series = self.series.get_mut(&number).filter(|series| series.is_looking_up);
        let series = series.ok_or_else(|| Fault::protocol("an answer to no lookup"))?;
        series.is_looking_up = false;
        if is_reused != 0 {
            series.submission.requests.iter_mut().for_each(|request| request.unlawful = Some(Reason::KeyReused));
        }
        self.send_unsent(number, out);
        Ok(())
    }

    /// Admits or denies each request that has no answer yet, and sends on its record either way.
    fn send_unsent(&mut self, number: u64, out: &mut Outputs<'_, W>) {
        let Some(Series { submission: Submission { agent, requests, turn, .. }, stands, .. }) =
            self.series.get_mut(&number)
        else {
            return;
        };
        let gauge = self.gauges.entry(*agent).or_insert(Gauge::UNREPORTED);
        let all = requests.iter_mut().zip(stands).zip(number * TICKETS_PER_SERIES..);
        for ((request, stand), ticket) in all.filter(|((_, stand), _)| matches!(stand, Stand::Unsent)) {
            let mut stamp = BLANK;
            match admit(request, &gauge.signal()) {
                Admission::Deny(reason) => request.unlawful = Some(reason),
                Admission::Allow => {
                    stamp = self.stamper.action(&claim(request, *agent), BLANK, 0);
                    gauge.actions_in_flight += 1;
                    gauge.units_in_flight += request.magnitude;
                }
            }
            let record = Record { ticket, claim: claim(request, *agent), label: request.label.in_turn(turn) };
            put(out.shield, &wire::Request { record, stamp }, &[]);
            *stand = Stand::AwaitsVerdict;
            self.unlogged += 1;
        }
        self.finish_if_answered(number, out);
    }

    /// On AUTHORIZED, sends the parcel, whether or not anyone still waits for the reply.
    pub(crate) fn verdict(
        &mut self,
        Verdict { ticket, engagement, signal }: Verdict,
        out: &mut Outputs<'_, W>,
    ) -> Result<(), Fault> {
        let unexpected = || Fault::protocol("a verdict that no request awaits");
        let (number, place) = place_of(ticket);
        let Series { submission, stands, unanswered, .. } = self.series.get_mut(&number).ok_or_else(unexpected)?;
        let (Some(request), Some(stand @ Stand::AwaitsVerdict)) =
            (submission.requests.get(place), stands.get_mut(place))
        else {
            return Err(unexpected());
        };
        let gauge = self.gauges.entry(submission.agent).or_insert(Gauge::UNREPORTED);
        gauge.reported = signal;
        self.unlogged -= usize::from(engagement == 0 || request.has_work);
        if request.unlawful.is_none() {
            gauge.actions_in_flight -= 1;
            gauge.units_in_flight -= request.magnitude;
        }
        if engagement == 0 {
            self.news.extend(request.is_outward.then_some(((submission.agent, request.domain_id), News::Refused)));
            (*stand, *unanswered) = (Stand::Answered(Reply::Impossible), *unanswered - 1);
            self.finish_if_answered(number, out);
            return Ok(());
        }
        *stand = Stand::AwaitsOutcome;
        self.leashes.authorized(submission.agent, request.domain_id, signal.r_local == 0.0, submission.leash.take());
        let parcel = Parcel {
            ticket,
            engagement,
            claim: claim(request, submission.agent),
            series: number,
            series_requests: submission.requests.len() as u32,
            turn_bytes: submission.turn.len() as u32,
            position: place as u64,
            key: submission.key.unwrap_or(RetryKey::NONE),
            question: [0; 16],
        };
        put(out.actuator, &parcel, &[&submission.turn, &request.bytes]);
        Ok(())
    }

    /// Takes the outcome of a parcel or, during a lookup, that of an earlier try.
    pub(crate) fn outcome(
        &mut self,
        Outcome { ticket, effect_id }: Outcome,
        result: &[u8],
        out: &mut Outputs<'_, W>,
    ) -> Result<(), Fault> {
        let unexpected = || Fault::protocol("an outcome that no request awaits");
        let (number, place) = place_of(ticket);
        let series = self.series.get_mut(&number).ok_or_else(unexpected)?;
        let ((Some(stand @ Stand::AwaitsOutcome), false) | (Some(stand @ Stand::Unsent), true)) =
            (series.stands.get_mut(place), series.is_looking_up)
        else {
            return Err(unexpected());
        };
        // An earlier law may have allowed what this one does not. Only that it happened is told again.
        let is_revoked = series.submission.requests.get(place).is_some_and(|request| request.unlawful.is_some());
        let result = if is_revoked && result != b"{}" { wire::RESULT_EXPIRED } else { result };
        let is_record_only = series.submission.requests.get(place).is_some_and(|request| !request.has_work);
        self.unlogged -= usize::from(is_record_only && !series.is_looking_up);
        if let Some(request) =
            series.submission.requests.get(place).filter(|request| request.is_outward && !series.is_looking_up)
        {
            let news = if is_outage(result) { News::Outage } else { News::Served };
            self.news.push(((series.submission.agent, request.domain_id), news));
        }
        let start = series.results.len();
        series.results.extend_from_slice(result);
        *stand = Stand::Answered(Reply::Authorized { effect_id, result: start..series.results.len() });
        series.unanswered -= 1;
        if series.unanswered == 0 && !series.is_looking_up {
            self.finish_if_answered(number, out);
        }
        Ok(())
    }

    fn finish_if_answered(&mut self, number: u64, out: &mut Outputs<'_, W>) {
        let is_answered = self.series.get(&number).is_some_and(|series| series.unanswered == 0);
        let Some(Series { submission, stands, results, waiter, .. }) =
            is_answered.then(|| self.series.remove(&number)).flatten()
        else {
            return;
        };
        self.disk_bytes -= submission.disk_bytes;
        let replies =
            stands.iter().map(|stand| if let Stand::Answered(reply) = stand { reply } else { &Reply::Impossible });
        (out.reply)(waiter, reply::body(replies, &results, submission.is_batch));
        if let Some(RetryKey { key, .. }) = submission.key {
            match self.keys.get_mut(&key).and_then(VecDeque::pop_front) {
                Some(next) => self.look_up(next, out),
                None => drop(self.keys.remove(&key)),
            }
        }
    }
}

#[cfg(test)]
mod tests;
