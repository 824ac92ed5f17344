//! As much of WASI 0.2 as lets a language's runtime start: clocks, random numbers, and streams that lead nowhere. There is no
//! file, socket, argument or variable. Whatever else a component imports of these packages links, and traps if it is called.

use crate::plugin::Run;
use pawl_abi::bounds::PLUGIN_OUTPUT_BYTES_MAX;
use std::time::{Duration, Instant, SystemTime};
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{ComponentType, Linker, LinkerInstance, Lower, Resource, ResourceType, Val};
use wasmtime::{Engine, Error, Result, StoreContextMut, bail, ensure};

const PACKAGES: [&str; 6] = ["cli", "clocks", "filesystem", "io", "random", "sockets"];
/// Of standard error, for the message of a trap.
const LAST_WORDS_BYTES: usize = 1 << 10;
const RANDOM_BYTES_MAX: u64 = 1 << 20;
const STANDARD_ERROR: u32 = 2;

type Context<'a> = StoreContextMut<'a, Run>;
/// Every resource. A stream's number is its descriptor's, and a pollable's is the millisecond of the call at which it is ready.
type Handle = Resource<()>;

#[derive(ComponentType, Lower)]
#[component(variant)]
enum StreamError {
    #[component(name = "last-operation-failed")]
    #[expect(dead_code, reason = "the type must match WASI's")]
    Failed(Handle),
    #[component(name = "closed")]
    Closed,
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct Datetime {
    seconds: u64,
    nanoseconds: u32,
}

/// What a plugin prints.
#[derive(Default)]
pub(crate) struct Console {
    bytes: usize,
    errors: Vec<u8>,
}

impl Console {
    pub fn last_words(&self) -> String {
        String::from_utf8_lossy(&self.errors).trim().to_owned()
    }

