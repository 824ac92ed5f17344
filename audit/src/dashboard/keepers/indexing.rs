//! Keeping the index up to date.

use crate::Error;
use crate::dashboard::board::Board;
use crate::index::{Index, Progress};
use serde::Serialize;

#[derive(Clone, Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Indexing {
    /// In steps: one for each segment, and one to sort. With a total of 0, how far it is is not known.
    Building {
        done: u64,
        total: u64,
    },
    Ready,
    /// It was ready, and falls behind while another process has its lock.
    Waiting,
    Failed(Error),
}

impl Default for Indexing {
    fn default() -> Self {
        Self::Building { done: 0, total: 0 }
    }
}

impl Indexing {
    pub fn trouble(&self) -> Option<&Error> {
        if let Self::Failed(error) = self { Some(error) } else { None }
    }

    fn note(&mut self, progress: Progress<'_>) {
        *self = match (progress, &*self) {
            // A running pipeline has begun its next segment.
            (Progress::Reading { done: done @ 1.., total, .. }, Self::Ready | Self::Waiting) if total <= done + 1 => {
                return;
            }
            (Progress::Reading { done, total, .. }, _) => Self::Building { done, total: total + 1 },
            (Progress::Sorting, &Self::Building { total, .. }) => {
                Self::Building { done: total.saturating_sub(1), total }
            }
            (Progress::Sorting | Progress::Note(_), _) => Self::default(),
            (Progress::Waiting, Self::Ready) => Self::Waiting,
            (Progress::Waiting | Progress::Finished, _) => return,
        };
    }
}

pub fn keeper(mut index: Index) -> impl FnMut(&Board) -> bool {
    move |board| {
        let caught_up = index.catch_up(&mut |progress| {
            board.indexing.lock().note(progress);
            board.mark_changed();
        });
        let mut state = board.indexing.lock();
        *state = caught_up.map_or_else(Indexing::Failed, |()| Indexing::Ready);
        state.trouble().is_none()
    }
}
