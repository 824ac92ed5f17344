//! `pawl call`: one action, as an ordinary client of the gate.

mod client;
mod request;

use anyhow::{Context, Result};
use client::Client;
use pawl_audit::text::write_json_line;
use pawl_stage::{Home, Socket};
use request::Catalogue;
use serde_json::Value;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

const IMPOSSIBLE: u8 = 1;
const NOT_SENT: u8 = 2;
const EFFECT_FAILED: u8 = 3;
const SILENCE: u8 = 4;

/// Send one request to the gate, as an agent would
///
/// The arguments are first checked against the agent's own tools, so that a typo does not look like a refusal. With no
/// arguments, it lists those tools. If the pipeline restarts during the call, the call is safely sent again.
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  pawl call
  pawl call files search pattern=TODO glob='*.rs'
  pawl call files edit path=a.txt old=red new=green
  pawl call files write path=a.txt content@notes.txt
  pawl call files read '{"path":"a.txt"}'
  pawl call --agent buyer payments magnitude=250

Exit status: 0 AUTHORIZED, 1 IMPOSSIBLE, 2 not sent, 3 AUTHORIZED with an error as its result, 4 no reply."#)]
pub struct Arguments {
    /// DOMAIN, its operation if it has several, then NAME=VALUE, NAME@FILE or one JSON object. Or a whole request as JSON
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    /// Use this agent's token from the home, instead of being known by user
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Use the token in this file. The variable PAWL_TOKEN can hold one too
    #[arg(long, value_name = "FILE", conflicts_with = "agent")]
    token_file: Option<PathBuf>,
    /// The gate's socket [default: run/gate.sock in the home]
    #[arg(long, env = "PAWL_SOCKET", value_name = "PATH")]
    socket: Option<PathBuf>,
    /// A name for the agent's turn, which the log keeps
    #[arg(long, value_name = "ID")]
    turn: Option<String>,
    /// The Idempotency-Key: running the same call with it again repeats the reply and nothing else [default: random]
    #[arg(long, value_name = "TEXT")]
    key: Option<String>,
}

/// A reply in the order that the gate sends it.
#[derive(serde::Serialize)]
struct StatusFirst {
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Value>,
    #[serde(flatten)]
    rest: Value,
}

pub fn run(arguments: Arguments, home: Result<Home>, json: bool) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (status, output) = runtime.block_on(call(arguments, home, json)).unwrap_or_else(|(status, error)| {
        eprintln!("pawl: {error:#}");
        (status, Vec::new())
    });
    // The action has happened, so its status stands even if nobody reads the output.
    match io::stdout().write_all(&output) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => eprintln!("pawl: cannot print the reply: {error}"),
        _ => {}
    }
    Ok(status.into())
}

async fn call(arguments: Arguments, home: Result<Home>, json: bool) -> Result<(u8, Vec<u8>), (u8, anyhow::Error)> {
    let not_sent = |error| (NOT_SENT, error);
    let mut client = connect(&arguments, home).map_err(not_sent)?;
    let mut reply = client.send("/tools", None).await.map_err(not_sent)?;
    if let Ok(catalogue) = serde_json::from_value::<Catalogue>(reply.clone()) {
        if !arguments.words.is_empty() {
            let request = catalogue.request(&arguments.words).map_err(not_sent)?;
            let answered = client.send("/action", Some(request)).await;
            reply = answered
                .context("no reply came, so the action may or may not have happened")
                .map_err(|error| (SILENCE, error))?;
        } else if !json {
            return Ok((0, catalogue.to_string().into_bytes()));
        }
    }
    let status = match (reply.get("status").and_then(Value::as_str), reply.pointer("/result/error")) {
        (Some("IMPOSSIBLE"), _) => IMPOSSIBLE,
        (_, Some(_)) => EFFECT_FAILED,
        (_, None) => 0,
    };
    let mut line = Vec::new();
    write_json_line(
        &mut line,
        &StatusFirst { status: reply.as_object_mut().and_then(|reply| reply.remove("status")), rest: reply },
    )
    .map_err(|error| (status, error.into()))?;
    Ok((status, line))
}

fn connect(arguments: &Arguments, home: Result<Home>) -> Result<Client> {
    let home = || home.as_ref().map_err(|error| anyhow::anyhow!("{error}"));
    let token_file = match &arguments.agent {
        Some(agent) => Some(home()?.tokens().join(agent)),
        None => arguments.token_file.clone(),
    };
    let read = |path| {
        std::fs::read_to_string(&path)
            .with_context(|| format!("cannot read the token {path:?} (an agent with a `uid` has none)"))
    };
    let token = token_file.map(read).transpose()?.or_else(|| std::env::var("PAWL_TOKEN").ok());
    let socket = match &arguments.socket {
        Some(socket) => socket.clone(),
        None => home()?.socket(Socket::Gate),
    };
    Client::connect(
        &socket,
        token.as_deref().map(|token| token.trim_start_matches('\u{feff}').trim()),
        arguments.turn.as_deref(),
        arguments.key.as_deref(),
    )
}
