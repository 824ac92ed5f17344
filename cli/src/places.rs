//! The folders that a command line and its environment name.

use anyhow::{Context, Result, bail, ensure};
use pawl_law::{Law, SYSTEM_FOLDERS};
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

/// What to tell a user whose own `home` guards other folders than the current one.
pub fn other_project(home: &Home) -> Option<String> {
    let here = std::env::current_dir().ok().filter(|_| !home.is_system())?;
    let law = home.load_law().ok().filter(|_| !resolved(home.path()).is_ok_and(|own| here.starts_with(own)))?;
    let mut workspaces = law.agents.iter().filter_map(|agent| Some(&agent.workspace.as_ref()?.path));
    let first = workspaces.clone().next()?;
    workspaces.all(|workspace| !here.starts_with(workspace)).then(|| {
        format!("this is the guard of {first:?}, not of the current folder; name another with --home or PAWL_HOME")
    })
}

/// Pawl's part of the folder in the variable `name`, or else of `usual` in this user's home.
pub fn user_folder(name: &str, usual: &str) -> Option<PathBuf> {
    Some(variable(name).or_else(|| Some(std::env::home_dir()?.join(usual)))?.join("pawl"))
}

/// The absolute path in a variable.
pub fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// Where `path` leads, which the operator gave with `option` for `what`. It fails if an agent of `law` can reach that.
pub fn beyond_agents(law: &Law, path: &Path, what: &str, option: &str) -> Result<PathBuf> {
    let real = std::path::absolute(path).and_then(|path| resolved(&path));
    let real = real.with_context(|| format!("cannot tell where {path:?} leads; give {option} a plain path"))?;
    let fix = format!("so {what} must not lie there; name another place with {option}");
    if let Some(way) = law.ways().find(|way| real.starts_with(&way.root.path)) {
        bail!("an agent can reach {:?} through {} (law.toml:{}), {fix}", way.root.path, way.through(), way.line);
    }
    ensure!(!SYSTEM_FOLDERS.iter().any(|system| real.starts_with(system)), "every jail can read {real:?}, {fix}");
    Ok(real)
}
