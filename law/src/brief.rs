//! All that `pawl run` needs of the law for one agent. In the system deployment its user can read this and not the law.

use crate::{Account, Agent, Identity, Sealed, View};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// One agent's run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Brief {
    /// The agent's name.
    pub agent: String,
    /// How the gate knows it.
    pub identity: Identity,
    /// In the system deployment, the user that its program runs as: the agent's own, or else its workspace's owner.
    pub user: Option<u32>,
    /// What its private home is called.
    pub folder_name: String,
    /// Its jail.
    pub view: View,
    /// The folders that it has only as far as `view` and its domains say.
    pub governed: Vec<PathBuf>,
}

impl Sealed {
    /// The [`Account::folder_name`] of `agent`.
    pub fn folder_name(&self, agent: &Agent) -> String {
        self.account(agent.number).map(Account::folder_name).unwrap_or_default()
    }

    /// The brief of `agent`.
    pub fn brief(&self, agent: &Agent) -> Brief {
        let roots = self.grants(agent).filter_map(|domain| domain.kind.fixed_root()).chain(&agent.workspace);
        Brief {
            agent: self.agent_name(agent.number).to_owned(),
            identity: agent.identity,
            user: self.runner_of(agent),
            folder_name: self.folder_name(agent),
            view: self.run_view(agent),
            governed: roots.map(|root| root.path.clone()).collect(),
        }
    }
}
