//! What ends an open stream: the use of a domain that closes its own, or the end or the pause of its agent's account. No I/O.

use foldhash::HashMap;
use tokio::sync::oneshot;

/// Dropping it cuts its stream.
#[derive(Debug)]
pub(crate) struct Leash {
    pub closers: Vec<u64>,
    pub line: oneshot::Sender<()>,
}

/// Those of each agent's authorized streams.
#[derive(Default)]
pub(crate) struct Leashes(HashMap<u32, Vec<Leash>>);

impl Leashes {
    /// Call it at each AUTHORIZED, before the effect can start. That action's own stream is not cut by it.
    pub(crate) fn authorized(&mut self, agent: u32, domain_id: u64, is_last: bool, own: Option<Leash>) {
        if let Some(leashes) = self.0.get_mut(&agent) {
            leashes.retain(|leash| !(is_last || leash.closers.contains(&domain_id) || leash.line.is_closed()));
        }
        own.into_iter().for_each(|leash| self.0.entry(agent).or_default().push(leash));
    }

    pub(crate) fn cut_all(&mut self, agent: u32) {
        self.0.remove(&agent);
    }
}
