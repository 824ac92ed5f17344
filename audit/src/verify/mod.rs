//! Checking a frame log from its first record to its last, with no secret and in constant memory.

mod follow;
mod judge;
mod kept;
mod lawful;
mod outcomes;
mod rulings;
mod signature;
#[cfg(test)]
mod tests;

pub(crate) use follow::{Follower, Stamps};
pub(crate) use judge::Judge;
pub use judge::{Findings, GapFound};
pub use kept::KeptCheckpoint;

use crate::Error;
use crate::reader::{Ending, JournalReader, segments};
use crate::standing::{Agreement, Replay, establish};
use pawl_abi::disk::Gap;
use pawl_law::History;
use pawl_stage::journal::FRAME_LOG;
use serde::Serialize;
use std::path::Path;

/// What to verify, and against what.
#[derive(Clone, Copy, Debug)]
pub struct Evidence<'a> {
    /// The folder of the frame log's segments.
    pub frames: &'a Path,
    /// The folder of the ledger. It need not exist.
    pub ledger: Option<&'a Path>,
    /// A checkpoint that was kept elsewhere.
    pub checkpoint: Option<&'a KeptCheckpoint>,
}

/// What a log that passed holds, and what vouches for its end.
#[derive(Debug, Serialize)]
pub struct Report {
    /// The public key that signed it, in hex.
    pub deployment: String,
    /// The number of its last record.
    pub records: u64,
    /// What it holds.
    #[serde(flatten)]
    pub findings: Findings,
    /// Frames that a crash left without an outcome, or whose effects are still running.
    pub frames_without_outcome: u64,
    /// Records after the last signature.
    pub unsigned_records: u64,
    /// Whether it ends in the mark of an orderly stop.
    pub clean: bool,
    /// Whether the pipeline runs.
    pub running: bool,
    /// Whether there was a ledger, which then agreed.
    pub ledger_agrees: bool,
    /// Debits that a running pipeline has yet to log.
    pub in_flight: u64,
    /// The last record that the kept checkpoint covers.
    pub checkpoint_record: Option<u64>,
    /// Whether the ledger, or a kept checkpoint of the whole log, shows that nothing was cut off.
    pub end_vouched: bool,
}

impl Report {
    /// Whether something besides the log shows how far it must go. A kept checkpoint does so up to its own time,
    /// whether or not the log has grown since: otherwise cutting the log back to it would improve the verdict.
    pub fn has_witness(&self) -> bool {
        self.ledger_agrees || self.checkpoint_record.is_some()
    }

    /// Whether a valid log is also known to be complete, and shows no stage at fault. `is_archived` is the user's word
    /// that the oldest segments were moved away on purpose.
    pub fn is_ok(&self, is_archived: bool) -> bool {
        (is_archived || self.findings.first_segment == 1) && self.has_witness() && self.findings.mismatches == 0
    }
}

/// A log that passed.
pub struct Verified {
    /// What it holds.
    pub report: Report,
    reader: JournalReader,
    checkpoint: KeptCheckpoint,
}

impl Verified {
    /// A checkpoint of all that was verified. That is synced first, so that no power cut can make it false.
    pub fn checkpoint(&self) -> Result<&KeptCheckpoint, Error> {
        self.reader.sync().map(|()| &self.checkpoint)
    }
}

struct Pass<'a, Progress> {
    reader: JournalReader,
    judge: Judge,
    kept: Option<&'a KeptCheckpoint>,
    segments: u64,
    progress: Progress,
}

impl<Progress: FnMut(u64, u64)> Replay for Pass<'_, Progress> {
    fn catch_up(&mut self) -> Result<(), Error> {
        let ending = self.reader.read(|located| {
            if located.opens_segment {
                (self.progress)(self.judge.findings.segments, self.segments);
            }
            self.kept.map_or(Ok(()), |kept| kept.check_batch(located, self.judge.findings.segments == 0))?;
            self.judge.take(located)
        });
        ending?.require_whole()
    }

    fn history(&self) -> &History {
        &self.judge.history
    }
}

