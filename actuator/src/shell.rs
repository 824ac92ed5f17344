//! The actuator's process: pair frames with parcels, log, sync, perform, log the outcome, return it.

use crate::core::Core;
use crate::frame_log::{self, FrameLog};
use crate::schedule::{Schedule, end_at_once};
use crate::world::World;
use pawl_abi::Frame;
use pawl_abi::disk::Mismatch;
use pawl_abi::item::put;
use pawl_abi::wire::{Begin, Close, GATE_TO_ACTUATOR, Parcel};
use pawl_law::{History, Law};
use pawl_stage::async_link::AsyncLink;
use pawl_stage::confine::{Confined, Policy, confine, syscalls};
use pawl_stage::journal::Recovered;
use pawl_stage::socket::Awaited;
use pawl_stage::{Fault, Home, OrFault, Setting, Socket, announce_ready, raise_descriptor_limit};
use std::io::{BufReader, ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// How long a record may go without a checkpoint after it.
const CHECKPOINT_DELAY: Duration = Duration::from_secs(1);
/// The membrane writes a frame before its verdict, so a parcel that waits this long for one has none.
const FRAME_WAIT: Duration = Duration::from_secs(10);
/// Threads that perform effects.
const EFFECT_THREADS_MAX: usize = 128;

/// All that the actuator can do under `law` once it is confined.
pub fn policy(home: &Home, law: &Law) -> Result<Policy, Fault> {
    policy_in(home, &World::open(law)?)
}

fn policy_in(home: &Home, world: &World<'_>) -> Result<Policy, Fault> {
    use syscalls::{JOURNAL, PROCESS, SOCKETS, THREADS, TOKIO};
    let mut policy = Policy::calling(&[PROCESS, SOCKETS, THREADS, TOKIO, JOURNAL]).keeping(&home.frames())?;
    world.allow(&mut policy);
    Ok(policy)
}

/// Runs the actuator until an orderly stop or a fault.
pub fn serve(home: &Home, setting: Setting) -> Result<(), Fault> {
    raise_descriptor_limit()?;
    let setting: &'static Setting = Box::leak(Box::new(setting));
    let (recovered, history) = frame_log::recover(home, setting)?;
    let world: &'static World<'_> = Box::leak(Box::new(World::open(&setting.law)?));
    let (egress, gate) = (Awaited::listen(home, Socket::Egress)?, Awaited::listen(home, Socket::Parcel)?);
    announce_ready()?;
    let egress = egress.accept()?;
    egress.set_read_timeout(Some(FRAME_WAIT)).or_passing("cannot set up egress.sock")?;

    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(EFFECT_THREADS_MAX).build();
    let runtime = runtime.or_passing("cannot start a runtime")?;
    let _entered = runtime.enter();
    let mut gate = AsyncLink::new(gate.accept()?, GATE_TO_ACTUATOR)?;
    let confined = confine(policy_in(home, world)?)?;
    let ended = runtime.block_on(async {
        let (core, log) = start(&confined, setting, recovered, history, &mut gate).await?;
        Actuator {
            core,
            log,
            gate,
            egress: BufReader::new(egress),
            schedule: Schedule::new(world),
            records: Vec::new(),
        }
        .work()
        .await
    });
    runtime.shutdown_background();
    ended
}

/// Sends the `Hello` round and records the start.
async fn start<'a>(
    _: &Confined,
    setting: &'a Setting,
    recovered: Recovered,
    history: History,
    gate: &mut AsyncLink,
) -> Result<(Core<'a>, FrameLog<'a>), Fault> {
    let (mut nonce, mut forfeits) = ([0; 32], Vec::new());
    getrandom::fill(&mut nonce).or_passing("cannot make a nonce")?;
    let mut core = Core::greet(setting, &history, nonce, &mut gate.outbox);
    let hello = loop {
        let Some(item) = gate.inbox.take()? else {
            gate.exchange().await?;
            continue;
        };
        if let Some(forfeit) = item.get() {
            core.forfeit(forfeit, &mut forfeits)?;
        } else if let Some(hello) = item.get() {
            break hello;
        }
    };
    core.hello(hello)?;
    if let forfeited @ 1.. = hello.ledger.engagement - history.engagement {
        tracing::warn!("a crash forfeited {forfeited} action(s): they stay spent, and were never performed");
    }
    let log = FrameLog::start(setting, recovered, history, &forfeits, nonce)?;
    put(&mut gate.outbox, &Begin {}, &[]);
    Ok((core, log))
}

