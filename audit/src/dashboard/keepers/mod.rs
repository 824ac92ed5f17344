//! The threads that read the logs. Each sleeps until a file changes, and none waits for another.

mod alarm;
mod budgets;
mod indexing;
mod questions;
mod refusals;
mod verification;

pub(super) use budgets::{Account, Budgets, State};
pub(super) use indexing::Indexing;
pub(super) use refusals::Kept;
pub(super) use verification::{Verdict, Verification};

use super::board::Board;
use crate::Error;
use crate::index::Index;
use alarm::Alarm;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

/// Beside a busy pipeline, a keeper rests this many times as long as it worked.
const REST_FACTOR: u32 = 4;
/// But no longer than this, unless its work failed: that may have to start from the first record each time.
const REST_MAX: Duration = Duration::from_secs(2);
/// A keeper looks this often even if nothing has changed.
const SLEEP_MAX: Duration = Duration::from_secs(3600);

/// Reads the budgets, so that the first view has them, and leaves all else to threads that last as long as the process.
pub(super) fn start(board: &Arc<Board>, index: Index) -> Result<(), Error> {
    let alarm = Alarm::new(&board.home)?;
    let mut budgets = budgets::keeper();
    budgets(board);
    spawn_keeper(board, "budgets", |_| budgets)?;
    spawn_keeper(board, "questions", |_| questions::keeper())?;
    spawn_keeper(board, "refusals", |board| refusals::keeper(&board.home))?;
    spawn_keeper(board, "verification", verification::keeper)?;
    spawn_keeper(board, "index", |_| indexing::keeper(index))?;
    let board = board.clone();
    spawn("alarm", move || {
        alarm.run(|| {
            board.mark_changed();
            board.ring();
        })
    })
}

/// A keeper's one round says whether it went well.
fn spawn_keeper<Round: FnMut(&Board) -> bool>(
    board: &Arc<Board>,
    name: &str,
    make: impl FnOnce(Arc<Board>) -> Round + Send + 'static,
) -> Result<(), Error> {
    let (board, (bell, rung)) = (board.clone(), sync_channel(1));
    board.bells.lock().push(bell);
    spawn(name, move || {
        let mut round = make(board.clone());
        while rung.recv_timeout(SLEEP_MAX) != Err(RecvTimeoutError::Disconnected) {
            let start = Instant::now();
            let went_well = round(&board);
            board.mark_changed();
            let rest = start.elapsed() * REST_FACTOR;
            std::thread::sleep(if went_well { rest.min(REST_MAX) } else { rest });
        }
    })
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    let spawned = std::thread::Builder::new().name(name.into()).spawn(work);
    spawned.map(drop).map_err(|why| Error::new(format!("cannot start a thread: {why}")))
}
