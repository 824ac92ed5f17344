//! The actuator's process: its links, and a task for each effect.

use crate::worker::{Workers, hire};
use crate::world::World;
use crate::{Digested, Job, Machine};
use pawl_abi::bounds::INLINE_RESULT_BYTES_MAX;
use pawl_abi::wire::GATE_TO_ACTUATOR;
use pawl_law::Law;
use pawl_stage::async_link::AsyncLink;
use pawl_stage::confine::{Confined, Policy, Syscall, confine, syscalls};
use pawl_stage::journal::Store;
use pawl_stage::socket::Awaited;
use pawl_stage::{Fault, Home, OrFault, Setting, Socket, announce_ready, now_us, raise_descriptor_limit};
use std::future::poll_fn;
use std::io::BufReader;
use std::os::unix::net::UnixStream;
use std::time::Duration;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{Instant, sleep};

/// How long a record may go without a checkpoint after it.
const CHECKPOINT_DELAY: Duration = Duration::from_secs(1);
/// The membrane writes a frame before its verdict, so a parcel that waits this long for one has none.
const FRAME_WAIT: Duration = Duration::from_secs(10);
/// Threads that perform effects.
const EFFECT_THREADS_MAX: usize = 128;

/// Of those threads, this many may read requests that came ahead, which nobody has yet paid for.
const READINGS_MAX: usize = 2;

const OWN_SYSCALLS: &[Syscall] = &[
    Syscall::any(libc::SYS_pread64, "looking up retry keys and results"),
    Syscall::any(libc::SYS_fstatfs, "room on the disk, before a file or a result is written"),
    Syscall::any(libc::SYS_lseek, "the size of their index"),
];

/// All that the actuator can do under `law` once it is confined.
pub fn policy(home: &Home, law: &Law) -> Result<Policy, Fault> {
    policy_in(home, &World::open(law)?)
}

fn policy_in(home: &Home, world: &World<'_>) -> Result<Policy, Fault> {
    use syscalls::{JOURNAL, PROCESS, SOCKETS, THREADS, TOKIO};
    let policy = Policy::calling(&[PROCESS, SOCKETS, THREADS, TOKIO, JOURNAL, OWN_SYSCALLS]);
    let mut policy = policy.keeping(&home.frames())?.keeping(&home.retries())?;
    world.allow(home, &mut policy)?;
    Ok(policy)
}

/// Runs the actuator until an orderly stop or a fault.
pub fn serve(home: &Home, setting: Setting) -> Result<(), Fault> {
    raise_descriptor_limit()?;
    pawl_stage::reuse_large_blocks();
    let setting: &'static Setting = Box::leak(Box::new(setting));
    let (mut nonce, mut greeting) = ([0; 32], Vec::new());
    getrandom::fill(&mut nonce).or_passing("cannot make a nonce")?;
    let world: &'static World<'_> = Box::leak(Box::new(World::open(&setting.law)?));
    let machine =
        Machine::recover(setting, Store::frame_log(home, &setting.law), &home.retries(), nonce, &mut greeting)?;
    let policy = policy_in(home, world)?;
    let (egress, gate) = (Awaited::listen(home, Socket::Egress)?, Awaited::listen(home, Socket::Parcel)?);
    let workers = hire(home, setting)?;
    setting.law.warnings().for_each(|(line, warning)| tracing::warn!("law.toml:{line}: {warning}"));
    announce_ready()?;
    let egress = egress.accept()?;
    egress.set_read_timeout(Some(FRAME_WAIT)).or_passing("cannot set up egress.sock")?;

    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(EFFECT_THREADS_MAX).build();
    let runtime = runtime.or_passing("cannot start a runtime")?;
    let _entered = runtime.enter();
    let mut gate = AsyncLink::new(gate.accept()?, GATE_TO_ACTUATOR)?;
    gate.outbox = greeting;
    let workers = Workers::new(workers)?;
    let ended = runtime.block_on(work(&confine(policy)?, machine, world, workers, gate, BufReader::new(egress)));
    runtime.shutdown_background();
    ended
}

/// `egress` is read only when a parcel needs its frame, which saves a wake-up.
async fn work(
    _: &Confined,
    mut machine: Machine<'_>,
    world: &'static World<'_>,
    mut workers: Workers,
    mut gate: AsyncLink,
    mut egress: BufReader<UnixStream>,
) -> Result<(), Fault> {
    let (mut running, mut reading) = (JoinSet::new(), JoinSet::new());
    let mut checkpoint_due = std::pin::pin!(sleep(CHECKPOINT_DELAY));
    while !gate.inbox.is_closed() {
        let needed_checkpoint = machine.needs_checkpoint();
        let jobs: Vec<Job> = tokio::select! {
            received = poll_fn(|context| {
                gate.poll_feed(context, &mut machine.lane)?;
                gate.poll_exchange(context)
            }) => {
                received?;
                machine.take(now_us(), &mut gate.inbox, &mut egress, &mut gate.outbox)?
            }
            Some(first) = running.join_next() => {
                let ended = [first].into_iter().chain(std::iter::from_fn(|| running.try_join_next()));
                let ended = ended.map(Result::flatten).collect::<Result<Vec<_>, _>>().or_passing("an effect panicked")?;
                machine.finish(now_us(), ended, &mut gate.outbox)?
            }
            Some(read) = reading.join_next() => {
                machine.keep(read.or_passing("the reading of a request panicked")?, &mut gate.outbox);
                Vec::new()
            }
            Some(fault) = workers.failure() => return Err(fault),
            () = &mut checkpoint_due, if needed_checkpoint => machine.checkpoint(now_us()).map(|()| Vec::new())?,
        };
        for mut job in jobs {
            let handed = workers.order(&mut job);
            running.spawn(async move {
                let (receipt, performed) = (job.receipt, world.perform(job, handed).await);
                match performed.json.len() {
                    ..=INLINE_RESULT_BYTES_MAX => Ok((receipt, Digested::from(performed))),
                    _ => spawn_blocking(move || (receipt, performed.into())).await,
                }
            });
        }
        while reading.len() < READINGS_MAX
            && let Some(unread) = machine.unread.pop_front()
        {
            reading.spawn_blocking(|| unread.read(world.law));
        }
        if machine.needs_checkpoint() && !needed_checkpoint {
            checkpoint_due.as_mut().reset(Instant::now() + CHECKPOINT_DELAY);
        }
    }
    gate.flush().await?;
    workers.dismiss().await;
    Ok(())
}
