//! Whether the ledger and the frame log tell the same story.

use crate::bounds::IN_FLIGHT_MAX;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Where a ledger or a frame log ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct End {
    /// The last engagement number that it accounts for.
    pub engagement: u64,
    clean: u64,
}

impl End {
    /// An end at `engagement`, with or without the mark of an orderly stop.
    pub fn new(engagement: u64, clean: bool) -> Self {
        Self { engagement, clean: clean.into() }
    }

    /// Whether it ends in the mark of an orderly stop.
    pub fn is_clean(self) -> bool {
        self.clean != 0
    }
}

/// A difference that no crash can explain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Disagreement {
    /// The ledger would give spent units back.
    #[error("the ledger is behind the frame log by {0} action(s): it is damaged, or an older copy")]
    LedgerBehind(u64),
    /// An orderly stop marks the ledger first.
    #[error("the frame log is marked clean and the ledger is not: the ledger is damaged, or one is an older copy")]
    LedgerNotClean,
    /// An orderly stop forfeits nothing.
    #[error("the frame log lacks {0} action(s) although the stop was orderly: it is cut short, or an older copy")]
    LogBehindCleanMark(u64),
    /// A crash forfeits only what was in flight.
    #[error("the frame log lacks {0} action(s), more than were in flight: it is cut short, or an older copy")]
    TooManyForfeits(u64),
}

/// How many debits a crash forfeited.
pub fn reconcile(ledger: End, log: End) -> Result<u64, Disagreement> {
    let Some(unlogged) = ledger.engagement.checked_sub(log.engagement) else {
        return Err(Disagreement::LedgerBehind(log.engagement - ledger.engagement));
    };
    match (unlogged, ledger.is_clean(), log.is_clean()) {
        (0, false, true) => Err(Disagreement::LedgerNotClean),
        (0, _, _) => Ok(0),
        (_, true, _) | (_, _, true) => Err(Disagreement::LogBehindCleanMark(unlogged)),
        (_, false, false) if unlogged > IN_FLIGHT_MAX as u64 => Err(Disagreement::TooManyForfeits(unlogged)),
        (_, false, false) => Ok(unlogged),
    }
}

#[cfg(test)]
mod tests {
    use super::{Disagreement::*, *};

    #[test]
    fn every_row_of_the_start_table() {
        let most = IN_FLIGHT_MAX as u64;
        for (ledger, log, expected) in [
            ((7, true), (7, true), Ok(0)),
            ((7, true), (7, false), Ok(0)),
            ((7, false), (7, false), Ok(0)),
            ((7, false), (7, true), Err(LedgerNotClean)),
            ((6, true), (7, true), Err(LedgerBehind(1))),
            ((0, false), (7, false), Err(LedgerBehind(7))),
            ((9, false), (7, false), Ok(2)),
            ((9, true), (7, false), Err(LogBehindCleanMark(2))),
            ((9, false), (7, true), Err(LogBehindCleanMark(2))),
            ((most, false), (0, false), Ok(most)),
            ((most + 1, false), (0, false), Err(TooManyForfeits(most + 1))),
        ] {
            assert_eq!(reconcile(End::new(ledger.0, ledger.1), End::new(log.0, log.1)), expected, "{ledger:?} {log:?}");
        }
    }
}
