//! `pawl dashboard`.

use super::Output;
use super::index::Location;
use crate::places::beyond_agents;
use anyhow::{Result, ensure};
use pawl_audit::Laws;
use pawl_audit::dashboard::{Dashboard, Token, Tokens};
use pawl_stage::Home;
use serde_json::json;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

/// Serve a read-only page of budgets, frames, refusals and approvals, and metrics for Prometheus
///
/// It listens on loopback only, and prints a link that holds its token. Keep that from agents: the page shows the
/// reasons that Pawl withholds from them. It needs no key and no running pipeline.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pawl dashboard
  pawl dashboard --token-file ~/.config/pawl/dashboard.key  Keep one token, for a scraper of /metrics")]
pub struct Arguments {
    /// A loopback address and a port. Port 0 takes a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7412")]
    listen: SocketAddr,
    /// Take the token from this file, which is made if it is absent, and print no token. Its name ends in .key
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    #[command(flatten)]
    location: Location,
}

pub(super) fn run(arguments: &Arguments, home: &Home, out: &mut Output) -> Result<Infallible> {
    let dashboard = Dashboard::listen(arguments.listen)?;
    let index = arguments.location.open(home)?;
    let kept = arguments.token_file.as_deref().map(|path| kept_token(path, home)).transpose()?;
    let tokens = Tokens { own: Token::random()?, kept };

    // A dashboard with a token file is likely a service, whose output goes to a journal.
    let shown = tokens.kept.is_none().then(|| tokens.own.expose());
    let address = dashboard.address();
    let url = format!("http://{address}/{}", shown.map(|token| format!("#token={token}")).unwrap_or_default());
    if out.is_json {
        out.json(&json!({ "url": url, "address": address, "token": shown }))?;
    } else {
        out.line(format!("The dashboard is at {url}"))?;
        out.line(match &arguments.token_file {
            Some(path) => format!("Its token is in {path:?}."),
            None => "The link holds its token, which is good until this stops. Keep it from agents.".into(),
        })?;
    }
    out.flush()?;
    Ok(dashboard.serve(home, index, tokens)?)
}

/// The name keeps the file from agents under a later law too.
fn kept_token(path: &Path, home: &Home) -> Result<Token> {
    let law = Laws::new(home).newest().ok();
    let real = law.map(|law| beyond_agents(&law, path, "the dashboard's token", "--token-file")).transpose()?;
    let real = real.as_deref().unwrap_or(path);
    ensure!(
        real.extension().is_some_and(|end| end == "key"),
        "{real:?} is to hold a token; give it a name that ends in .key, which every domain hides"
    );
    Ok(Token::kept_in(path)?)
}
