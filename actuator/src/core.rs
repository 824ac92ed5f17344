//! The actuator's checks. It trusts no other stage, only its keys and the law. No I/O.

use crate::ahead::Readings;
use crate::rulings::Rulings;
use bytes::Bytes;
use pawl_abi::bounds::{BATCH_REQUESTS_MAX, RESULT_BYTES_MAX, SUMMARY_BYTES_MAX, TURN_BYTES_MAX};
use pawl_abi::disk::{Debit, LoggedFrame, Retry};
use pawl_abi::item::put;
use pawl_abi::oversight::{Ask, Question};
use pawl_abi::stamp::{BLANK, Chain};
use pawl_abi::wire::{Balance, Claim, Forfeit, Hello, NOT_AHEAD, Parcel, RetryKey, VERSION};
use pawl_abi::{Digest, End, Frame, digest, reconcile};
use pawl_law::{Action, History, Law};
use pawl_stage::{Fault, OrFault, Setting};
use zerocopy::FromZeros;

/// A frame that passed every check. It may be performed once its record is on disk.
#[derive(Debug)]
pub struct Job {
    /// To hand back with the result.
    pub receipt: Receipt,
    /// The agent's number.
    pub agent: u32,
    /// The frame.
    pub frame: Frame,
    /// What to do.
    pub action: Action,
    /// The request, if a worker performs it.
    pub request: Bytes,
    /// The most that its result may take.
    pub room_bytes: usize,
}

/// Whose result it is.
#[derive(Clone, Copy, Debug)]
pub struct Receipt {
    pub(crate) ticket: u64,
    pub(crate) engagement: u64,
    pub(crate) series: u64,
    pub(crate) agent: u32,
    pub(crate) effect_id: [u8; 16],
    pub(crate) retry: Option<Retry>,
}

/// What the law makes of a request's bytes, whatever the gate says of them.
pub(crate) struct Reading {
    agent: u32,
    digest: Digest,
    action: Result<Action, &'static str>,
    /// The request, if a worker performs it.
    request: Bytes,
}

impl Reading {
    /// `owned` gives the same bytes as `request`.
    pub fn of(law: &Law, agent: u32, request: &[u8], owned: impl FnOnce() -> Bytes) -> Self {
        let known = law.agent(agent).ok_or("the law has no such agent");
        let action =
            known.and_then(|agent| law.interpret(agent, request).or(Err("the law does not allow the request")));
        let has_worker = action.as_ref().is_ok_and(|action| action.worker.is_some());
        Self { agent, digest: digest(request), action, request: if has_worker { owned() } else { Bytes::new() } }
    }

    /// The action and the worker's request, if this is what `claim` says.
    fn matching(self, claim: &Claim) -> Result<(Action, Bytes), &'static str> {
        require(claim.denied().is_none(), "the gate denied the request")?;
        require(
            (self.agent, self.digest) == (claim.agent, claim.digest),
            "the request is not the one that was stamped",
        )?;
        let action = self.action?;
        require(
            (action.domain_id, action.magnitude) == (claim.domain_id, claim.magnitude),
            "the law gives another domain or price",
        )?;
        Ok((action, self.request))
    }
}

/// The `Pawl-Turn` header that `tail` starts with, and the rest.
fn split_turn(tail: &[u8], turn_bytes: u64) -> Result<(&[u8], &[u8]), &'static str> {
    let parts = tail.split_at_checked(turn_bytes as usize);
    let parts = parts.filter(|(turn, _)| turn.len() <= TURN_BYTES_MAX && str::from_utf8(turn).is_ok());
    parts.ok_or("the Pawl-Turn header is malformed")
}

pub(crate) struct Core<'a> {
    law: &'a Law,
    chain: Chain,
    sent: Hello,
    /// The last engagement number that it has accounted for.
    engagement: u64,
    /// Frames since the start. It must equal the membrane's counter.
    frames: u64,
    pub rulings: Rulings<'a>,
    pub ahead: Readings,
}