struct Actuator {
    core: Core<'static>,
    log: FrameLog<'static>,
    gate: AsyncLink,
    /// Read only when a parcel needs its frame, which saves a wake-up.
    egress: BufReader<UnixStream>,
    schedule: Schedule,
    /// The next batch of the log. The outbox is not sent until it is written.
    records: Vec<u8>,
}

impl Actuator {
    async fn work(mut self) -> Result<(), Fault> {
        let mut checkpoint_due = std::pin::pin!(sleep(CHECKPOINT_DELAY));
        while !self.gate.inbox.is_closed() {
            let was_signed = self.log.is_signed();
            tokio::select! {
                received = self.gate.exchange() => received.and_then(|()| self.take_parcels())?,
                Some(ended) = self.schedule.next_ended() => {
                    self.schedule.collect(ended, &mut self.records, &mut self.gate.outbox)?;
                    self.write_records()?;
                }
                () = &mut checkpoint_due, if !was_signed => self.log.checkpoint()?,
            }
            self.log.roll_if_full()?;
            if was_signed && !self.log.is_signed() {
                checkpoint_due.as_mut().reset(Instant::now() + CHECKPOINT_DELAY);
            }
        }
        if !self.schedule.is_idle() {
            return Err(Fault::protocol("a Close with effects running"));
        }
        self.log.close()?;
        put(&mut self.gate.outbox, &Close {}, &[]);
        self.gate.flush().await
    }

    fn write_records(&mut self) -> Result<(), Fault> {
        self.log.append(&self.records)?;
        self.records.clear();
        Ok(())
    }

    /// Logs all the parcels that have arrived as one batch, syncs, and only then lets any of them take effect.
    fn take_parcels(&mut self) -> Result<(), Fault> {
        let mut jobs = Vec::new();
        while let Some(item) = self.gate.inbox.take()? {
            let Some((parcel, tail)) = item.with_tail::<Parcel>() else { continue };
            let mut frame = [0; Frame::BYTES];
            let paired = match self.egress.read_exact(&mut frame) {
                Ok(()) => self.core.pair(Frame::decode(frame), &parcel, tail, &mut self.records),
                Err(error) if error.kind() == ErrorKind::WouldBlock => Err("no frame came for the parcel"),
                Err(_) => return Err(Fault::LinkBroken),
            };
            match paired {
                Ok(job) if job.action.is_record_only => end_at_once(&job, &mut self.records, &mut self.gate.outbox),
                Ok(job) => jobs.push(job),
                Err(why) => {
                    return self.stop_at(Mismatch { frame, engagement: parcel.engagement, claim: parcel.claim }, why);
                }
            }
        }
        if !self.records.is_empty() {
            self.write_records()?;
            self.log.sync()?;
        }
        jobs.into_iter().for_each(|job| self.schedule.add(job));
        Ok(())
    }

    /// Logs the mismatch in place of the batch so far, whose debits the next start will forfeit.
    fn stop_at(&mut self, mismatch: Mismatch, why: &str) -> Result<(), Fault> {
        self.records.clear();
        put(&mut self.records, &mismatch, &[why.as_bytes()]);
        self.write_records()?;
        self.log.checkpoint()?;
        Err(Fault::Lasting(format!(
            "refused a frame: {why}. A stage is faulty or subverted: check the programs before starting again"
        )))
    }
}
