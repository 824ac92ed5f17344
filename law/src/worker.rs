//! Which effects the actuator hands to a worker, and to which.

use crate::kinds::Kind;
use crate::{Agent, Domain, Identity, Sealed, Way};
use std::collections::BTreeSet;

/// A process that performs effects for the actuator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Worker {
    /// The one that `pawl up` starts, as the stages' own user. It runs commands.
    Own,
    /// One of the system deployment's, as the owner of some folders. It also does their file operations.
    Owner(u32),
    /// The one process that reaches the network.
    Outbound,
    /// The one process that runs plugins.
    Plugins,
}

impl Sealed {
    /// The user who runs the jails of `agent` in the system deployment.
    pub fn host_of(&self, agent: &Agent) -> Option<u32> {
        agent.workspace.as_ref().and_then(|workspace| workspace.owner).or(self.spare_owner)
    }

    /// The worker that performs the effects of `kind` for `agent`, unless the actuator does that itself.
    pub fn worker_for(&self, agent: &Agent, kind: &Kind) -> Option<Worker> {
        match kind {
            Kind::Frame(_) => None,
            Kind::Plugin(_) => Some(Worker::Plugins),
            Kind::Https(_) => Some(Worker::Outbound),
            Kind::Mcp(mcp) if mcp.remote().is_some() => Some(Worker::Outbound),
            Kind::Files(_) => kind.root(agent)?.owner.map(Worker::Owner),
            Kind::Command(_) | Kind::Mcp(_) => Some(self.host_of(agent).map_or(Worker::Own, Worker::Owner)),
        }
    }

    /// In the system deployment, the user as whom `way` is taken.
    pub fn user_of(&self, way: &Way<'_>) -> Option<u32> {
        match way.domain.map(|domain| self.worker_for(way.agent, &domain.kind)) {
            Some(Some(Worker::Owner(uid))) => Some(uid),
            Some(_) => None,
            None => self.runner_of(way.agent),
        }
    }

    /// In the system deployment, the user that `pawl run` starts `agent` as: its own, or else its workspace's owner.
    pub(crate) fn runner_of(&self, agent: &Agent) -> Option<u32> {
        self.host_of(agent).map(|host| if let Identity::Uid(uid) = agent.identity { uid } else { host })
    }

    /// Each grant that `worker` performs, and each domain that it serves for a granted plugin. With none, those that the actuator does.
    pub fn grants_of(&self, worker: Option<Worker>) -> impl Iterator<Item = (&Agent, &Domain)> {
        self.all_grants().filter(move |(agent, domain)| self.worker_for(agent, &domain.kind) == worker)
    }

    /// Every worker that this law needs.
    pub fn workers(&self) -> BTreeSet<Worker> {
        self.all_grants().filter_map(|(agent, domain)| self.worker_for(agent, &domain.kind)).collect()
    }

    fn all_grants(&self) -> impl Iterator<Item = (&Agent, &Domain)> {
        self.agents.iter().flat_map(|agent| self.reached(agent).map(move |domain| (agent, domain)))
    }
}
