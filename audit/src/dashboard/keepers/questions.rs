//! The questions in the frame log that have not ended.

use crate::Error;
use crate::dashboard::board::Board;
use crate::log::{Event, Events, Filter, What};
use crate::reader::segments;
use pawl_abi::bounds::QUESTION_TIME_MAX;
use pawl_stage::journal::FRAME_LOG;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use uuid::Uuid;

/// No I/O.
#[derive(Default)]
struct Open {
    by_record: BTreeMap<u64, Event>,
    records: HashMap<Uuid, u64>,
}

impl Open {
    fn take(&mut self, event: Event) {
        match event.what {
            What::Question { question, .. } => {
                self.records.insert(question, event.record);
                self.by_record.insert(event.record, event);
            }
            What::Ruling { question: Some(question), .. } | What::Lapse { question, .. } => {
                self.records.remove(&question).map(|record| self.by_record.remove(&record));
            }
            // No question outlives the pipeline that asked it.
            What::Start | What::Stop => *self = Self::default(),
            _ => {}
        }
    }
}

/// A position in the log. It needs no index, so what waits is right while one is being built.
struct Questions {
    events: Events,
    open: Open,
}

impl Questions {
    /// Stands at the oldest segment that can hold a question which still waits.
    fn new(frames: &Path) -> Result<Self, Error> {
        let age = |path: &Path| path.metadata().ok()?.modified().ok()?.elapsed().ok();
        let listed = segments(frames, &FRAME_LOG)?;
        let recent =
            listed.iter().rev().take_while(|segment| age(&segment.path).is_none_or(|age| age <= QUESTION_TIME_MAX));
        let types = ["question", "ruling", "lapse", "start", "stop"].map(String::from).into();
        let events = Events::of_latest(frames, Filter { types, ..Filter::default() }, recent.count() + 1)?;
        Ok(Self { events, open: Open::default() })
    }

    /// Reads on, and gives the open questions, oldest first.
    fn catch_up(&mut self) -> Result<Vec<Event>, Error> {
        self.events.read(|event| {
            self.open.take(event);
            Ok::<_, Error>(())
        })?;
        Ok(self.open.by_record.values().cloned().collect())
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
