//! Finding an agent's brief, and noticing when a new law has changed it.

use super::Result;
use pawl_law::Brief;
use pawl_stage::Home;
use std::fs;

/// From the law or, in the system deployment and for any user but root, from the file that `seal` gives that user.
pub(super) fn load(home: &Home, name: &str) -> Result<Brief> {
    if home.is_system() && !nix::unistd::geteuid().is_root() {
        let file = pawl_abi::bounds::is_name(name).then(|| fs::read(home.briefs().join(name)).ok()).flatten();
        let file = file.ok_or_else(|| {
            format!("the law has no agent {name:?} that this user may run; run it as the agent's user, or with sudo")
        })?;
        return serde_json::from_slice(&file)
            .map_err(|_| "this agent was sealed by another release; run `sudo pawl seal`".into());
    }
    let law = home.load_law()?;
    let agent = law.agents.iter().find(|agent| law.agent_name(agent.number) == name).ok_or_else(|| {
        let names: Vec<_> = law.agents.iter().take(10).map(|agent| law.agent_name(agent.number)).collect();
        format!("the law has no agent {name:?}; its agents are: {}", names.join(", "))
    })?;
    Ok(law.brief(agent))
}

/// Says whether a law has been sealed since the last call, under which the agent has another jail or home, or none.
pub(super) fn watch(home: &Home, brief: Brief) -> impl FnMut() -> bool {
    let sealed_at = || fs::metadata(home.sealed_law()).and_then(|file| file.modified()).ok();
    let mut known = None;
    move || {
        let now = sealed_at();
        let is_same = |new: Brief| new.view == brief.view && new.folder_name == brief.folder_name;
        std::mem::replace(&mut known, now) != now && !load(home, &brief.agent).is_ok_and(is_same)
    }
}
