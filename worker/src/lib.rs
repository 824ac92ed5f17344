//! The worker: it starts every jailed program, since a confined process cannot. It holds no key.
//!
//! It performs the actuator's commands and calls of MCP servers and, under systemd, the file operations of the folders that its user owns. For
//! `pawl run`, one of its own hosts a whole agent.

#![forbid(unsafe_code)]

mod command;
mod output;
mod relay;
mod scratch;
mod servers;
mod session;
mod shell;
mod site;
mod spares;
mod tree;
mod trial;
mod watcher;

pub use servers::listing::Inquiry;
use std::process::ExitCode;

/// The program: with no arguments it serves the actuator, and with `run …` it is what `pawl run` becomes.
/// With `try` it tries a jail, for `pawl doctor`, and with `list` it asks a server for its tools, for `pawl seal`.
pub fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    match arguments.next() {
        Some(verb) if verb == "run" => session::main(arguments),
        Some(verb) if verb == "try" => trial::main(),
        Some(verb) if verb == "list" => servers::listing::main(),
        _ => pawl_stage::run_process("worker", shell::serve),
    }
}
