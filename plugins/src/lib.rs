//! The plugins' process: the only one with a JIT. It runs each call in a fresh instance, and passes the plugin's host calls
//! to the actuator. It holds no key and no secret, and can open no file and no socket.

#![deny(unsafe_code)]

mod bindings;
mod census;
mod engine;
mod host;
mod inspect;
mod limits;
mod link;
mod plugin;
mod policy;
mod shell;
mod wasi;

use std::process::ExitCode;

/// The program: with no arguments it serves the actuator. With a verb it works on a package for `pawl`.
pub fn main() -> ExitCode {
    match std::env::args().nth(1).as_deref().and_then(inspect::verb) {
        Some(verb) => {
            verb().inspect_err(|error| eprintln!("{error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
        }
        None => pawl_stage::run_process(pawl_stage::PLUGINS, shell::serve),
    }
}
