//! The options that say where the gate is, and who speaks to it.

use super::{Endpoint, Gate};
use anyhow::{Context, Result, anyhow};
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

impl Access {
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
        let read = |path| {
            std::fs::read_to_string(&path)
                .with_context(|| format!("cannot read the token {path:?} (an agent with a `uid` has none)"))
        };
        let token = token_file.map(read).transpose()?.or_else(|| std::env::var("PAWL_TOKEN").ok());
        let endpoint = self.endpoint(home)?;
        let token = match endpoint {
            Endpoint::Unix(_) => token,
            Endpoint::Tcp(_) => {
                Some(token.context("an http --url needs a token: --agent, --token-file or PAWL_TOKEN")?)
            }
            Endpoint::Tls { .. } => None,
        };
        Gate::new(endpoint, token.as_deref().map(|token| token.trim_start_matches('\u{feff}').trim()))
    }
}
