//! The requests in flight: a record for each, a parcel for each AUTHORIZED, and a reply when all are answered. No I/O.

use crate::admit::{Admission, Stall, admit};
use crate::brakes::Hold;
use crate::breaker::{Circuit, News};
use crate::desk::Desk;
use crate::gauge::Gauge;
use crate::leash::Leashes;
use crate::reply::{Answer, Reply};
use crate::request::{Consent, Stand, Submission};
use bytes::Bytes;
use foldhash::HashMap;
use pawl_abi::bounds::BATCH_REQUESTS_MAX;
use pawl_abi::item::put;
use pawl_abi::oversight::NO_QUESTION;
use pawl_abi::stamp::{BLANK, Stamper};
use pawl_abi::wire::{self, LookedUp, Lookup, NOT_AHEAD, NextRequest, Outcome, Parcel, Record, RetryKey, Verdict};
use pawl_abi::{Digest, Reason};
use pawl_law::kinds::https::is_outage;
use pawl_stage::Fault;
use std::collections::VecDeque;

/// A ticket is its series times this, plus its place in the series.
const TICKETS_PER_SERIES: u64 = BATCH_REQUESTS_MAX as u64;

/// The requests of one series that may await verdicts at once. Other agents' pass between such slices of a large batch.
const UNDECIDED_MAX: usize = 256;

/// What the gate has to send, and the replies that it has for `W`, whoever waits for them.
pub struct Outputs<'a, W> {
    /// Records.
    pub shield: &'a mut Vec<u8>,
    /// Parcels and lookups.
    pub actuator: &'a mut Vec<u8>,
    /// Takes a waiter and what it has waited for.
    pub reply: &'a mut dyn FnMut(W, Answer),
    /// The time of all this, in microseconds since 1970.
    pub now_us: u64,
}

/// A submission whose request at `place` must wait. Those before it have their answers, and it is to be submitted again.
pub(crate) struct Stalled {
    pub submission: Submission,
    pub place: usize,
    pub stall: Stall,
}

/// One HTTP request.
struct Series<W> {
    submission: Submission,
    is_looking_up: bool,
    /// Its requests that have been sent and have no answer.
    awaited: usize,
    /// Those of them that have no verdict either.
    undecided: usize,
    stall: Option<(usize, Stall)>,
    waiter: W,
}

pub(crate) struct Core<'a, W> {
    stamper: Stamper,
    gauges: HashMap<u32, Gauge>,
    pub(crate) desk: Desk<'a>,
    /// For their waiters to take back.
    pub(crate) stalled: Vec<(W, Stalled)>,
    series: HashMap<u64, Series<W>>,
    /// Those that go on after the next verdicts, in order.
    behind: Vec<u64>,
    next_series: u64,
    /// For each retry key in use, the series that wait behind the one that has it.
    keys: HashMap<Digest, VecDeque<u64>>,
    disk_bytes: u64,
    unlogged: usize,
    leashes: Leashes,
    /// For the breakers.
    pub(crate) news: Vec<(Circuit, News)>,
}

fn place_of(ticket: u64) -> (u64, usize) {
    (ticket / TICKETS_PER_SERIES, (ticket % TICKETS_PER_SERIES) as usize)
}

