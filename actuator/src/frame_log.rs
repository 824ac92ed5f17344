//! Writing the frame log: batches, segments and signed checkpoints.

use crate::retries;
use ed25519_dalek::{Signer, SigningKey};
use pawl_abi::disk::{Checkpoint, Clean, Gap, LogEntry, LoggedLaw, Started, checkpoint_message};
use pawl_abi::item::{Item, encode, items};
use pawl_abi::stamp::Key;
use pawl_law::{History, Law};
use pawl_stage::journal::{FRAME_LOG, Journal, Recovered, SegmentReader, Store, segments};
use pawl_stage::{Fault, Home, OrFault, Setting};

/// The deployment's own, which signs checkpoints and the machine code of plugins.
pub fn signing_key(actuator_key: &Key) -> SigningKey {
    SigningKey::from_bytes(actuator_key.derive("checkpoint").expose())
}

/// The public key that names the deployment whose actuator has this key.
pub fn deployment(actuator_key: &Key) -> [u8; 32] {
    signing_key(actuator_key).verifying_key().to_bytes()
}

/// Fails unless the actuator's key is that of the law's deployment.
pub fn require_own_key(Setting { law, key }: &Setting) -> Result<(), Fault> {
    if deployment(key) != law.deployment {
        return Err(Fault::Lasting("the actuator's key is not this deployment's; restore it from a backup".into()));
    }
    Ok(())
}

/// Writes the frame log of a new deployment, in a folder that holds none.
pub fn create_frame_log(log: &Store, law: &Law, now_us: u64) -> std::io::Result<()> {
    log.create(now_us, &[History::default().opening(law), encode(&Clean {})].concat())
}

/// Writes a frame log that takes up `history` after a gap, in a folder that holds none.
pub fn restart_frame_log(log: &Store, law: &Law, history: &History, gap: Gap, now_us: u64) -> std::io::Result<()> {
    log.create(now_us, &[history.opening(law), encode(&gap), encode(&Clean {})].concat())
}

/// Adds `records` to the log of a stopped pipeline, and signs it.
pub fn append_to_frame_log(log: Store, setting: &Setting, records: &[u8], now_us: u64) -> Result<(), Fault> {
    let (recovered, history, _) = recover(log, setting)?;
    let mut log = FrameLog::resume(setting, recovered, history, records, now_us)?;
    log.checkpoint(now_us)?;
    log.journal.trim()
}

/// The last law that ran, if the frame log is there and readable.
pub fn logged_law(home: &Home) -> Option<Law> {
    let mut reader = SegmentReader::open(&segments(&home.frames(), &FRAME_LOG).ok()?.pop()?.path, &FRAME_LOG).ok()?;
    let (LoggedLaw {}, file) = reader.next_batch().ok()??.items().find_map(|item| item.with_tail())?;
    Law::decode(file.to_vec()).ok()
}

fn decode(item: Item<'_>) -> Result<LogEntry<'_>, String> {
    LogEntry::decode(item).ok_or_else(|| "a record of no known kind".into())
}

/// Reads the log's last segment, and checks that the sealed law may follow the logged one.
pub(crate) fn recover(log: Store, setting: &Setting) -> Result<(Recovered, History, retries::Logged), Fault> {
    require_own_key(setting)?;
    let (mut history, mut retries) = (History::default(), retries::Logged::default());
    let recovered = log.recover(|item| {
        let entry = decode(item)?;
        match entry {
            LogEntry::RetryCount(count) => retries.before = count,
            LogEntry::Retry(retry) => retries.records.push(retry),
            _ => {}
        }
        history.replay(&entry)
    })?;
    let logged = history.law.as_ref().ok_or_else(|| "the log holds none".to_owned());
    logged
        .and_then(|logged| setting.law.may_follow(logged))
        .or_lasting("the sealed law cannot follow the frame log's, so run `pawl seal`")?;
    Ok((recovered, history, retries))
}

pub(crate) struct FrameLog<'a> {
    law: &'a Law,
    journal: Journal,
    history: History,
    signer: SigningKey,
    is_signed: bool,
}

impl<'a> FrameLog<'a> {
    /// Goes on writing: first the note of anything that a crash left, then `records`.
    fn resume(
        setting: &'a Setting,
        recovered: Recovered,
        history: History,
        records: &[u8],
        now_us: u64,
    ) -> Result<Self, Fault> {
        let (journal, set_aside) = recovered.resume()?;
        let mut log = Self { law: &setting.law, journal, history, signer: signing_key(&setting.key), is_signed: false };
        log.append(now_us, &[set_aside.as_ref().map(encode).unwrap_or_default().as_slice(), records].concat())?;
        Ok(log)
    }

    /// Records a start: what a crash left, under the law that it happened under, then any new law.
    pub fn start(
        setting: &'a Setting,
        recovered: Recovered,
        history: History,
        forfeits: &[u8],
        started: Started,
        now_us: u64,
    ) -> Result<Self, Fault> {
        let mut log = Self::resume(setting, recovered, history, forfeits, now_us)?;
        if log.history.law.as_ref().is_none_or(|logged| logged.digest() != log.law.digest()) {
            log.roll(now_us)?;
        }
        log.append(now_us, &encode(&started))?;
        log.checkpoint(now_us)?;
        Ok(log)
    }

    /// Writes `records`, if there are any, as one batch.
    pub fn append(&mut self, now_us: u64, records: &[u8]) -> Result<(), Fault> {
        if records.is_empty() {
            return Ok(());
        }
        self.count(records)?;
        self.is_signed = false;
        self.journal.append(now_us, records)
    }

    fn count(&mut self, records: &[u8]) -> Result<(), Fault> {
        items(records)
            .try_for_each(|item| self.history.replay(&decode(item)?))
            .or_lasting("a record does not fit the frame log")
    }

    pub fn sync(&mut self) -> Result<(), Fault> {
        self.journal.sync()
    }

    /// Whether a checkpoint covers every batch.
    pub fn is_signed(&self) -> bool {
        self.is_signed
    }

    /// Signs the log as it stands. It syncs first, so that no signed batch can be lost and written otherwise.
    pub fn checkpoint(&mut self, now_us: u64) -> Result<(), Fault> {
        self.journal.sync()?;
        let head = self.journal.head();
        let signature = self.signer.sign(&checkpoint_message(head.batches, now_us, &head.hash)).to_bytes();
        self.journal.append(now_us, &encode(&Checkpoint { signature }))?;
        self.is_signed = true;
        self.journal.sync()
    }

    pub fn is_full(&self) -> bool {
        self.journal.is_full()
    }

    /// A segment ends with a checkpoint, and the next has one right after its snapshot.
    pub fn roll(&mut self, now_us: u64) -> Result<(), Fault> {
        self.checkpoint(now_us)?;
        let opening = self.history.opening(self.law);
        self.count(&opening)?;
        self.journal.roll(now_us, &opening)?;
        self.checkpoint(now_us)
    }

    /// Records an orderly stop.
    pub fn close(mut self, now_us: u64) -> Result<(), Fault> {
        self.append(now_us, &encode(&Clean {}))?;
        self.checkpoint(now_us)?;
        self.journal.trim()
    }
}
