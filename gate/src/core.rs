//! The requests in flight: a record for each, a parcel for each AUTHORIZED, and a reply when all are answered. No I/O.

use crate::admit::{Admission, Gauge, admit};
use crate::reply::{self, Reply};
use crate::request::Requests;
use bytes::Bytes;
use foldhash::HashMap;
use pawl_abi::Signal;
use pawl_abi::bounds::BATCH_REQUESTS_MAX;
use pawl_abi::item::put;
use pawl_abi::stamp::{BLANK, Stamper};
use pawl_abi::wire::{self, ALLOW, Claim, Outcome, Parcel, Record, Verdict};
use pawl_stage::Fault;

/// A ticket is its series times this, plus its place in the series.
const TICKETS_PER_SERIES: u64 = BATCH_REQUESTS_MAX as u64;

#[derive(PartialEq)]
enum Stand {
    AwaitsVerdict,
    AwaitsOutcome,
    Answered,
}

struct InFlight {
    claim: Claim,
    bytes: Bytes,
    stand: Stand,
    reply: Reply,
}

/// The requests of one HTTP request, and `W`, whoever waits for their replies.
struct Series<W> {
    requests: Vec<InFlight>,
    is_batch: bool,
    turn: Bytes,
    unanswered: usize,
    results: Vec<u8>,
    waiter: W,
}

pub(crate) struct Core<W> {
    stamper: Stamper,
    gauges: HashMap<u32, Gauge>,
    series: HashMap<u64, Series<W>>,
    next_series: u64,
}

/// A waiter and the body of its reply, if a series has just been answered in full.
pub(crate) type Finished<W> = Option<(W, Vec<u8>)>;

impl<W> Core<W> {
    pub fn new(stamper: Stamper, first_signals: impl IntoIterator<Item = (u32, Signal)>) -> Self {
        let gauges =
            first_signals.into_iter().map(|(agent, reported)| (agent, Gauge { reported, ..Gauge::UNREPORTED }));
        Self { stamper, gauges: gauges.collect(), series: HashMap::default(), next_series: 0 }
    }

    pub fn is_idle(&self) -> bool {
        self.series.is_empty()
    }

    /// Admits or denies each request, and sends on its record either way.
    pub fn submit(
        &mut self,
        agent: u32,
        turn: Bytes,
        requests: Requests,
        waiter: W,
        to_shield: &mut Vec<u8>,
    ) -> Finished<W> {
        let (series, gauge) = (self.next_series, self.gauges.entry(agent).or_insert(Gauge::UNREPORTED));
        self.next_series += 1;
        let sent = requests.list.into_iter().zip(series * TICKETS_PER_SERIES..).map(|(request, ticket)| {
            let mut claim = Claim {
                domain_id: request.domain_id,
                magnitude: request.magnitude,
                digest: request.digest,
                agent,
                denial: ALLOW,
            };
            let mut stamp = BLANK;
            match admit(&request, &gauge.signal()) {
                Admission::Deny(reason) => claim.denial = reason.code(),
                Admission::Allow => {
                    stamp = self.stamper.action(&claim, BLANK, 0);
                    gauge.actions_in_flight += 1;
                    gauge.units_in_flight += claim.magnitude;
                }
            }
            put(to_shield, &wire::Request { record: Record { ticket, claim, label: request.label }, stamp }, &[]);
            InFlight { claim, bytes: request.bytes, stand: Stand::AwaitsVerdict, reply: Reply::Impossible }
        });
        let (is_batch, requests): (_, Vec<_>) = (requests.is_batch, sent.collect());
        let unanswered = requests.len();
        self.series.insert(series, Series { requests, is_batch, turn, unanswered, results: Vec::new(), waiter });
        self.finish_if_answered(series, unanswered)
    }

    /// On AUTHORIZED, sends the parcel, whether or not anyone still waits for the reply.
    pub fn verdict(
        &mut self,
        Verdict { ticket, engagement, signal }: Verdict,
        to_actuator: &mut Vec<u8>,
    ) -> Result<Finished<W>, Fault> {
        let unexpected = || Fault::protocol("a verdict that no request awaits");
        let (number, place) = (ticket / TICKETS_PER_SERIES, (ticket % TICKETS_PER_SERIES) as usize);
        let series = self.series.get_mut(&number).ok_or_else(unexpected)?;
        let series_requests = series.requests.len() as u32;
        let request =
            series.requests.get_mut(place).filter(|r| r.stand == Stand::AwaitsVerdict).ok_or_else(unexpected)?;
        let (claim, gauge) = (request.claim, self.gauges.entry(request.claim.agent).or_insert(Gauge::UNREPORTED));
        gauge.reported = signal;
        if claim.denial == ALLOW {
            gauge.actions_in_flight -= 1;
            gauge.units_in_flight -= claim.magnitude;
        }
        if engagement == 0 {
            request.stand = Stand::Answered;
            series.unanswered -= 1;
        } else {
            request.stand = Stand::AwaitsOutcome;
            let parcel = Parcel {
                ticket,
                engagement,
                claim,
                series: number,
                series_requests,
                turn_bytes: series.turn.len() as u32,
            };
            put(to_actuator, &parcel, &[&series.turn, &std::mem::take(&mut request.bytes)]);
        }
        let unanswered = series.unanswered;
        Ok(self.finish_if_answered(number, unanswered))
    }

