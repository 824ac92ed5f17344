//! The actuator from its start to its stop: check, log, sync, and only then let an effect run or a reply go.
//!
//! The caller moves the bytes of its links, and performs the jobs that it is handed.

use crate::ahead::Unread;
use crate::core::{Core, Job, Reading, Receipt};
use crate::effect::{Digested, Performed};
use crate::frame_log::{self, FrameLog};
use crate::retries::Retries;
use crate::rulings::EXPIRED;
use crate::series::{Next, Queues};
use pawl_abi::bounds::INLINE_RESULT_BYTES_MAX;
use pawl_abi::disk::{LoggedOutcome, Mismatch, Retry, Started};
use pawl_abi::item::{Item, put};
use pawl_abi::oversight::{Ruled, Ruling};
use pawl_abi::wire::{Begin, Claim, Close, Hello, Lookup, Outcome, Parcel, Piece, WasRead};
use pawl_abi::{Frame, Kept};
use pawl_law::History;
use pawl_stage::journal::{Recovered, Store};
use pawl_stage::pieces::{Assembly, SlowLane};
use pawl_stage::{Fault, Inbox, Setting};
use std::collections::VecDeque;
use std::io::{ErrorKind, Read};
use std::path::Path;
use std::sync::LazyLock;
use zerocopy::FromZeros;

/// The result of every action whose effect is its record.
static RECORDED: LazyLock<Digested> = LazyLock::new(|| Performed::recorded().into());

struct Starting {
    recovered: Recovered,
    history: History,
    forfeits: Vec<u8>,
}

/// The actuator, less its sockets and its effects.
pub struct Machine<'a> {
    setting: &'a Setting,
    core: Core<'a>,
    starting: Option<Starting>,
    log: Option<FrameLog<'a>>,
    retries: Retries,
    queued: Queues<Job>,
    /// The next batch of the log.
    records: Vec<u8>,
    arriving: Assembly,
    /// For the caller to read on another thread, and hand to [`Machine::keep`].
    pub(crate) unread: VecDeque<Unread>,
    /// Large outcomes, for the caller to send.
    pub(crate) lane: SlowLane,
}

impl<'a> Machine<'a> {
    /// Reads the frame log and the retry keys in `retries`, and sends the `Hello`.
    pub fn recover(
        setting: &'a Setting,
        log: Store,
        retries: &Path,
        nonce: [u8; 32],
        to_gate: &mut Vec<u8>,
    ) -> Result<Self, Fault> {
        let (recovered, history, logged) = frame_log::recover(log.clone(), setting)?;
        Ok(Self {
            setting,
            retries: Retries::recover(retries, &log, logged, setting)?,
            core: Core::greet(setting, &history, nonce, to_gate),
            starting: Some(Starting { recovered, history, forfeits: Vec::new() }),
            log: None,
            queued: Queues::new(),
            records: Vec::new(),
            arriving: Assembly::default(),
            unread: VecDeque::new(),
            lane: SlowLane::default(),
        })
    }

