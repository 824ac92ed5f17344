//! Following the frame log for its open questions.

use crate::Error;
use crate::dashboard::board::Board;
use crate::log::{Event, Events, OpenQuestions};
use std::path::Path;

/// A position in the log. It needs no index, so what waits is right while one is being built.
struct Questions {
    events: Events,
    open: OpenQuestions,
}

impl Questions {
    fn new(frames: &Path) -> Result<Self, Error> {
        Ok(Self { events: Events::of_questions(frames)?, open: OpenQuestions::default() })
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
