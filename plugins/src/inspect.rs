//! What `pawl plugin` and `pawl seal` ask of this program. Each verb reads standard input and writes standard
//! output, confined. The process that compiles never runs the plugin, so the plugin has no say in its machine code.

use crate::census;
use crate::engine::{self, TICK};
use crate::plugin::Plugin;
use crate::policy::policy;
use pawl_abi::bounds::{EFFECT_TIME_MAX, PLUGIN_FUEL_MAX};
use pawl_package::Compiled;
use pawl_stage::confine::{confine, shed_privileges};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::io::{self, Read, Write};
use std::sync::mpsc::{RecvTimeoutError, channel};
use wasmtime::{Error, Result, bail, format_err};

const SHA256_HEX_BYTES: usize = 64;
/// What a verb may allocate, so that no package can take the machine's memory.
const DATA_BYTES_MAX: u64 = 4 << 30;
/// Of all cores together. Meanwhile `pawl` holds the lock that a revocation needs.
const PROCESSOR_SECONDS_MAX: u64 = 900;

pub(crate) fn verb(name: &str) -> Option<fn() -> Result<()>> {
    match name {
        "exports" => Some(exports),
        "compile" => Some(compile),
        "load" => Some(|| load().map(drop)),
        "tools" => Some(tools),
        _ => None,
    }
}

fn input() -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    shed_privileges()?;
    for (resource, most) in [(Resource::Data, DATA_BYTES_MAX), (Resource::Cpu, PROCESSOR_SECONDS_MAX)] {
        let most = Some(getrlimit(resource).current.map_or(most, |own| own.min(most)));
        setrlimit(resource, Rlimit { current: most, maximum: most })?;
    }
    io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Takes a component, and fails if it lacks a plugin's exports.
fn exports() -> Result<()> {
    let code = input()?;
    let _confined = confine(policy(true))?;
    census::check_exports(&code)
}

/// From a component to its machine code.
fn compile() -> Result<()> {
    let (code, engine) = (input()?, engine::new()?);
    let _confined = confine(policy(true))?;
    let compiled = census::check(&code).and_then(|()| engine.precompile_component(&code));
    let compiled = compiled.map_err(|error| error.context("it is not a component that Pawl can run"));
    let mut out = io::stdout();
    out.write_all(&compiled?)?;
    Ok(out.flush()?)
}

/// Takes the deployment's public key, the component's hash in hex, and the file of its machine code.
fn load() -> Result<(wasmtime::Engine, Plugin)> {
    let (input, engine) = (input()?, engine::new()?);
    let compiled = input.split_first_chunk().and_then(|(deployment, rest)| {
        let (hash, file) = rest.split_at_checked(SHA256_HEX_BYTES)?;
        Compiled::open(file, str::from_utf8(hash).ok()?, deployment)
    });
    let compiled = compiled.ok_or_else(|| format_err!("this deployment has not compiled it"))?;
    let _confined = confine(policy(true))?;
    let plugin = Plugin::link(&pawl_native::load(&engine, &compiled)?)?;
    Ok((engine, plugin))
}

/// Takes the same, and gives the names that the plugin exports, as JSON.
fn tools() -> Result<()> {
    let ((engine, plugin), (sender, listed)) = (load()?, channel());
    engine::start(move || drop(sender.send(plugin.tools(PLUGIN_FUEL_MAX, EFFECT_TIME_MAX))))?;
    loop {
        match listed.recv_timeout(TICK) {
            Ok(names) => return Ok(writeln!(io::stdout(), "{}", serde_json::to_string(&names.map_err(Error::msg)?)?)?),
            Err(RecvTimeoutError::Timeout) => engine.increment_epoch(),
            Err(RecvTimeoutError::Disconnected) => bail!("it gave no list of tools"),
        }
    }
}