    /// Takes all that has arrived, logs its frames as one batch, syncs, and gives the jobs that may now run.
    ///
    /// After an error, send nothing of `to_gate`.
    pub fn take(
        &mut self,
        now_us: u64,
        gate: &mut Inbox,
        egress: &mut impl Read,
        to_gate: &mut Vec<u8>,
    ) -> Result<Vec<Job>, Fault> {
        let mut jobs = Vec::new();
        while let Some(item) = gate.take()? {
            if let Some((parcel, tail)) = item.with_tail() {
                jobs.extend(self.pair(now_us, &parcel, tail, egress, to_gate)?);
            } else if let Some((piece, bytes)) = item.with_tail() {
                self.assemble(piece, bytes)?;
            } else if let Some(lookup) = item.get::<Lookup>() {
                self.retries.look_up(lookup, self.reopened(lookup.agent), now_us, to_gate)?;
            } else if let Some((ask, tail)) = item.with_tail() {
                self.core.question(ask, tail, &mut self.records).map_err(Fault::protocol)?;
            } else if let Some(lapse) = item.get() {
                self.core.rulings.lapse(lapse, &mut self.records).map_err(Fault::protocol)?;
            } else if let Some(ruling) = item.get::<Ruling>() {
                self.core.rulings.take(ruling, &mut self.records).map_err(|why| {
                    let claim =
                        Claim { agent: ruling.terms.agent, digest: ruling.terms.request, ..Claim::new_zeroed() };
                    let why = format!("a ruling came that is not good: {}", why.name());
                    self.stop_at(now_us, Mismatch { claim, ..Mismatch::new_zeroed() }, &why)
                })?;
                put(to_gate, &Ruled { nonce: ruling.terms.nonce, rejection: 0 }, &[]);
            } else if let Some(Close {}) = item.get() {
                self.write_records(now_us)?;
                let idle = self.log.take().filter(|_| self.queued.is_empty() && jobs.is_empty());
                idle.ok_or_else(|| Fault::protocol("a Close with actions in flight"))?.close(now_us)?;
                self.retries.settle()?;
                put(to_gate, &Close {}, &[]);
            } else {
                self.start(now_us, item, to_gate)?;
            }
        }
        if !self.records.is_empty() {
            self.write_records(now_us)?.sync()?;
            self.keep_house(now_us)?;
        }
        Ok(jobs.into_iter().filter_map(|job| self.queued.add(job.receipt.series, job, now_us)).collect())
    }

    /// Logs the outcomes of jobs that have ended, sends them, and gives the jobs that waited for them.
    pub fn finish(
        &mut self,
        now_us: u64,
        ended: impl IntoIterator<Item = (Receipt, impl Into<Digested>)>,
        to_gate: &mut Vec<u8>,
    ) -> Result<Vec<Job>, Fault> {
        let mut jobs = Vec::new();
        for (receipt, performed) in ended {
            self.end(now_us, &receipt, performed.into(), to_gate);
            match self.queued.after_a_job_of(receipt.series, now_us) {
                Next::Run(job) => jobs.push(job),
                Next::Over(late) => late.iter().for_each(|job| {
                    let failed = Performed::failed("not performed: its batch ran out of time");
                    self.end(now_us, &job.receipt, failed.into(), to_gate);
                }),
            }
        }
        self.write_records(now_us)?;
        self.keep_house(now_us)?;
        Ok(jobs)
    }

    /// Keeps the reading of a request that came ahead, and says so.
    pub(crate) fn keep(&mut self, (number, reading): (u64, Reading), to_gate: &mut Vec<u8>) {
        self.core.ahead.keep(number, reading);
        put(to_gate, &WasRead { number }, &[]);
    }

    fn assemble(&mut self, piece: Piece, bytes: &[u8]) -> Result<(), Fault> {
        let Some(record) = self.arriving.add(piece, bytes)? else { return Ok(()) };
        match (record.with_tail(), record.with_tail()) {
            (Some((ahead, request)), _) => self.unread.push_back(self.core.ahead.add(ahead, request)?),
            (_, Some((discard, _))) => self.core.ahead.discard(discard),
            (None, None) => return Err(Fault::protocol("pieces of neither an Ahead nor a Discard")),
        }
        Ok(())
    }

    /// Whether the log has records that no checkpoint covers.
    pub fn needs_checkpoint(&self) -> bool {
        self.log.as_ref().is_some_and(|log| !log.is_signed())
    }

    /// Signs the log.
    pub fn checkpoint(&mut self, now_us: u64) -> Result<(), Fault> {
        self.log.iter_mut().try_for_each(|log| log.checkpoint(now_us))
    }

    fn start(&mut self, now_us: u64, item: Item<'_>, to_gate: &mut Vec<u8>) -> Result<(), Fault> {
        if let (Some(starting), Some(forfeit)) = (&mut self.starting, item.get()) {
            return self.core.forfeit(forfeit, &mut starting.forfeits);
        }
        let (Some(Starting { recovered, history, forfeits }), Some(hello)) =
            (self.starting.take(), item.get::<Hello>())
        else {
            return Err(Fault::protocol("a second start"));
        };
        self.core.hello(hello)?;
        if let forfeited @ 1.. = hello.ledger.engagement - history.engagement {
            tracing::warn!("a crash forfeited {forfeited} action(s): they stay spent, and were never performed");
        }
        self.log =
            Some(FrameLog::start(self.setting, recovered, history, &forfeits, Started { nonce: hello.nonce }, now_us)?);
        put(to_gate, &Begin {}, &[]);
        Ok(())
    }