    fn print(&mut self, stream: u32, bytes: &[u8]) -> Result<()> {
        self.bytes += bytes.len();
        ensure!(self.bytes <= PLUGIN_OUTPUT_BYTES_MAX, "it printed over {} MiB", PLUGIN_OUTPUT_BYTES_MAX >> 20);
        if stream == STANDARD_ERROR {
            self.errors.extend_from_slice(bytes);
            self.errors.drain(..self.errors.len().saturating_sub(LAST_WORDS_BYTES));
        }
        Ok(())
    }
}

/// Defines the import `name`, or says that it is no part of WASI that Pawl has.
pub(crate) fn define(linker: &mut Linker<Run>, name: &str, import: &ComponentItem, engine: &Engine) -> Result<bool> {
    let interface = name.strip_prefix("wasi:").and_then(|rest| Some(rest.split_once("@0.2.")?.0));
    let interface = interface.filter(|own| own.split_once('/').is_some_and(|(package, _)| PACKAGES.contains(&package)));
    let (Some(interface), ComponentItem::ComponentInstance(import)) = (interface, import) else { return Ok(false) };
    let mut instance = linker.instance(name)?;
    for (name, export) in import.exports(engine) {
        match export.ty {
            ComponentItem::Resource(_) => instance.resource(name, ResourceType::host::<()>(), |_, _| Ok(()))?,
            ComponentItem::ComponentFunc(_) => function(&mut instance, interface, name)?,
            _ => {}
        }
    }
    Ok(true)
}

fn function(to: &mut LinkerInstance<'_, Run>, interface: &str, name: &str) -> Result<()> {
    let handle = |number| move |_: Context<'_>, (): ()| Ok((Handle::new_own(number),));
    match (interface, name.strip_prefix("[method]").unwrap_or(name)) {
        ("cli/environment", "get-environment") => to.func_wrap(name, |_, ()| Ok((Vec::<(String, String)>::new(),))),
        ("cli/environment", "get-arguments") => to.func_wrap(name, |_, ()| Ok((Vec::<String>::new(),))),
        ("cli/environment", "initial-cwd") => to.func_wrap(name, |_, ()| Ok((None::<String>,))),
        ("cli/exit", _) => to.func_new(name, |_, _, _, _| bail!("it exited")),
        ("cli/stdin", "get-stdin") | ("sockets/instance-network", "instance-network") => to.func_wrap(name, handle(0)),
        ("cli/stdout", "get-stdout") => to.func_wrap(name, handle(1)),
        ("cli/stderr", "get-stderr") => to.func_wrap(name, handle(STANDARD_ERROR)),
        (_, "get-terminal-stdin" | "get-terminal-stdout" | "get-terminal-stderr") => {
            to.func_wrap(name, |_, ()| Ok((None::<Handle>,)))
        }
        ("filesystem/preopens", "get-directories") => to.func_wrap(name, |_, ()| Ok((Vec::<(Handle, String)>::new(),))),
        (_, "create-tcp-socket" | "create-udp-socket" | "resolve-addresses") => {
            to.func_new(name, |_, _, _, results| {
                results.fill(Val::Result(Err(Some(Box::new(Val::Enum("access-denied".into()))))));
                Ok(())
            })
        }

        ("io/streams", "input-stream.read" | "input-stream.blocking-read") => {
            to.func_wrap(name, |_, _: (Handle, u64)| Ok((Err::<Vec<u8>, _>(StreamError::Closed),)))
        }
        ("io/streams", "output-stream.check-write") => {
            to.func_wrap(name, |_, _: (Handle,)| Ok((Ok::<_, StreamError>(PLUGIN_OUTPUT_BYTES_MAX as u64),)))
        }
        ("io/streams", "output-stream.write" | "output-stream.blocking-write-and-flush") => {
            to.func_wrap(name, |mut run: Context<'_>, (stream, bytes): (Handle, Vec<u8>)| {
                run.data_mut().console.print(stream.rep(), &bytes).map(|()| (Ok::<(), StreamError>(()),))
            })
        }
        ("io/streams", "output-stream.flush" | "output-stream.blocking-flush") => {
            to.func_wrap(name, |_, _: (Handle,)| Ok((Ok::<(), StreamError>(()),)))
        }
        ("io/streams", "input-stream.subscribe" | "output-stream.subscribe") => {
            to.func_wrap(name, |_, _: (Handle,)| Ok((Handle::new_own(0),)))
        }
        ("io/poll", "pollable.ready") => {
            to.func_wrap(name, |run: Context<'_>, (own,): (Handle,)| Ok((due(run.data(), &own) <= Instant::now(),)))
        }
        ("io/poll", "pollable.block") => {
            to.func_wrap(name, |run: Context<'_>, (own,): (Handle,)| poll(run.data(), &[own]).map(drop))
        }
        ("io/poll", "poll") => {
            to.func_wrap(name, |run: Context<'_>, (all,): (Vec<Handle>,)| Ok((poll(run.data(), &all)?,)))
        }

        ("clocks/monotonic-clock", "now") => to.func_wrap(name, |run: Context<'_>, ()| Ok((elapsed_ns(run.data()),))),
        ("clocks/monotonic-clock", "resolution") => to.func_wrap(name, |_, ()| Ok((1_u64,))),
        ("clocks/monotonic-clock", "subscribe-instant") => to.func_wrap(name, |_, (ns,): (u64,)| Ok((ready_at(ns),))),
        ("clocks/monotonic-clock", "subscribe-duration") => to.func_wrap(name, |run: Context<'_>, (ns,): (u64,)| {
            Ok((ready_at(ns.saturating_add(elapsed_ns(run.data()))),))
        }),
        ("clocks/wall-clock", "now") => to.func_wrap(name, |_, ()| {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            Ok((Datetime { seconds: now.as_secs(), nanoseconds: now.subsec_nanos() },))
        }),
        ("clocks/wall-clock", "resolution") => {
            to.func_wrap(name, |_, ()| Ok((Datetime { seconds: 0, nanoseconds: 1 },)))
        }

        (_, "get-random-bytes" | "get-insecure-random-bytes") => to.func_wrap(name, |_, (count,): (u64,)| {
            ensure!(count <= RANDOM_BYTES_MAX, "it asked for over {RANDOM_BYTES_MAX} random bytes at once");
            let mut bytes = vec![0; count as usize];
            getrandom::fill(&mut bytes).map(|()| (bytes,)).map_err(Error::msg)
        }),
        (_, "get-random-u64" | "get-insecure-random-u64") => to.func_wrap(name, |_, ()| Ok((random()?,))),
        (_, "insecure-seed") => to.func_wrap(name, |_, ()| Ok(((random()?, random()?),))),

        _ => {
            let what = format!("wasi:{interface} {name}");
            to.func_new(name, move |_, _, _, _| bail!("it called {what}, which Pawl does not offer"))
        }
    }
}

fn random() -> Result<u64> {
    getrandom::u64().map_err(Error::msg)
}

fn elapsed_ns(run: &Run) -> u64 {
    run.start.elapsed().as_nanos() as u64
}

fn ready_at(ns: u64) -> Handle {
    Handle::new_own(ns.div_ceil(1_000_000).try_into().unwrap_or(u32::MAX))
}

fn due(run: &Run, pollable: &Handle) -> Instant {
    run.start + Duration::from_millis(pollable.rep().into())
}

/// Sleeps until one of `pollables` is ready, and gives the positions of those that are.
fn poll(run: &Run, pollables: &[Handle]) -> Result<Vec<u32>> {
    let Some(first) = pollables.iter().map(|own| due(run, own)).min() else { bail!("it waited for nothing") };
    std::thread::sleep(first.min(run.deadline).saturating_duration_since(Instant::now()));
    ensure!(first < run.deadline, "it slept past its time");
    Ok(pollables.iter().zip(0..).filter(|(own, _)| due(run, own) <= first).map(|(_, position)| position).collect())
}
