//! `pawl call`: one action, as an ordinary client of the gate.

mod words;

use crate::client::{Access, Catalogue, Failure, Gate, Message, RESTART_WAIT};
use crate::text::remark;
use anyhow::{Context, Result};
use pawl_audit::text::write_json_line;
use pawl_stage::Home;
use serde_json::Value;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;
use tokio::time::timeout;

const IMPOSSIBLE: u8 = 1;
const NOT_SENT: u8 = 2;
const EFFECT_FAILED: u8 = 3;
const SILENCE: u8 = 4;
/// How long the gate may be silent before the user is told.
const UNREMARKED_WAIT: Duration = Duration::from_secs(5);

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
  pawl call test filter=parser
  pawl call --agent buyer payments magnitude=250

Exit status: 0 AUTHORIZED, 1 IMPOSSIBLE, 2 not sent, 3 AUTHORIZED with an error or a failed command as its result, 4 no reply."#)]
pub struct Arguments {
    /// DOMAIN, its operation if it has several, then NAME=VALUE, NAME@FILE or one JSON object. Or a whole request as JSON
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    #[command(flatten)]
    pub access: Access,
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
    let gate = arguments.access.gate(&home).map_err(not_sent)?;
    let mut reply = tools(&gate, RESTART_WAIT).await.map_err(not_sent)?;
    let mut unreadable = NOT_SENT;
    if let Ok(catalogue) = serde_json::from_slice::<Catalogue>(&reply) {
        if !arguments.words.is_empty() {
            let action = action(&arguments, &catalogue).map_err(not_sent)?;
            unreadable = SILENCE;
            reply = gate.send(&action).await.map_err(|failure| match failure {
                Failure::NotSent(error) => not_sent(error),
                Failure::Silence(error) => {
                    (SILENCE, error.context("no reply came, so the action may or may not have happened"))
                }
            })?;
        } else if !json {
            return Ok((0, catalogue.to_string().into_bytes()));
        }
    }
    let mut reply: Value = serde_json::from_slice(&reply).map_err(|error| (unreadable, error.into()))?;
    let status = exit_status(&reply);
    let mut line = Vec::new();
    write_json_line(
        &mut line,
        &StatusFirst { status: reply.as_object_mut().and_then(|reply| reply.remove("status")), rest: reply },
    )
    .map_err(|error| (status, error.into()))?;
    Ok((status, line))
}

/// An action may wait for a brake or an operator, so it has no deadline. The tools wait longest for a restart.
async fn tools(gate: &Gate, patience: Duration) -> Result<Vec<u8>> {
    gate.reach().await?;
    let message = Message::tools();
    let mut asked = std::pin::pin!(timeout(patience, gate.send(&message)));
    let reply = match timeout(UNREMARKED_WAIT, &mut asked).await {
        Ok(reply) => reply,
        Err(_) => {
            remark("waiting for the gate, which is busy or restarting");
            asked.await
        }
    };
    Ok(reply.ok().context("the gate does not answer, so nothing was sent; `pawl doctor` checks the deployment")??)
}

fn action(arguments: &Arguments, catalogue: &Catalogue) -> Result<Message> {
    let action = Message::action(catalogue.request(&arguments.words)?);
    action.keyed(arguments.key.as_deref())?.in_turn(arguments.turn.as_deref())
}

fn exit_status(reply: &Value) -> u8 {
    let command_failed = reply.pointer("/result/exit_code").is_some_and(|code| code != 0);
    match reply.get("status").and_then(Value::as_str) {
        Some("IMPOSSIBLE") => IMPOSSIBLE,
        _ if command_failed || reply.pointer("/result/error").is_some() => EFFECT_FAILED,
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_command_that_fails_or_is_killed_gives_status_3() {
        let status = |code: Value| exit_status(&json!({ "status": "AUTHORIZED", "result": { "exit_code": code } }));
        assert_eq!([json!(0), json!(101), json!(null)].map(status), [0, EFFECT_FAILED, EFFECT_FAILED]);
    }

    #[tokio::test]
    async fn a_gate_that_never_lists_its_tools_is_given_up() {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("gate.sock");
        let _silent = pawl_stage::socket::listen(&socket, 0o600).unwrap();
        let gate = Gate::new(crate::client::Endpoint::Unix(socket), None).unwrap();
        let error = tools(&gate, Duration::from_millis(50)).await.unwrap_err();
        assert!(error.to_string().contains("nothing was sent"), "{error}");
    }
}