    /// Pairs a parcel with the next frame. An action whose effect is its record ends in the same batch.
    fn pair(
        &mut self,
        now_us: u64,
        parcel: &Parcel,
        tail: &[u8],
        egress: &mut impl Read,
        to_gate: &mut Vec<u8>,
    ) -> Result<Option<Job>, Fault> {
        let mut frame = [0; Frame::BYTES];
        let paired = match egress.read_exact(&mut frame) {
            Ok(()) => self.core.pair(Frame::decode(frame), parcel, tail, now_us, &mut self.records),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Err("no frame came for the parcel"),
            Err(_) => return Err(Fault::LinkBroken),
        };
        let job = paired.map_err(|why| {
            self.stop_at(now_us, Mismatch { frame, engagement: parcel.engagement, claim: parcel.claim }, why)
        })?;
        let result = if job.action.is_record_only { Kept::RecordOnly } else { Kept::NoOutcome };
        if let Some(retry) = job.receipt.retry {
            self.retries.record(Retry { result: result.code(), ..retry }, &mut self.records);
        }
        if job.action.is_record_only {
            let outcome = self.conclude(&job.receipt, &RECORDED);
            put(to_gate, &outcome, &[&RECORDED.0.json]);
            return Ok(None);
        }
        Ok(Some(job))
    }

    /// Logs the mismatch in place of the batch so far, whose debits the next start will forfeit.
    fn stop_at(&mut self, now_us: u64, mismatch: Mismatch, why: &str) -> Fault {
        self.records.clear();
        put(&mut self.records, &mismatch, &[why.as_bytes()]);
        let logged = self.write_records(now_us).and_then(|log| log.checkpoint(now_us));
        logged.err().unwrap_or_else(|| match why {
            // As when the machine has slept, or its clock was set.
            EXPIRED => Fault::Passing(format!("refused a frame: {why}")),
            _ => Fault::Lasting(format!(
                "refused a frame: {why}. A stage is faulty or subverted: check the programs before starting again"
            )),
        })
    }

    fn end(&mut self, now_us: u64, receipt: &Receipt, result: Digested, to_gate: &mut Vec<u8>) {
        let (outcome, json) = (self.conclude(receipt, &result), result.0.json);
        if let Some(retry) = receipt.retry {
            self.retries.record_result(retry, self.reopened(receipt.agent), &json, now_us, &mut self.records);
        }
        if json.len() > INLINE_RESULT_BYTES_MAX {
            self.lane.push(&outcome, json.into())
        } else {
            put(to_gate, &outcome, &[&json])
        }
    }

    /// Appends the outcome's record, and gives the one for the gate.
    fn conclude(&mut self, receipt: &Receipt, &Digested(Performed { status, ref json }, digest): &Digested) -> Outcome {
        let (status, result_bytes) = (status.code(), json.len() as u32);
        put(&mut self.records, &LoggedOutcome { engagement: receipt.engagement, digest, status, result_bytes }, &[]);
        Outcome { ticket: receipt.ticket, effect_id: receipt.effect_id }
    }

    fn reopened(&self, agent: u32) -> u32 {
        self.setting.law.account(agent).map_or(0, |account| account.reopened)
    }

    fn write_records(&mut self, now_us: u64) -> Result<&mut FrameLog<'a>, Fault> {
        let log = self.log.as_mut().ok_or_else(|| Fault::protocol("an action outside a start and a stop"))?;
        log.append(now_us, &self.records)?;
        self.records.clear();
        Ok(log)
    }

    /// A start reads only the last segment, so the retry keys move to their index before a segment ends.
    fn keep_house(&mut self, now_us: u64) -> Result<(), Fault> {
        let Some(log) = self.log.as_mut().filter(|log| log.is_full() || self.retries.is_full()) else { return Ok(()) };
        log.sync()?;
        self.retries.settle()?;
        if log.is_full() { log.roll(now_us) } else { Ok(()) }
    }
}
