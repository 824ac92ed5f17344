//! Following the frame log for its open questions.

use crate::Error;
use crate::dashboard::board::Board;
use crate::log::{Event, Events, Filter, OpenQuestions};
use crate::reader::segments;
use pawl_abi::bounds::QUESTION_TIME_MAX;
use pawl_stage::journal::FRAME_LOG;
use std::path::Path;

/// A position in the log. It needs no index, so what waits is right while one is being built.
struct Questions {
    events: Events,
    open: OpenQuestions,
}

impl Questions {
    /// Stands at the oldest segment that can hold a question which still waits.
    fn new(frames: &Path) -> Result<Self, Error> {
        let age = |path: &Path| path.metadata().ok()?.modified().ok()?.elapsed().ok();
        let listed = segments(frames, &FRAME_LOG)?;
        let recent =
            listed.iter().rev().take_while(|segment| age(&segment.path).is_none_or(|age| age <= QUESTION_TIME_MAX));
        let types = OpenQuestions::TYPES.map(String::from).into();
        let events = Events::of_latest(frames, Filter { types, ..Filter::default() }, recent.count() + 1)?;
        Ok(Self { events, open: OpenQuestions::default() })
    }

    /// Reads on, and gives the open questions, oldest first.
    fn catch_up(&mut self) -> Result<Vec<Event>, Error> {
        self.events.read(|event| {
            self.open.take(event);
            Ok::<_, Error>(())
        })?;
        Ok(self.open.after(0).cloned().collect())
    }
}

pub fn keeper() -> impl FnMut(&Board) -> bool {
    let mut position = None;
    move |board| {
        let kept = position.take();
        // Nothing waits then, and `pawl repair` may replace the files that were open.
        if !board.is_running() {
            return board.questions.set(Ok(Vec::new()));
        }
        let read = kept.map_or_else(|| Questions::new(&board.home.frames()), Ok).and_then(|mut questions| {
            let open = questions.catch_up()?;
            position = Some(questions);
            Ok(open)
        });
        board.questions.set(read)
    }
}
