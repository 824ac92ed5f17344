//! The actuator's links to its workers, which perform what needs a jail, another user or the network.

use crate::core::Job;
use crate::effect::Performed;
use crate::plugin::Plugins;
use crate::vault::Vault;
use bytes::Bytes;
use foldhash::HashMap;
use pawl_abi::Status;
use pawl_abi::item::{encode, put};
use pawl_abi::stamp::Key;
use pawl_abi::wire::{Begin, Close, Done, Hire, NO_DOMAIN, Order, Secrets, WORKER_TO_ACTUATOR};
use pawl_law::{Law, Worker};
use pawl_stage::async_link::AsyncLink;
use pawl_stage::socket::join;
use pawl_stage::{Fault, Home, OrFault, Setting, Socket, Stage};
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

/// An order, its request, and who waits for its answer.
type Errand = (Order, Bytes, oneshot::Sender<Performed>);

/// Gives each worker the law, and waits until all have opened their folders and tried a jail.
pub(crate) fn hire(home: &Home, Setting { law, key }: &Setting) -> Result<Vec<(Worker, UnixStream)>, Fault> {
    let joined = law.workers().into_iter().map(|worker| Ok((worker, join(home, Socket::Worker(worker))?)));
    let links = joined.collect::<Result<Vec<_>, Fault>>()?;
    let (gate_key, mut answer) = (key.derive(Stage::Gate.name()), encode(&Begin {}));
    if let Some((_, link)) = links.iter().find(|(worker, _)| *worker == Worker::Outbound) {
        (&*link).write_all(&secrets(home, law, key)?).map_err(|_| Fault::LinkBroken)?;
    }
    // A worker that cannot serve says why, and exits.
    for (worker, link) in &links {
        let mut offer = Vec::new();
        put(&mut offer, &Hire { pass: law.pass_of(*worker, &gate_key) }, &[law.file()]);
        (&*link).write_all(&offer).map_err(|_| Fault::LinkBroken)?;
    }
    for (_, link) in &links {
        (&*link).read_exact(&mut answer).map_err(|_| Fault::LinkBroken)?;
        if answer != encode(&Begin {}) {
            return Err(Fault::protocol("a worker's first word is not Begin"));
        }
    }
    Ok(links)
}

/// The record of those secrets that `law` sends.
fn secrets(home: &Home, law: &Law, key: &Key) -> Result<Vec<u8>, Fault> {
    let (Vault(secrets), mut record) = (Vault::sent_by(home, law, key)?, Vec::new());
    put(&mut record, &Secrets {}, &[&serde_json::to_vec(&secrets).or_lasting("cannot pass the secrets on")?]);
    Ok(record)
}

/// The way to each worker that answers an order at one go.
#[derive(Clone, Default)]
pub(crate) struct Errands(HashMap<Worker, mpsc::UnboundedSender<Errand>>);

impl Errands {
    /// Hands `order` to `worker`, and gives where its answer will come.
    pub fn send(&self, worker: Worker, order: Order, tail: Bytes) -> Option<oneshot::Receiver<Performed>> {
        let (sender, answer) = oneshot::channel();
        // If the link has failed, `failure` says so.
        let _ = self.0.get(&worker)?.send((order, tail, sender));
        Some(answer)
    }
}

/// What has become of a job that the actuator does not perform itself.
pub(crate) enum Handed {
    /// It has gone to a worker, whose answer will come here.
    Over(oneshot::Receiver<Performed>),
    /// It has yet to take its turn here.
    ToPlugins(Arc<Plugins>),
}

/// A task for each link.
pub(crate) struct Workers {
    errands: Errands,
    plugins: Option<Arc<Plugins>>,
    tasks: JoinSet<Result<(), Fault>>,
}

impl Workers {
    /// Call it within a runtime, and before confinement.
    pub fn new(links: Vec<(Worker, UnixStream)>) -> Result<Self, Fault> {
        let (mut all, mut tasks, mut to_plugins) = (Errands::default(), JoinSet::new(), None);
        for (worker, socket) in links {
            if worker == Worker::Plugins {
                to_plugins = Some(socket);
                continue;
            }
            let (sender, errands) = mpsc::unbounded_channel();
            all.0.insert(worker, sender);
            tasks.spawn(serve(AsyncLink::new(socket, WORKER_TO_ACTUATOR)?, errands));
        }
        let plugins = to_plugins.map(|socket| Plugins::over(socket, all.clone(), &mut tasks).map(Arc::new));
        Ok(Self { errands: all, plugins: plugins.transpose()?, tasks })
    }

    /// Hands `job` to its worker, if it has one.
    pub fn order(&self, job: &mut Job) -> Option<Handed> {
        match job.action.worker? {
            Worker::Plugins => self.plugins.clone().map(Handed::ToPlugins),
            worker => self.errands.send(worker, order_for(job), std::mem::take(&mut job.request)).map(Handed::Over),
        }
    }

    /// Waits for a link to fail. It gives `None` at once if there are none.
    pub async fn failure(&mut self) -> Option<Fault> {
        Some(self.tasks.join_next().await?.ok().and_then(Result::err).unwrap_or(Fault::LinkBroken))
    }

    /// Lets them go, at an orderly stop.
    pub async fn dismiss(self) {
        drop((self.errands, self.plugins));
        self.tasks.join_all().await;
    }
}

pub(crate) fn order_for(job: &Job) -> Order {
    let (engagement, room_bytes) = (job.receipt.engagement, job.room_bytes as u32);
    Order { engagement, agent: job.agent, room_bytes, for_plugin: NO_DOMAIN }
}

async fn serve(mut link: AsyncLink, mut errands: mpsc::UnboundedReceiver<Errand>) -> Result<(), Fault> {
    let mut waiting = HashMap::<u64, oneshot::Sender<Performed>>::default();
    loop {
        tokio::select! {
            errand = errands.recv() => {
                let Some((order, request, sender)) = errand else { break };
                put(&mut link.outbox, &order, &[&request]);
                waiting.insert(order.engagement, sender);
            }
            received = link.exchange() => received?,
        }
        while let Some(item) = link.inbox.take()? {
            let answer = item.with_tail().and_then(|(Done { engagement, status }, json)| {
                let status = Status::from_code(status.try_into().ok()?)?;
                Some((waiting.remove(&engagement)?, Performed { status, json: json.to_vec() }))
            });
            let (sender, performed) = answer.ok_or_else(|| Fault::protocol("an answer to no order"))?;
            // Its effect may have been given up on.
            let _ = sender.send(performed);
        }
    }
    put(&mut link.outbox, &Close {}, &[]);
    link.flush().await
}
