//! For `pawl seal`: starts a server in a jail that can change nothing, and prints its tools as JSON.

use super::client::Client;
use crate::site::{Site, Trees};
use pawl_law::View;
use pawl_law::kinds::mcp::Offer;
use pawl_stage::Home;
use pawl_stage::confine::shed_privileges;
use pawl_stage::jail::Spawner;
use pawl_stage::system::Login;
use serde::{Deserialize, Serialize};
use std::error::Error;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// What `pawl-worker list` reads from its standard input.
#[derive(Serialize, Deserialize)]
pub struct Inquiry {
    /// The agent whose jail it is.
    pub agent: String,
    /// In the system deployment, the user that runs it.
    pub user: Option<u32>,
    /// The jail.
    pub view: View,
    /// The server.
    pub argv: Vec<String>,
    /// How long it may take.
    pub timeout_seconds: u64,
}

pub(crate) fn main() -> ExitCode {
    let printed = list().and_then(|offer| Ok(serde_json::to_writer(std::io::stdout(), &offer)?));
    printed.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn list() -> Result<Offer, Box<dyn Error>> {
    let home = Home::new(std::env::var_os(Home::VARIABLE).ok_or("`pawl seal` starts this")?);
    let Inquiry { agent, user, mut view, argv, timeout_seconds } = serde_json::from_reader(std::io::stdin())?;
    let login = user.map(Login::of).transpose()?;
    let spawner = Spawner::fork(login.as_ref())?;
    let jail = Arc::new(spawner.jail()?);
    login.as_ref().map(Login::assume).transpose()?;
    shed_privileges()?;
    // `seal` has yet to create a new agent's workspace.
    view.folders.retain(|folder| folder.root.path.is_dir());
    view.folders.iter_mut().for_each(|folder| folder.changes.clear());
    if !view.working_folder.is_dir() {
        view.working_folder.clone_from(&view.home);
    }
    let mut site = Site::new(&home, &agent, &view, &Trees::new(false)?, &jail)?;
    site.plan.argv = argv.into_iter().map(Into::into).collect();
    let (mut client, deadline) =
        (Client::start(&jail, &site.plan)?, Instant::now() + Duration::from_secs(timeout_seconds));
    client.greet(&|| deadline).map_err(|error| super::cause(&jail, error))?;
    Ok(client.tools(&|| deadline)?)
}