impl<'a> Core<'a> {
    /// Opens a start: sends each agent's restraint and balance, then the `Hello`.
    pub fn greet(setting: &'a Setting, history: &History, nonce: [u8; 32], to_gate: &mut Vec<u8>) -> Self {
        let (law, (tally, restraints)) = (&setting.law, history.under(&setting.law));
        restraints.all().for_each(|restraint| put(to_gate, restraint, &[]));
        for agent in &law.agents {
            let flow = restraints.unattended_units(&tally, agent.number);
            put(to_gate, &Balance { agent: agent.number.into(), flow, units_left: 0 }, &[]);
        }
        let sent = Hello {
            version: VERSION,
            law: *law.digest(),
            nonce,
            log: history.end(),
            ledger: End::default(),
            stamp: BLANK,
        };
        put(to_gate, &sent, &[]);
        let (chain, rulings) = (Chain::new(&setting.key, &sent), Rulings::new(law, nonce, &restraints));
        Self { law, chain, sent, engagement: history.engagement, frames: 0, rulings, ahead: Readings::default() }
    }

    /// Takes a forfeit that the shield vouches for, and appends its record.
    pub fn forfeit(
        &mut self,
        Forfeit { engagement, claim, stamp }: Forfeit,
        records: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        if engagement != self.engagement + 1 || stamp != self.chain.forfeit(&claim, engagement) {
            return Err(Fault::Lasting(format!("a forfeit is out of order or not the shield's. {KEYS_FIX}")));
        }
        self.engagement = engagement;
        put(records, &Debit { engagement, claim }, &[]);
        Ok(())
    }

    /// Takes the `Hello` back: all four stages stamped it, and the log now accounts for every debit.
    pub fn hello(&self, hello: Hello) -> Result<(), Fault> {
        if hello != self.chain.hello(self.sent, hello.ledger) {
            return Err(Fault::Lasting(format!("the Hello came back without the four stages' stamps. {KEYS_FIX}")));
        }
        reconcile(hello.ledger, self.sent.log).or_lasting("the shield passed a ledger that it should have refused")?;
        if hello.ledger.engagement != self.engagement {
            return Err(Fault::protocol("forfeits went missing on their way round"));
        }
        Ok(())
    }

    /// Takes a question, and appends its record with a summary of the actuator's own.
    pub fn question(&mut self, ask: Ask, tail: &[u8], records: &mut Vec<u8>) -> Result<(), &'static str> {
        let (turn, request) = split_turn(tail, ask.turn_bytes)?;
        let (action, _) = Reading::of(self.law, ask.claim.agent, request, Bytes::new).matching(&ask.claim)?;
        self.rulings.open(ask, turn)?;
        put(records, &Question { ask }, &[turn, cut(&action.effect.summary())]);
        Ok(())
    }

    /// Pairs the next frame with the next parcel and appends its record, or says why they do not match.
    pub fn pair(
        &mut self,
        frame: Frame,
        parcel: &Parcel,
        tail: &[u8],
        now_us: u64,
        records: &mut Vec<u8>,
    ) -> Result<Job, &'static str> {
        let Parcel { ticket, engagement, claim, series, series_requests, turn_bytes, position, key, .. } = *parcel;
        require(engagement == self.engagement + 1, "the engagement number is not the next")?;
        let actuation_token = self.chain.token(&claim, engagement, self.frames + 1);
        require(frame.actuation_token == actuation_token, "the token is not the four stages' stamps on this parcel")?;
        require(
            (frame.domain_id, frame.magnitude) == (claim.domain_id, claim.magnitude),
            "the frame is not what was stamped",
        )?;
        require(
            position < series_requests.into() && series_requests as usize <= BATCH_REQUESTS_MAX,
            "the batch is past its bound",
        )?;

        let (turn, request) = split_turn(tail, turn_bytes.into())?;
        let reading = match parcel.ahead {
            NOT_AHEAD => Reading::of(self.law, claim.agent, request, || Bytes::copy_from_slice(request)),
            number => self.ahead.take(number).ok_or("the request did not come ahead")?,
        };
        let (action, request) = reading.matching(&claim)?;
        let account = self.law.account(claim.agent).ok_or("the law has no such agent")?;
        self.rulings.permit(parcel, action.needs_approval, now_us, records)?;

        (self.engagement, self.frames) = (engagement, self.frames + 1);
        let summary = action.effect.summary();
        let summary = cut(&summary);
        let logged = LoggedFrame {
            engagement,
            frame: frame.encode(),
            digest: claim.digest,
            agent: claim.agent,
            term: account.term,
            summary_bytes: summary.len() as u32,
            turn_bytes,
        };
        put(records, &logged, &[summary, turn, action.effect.payload()]);
        let effect_id = frame.effect_id().into_bytes();
        let retry = Retry { engagement, key, effect_id, position: position as u32, ..Retry::new_zeroed() };
        let receipt = Receipt {
            ticket,
            engagement,
            series,
            agent: claim.agent,
            effect_id,
            retry: (key != RetryKey::NONE).then_some(retry),
        };
        Ok(Job {
            receipt,
            agent: claim.agent,
            frame,
            action,
            request,
            room_bytes: RESULT_BYTES_MAX / series_requests as usize,
        })
    }
}

