//! The options that say where the gate is, and who speaks to it.

use super::{Endpoint, Gate};
use crate::seal::TOKEN_PREFIX;
use anyhow::{Context, Result, anyhow, ensure};
use pawl_stage::{Home, Socket};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Access {
    /// Use this agent's token from the home, instead of being known by user
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Use the token in this file. The variable PAWL_TOKEN can hold one too
    #[arg(long, value_name = "FILE", conflicts_with = "agent")]
    token_file: Option<PathBuf>,
    #[command(flatten)]
    socket: GateSocket,
    /// Reach the gate at https://HOST:PORT with --certificate, or at http://127.0.0.1:PORT with a token
    #[arg(long, env = "PAWL_URL", conflicts_with = "socket")]
    url: Option<String>,
    /// The folder that `pawl certificate` wrote
    #[arg(long, env = "PAWL_CERTIFICATE", value_name = "DIR", requires = "url", conflicts_with_all = ["agent", "token_file", "socket"])]
    certificate: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct GateSocket {
    /// The gate's socket [default: run/gate.sock in the home]
    #[arg(id = "socket", long = "socket", env = "PAWL_SOCKET", value_name = "PATH")]
    pub path: Option<PathBuf>,
}

/// The lack of a home is an error only where one is needed.
fn needed(home: &Result<Home>) -> Result<&Home> {
    home.as_ref().map_err(|error| anyhow!("{error}"))
}

/// The gate would take anything else for a stranger's token, so a slip would look like a refusal.
fn token_in(text: &str, source: &str, fix: &str) -> Result<String> {
    let token = text.trim_start_matches('\u{feff}').trim();
    ensure!(!token.is_empty(), "{source} is empty; {fix}");
    let is_token = token.strip_prefix(TOKEN_PREFIX).is_some_and(|rest| rest.chars().all(|c| c.is_ascii_alphanumeric()));
    ensure!(is_token, "{source} does not hold a token, which is one word that starts with {TOKEN_PREFIX}; {fix}");
    Ok(token.to_owned())
}

impl Access {
    /// Whether the home decides which gate is reached.
    pub fn is_by_home(&self) -> bool {
        self.url.is_none() && self.socket.path.is_none()
    }

    pub fn endpoint(&self, home: &Result<Home>) -> Result<Endpoint> {
        match (&self.url, &self.socket.path) {
            (Some(url), _) => Endpoint::of_url(url, self.certificate.clone()),
            (None, Some(socket)) => Ok(Endpoint::Unix(socket.clone())),
            (None, None) => Ok(Endpoint::Unix(needed(home)?.socket(Socket::Gate))),
        }
    }

    pub fn gate(&self, home: &Result<Home>) -> Result<Gate> {
        let token_file = match &self.agent {
            Some(agent) => Some(needed(home)?.tokens().join(agent)),
            None => self.token_file.clone(),
        };
        let instead = match self.agent {
            Some(_) => "; to be known by your user leave out --agent, or give your copy with --token-file",
            None => "",
        };
        let token = match token_file {
            Some(path) => {
                let text = std::fs::read_to_string(&path)
                    .map_err(|error| anyhow!("cannot read the token {path:?}: {error}{instead}"))?;
                Some(token_in(&text, &format!("{path:?}"), "copy the agent's file in tokens/ again"))
            }
            None => std::env::var_os("PAWL_TOKEN").map(|text| {
                let fix = "unset it to be known by your user, or name a file with --token-file";
                token_in(&text.to_string_lossy(), "PAWL_TOKEN", fix)
            }),
        };
        let endpoint = self.endpoint(home)?;
        let token = match endpoint {
            Endpoint::Unix(_) => token.transpose()?,
            Endpoint::Tcp(_) => {
                Some(token.context("an http --url needs a token: --agent, --token-file or PAWL_TOKEN")??)
            }
            Endpoint::Tls { .. } => None,
        };
        Gate::new(endpoint, token.as_deref())
    }
}