    pub fn outcome(&mut self, Outcome { ticket, effect_id }: Outcome, result: &[u8]) -> Result<Finished<W>, Fault> {
        let unexpected = || Fault::protocol("an outcome that no request awaits");
        let (number, place) = (ticket / TICKETS_PER_SERIES, (ticket % TICKETS_PER_SERIES) as usize);
        let series = self.series.get_mut(&number).ok_or_else(unexpected)?;
        let request =
            series.requests.get_mut(place).filter(|r| r.stand == Stand::AwaitsOutcome).ok_or_else(unexpected)?;
        let start = series.results.len();
        series.results.extend_from_slice(result);
        (request.stand, request.reply) =
            (Stand::Answered, Reply::Authorized { effect_id, result: start..series.results.len() });
        series.unanswered -= 1;
        let unanswered = series.unanswered;
        Ok(self.finish_if_answered(number, unanswered))
    }

    fn finish_if_answered(&mut self, number: u64, unanswered: usize) -> Finished<W> {
        let series = (unanswered == 0).then(|| self.series.remove(&number))??;
        let body = reply::body(series.requests.iter().map(|request| &request.reply), &series.results, series.is_batch);
        Some((series.waiter, body))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pawl_abi::Reason;
    use pawl_abi::item::items;
    use pawl_abi::stamp::Key;

    const GOOD: &str = r#"{"domain":"d","magnitude":1}"#;
    const CALM: Signal = Signal { observed_cadence: 0, quantified_flow: 0, quantified_entropy: 0, r_local: 1.0 };

    fn core() -> Core<()> {
        Core::new(Key::new([1; 32]).stamper(&[0; 32], &[0; 32]), [(0, CALM)])
    }

    fn submit(core: &mut Core<()>, batch: String) -> Vec<wire::Request> {
        let law = pawl_law::testing::law("[agent.a]\ncapacity = 9\ndomains = ['d']\n[domain.d]\nkind = 'frame'");
        let (requests, mut sent) = (Requests::read(&law, &Ok(&law.agents[0]), batch.into(), true), Vec::new());
        assert!(core.submit(0, "turn".into(), requests, (), &mut sent).is_none());
        items(&sent).filter_map(|item| item.get()).collect()
    }

    #[test]
    fn only_admitted_requests_are_stamped_and_replies_keep_their_order() {
        let (mut core, mut parcels) = (core(), Vec::new());
        let sent = submit(&mut core, format!("[{GOOD}, 7]"));
        assert_eq!(sent.iter().map(|request| request.stamp != BLANK).collect::<Vec<_>>(), [true, false]);
        for (ticket, engagement) in [(1, 0), (0, 5)] {
            assert_eq!(core.verdict(Verdict { ticket, engagement, signal: CALM }, &mut parcels), Ok(None));
            assert!(
                core.verdict(Verdict { ticket, engagement, signal: CALM }, &mut parcels).is_err(),
                "a second verdict"
            );
        }
        let parcels: Vec<_> = items(&parcels)
            .filter_map(|item| item.with_tail::<Parcel>())
            .map(|(p, tail)| (p.engagement, tail))
            .collect();
        assert_eq!(parcels, [(5, format!("turn{GOOD}").as_bytes())]);
        assert!(core.outcome(Outcome { ticket: 1, effect_id: [0; 16] }, b"{}").is_err(), "an outcome of a refusal");
        let ((), body) = core.outcome(Outcome { ticket: 0, effect_id: [0; 16] }, b"{}").unwrap().unwrap();
        assert!(body.ends_with(br#""result":{}},{"status":"IMPOSSIBLE"}]"#) && core.is_idle());
    }

    #[test]
    fn an_invalid_signal_from_the_membrane_denies_the_next_request() {
        let mut core = core();
        submit(&mut core, format!("[{GOOD}]"));
        core.verdict(Verdict { ticket: 0, engagement: 0, signal: Signal { r_local: 2.0, ..CALM } }, &mut Vec::new())
            .unwrap();
        assert_eq!(submit(&mut core, format!("[{GOOD}]"))[0].record.claim.denied(), Some(Reason::InvalidSignal));
    }
}