impl<'a, Progress: FnMut(u64, u64)> Pass<'a, Progress> {
    fn new(frames: &Path, kept: Option<&'a KeptCheckpoint>, progress: Progress) -> Result<Self, Error> {
        let segments = segments(frames, &FRAME_LOG)?.len() as u64;
        Ok(Self {
            reader: JournalReader::whole(frames, &FRAME_LOG)?,
            judge: Judge::default(),
            kept,
            segments,
            progress,
        })
    }

    /// Goes on to the present end of the log.
    fn report(&mut self, frames: &Path, ledger: Option<&Path>) -> Result<Report, Error> {
        self.catch_up()?;
        if let Some(kept) = self.kept {
            kept.check_end(self.reader.head()).map_err(|why| self.reader.fault(why))?;
        }
        let standing = establish(self, frames, ledger)?;
        let Self { reader, judge, kept, .. } = self;
        let ledger_agrees = standing.agreement.is_some();
        let in_flight =
            standing.agreement.map_or(Ok(0), |agreement| in_flight(agreement, standing.is_running, reader))?;

        let (records, checkpoint_record) = (reader.head().records, kept.map(KeptCheckpoint::records));
        Ok(Report {
            deployment: hex::encode(deployment(judge)),
            records,
            frames_without_outcome: judge.outcomes.missing(),
            unsigned_records: judge.unsigned_records,
            findings: judge.findings,
            clean: judge.history.is_clean,
            running: standing.is_running,
            ledger_agrees,
            in_flight,
            checkpoint_record,
            end_vouched: ledger_agrees || checkpoint_record == Some(records),
        })
    }
}

fn deployment(judge: &Judge) -> [u8; 32] {
    judge.history.law.as_ref().map(|law| law.deployment).unwrap_or_default()
}

/// Verifies a frame log. At each segment, `progress` hears how many are done, and of how many.
pub fn verify(evidence: Evidence<'_>, progress: impl FnMut(u64, u64)) -> Result<Verified, Error> {
    let mut pass = Pass::new(evidence.frames, evidence.checkpoint, progress)?;
    let report = pass.report(evidence.frames, evidence.ledger)?;
    let Pass { reader, judge, .. } = pass;
    let checkpoint = KeptCheckpoint::new(deployment(&judge), reader.head(), judge.latest_signature);
    Ok(Verified { report, reader, checkpoint })
}

/// The state of a stopped log that passes, and how far it passes in any case.
pub(crate) fn verify_as_far_as_possible(
    frames: &Path,
    deployment: &[u8; 32],
    mut progress: impl FnMut(u64, u64),
) -> (Result<(History, Ending), Error>, Gap) {
    let (mut judge, mut gap) = (Judge::default(), Gap { engagement: 0, batches: 0, hash: [0; 32] });
    let total = segments(frames, &FRAME_LOG).map_or(0, |segments| segments.len() as u64);
    let read = JournalReader::whole(frames, &FRAME_LOG).and_then(|mut reader| {
        reader.read(|located| {
            if located.deployment != deployment {
                return Err(located.fault("the frame log belongs to another deployment"));
            }
            if located.opens_segment {
                progress(judge.findings.segments, total);
            }
            judge.take(located)?;
            gap = Gap {
                engagement: judge.history.engagement,
                batches: located.batch.header.sequence + 1,
                hash: located.batch.hash,
            };
            Ok(())
        })
    });
    (read.map(|ending| (judge.history, ending)), gap)
}

/// Only a running pipeline may have debits that the log lacks.
fn in_flight(agreement: Agreement, is_running: bool, log: &JournalReader) -> Result<u64, Error> {
    agreement.ledger_ending.require_whole()?;
    match agreement.unlogged {
        unlogged @ 1.. if !is_running => Err(log.fault(format!(
            "the frame log ends here, and the ledger has {unlogged} more action(s). \
             After a crash, start the pipeline (`pawl up`) to record them as forfeits; otherwise the log was cut short"
        ))),
        unlogged => Ok(unlogged),
    }
}
