//! Changes that could meet take turns, in the order in which they asked. Others run side by side.

use super::fault::{Fault, Result};
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Instant;

/// One queue of absolute paths for the process, because two workspaces can be, or hold, the same folder.
static QUEUE: Mutex<Vec<Arc<[PathBuf]>>> = Mutex::new(Vec::new());
static ENDED: Condvar = Condvar::new();

/// The sole right to change some paths and all beneath them, until it is dropped.
#[must_use]
pub(super) struct Turn(Arc<[PathBuf]>);

impl Turn {
    /// Claims all of `paths` at once and waits only for earlier claims, so no two turns can wait for each other.
    pub fn take(paths: Arc<[PathBuf]>, deadline: Instant) -> Result<Self> {
        let turn = Self(paths);
        let mut queue = QUEUE.lock().unwrap_or_else(PoisonError::into_inner);
        queue.push(Arc::clone(&turn.0));
        let patience = deadline.saturating_duration_since(Instant::now());
        let (queue, wait) = ENDED
            .wait_timeout_while(queue, patience, |queue| {
                queue.iter().take_while(|claim| !Arc::ptr_eq(claim, &turn.0)).any(|claim| overlap(claim, &turn.0))
            })
            .unwrap_or_else(PoisonError::into_inner);
        drop(queue);
        if wait.timed_out() { Err(Fault::TimedOut) } else { Ok(turn) }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        QUEUE.lock().unwrap_or_else(PoisonError::into_inner).retain(|claim| !Arc::ptr_eq(claim, &self.0));
        ENDED.notify_all();
    }
}

fn overlap(these: &[PathBuf], those: &[PathBuf]) -> bool {
    these.iter().any(|this| those.iter().any(|that| this.starts_with(that) || that.starts_with(this)))
}
