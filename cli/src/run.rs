//! `pawl run`. This process becomes the worker, so signals and the exit status need no go-between, and a machine that
//! restricts user namespaces need allow them to that one program only.

use crate::programs::{WORKER, cannot_start, path};
use anyhow::{Context, Result};
use pawl_stage::Home;
use std::convert::Infallible;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Start a whole agent in a jail, whose only way out is the gate
///
/// The program sees the system's folders, a private home that lasts between runs, the agent's `run.read` folders, and
/// as much of its workspace as the law's `direct` allows. It has no network. Inside, `pawl call` and `pawl mcp` reach
/// the gate as that agent, whatever token they are given.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pawl run --agent coder -- bash
  pawl run --agent coder --env RUST_LOG=debug -- ./my-agent --task 'fix the tests'

Exit status: the program's, or 128 plus its signal; 125 if Pawl fails, 126 or 127 if the program cannot start.")]
pub struct Arguments {
    /// The agent that the program acts as
    #[arg(long, value_name = "NAME")]
    agent: String,
    /// Give the program this variable, with this value or the one that it has here
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<OsString>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
}

pub fn run(Arguments { agent, env, program }: Arguments, home: &Home) -> Result<Infallible> {
    let worker = path(WORKER)?;
    let mut command = Command::new(&worker);
    command.env(Home::VARIABLE, home.path()).arg("run").arg(agent).args(env).arg("--").args(program);
    Err(command.exec()).with_context(|| cannot_start(&worker))
}
