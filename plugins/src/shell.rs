//! The process when it serves the actuator. The thread that reads an order runs it, and another takes over the reading, so
//! that no call waits for a thread to wake.

use crate::engine::{self, TICK};
use crate::host::Asker;
use crate::link::{Link, Word};
use crate::plugin::Plugin;
use crate::policy::policy;
use pawl_abi::wire::{Begin, Done, Order};
use pawl_actuator::Performed;
use pawl_law::kinds::Effect;
use pawl_law::kinds::plugin::{Pin, Version};
use pawl_law::{Law, Worker};
use pawl_package::{Compiled, Store};
use pawl_stage::confine::{confine, shed_privileges};
use pawl_stage::socket::Awaited;
use pawl_stage::{Fault, Home, OrFault, Socket, announce_ready, raise_descriptor_limit};
use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;
use wasmtime::Engine;
use wasmtime::component::Component;

/// So that plugins that loop leave the cores to the stages. The systemd unit sets the same.
const NICENESS: i32 = 10;

/// Empty until it is compiled, and with no plugin if its package cannot be used.
type Slot = OnceLock<Option<Plugin>>;

/// All that the threads share. It lives as long as the process.
struct Work {
    law: &'static Law,
    link: &'static Link,
    plugins: BTreeMap<(&'static str, &'static Version), Slot>,
    /// The threads that read the link, or wait to.
    readers: AtomicUsize,
    ended: Sender<Result<(), Fault>>,
}

/// Runs the process until an orderly stop or a fault.
pub(crate) fn serve(home: &Home) -> Result<(), Fault> {
    shed_privileges()?;
    raise_descriptor_limit()?;
    (!home.is_system()).then(|| rustix::process::nice(NICENESS)).transpose().or_passing("cannot give way")?;
    let engine = engine::new().or_lasting("cannot start Wasmtime")?;
    let awaited = Awaited::listen(home, Socket::Worker(Worker::Plugins))?;
    announce_ready()?;
    let link = &*Box::leak(Box::new(Link::new(awaited.accept()?)));
    let Word::Hire(law) = link.next()? else { return Err(Fault::protocol("the actuator's first word is not Hire")) };
    let law = &*Box::leak(Box::new(Law::decode(law).or_lasting("cannot use the actuator's law")?));

    let (store, mut plugins, mut uncompiled) = (Store::of(home), BTreeMap::new(), Vec::new());
    for (name, pin) in law.packages() {
        let slot = load(&engine, &store, pin, law).map_or_else(
            |code| {
                uncompiled.push((name, pin, code));
                Slot::new()
            },
            Slot::from,
        );
        plugins.insert(name, slot);
    }
    let _confined = confine(policy(!uncompiled.is_empty()))?;
    let (ended, end) = channel();
    let work = &*Box::leak(Box::new(Work { law, link, plugins, readers: AtomicUsize::new(0), ended }));
    for (name, pin, code) in uncompiled {
        let engine = engine.clone();
        let compile = move || usable(pin, Component::new(&engine, code).and_then(|code| Plugin::link(&code)));
        let fill = move || drop(work.plugins.get(&name).map(|slot| slot.set(compile())));
        engine::start(fill).or_passing("cannot start a thread")?;
    }
    work.add_reader().or_passing("cannot start a thread")?;
    link.send(&Begin {}, &[]);
    loop {
        match end.recv_timeout(TICK) {
            Ok(end) => return end,
            Err(_) => engine.increment_epoch(),
        }
    }
}

/// The plugin, if its package is still the one that the law pins and is trusted. It fails with the component if that has to
/// be compiled.
fn load(engine: &Engine, store: &Store, pin: &Pin, law: &Law) -> Result<Option<Plugin>, Vec<u8>> {
    let Some(package) = usable(pin, store.pinned(pin)) else { return Ok(None) };
    let file = store.compiled(pin);
    let compiled = Compiled::open(&file, &pin.manifest.entrypoint_sha256, &law.deployment);
    let Some(component) = compiled.and_then(|compiled| pawl_native::load(engine, &compiled).ok()) else {
        let id = &pin.manifest.id;
        tracing::warn!("the plugin {id} has no machine code for this Pawl, so each start compiles it; run `pawl seal`");
        return Err(package.code);
    };
    Ok(usable(pin, Plugin::link(&component)))
}

/// One plugin that cannot be used must not stop everyone's agents.
fn usable<T>(pin: &Pin, outcome: Result<T, impl std::fmt::Display>) -> Option<T> {
    let report = |why: &dyn std::fmt::Display| {
        let why: String = format!("{why:#}").chars().flat_map(char::escape_debug).collect();
        let why = why.replace("\\\"", "\"").replace("\\'", "'");
        tracing::error!("the plugin {} will not run: {why}", pin.manifest.id);
    };
    outcome.inspect_err(|why| report(why)).ok()
}

impl Work {
    fn add_reader(&'static self) -> std::io::Result<()> {
        self.readers.fetch_add(1, SeqCst);
        engine::start(move || drop(self.ended.send(self.take_orders()))).inspect_err(|_| {
            self.readers.fetch_sub(1, SeqCst);
        })
    }

    /// The actuator bounds the orders in flight, and so the threads.
    fn take_orders(&'static self) -> Result<(), Fault> {
        while let Word::Order(order, request) = self.link.next()? {
            let is_read = self.readers.fetch_sub(1, SeqCst) > 1 || self.add_reader().is_ok();
            let performed = match is_read {
                true => self.perform(order, &request),
                false => Some(Performed::failed("not performed: the machine is out of threads")),
            };
            let Performed { status, json } = Performed::fitted(performed, order.room_bytes as usize);
            self.readers.fetch_add(1, SeqCst);
            self.link.send(&Done { engagement: order.engagement, status: status.code().into() }, &json);
        }
        Ok(())
    }

    /// The law is asked once more, since only the request has come.
    fn perform(&self, order: Order, request: &[u8]) -> Option<Performed> {
        let action = self.law.interpret_order(&order, request)?;
        let (domain, Effect::Plugin(call)) = (self.law.domain(action.domain_id)?.1.plugin()?, action.effect) else {
            return None;
        };
        let plugin = self.plugins.get(&(&*domain.pin.manifest.id, &domain.pin.manifest.version))?;
        let Some(plugin) = plugin.get() else {
            return Some(Performed::failed("not performed: the plugin is still being compiled"));
        };
        let (asker, time) = (Asker::new(self.link, order.engagement), Duration::from_secs(domain.timeout_seconds));
        Some(plugin.as_ref()?.call(asker, domain.fuel, time, &call))
    }
}
