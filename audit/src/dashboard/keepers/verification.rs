//! Whether the log verifies, and whether that is still so.

use crate::dashboard::board::Board;
use crate::verify::{Follower, Report, Stamps};
use crate::{Error, Time};
use serde::Serialize;
use std::sync::Arc;
use std::time::Duration;

/// A failing disk changes bytes and no time stamp, so the whole log is read again this often.
const FULL_READING_PERIOD: Duration = Duration::from_secs(24 * 3600);

#[derive(Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Verdict {
    /// In segments.
    Checking {
        done: u64,
        total: u64,
    },
    Passed {
        report: Box<Report>,
    },
    Failed(Error),
}

#[derive(Serialize)]
pub struct Verification {
    #[serde(flatten)]
    pub verdict: Verdict,
    /// When the latest check began.
    pub checked: Option<Time>,
    /// When the latest that read every segment began.
    read_in_full: Option<Time>,
    /// Of the files just before the latest check.
    #[serde(skip)]
    stamps: Option<Stamps>,
}

impl Default for Verification {
    fn default() -> Self {
        Self { verdict: Verdict::Checking { done: 0, total: 0 }, checked: None, read_in_full: None, stamps: None }
    }
}

impl Verification {
    /// Whether the verdict is about the files as they are `now`. It rests on no watch, which could be late.
    pub fn is_current(&self, now: &Stamps) -> bool {
        !matches!(self.verdict, Verdict::Checking { .. }) && self.stamps.as_ref() == Some(now)
    }

    fn note_progress(&mut self, done: u64, total: u64) {
        if done == 0 {
            self.read_in_full = Some(Time::now());
        }
        // A failure stays in sight until a check has passed.
        if matches!((&self.verdict, done), (Verdict::Checking { .. }, _) | (Verdict::Passed { .. }, 0)) {
            self.verdict = Verdict::Checking { done, total };
        }
    }

    fn is_full_reading_due(&self, now: Time) -> bool {
        self.read_in_full.is_some_and(|last| u128::from(now.0.abs_diff(last.0)) >= FULL_READING_PERIOD.as_micros())
    }
}

pub fn keeper(board: Arc<Board>) -> impl FnMut(&Board) -> bool {
    let home = board.home.clone();
    let mut follower = Follower::new(&home, move |done, total| {
        board.verification.lock().note_progress(done, total);
        board.mark_changed();
    });
    move |board| {
        let (checked, stamps) = (Time::now(), Stamps::of(&board.home));
        if board.verification.lock().is_full_reading_due(checked) {
            follower.forget();
        } else if board.verification.lock().is_current(&stamps) {
            return true;
        }
        let verdict =
            follower.check(&stamps).map_or_else(Verdict::Failed, |report| Verdict::Passed { report: report.into() });
        let mut shown = board.verification.lock();
        (shown.verdict, shown.checked, shown.stamps) = (verdict, Some(checked), Some(stamps));
        matches!(shown.verdict, Verdict::Passed { .. })
    }
}
