//! Holding the frame log against the ledger, while both may be growing.

use crate::Error;
use crate::ledger::Ledger;
use crate::reader::Ending;
use pawl_abi::bounds::IN_FLIGHT_MAX;
use pawl_law::{History, Tally};
use pawl_stage::journal::is_being_written;
use std::io::ErrorKind;
use std::path::Path;

/// A restart, or a new segment of the ledger, can fall between two reads. A true disagreement outlasts this many.
const ATTEMPTS_MAX: usize = 8;

/// A reading of the frame log that can go on.
pub(crate) trait Replay {
    /// Reads what has been written since the last call.
    fn catch_up(&mut self) -> Result<(), Error>;
    fn history(&self) -> &History;
}

/// What the ledger adds to a frame log with which it agrees.
pub(crate) struct Agreement {
    /// The accounts, with every debit.
    pub tally: Tally,
    /// Debits that only the ledger has.
    pub unlogged: u64,
    pub ledger_ending: Ending,
}

pub(crate) struct Standing {
    pub is_running: bool,
    /// None if there is no ledger, or this user may not read it.
    pub agreement: Option<Agreement>,
}

/// Reads `log`, which lies in `frames`, to its end, and compares it with the ledger.
pub(crate) fn establish(log: &mut impl Replay, frames: &Path, ledger: Option<&Path>) -> Result<Standing, Error> {
    log.catch_up()?;
    let is_out_of_reach = |kind| matches!(kind, ErrorKind::NotFound | ErrorKind::PermissionDenied);
    let Some(folder) = ledger.filter(|folder| !folder.read_dir().is_err_and(|error| is_out_of_reach(error.kind())))
    else {
        return Ok(Standing { is_running: is_being_written(frames), agreement: None });
    };
    let has_writer = || is_being_written(frames) || is_being_written(folder);
    let mut attempts = 0;
    loop {
        attempts += 1;
        // A debit reaches the ledger first, so a ledger that is read second is never behind.
        let had_writer = has_writer();
        log.catch_up()?;
        let ledger = Ledger::read(folder);
        let is_running = had_writer || has_writer();
        match ledger.and_then(|ledger| agree(log, ledger, is_running)) {
            Ok(agreement) => return Ok(Standing { is_running, agreement: Some(agreement) }),
            Err(_) if is_running && attempts < ATTEMPTS_MAX => {}
            Err(error) => {
                let why = format!("{}. Restore the latest ledger and frame log", error.why);
                return Err(Error { why, ..error });
            }
        }
    }
}

fn agree(
    log: &mut impl Replay,
    (ledger, ledger_ending): (Ledger, Ending),
    is_running: bool,
) -> Result<Agreement, Error> {
    let tally = ledger.complete(log.history(), is_running).map_err(Error::new)?;
    let unlogged = |log: &History| ledger.engagement.saturating_sub(log.engagement);
    if unlogged(log.history()) > IN_FLIGHT_MAX as u64 {
        log.catch_up()?;
    }
    match unlogged(log.history()) {
        unlogged if unlogged > IN_FLIGHT_MAX as u64 => {
            Err(Error::new(pawl_abi::Disagreement::TooManyForfeits(unlogged)))
        }
        unlogged => Ok(Agreement { tally, unlogged, ledger_ending }),
    }
}
