//! All that the law lets effects touch, opened before confinement, and the way to each kind's module.

use crate::core::Job;
use crate::effect::{Allowance, Performed};
use crate::forward::{self, Forward};
use crate::roots::Roots;
use crate::worker::Handed;
use foldhash::HashMap;
use pawl_law::kinds::{Effect, Kind};
use pawl_law::{Domain, Law};
use pawl_stage::confine::Policy;
use pawl_stage::{Fault, Home};
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// How long past its deadline an effect may take to notice, before it is given up on.
const DEADLINE_GRACE: Duration = Duration::from_secs(1);

pub(crate) struct World<'a> {
    pub law: &'a Law,
    pub roots: Roots<'a>,
    forwards: HashMap<&'a PathBuf, Forward>,
}

impl<'a> World<'a> {
    pub fn open(law: &'a Law) -> Result<Self, Fault> {
        let sockets = law.domains.iter().filter_map(|domain| domain.kind.socket());
        Ok(Self {
            law,
            roots: Roots::open(law, None)?,
            forwards: sockets.map(|path| (path, Forward::new(path.clone()))).collect(),
        })
    }

    /// Adds to `policy` what the effects of this law need, and no more.
    pub fn allow(&self, home: &Home, policy: &mut Policy) -> Result<(), Fault> {
        if !self.forwards.is_empty() {
            policy.syscalls.extend(forward::SYSCALLS);
        }
        self.roots.allow(home, policy)
    }
}

impl World<'static> {
    /// Performs `job` within its deadline, or waits that long for the answer if it is `handed` to a worker.
    pub async fn perform(&'static self, job: Job, handed: Option<Handed>) -> Performed {
        let Some((_, Domain { kind, .. })) = self.law.domain(job.action.domain_id) else {
            return Performed::withheld();
        };
        let allowance = Allowance { room_bytes: job.room_bytes, deadline: Instant::now() + kind.time_limit() };
        let effect = async {
            match handed {
                Some(Handed::ToPlugins(plugins)) => plugins.perform(self, job).await,
                Some(Handed::Over(answer)) => match answer.await {
                    Ok(performed) => Some(performed),
                    // The worker has gone, and the actuator is about to. A crash is silence.
                    Err(_) => std::future::pending().await,
                },
                None => self.dispatch(kind, job, allowance).await,
            }
        };
        match tokio::time::timeout(kind.time_limit() + DEADLINE_GRACE, effect).await {
            Ok(performed) => Performed::fitted(performed, allowance.room_bytes),
            Err(_) => Performed::timed_out(),
        }
    }

    async fn dispatch(&'static self, kind: &'static Kind, job: Job, allowance: Allowance) -> Option<Performed> {
        match (kind, job.action.effect) {
            (Kind::Frame(domain), Effect::Frame(_)) => {
                Some(self.forwards.get(domain.forward.as_ref()?)?.perform(job.frame).await)
            }
            (_, Effect::Files(op)) => {
                let agent = self.law.agent(job.agent)?;
                tokio::task::spawn_blocking(move || self.roots.perform(kind, agent, &op, allowance)).await.ok()?
            }
            _ => None,
        }
    }
}
