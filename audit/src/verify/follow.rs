//! Keeping a verification current while the log grows, and noticing when what has passed is changed.

use super::{Pass, Report};
use crate::Error;
use crate::reader::JournalReader;
use crate::stamp::Stamp;
use pawl_stage::Home;
use pawl_stage::journal::{FRAME_LOG, Format, Head, LEDGER, is_being_written, segments};
use std::collections::BTreeMap;
use std::path::Path;

/// The state of all that a verification reads. Taken before one, it tells later whether the result still stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Stamps {
    frames: BTreeMap<u64, Stamp>,
    ledger: BTreeMap<u64, Stamp>,
    is_running: bool,
}

impl Stamps {
    pub fn of(home: &Home) -> Self {
        let (frames, ledger) = (stamps(&home.frames(), &FRAME_LOG), stamps(&home.ledger(), &LEDGER));
        Self { frames, ledger, is_running: is_being_written(&home.frames()) }
    }

    /// Whether any further write is sure to change them.
    pub fn is_settled(&self) -> bool {
        self.frames.values().chain(self.ledger.values()).all(Stamp::is_settled)
    }

    /// The segment from which to follow the chain again, or none if only reading the whole log will do.
    ///
    /// It is the one before the first that may have changed, since only that shows where the next must begin.
    fn recheck_from(&self, earlier: &Self) -> Option<u64> {
        let (&oldest, &latest) = (earlier.frames.keys().next()?, earlier.frames.keys().next_back()?);
        let is_there = |(number, old): (&u64, &Stamp)| self.frames.get(number).is_some_and(|new| new.file == old.file);
        if self.frames.keys().next() != Some(&oldest) || !earlier.frames.iter().all(is_there) {
            return None;
        }
        let changed = earlier.frames.iter().find(|&(number, old)| self.frames.get(number) != Some(old));
        match changed.map_or(latest, |(&number, _)| number) {
            1 => Some(1),
            first => (first > oldest).then(|| first - 1),
        }
    }
}

fn stamps(folder: &Path, format: &Format) -> BTreeMap<u64, Stamp> {
    let listed = segments(folder, format).into_iter().flatten();
    listed.filter_map(|segment| Some((segment.number, Stamp::of(&segment.path.metadata().ok()?)))).collect()
}

/// A verification of one home that goes on where it left off.
pub(crate) struct Follower<Progress> {
    home: Home,
    /// As for [`verify`](super::verify). It hears of 0 done only when the whole log is read again.
    progress: Progress,
    passed: Option<(Pass<'static, Progress>, Stamps)>,
}

impl<Progress: FnMut(u64, u64) + Clone> Follower<Progress> {
    pub fn new(home: &Home, progress: Progress) -> Self {
        Self { home: home.clone(), progress, passed: None }
    }

    /// Makes the next check read the whole log.
    pub fn forget(&mut self) {
        self.passed = None;
    }

    /// What [`verify`](super::verify) would say now. `stamps` must have been taken just before.
    pub fn check(&mut self, stamps: &Stamps) -> Result<Report, Error> {
        let frames = self.home.frames();
        let intact = self.passed.take().filter(|(pass, earlier)| {
            stamps.recheck_from(earlier).is_some_and(|from| leads_to(&frames, from, pass.reader.head()))
        });
        let mut pass = match intact {
            Some((pass, _)) => pass,
            None => Pass::new(&frames, None, self.progress.clone())?,
        };
        let report = pass.report(&frames, Some(&self.home.ledger()))?;
        self.passed = Some((pass, stamps.clone()));
        Ok(report)
    }
}

/// Whether the hash chain still runs from the start of segment `from` to `head`, and so holds the same records.
fn leads_to(frames: &Path, from: u64, head: Head) -> bool {
    let mut is_met = false;
    let read = JournalReader::starting_at(frames, &FRAME_LOG, from).and_then(|mut reader| {
        reader.read(|located| {
            is_met |= located.batch.after() == head;
            Ok::<_, Error>(())
        })
    });
    read.is_ok() && is_met
}
