//! Performs the calls of `plugin` domains: gives each its turn in the plugins' process, and judges and performs its host
//! calls. That process runs foreign code, so nothing that it says is taken on trust.

use crate::core::Job;
use crate::effect::{Allowance, Performed};
use crate::worker::{Errands, order_for};
use crate::world::World;
use foldhash::HashMap;
use pawl_abi::Status;
use pawl_abi::bounds::{PLUGIN_HOST_CALLS_MAX, PLUGIN_OUTPUT_BYTES_MAX, PLUGIN_TRAFFIC_BYTES_MAX, RESULT_BYTES_MAX};
use pawl_abi::item::put;
use pawl_abi::wire::{Close, Done, HostCall, NO_DOMAIN, Order, PLUGINS_TO_ACTUATOR};
use pawl_law::kinds::Effect;
use pawl_law::kinds::plugin::is_result;
use pawl_law::{Action, Denial};
use pawl_stage::Fault;
use pawl_stage::async_link::AsyncLink;
use std::future::pending;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use tokio::sync::mpsc::{self, error::TrySendError};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::timeout;

/// Calls that run at once, which bounds the process's threads and memory.
const RUNNING_MAX: usize = 32;
/// One agent's share of those.
const AGENT_RUNNING_MAX: usize = 8;
/// Its share in one domain, so that a plugin that loops leaves room for its others.
const DOMAIN_RUNNING_MAX: usize = 4;
/// What the process may have said of one order that is not yet heard: a host call, and then that time ran out.
const UNHEARD_MAX: usize = 2;

/// What the process says of an order.
enum Word {
    Asks(Vec<u8>),
    Ends(Performed),
}

/// A record to send, and with an order, who is to hear of it.
type Outgoing = (Vec<u8>, Option<(u64, mpsc::Sender<Word>)>);

/// The way to the plugins' process.
pub(crate) struct Plugins {
    outgoing: mpsc::UnboundedSender<Outgoing>,
    errands: Errands,
    running: Arc<Semaphore>,
    /// By agent, and by domain or [`NO_DOMAIN`].
    shares: Mutex<HashMap<(u32, u64), Arc<Semaphore>>>,
}

impl Plugins {
    /// Adds the task of its link to `tasks`. That ends in order once this is dropped.
    pub fn over(socket: UnixStream, errands: Errands, tasks: &mut JoinSet<Result<(), Fault>>) -> Result<Self, Fault> {
        let (outgoing, records) = mpsc::unbounded_channel();
        tasks.spawn(carry(AsyncLink::new(socket, PLUGINS_TO_ACTUATOR)?, records));
        Ok(Self { outgoing, errands, running: Arc::new(Semaphore::new(RUNNING_MAX)), shares: Mutex::default() })
    }

    pub async fn perform(&self, world: &'static World<'_>, job: Job) -> Option<Performed> {
        let (order, (_, domain)) = (order_for(&job), world.law.domain(job.action.domain_id)?);
        let patience = Duration::from_secs(domain.plugin()?.timeout_seconds);
        let Ok(_turn) = timeout(patience, self.turn(order.agent, domain.id)).await else {
            return Some(Performed::failed("not performed: earlier calls of plugins are still running"));
        };
        let ((sender, mut words), mut record) = (mpsc::channel(UNHEARD_MAX), Vec::new());
        put(&mut record, &order, &[&{ job }.request]);
        let _ = self.outgoing.send((record, Some((order.engagement, sender))));

        let errand = Order { room_bytes: RESULT_BYTES_MAX as u32, for_plugin: domain.id, ..order };
        let deadline = Instant::now() + patience;
        let mut calls = HostCalls { world, errand, deadline, count: 0, traffic_bytes: 0, was_denied: false };
        let mut word = hear(&mut words).await;
        loop {
            let call = match word {
                Word::Asks(call) => call,
                Word::Ends(end) if end.json.len() <= PLUGIN_OUTPUT_BYTES_MAX && is_result(&end.json) => {
                    return Some(end);
                }
                Word::Ends(_) => return None,
            };
            let Performed { status, json } = tokio::select! {
                answer = calls.answer(call, &self.errands) => answer,
                last = hear(&mut words) => {
                    let Word::Ends(_) = last else { return None };
                    return Some(Performed::timed_out());
                }
            };
            let mut record = Vec::new();
            put(&mut record, &Done { engagement: order.engagement, status: status.code().into() }, &[&json]);
            let _ = self.outgoing.send((record, None));
            word = hear(&mut words).await;
        }
    }