fn require(holds: bool, why: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(why) }
}

/// As much of a summary as a record holds.
fn cut(summary: &str) -> &[u8] {
    summary.split_at(summary.floor_char_boundary(SUMMARY_BYTES_MAX)).0.as_bytes()
}

const KEYS_FIX: &str =
    "A stage has the wrong key or is not Pawl's: run `pawl seal` to write the keys again, and check the programs";

#[cfg(test)]
mod tests {
    use super::*;
    use pawl_abi::stamp::Key;
    use pawl_abi::wire::Claim;

    const REQUEST: &str = r#"{"domain":"d","magnitude":2}"#;

    fn setting() -> Setting {
        let source = "[agent.a]\ncapacity = 9\ndomains = ['d']\n[agent.b]\ncapacity = 9\n\
            [domain.d]\nkind = 'frame'\nid = '0x1'\nmax_magnitude = 5\n[domain.e]\nkind = 'frame'\nid = '0x2'";
        Setting { law: pawl_law::testing::law(source), key: Key::new([1; 32]) }
    }

    fn core(setting: &Setting) -> Core<'_> {
        Core::greet(setting, &History::default(), [3; 32], &mut Vec::new())
    }

    fn claim(request: &str) -> Claim {
        Claim { domain_id: 1, magnitude: 2, digest: digest(request.as_bytes()), agent: 0, denial: 0 }
    }

    /// What four stages that all agreed to `claim` would send.
    fn stamped(core: &Core<'_>, claim: Claim, engagement: u64, counter: u64) -> (Frame, Parcel) {
        let actuation_token = core.chain.token(&claim, engagement, counter);
        let parcel = Parcel { engagement, claim, series_requests: 1, ..Parcel::new_zeroed() };
        (Frame { domain_id: claim.domain_id, magnitude: claim.magnitude, actuation_token }, parcel)
    }

    #[test]
    fn a_frame_is_taken_once() {
        let setting = setting();
        let mut core = core(&setting);
        let (frame, parcel) = stamped(&core, claim(REQUEST), 1, 1);
        assert!(core.pair(frame, &parcel, REQUEST.as_bytes(), 0, &mut Vec::new()).is_ok());
        assert!(core.pair(frame, &parcel, REQUEST.as_bytes(), 0, &mut Vec::new()).is_err());
    }

    #[test]
    fn every_mismatch_is_caught_and_logs_no_frame() {
        let (setting, good, dear) = (setting(), claim(REQUEST), r#"{"domain":"d","magnitude":6}"#);
        let honest = core(&setting);
        let with = |claim| stamped(&honest, claim, 1, 1);
        let (frame, parcel) = with(good);
        let other_start = Core::greet(&setting, &History::default(), [4; 32], &mut Vec::new());
        for ((frame, parcel), request, words) in [
            (stamped(&honest, good, 2, 1), REQUEST, "not the next"),
            (stamped(&honest, good, 1, 2), REQUEST, "the token"),
            (stamped(&other_start, good, 1, 1), REQUEST, "the token"),
            ((frame, Parcel { claim: Claim { agent: 1, ..good }, ..parcel }), REQUEST, "the token"),
            ((Frame { magnitude: 1, ..frame }, parcel), REQUEST, "the frame is not"),
            ((Frame { domain_id: 2, ..frame }, parcel), REQUEST, "the frame is not"),
            (with(Claim { denial: 3, ..good }), REQUEST, "denied"),
            ((frame, Parcel { series_requests: 0, ..parcel }), REQUEST, "the batch"),
            ((frame, Parcel { turn_bytes: 99, ..parcel }), REQUEST, "Pawl-Turn"),
            ((frame, parcel), dear, "not the one that was stamped"),
            (with(Claim { agent: 2, ..good }), REQUEST, "no such agent"),
            (with(Claim { agent: 1, ..good }), REQUEST, "does not allow"),
            (with(Claim { magnitude: 6, ..claim(dear) }), dear, "does not allow"),
            (with(Claim { magnitude: 1, ..good }), REQUEST, "another domain or price"),
            (with(Claim { domain_id: 2, ..good }), REQUEST, "another domain or price"),
        ] {
            let mut records = Vec::new();
            let why = core(&setting).pair(frame, &parcel, request.as_bytes(), 0, &mut records).unwrap_err();
            assert!(why.contains(words) && records.is_empty(), "{why}, expected {words}");
        }
    }

    #[test]
    fn a_start_needs_all_four_stamps_and_every_true_forfeit() {
        let (setting, claim) = (setting(), claim(REQUEST));
        let mut core = core(&setting);
        let hello = core.chain.hello(core.sent, End::new(1, false));
        assert!(core.hello(hello).is_err(), "a forfeit is missing");
        for (engagement, stamp) in [(1, BLANK), (2, core.chain.forfeit(&claim, 2))] {
            assert!(core.forfeit(Forfeit { engagement, claim, stamp }, &mut Vec::new()).is_err());
        }
        core.forfeit(Forfeit { engagement: 1, claim, stamp: core.chain.forfeit(&claim, 1) }, &mut Vec::new()).unwrap();
        assert!(core.hello(Hello { stamp: BLANK, ..hello }).is_err());
        assert_eq!(core.hello(hello), Ok(()));
    }

    #[test]
    fn a_job_has_its_share_of_room_and_its_key_and_the_counter_runs_on() {
        let (setting, key) = (setting(), RetryKey { key: [1; 32], request: [2; 32] });
        let mut core = core(&setting);
        let (frame, parcel) = stamped(&core, claim(REQUEST), 1, 1);
        assert_eq!(core.pair(frame, &parcel, REQUEST.as_bytes(), 0, &mut Vec::new()).unwrap().receipt.retry, None);

        let (frame, parcel) = stamped(&core, claim(REQUEST), 2, 2);
        let parcel = Parcel { series_requests: 4, position: 3, key, ..parcel };
        for turn in [vec![b't'; TURN_BYTES_MAX + 1], vec![0xff]] {
            let (parcel, tail) =
                (Parcel { turn_bytes: turn.len() as u32, ..parcel }, [&turn, REQUEST.as_bytes()].concat());
            assert!(core.pair(frame, &parcel, &tail, 0, &mut Vec::new()).unwrap_err().contains("Pawl-Turn"));
        }
        let job = core.pair(frame, &parcel, REQUEST.as_bytes(), 0, &mut Vec::new()).unwrap();
        let retry =
            Retry { engagement: 2, key, effect_id: frame.effect_id().into_bytes(), position: 3, ..Retry::new_zeroed() };
        assert_eq!((job.room_bytes, job.receipt.retry), (RESULT_BYTES_MAX / 4, Some(retry)));
    }

    #[test]
    fn the_first_flow_counts_frames_and_no_forfeit() {
        let (setting, mut history, mut sent) = (setting(), History::default(), Vec::new());
        [(5, false), (2, true)]
            .into_iter()
            .try_for_each(|(units, forfeited)| history.tally.count(&setting.law, 0, 1, units, forfeited))
            .unwrap();
        Core::greet(&setting, &history, [3; 32], &mut sent);
        assert!(
            pawl_abi::item::items(&sent)
                .filter_map(|item| item.get::<Balance>())
                .map(|balance| balance.flow)
                .eq([5, 0])
        );
    }
}
