//! Shares the reading of a tree among the cores.

use std::num::NonZeroUsize;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::thread;

/// Past this, the threads of one operation only wait for the file system's locks.
const THREADS_MAX: usize = 8;

/// The cores that this process may use. To count them reads `/proc` and `/sys`, so that comes before confinement.
pub(super) static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZeroUsize::get));

/// Runs `work` on each core, and gives all that the runs gave, in no order.
pub(super) fn on_each<T: Send>(work: impl Fn() -> Vec<T> + Sync) -> Vec<T> {
    let all = Mutex::new(Vec::new());
    let help = || {
        let mut done = work();
        all.lock().unwrap_or_else(PoisonError::into_inner).append(&mut done);
    };
    thread::scope(|scope| {
        for _ in 1..CORES.min(THREADS_MAX) {
            // A thread that cannot start leaves its share to the others.
            thread::Builder::new().spawn_scoped(scope, help).ok();
        }
        help();
    });
    all.into_inner().unwrap_or_else(PoisonError::into_inner)
}
