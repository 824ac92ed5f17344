//! The questions in the frame log that have not ended. No I/O.

use super::{Event, What};
use std::collections::{BTreeMap, HashMap};
use uuid::Uuid;

/// The questions that are open after some events. One that has only expired is still among them.
#[derive(Default)]
pub struct OpenQuestions {
    by_record: BTreeMap<u64, Event>,
    records: HashMap<Uuid, u64>,
}

impl OpenQuestions {
    /// The types of event that it must be given.
    pub const TYPES: [&str; 5] = ["question", "ruling", "lapse", "start", "stop"];

    /// Takes the next event.
    pub fn take(&mut self, event: Event) {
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

    /// Those whose records come after the one with this number, oldest first.
    pub fn after(&self, record: u64) -> impl Iterator<Item = &Event> {
        self.by_record.range(record + 1..).map(|(_, event)| event)
    }
}
