//! The outbound process: the only one that reaches the network. It performs the actuator's `https` effects and its calls
//! of remote MCP servers, so that nothing from outside is parsed beside the keys. It holds the secrets that the law
//! sends, and can open no file.

#![forbid(unsafe_code)]

mod address;
mod failure;
mod mcp;
mod names;
mod redact;
mod reply;
mod resolve;
mod service;
mod shell;
mod streams;

pub use mcp::listing::{Inquiry, Offers};
use std::process::ExitCode;

/// The program: with no arguments it serves the actuator. With `list` it asks remote servers for their tools, for
/// `pawl seal`, and with `names` it is the child that reads the system's name servers for either.
pub fn main() -> ExitCode {
    let done = match std::env::args_os().nth(1) {
        Some(verb) if verb == "list" => mcp::listing::list(),
        Some(verb) if verb == names::VERB => names::tell().map_err(Into::into),
        _ => return pawl_stage::run_process(pawl_stage::OUTBOUND, shell::serve),
    };
    done.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