    /// The narrowest share comes first, so that a backlog waits in its own queue. Each queue is first come, first served.
    async fn turn(&self, agent: u32, domain_id: u64) -> [Option<OwnedSemaphorePermit>; 3] {
        let share = |domain_id, most| {
            let mut shares = self.shares.lock().unwrap_or_else(PoisonError::into_inner);
            shares.entry((agent, domain_id)).or_insert_with(|| Arc::new(Semaphore::new(most))).clone()
        };
        [
            share(domain_id, DOMAIN_RUNNING_MAX).acquire_owned().await.ok(),
            share(NO_DOMAIN, AGENT_RUNNING_MAX).acquire_owned().await.ok(),
            self.running.clone().acquire_owned().await.ok(),
        ]
    }
}

/// If the process has gone, the actuator is about to. A crash is silence.
async fn hear(words: &mut mpsc::Receiver<Word>) -> Word {
    match words.recv().await {
        Some(word) => word,
        None => pending().await,
    }
}

/// The host calls of one order.
struct HostCalls {
    world: &'static World<'static>,
    /// As which each goes to a worker.
    errand: Order,
    deadline: Instant,
    count: usize,
    /// Both ways.
    traffic_bytes: usize,
    was_denied: bool,
}

impl HostCalls {
    async fn answer(&mut self, call: Vec<u8>, errands: &Errands) -> Performed {
        self.count += 1;
        self.traffic_bytes += call.len();
        if self.count > PLUGIN_HOST_CALLS_MAX || self.traffic_bytes > PLUGIN_TRAFFIC_BYTES_MAX {
            return Performed::failed("this call has used up its host calls, or their bytes");
        }
        let answer = Performed::fitted(self.perform(call, errands).await, RESULT_BYTES_MAX);
        self.traffic_bytes += answer.json.len();
        answer
    }

    async fn perform(&mut self, call: Vec<u8>, errands: &Errands) -> Option<Performed> {
        let (World { law, roots, .. }, errand) = (self.world, self.errand);
        let (agent, allowance) =
            (law.agent(errand.agent)?, Allowance { room_bytes: RESULT_BYTES_MAX, deadline: self.deadline });
        // A call can be megabytes, which the thread that serves every agent must not stop to parse.
        let judged = spawn_blocking(move || {
            let Action { domain_id, effect, worker, .. } = law.host_call(agent, errand.for_plugin, &call)?;
            Ok(match (worker, effect, law.domain(domain_id)) {
                (Some(worker), ..) => Err((worker, call)),
                (None, Effect::Files(op), Some((_, used))) => Ok(roots.perform(&used.kind, agent, &op, allowance)),
                _ => Ok(None),
            })
        });
        match judged.await.ok()? {
            Ok(Ok(performed)) => performed,
            Ok(Err((worker, call))) => match errands.send(worker, errand, call.into())?.await {
                Ok(performed) => Some(performed),
                Err(_) => pending().await,
            },
            Err(denial) => {
                self.report(&denial);
                None
            }
        }
    }

    /// Tells the operator, once for each order, what the plugin is not told.
    fn report(&mut self, Denial { reason, detail }: &Denial) {
        if !std::mem::replace(&mut self.was_denied, true) {
            let law = self.world.law;
            let (domain, agent) = (law.domain_name(self.errand.for_plugin), law.agent_name(self.errand.agent));
            let (domain, detail) = (domain.unwrap_or_default(), detail.escape_debug());
            tracing::warn!("the plugin of {domain} was denied a host call for {agent}: {reason:?}, {detail}");
        }
    }
}

async fn carry(mut link: AsyncLink, mut records: mpsc::UnboundedReceiver<Outgoing>) -> Result<(), Fault> {
    let mut orders = HashMap::<u64, mpsc::Sender<Word>>::default();
    loop {
        tokio::select! {
            outgoing = records.recv() => {
                let Some((record, order)) = outgoing else { break };
                link.outbox.extend_from_slice(&record);
                orders.extend(order);
            }
            received = link.exchange() => received?,
        }
        while let Some(item) = link.inbox.take()? {
            let told = match item.with_tail() {
                Some((HostCall { engagement }, call)) => {
                    orders.get(&engagement).map(|order| order.try_send(Word::Asks(call.to_vec())))
                }
                None => item.with_tail().and_then(|(Done { engagement, status }, json)| {
                    let end = Performed { status: Status::from_code(status.try_into().ok()?)?, json: json.to_vec() };
                    Some(orders.remove(&engagement)?.try_send(Word::Ends(end)))
                }),
            };
            // One that is closed has been given up on.
            if matches!(told, None | Some(Err(TrySendError::Full(_)))) {
                return Err(Fault::protocol("a plugin's word out of turn"));
            }
        }
    }
    put(&mut link.outbox, &Close {}, &[]);
    link.flush().await
}
