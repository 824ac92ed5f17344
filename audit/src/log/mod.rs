//! The frame log as a stream of events. It checks the hash chain; the rest is for [`verify`](crate::verify).

mod event;
mod filter;
mod narrator;
mod open;
#[cfg(test)]
mod tests;

pub use event::{Approved, Event, Outcome, Party, What};
pub use filter::Filter;
pub use open::OpenQuestions;

use crate::reader::{JournalReader, segments};
use crate::{Error, Time};
use narrator::Narrator;
use pawl_abi::bounds::QUESTION_TIME_MAX;
use pawl_stage::journal::{FRAME_LOG, SegmentReader};
use std::collections::VecDeque;
use std::path::Path;

/// If the oldest segments are absent: how many records they held, and when the rest starts.
///
/// Reading the events reports a log that cannot be read.
pub fn late_start(folder: &Path) -> Option<(u64, Time)> {
    let oldest = segments(folder, &FRAME_LOG).ok()?.into_iter().next().filter(|oldest| oldest.number > 1)?;
    let mut reader = SegmentReader::open(&oldest.path, &FRAME_LOG).ok()?;
    let batch = reader.next_batch().ok()??;
    Some((batch.before().records, Time(batch.header.time_us)))
}

/// A position in the frame log.
pub struct Events {
    reader: JournalReader,
    narrator: Narrator,
    unfinished: Option<Error>,
}

impl Events {
    /// Stands at the start of the log in `folder`.
    pub fn new(folder: &Path, filter: Filter) -> Result<Self, Error> {
        Self::of_latest(folder, filter, usize::MAX)
    }

    /// Stands at the start of its last `segments` segments.
    pub fn of_latest(folder: &Path, filter: Filter, segments: usize) -> Result<Self, Error> {
        let reader = JournalReader::latest(folder, &FRAME_LOG, segments)?;
        Ok(Self { reader, narrator: Narrator::new(filter), unfinished: None })
    }

    /// Stands at the oldest segment that can hold a question which still waits, and gives what [`OpenQuestions`] needs.
    pub(crate) fn of_questions(folder: &Path) -> Result<Self, Error> {
        let age = |path: &Path| path.metadata().ok()?.modified().ok()?.elapsed().ok();
        let listed = segments(folder, &FRAME_LOG)?;
        let recent =
            listed.iter().rev().take_while(|segment| age(&segment.path).is_none_or(|age| age <= QUESTION_TIME_MAX));
        let types = OpenQuestions::TYPES.map(String::from).into();
        Self::of_latest(folder, Filter { types, ..Filter::default() }, recent.count() + 1)
    }

    /// Stands at the end of the log, and gives its last `count` events. It reads no further back than it must.
    pub fn last(folder: &Path, filter: &Filter, count: usize) -> Result<(Self, VecDeque<Event>), Error> {
        let (present, mut span) = (segments(folder, &FRAME_LOG)?.len(), 1);
        loop {
            let is_all = span >= present;
            let mut events = Self::of_latest(folder, filter.clone(), if is_all { usize::MAX } else { span })?;
            // One more than `count` must be found, since the first may be a law that was already in force.
            let (mut last, mut has_more) = (VecDeque::new(), count == 0);
            events.read(|event| {
                last.push_back(event);
                has_more |= last.len() > count && last.pop_front().is_some();
                Ok::<_, Error>(())
            })?;
            if has_more || is_all {
                return Ok((events, last));
            }
            span *= 4;
        }
    }

    /// Shows each event from here to the present end, or up to any damage. A later call goes on from there.
    pub fn read<E: From<Error>>(&mut self, mut show: impl FnMut(Event) -> Result<(), E>) -> Result<(), E> {
        let ending = self.reader.read(|located| {
            self.narrator.take(located)?;
            std::iter::from_fn(|| self.narrator.next_ready()).try_for_each(&mut show)
        });
        self.narrator.rest().try_for_each(&mut show)?;
        self.unfinished = ending?.require_whole().err();
        Ok(())
    }

    /// Fails if the last read ended at part of a batch that nobody is writing.
    pub fn require_whole(&self) -> Result<(), Error> {
        self.unfinished.clone().map_or(Ok(()), Err)
    }
}
