//! The folders that a command line and its environment name.

use anyhow::{Context, Result};
use pawl_stage::system::SETTINGS;
use pawl_stage::{Home, resolved};
use std::path::{Path, PathBuf};

/// The deployment that is `named`, or else the usual one.
pub fn home(named: Option<PathBuf>, is_init: bool) -> Result<Home> {
    let path = std::path::absolute(named.map_or_else(|| usual_home(is_init), Ok)?)?;
    // The system deployment is that under any spelling: taken for another, it would get a second ledger.
    let is_system = resolved(&path).is_ok_and(|real| resolved(Path::new(SETTINGS)).is_ok_and(|system| real == system));
    Ok(Home::new(if is_system { SETTINGS.into() } else { path }))
}

/// The user's own deployment if there is one, or if an ordinary user is starting one. Otherwise the system's, if that
/// is installed.
fn usual_home(is_init: bool) -> Result<PathBuf> {
    let own = user_folder("XDG_STATE_HOME", ".local/state");
    let wants_own = own.as_ref().is_some_and(|own| Home::new(own).law_source().exists())
        || (is_init && !nix::unistd::geteuid().is_root());
    if Path::new(SETTINGS).is_dir() && !wants_own {
        Ok(SETTINGS.into())
    } else {
        own.context("this user has no home folder; name a deployment with --home")
    }
}

/// Pawl's part of the folder in the variable `name`, or else of `usual` in this user's home.
pub fn user_folder(name: &str, usual: &str) -> Option<PathBuf> {
    Some(variable(name).or_else(|| Some(std::env::home_dir()?.join(usual)))?.join("pawl"))
}

/// The absolute path in a variable.
pub fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute())
}