impl<'a, W> Core<'a, W> {
    pub(crate) fn new(stamper: Stamper, gauges: HashMap<u32, Gauge>, desk: Desk<'a>) -> Self {
        Self {
            stamper,
            gauges,
            desk,
            stalled: Vec::new(),
            series: HashMap::default(),
            behind: Vec::new(),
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

    /// Whether the agent's account is neither revoked nor spent.
    pub(crate) fn may_act(&self, agent: u32) -> bool {
        self.gauges.get(&agent).is_some_and(|gauge| !gauge.is_revoked && !gauge.is_spent())
    }

    /// The most that what is in flight may still write.
    pub(crate) fn disk_bytes(&self) -> u64 {
        self.disk_bytes
    }

    /// With a retry key, the requests wait for any others with that key, and then the actuator is asked about it.
    pub(crate) fn submit(&mut self, submission: Submission, waiter: W, out: &mut Outputs<'_, W>) {
        let (number, key) = (self.next_series, submission.key);
        self.next_series += 1;
        self.disk_bytes += submission.disk_bytes;
        self.series
            .insert(number, Series { submission, is_looking_up: false, awaited: 0, undecided: 0, stall: None, waiter });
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
                    answered: requests.iter().take_while(|request| matches!(request.stand, Stand::Answered(_))).count()
                        as u64,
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

    /// Admits or denies each request that has no answer yet, and sends on its record either way, up to one that must
    /// wait. Each counts as in flight before the next is looked at, so a batch meets the brakes as single requests do.
    fn send_unsent(&mut self, number: u64, out: &mut Outputs<'_, W>) {
        let Some(Series { submission: Submission { agent, requests, turn, .. }, awaited, undecided, stall, .. }) =
            self.series.get_mut(&number)
        else {
            return;
        };
        *stall = None;
        let gauge = self.gauges.entry(*agent).or_default();
        let pending = requests.iter().filter(|request| request.is_pending());
        let mut batch_magnitude: u64 = pending.map(|request| request.magnitude).sum();
        let unsent = requests.iter_mut().enumerate().filter(|(_, request)| matches!(request.stand, Stand::Unsent));
        let mut last_label = None;
        for (place, request) in unsent {
            // A batch that `unattended` has let start must not be overtaken, and then held half done.
            if *undecided >= UNDECIDED_MAX && gauge.brakes.unattended.is_none() {
                self.behind.push(number);
                *stall = Some((place, Stall::Brake(Hold::Verdict)));
                break;
            }
            let mut stamp = BLANK;
            match admit(request, gauge, batch_magnitude, out.now_us) {
                Admission::Wait(on) => {
                    request.held_us.get_or_insert(out.now_us);
                    match on {
                        Stall::Brake(Hold::Verdict) => self.behind.push(number),
                        // It is no longer the trial of a breaker.
                        _ => {
                            self.news.extend(request.is_outward.then_some(((*agent, request.domain_id), News::Refused)))
                        }
                    }
                    *stall = Some((place, on));
                    break;
                }
                Admission::Deny(reason) => request.unlawful = Some(reason),
                Admission::Allow => {
                    stamp = self.stamper.action(&request.claim(*agent), BLANK, 0);
                    gauge.actions_in_flight += 1;
                    gauge.units_in_flight += request.magnitude;
                    batch_magnitude -= request.magnitude;
                }
            }
            let (ticket, claim) = (number * TICKETS_PER_SERIES + place as u64, request.claim(*agent));
            if last_label.replace(&request.label) == Some(&request.label) {
                put(out.shield, &NextRequest { ticket, claim, stamp }, &[]);
            } else {
                let record = Record { ticket, claim, label: request.label.in_turn(turn) };
                put(out.shield, &wire::Request { record, stamp }, &[]);
            }
            (request.stand, *awaited, *undecided) = (Stand::AwaitsVerdict, *awaited + 1, *undecided + 1);
            self.unlogged += 1;
        }
        self.finish_if_answered(number, out);
    }

    /// Lets the series go on that waited for verdicts. Call it after verdicts.
    pub(crate) fn resume(&mut self, out: &mut Outputs<'_, W>) {
        std::mem::take(&mut self.behind).into_iter().for_each(|number| self.send_unsent(number, out));
    }

    /// Puts in force the rulings that can be. Call it after verdicts, and after a ruling.
    pub(crate) fn enforce_rulings(&mut self, out: &mut Outputs<'_, W>) {
        self.desk.enforce(&mut self.gauges, &mut self.leashes, out);
    }

    /// On AUTHORIZED, sends the parcel, whether or not anyone still waits for the reply.
    pub(crate) fn verdict(
        &mut self,
        Verdict { ticket, engagement, signal }: Verdict,
        out: &mut Outputs<'_, W>,
    ) -> Result<(), Fault> {
        let unexpected = || Fault::protocol("a verdict that no request awaits");
        let (number, place) = place_of(ticket);
        let Series { submission, awaited, undecided, .. } = self.series.get_mut(&number).ok_or_else(unexpected)?;
        let series_requests = submission.requests.len() as u32;
        let request =
            submission.requests.get_mut(place).filter(|request| matches!(request.stand, Stand::AwaitsVerdict));
        let request = request.ok_or_else(unexpected)?;
        *undecided -= 1;
        let gauge = self.gauges.entry(submission.agent).or_default();
        gauge.report(signal, engagement != 0, out.now_us);
        self.unlogged -= usize::from(engagement == 0 || request.has_work);
        if request.unlawful.is_none() {
            gauge.actions_in_flight -= 1;
            gauge.units_in_flight -= request.magnitude;
        }
        if engagement == 0 {
            self.news.extend(request.is_outward.then_some(((submission.agent, request.domain_id), News::Refused)));
            (request.stand, *awaited) = (Stand::Answered(Reply::Impossible), *awaited - 1);
            self.finish_if_answered(number, out);
            return Ok(());
        }
        request.stand = Stand::AwaitsOutcome;
        self.leashes.authorized(submission.agent, request.domain_id, gauge.is_spent(), submission.leash.take());
        let parcel = Parcel {
            ticket,
            engagement,
            claim: request.claim(submission.agent),
            series: number,
            series_requests,
            turn_bytes: submission.turn.len() as u32,
            position: place as u64,
            key: submission.key.unwrap_or(RetryKey::NONE),
            question: if let Consent::Given { question, .. } = request.consent { question } else { NO_QUESTION },
            ahead: request.ahead,
        };
        let bytes = if request.ahead == NOT_AHEAD { &*request.bytes } else { &[] };
        put(out.actuator, &parcel, &[&submission.turn, bytes]);
        Ok(())
    }

    /// Takes the outcome of a parcel or, during a lookup, that of an earlier try.
    pub(crate) fn outcome(
        &mut self,
        Outcome { ticket, effect_id }: Outcome,
        result: Bytes,
        out: &mut Outputs<'_, W>,
    ) -> Result<(), Fault> {
        let unexpected = || Fault::protocol("an outcome that no request awaits");
        let (number, place) = place_of(ticket);
        let series = self.series.get_mut(&number).ok_or_else(unexpected)?;
        let (is_looking_up, Submission { agent, requests, .. }) = (series.is_looking_up, &mut series.submission);
        let request = requests.get_mut(place).ok_or_else(unexpected)?;
        match (&request.stand, is_looking_up) {
            // An earlier lookup has found it, beyond where its series stalled.
            (Stand::Answered(_), true) => return Ok(()),
            (Stand::Unsent, true) => {}
            (Stand::AwaitsOutcome, false) => {
                series.awaited -= 1;
                self.unlogged -= usize::from(!request.has_work);
                if request.is_outward {
                    let news = if is_outage(&result) { News::Outage } else { News::Served };
                    self.news.push(((*agent, request.domain_id), news));
                }
            }
            _ => return Err(unexpected()),
        }
        // An earlier law or term may have allowed what this one does not. Only that it happened is told again.
        let is_revoked = || self.gauges.get(agent).is_some_and(|gauge| gauge.is_revoked);
        let is_barred = is_looking_up && (request.unlawful.is_some() || is_revoked());
        let result = if is_barred && result != wire::RESULT_RECORDED { wire::RESULT_EXPIRED.into() } else { result };
        request.stand = Stand::Answered(Reply::Authorized { effect_id, result });
        if series.awaited == 0 && !is_looking_up {
            self.finish_if_answered(number, out);
        }
        Ok(())
    }

    /// Once all that it has sent is answered, a series has its reply or goes back to its waiter.
    fn finish_if_answered(&mut self, number: u64, out: &mut Outputs<'_, W>) {
        let is_behind = |series: &Series<W>| matches!(series.stall, Some((_, Stall::Brake(Hold::Verdict))));
        let is_answered = self.series.get(&number).is_some_and(|series| series.awaited == 0 && !is_behind(series));
        let Some(Series { submission, stall, waiter, .. }) = is_answered.then(|| self.series.remove(&number)).flatten()
        else {
            return;
        };
        let key = submission.key;
        self.disk_bytes -= submission.disk_bytes;
        if let Some((place, stall)) = stall {
            self.stalled.push((waiter, Stalled { submission, place, stall }));
        } else {
            (out.reply)(waiter, Answer(submission));
        }
        if let Some(RetryKey { key, .. }) = key {
            match self.keys.get_mut(&key).and_then(VecDeque::pop_front) {
                Some(next) => self.look_up(next, out),
                None => drop(self.keys.remove(&key)),
            }
        }
    }
}

#[cfg(test)]
mod tests;
