//! Writes frame logs as an actuator would, with its key, but whatever a test tells it to.

use ed25519_dalek::{Signer, SigningKey};
use pawl_abi::disk::{Checkpoint, Clean, Debit, LedgerAccount, LogEntry, LoggedFrame, LoggedOutcome, Opening, Started};
use pawl_abi::item::{Fixed, encode, items, put};
use pawl_abi::wire::{ALLOW, Claim};
use pawl_abi::{Frame, Status, disk::checkpoint_message};
use pawl_law::{History, Law, Sealed};
use pawl_stage::Home;
use pawl_stage::journal::{FRAME_LOG, Journal, Segment, Store};
use std::fs;
use std::path::PathBuf;
use tempfile::TempDir;

pub const PAY: u64 = 1;
pub const SECRETS: u64 = 2;
pub const WEB: u64 = 3;
pub const FILES: u64 = 4;
pub const UNGRANTED: u64 = 5;

pub const LAW: &str = "[agent.a]
capacity = 10
actions = 4
workspace = '/ws'
domains = ['pay', 'secrets', 'web', 'files']
[domain.pay]
kind = 'frame'
id = '0x1'
max_magnitude = 5
capacity = 6
[domain.secrets]
kind = 'frame'
id = '0x2'
closes = ['web']
[domain.web]
kind = 'frame'
id = '0x3'
[domain.files]
kind = 'files'
id = '0x4'
cost = 2
[domain.ungranted]
kind = 'frame'
id = '0x5'
";

fn signer() -> SigningKey {
    SigningKey::from_bytes(&[3; 32])
}

/// `law` with a change that `pawl seal` need not allow.
pub fn edited(law: &Law, change: impl FnOnce(&mut Sealed)) -> Law {
    let mut sealed = Sealed::clone(law);
    change(&mut sealed);
    Law::decode(sealed.encode().unwrap()).unwrap()
}

pub fn claim(domain_id: u64, magnitude: u64) -> Claim {
    Claim { domain_id, magnitude, digest: [0; 32], agent: 0, denial: ALLOW }
}

pub struct Forge {
    _folder: TempDir,
    pub home: Home,
    pub history: History,
    journal: Option<Journal>,
}

impl Forge {
    /// A log under `source`, with a start in it. It holds the writer's lock.
    pub fn new(source: &str) -> Self {
        let deployment = signer().verifying_key().to_bytes();
        let law = edited(&pawl_law::testing::law(source), |law| law.deployment = deployment);
        let folder = TempDir::new().unwrap();
        let home = Home::new(folder.path());
        fs::create_dir(home.frames()).unwrap();
        fs::create_dir(home.refusals()).unwrap();
        fs::write(home.sealed_law(), law.file()).unwrap();
        let opening = [History::default().opening(&law), encode(&Clean {})].concat();
        Store::frame_log(&home, &law).create(0, &opening).unwrap();
        let (journal, _) = Store::frame_log(&home, &law).recover(|_| Ok(())).unwrap().resume().unwrap();
        let mut forge = Self { _folder: folder, home, history: History::default(), journal: Some(journal) };
        forge.count(&opening).start();
        forge
    }

    fn count(&mut self, records: &[u8]) -> &mut Self {
        for entry in items(records).filter_map(LogEntry::decode) {
            let _ = self.history.replay(&entry);
        }
        self
    }

    fn journal(&mut self) -> &mut Journal {
        self.journal.as_mut().unwrap()
    }

    pub fn law(&self) -> &Law {
        self.history.law.as_ref().unwrap()
    }

    pub fn segment(&self, number: u64) -> PathBuf {
        Segment::numbered(&self.home.frames(), &FRAME_LOG, number).path
    }

    /// The number of the last record.
    pub fn records(&mut self) -> u64 {
        self.journal().head().records
    }

    /// One batch, whose time is its number.
    pub fn batch(&mut self, records: &[u8]) -> &mut Self {
        let time_us = self.journal().head().batches;
        self.journal().append(time_us, records).unwrap();
        self.count(records)
    }

    pub fn record(&mut self, record: impl Fixed) -> &mut Self {
        self.batch(&encode(&record))
    }

    pub fn start(&mut self) -> &mut Self {
        self.record(Started { nonce: [0; 32] })
    }

    /// The next frame of the agent numbered 0.
    pub fn next_frame(&self, domain_id: u64, magnitude: u64) -> LoggedFrame {
        let (engagement, term) = (self.history.engagement + 1, self.law().accounts[0].term);
        let frame = Frame { domain_id, magnitude, actuation_token: engagement.into() }.encode();
        LoggedFrame { engagement, frame, digest: [0; 32], agent: 0, term, summary_bytes: 0, turn_bytes: 0 }
    }

    pub fn frame(&mut self, domain_id: u64, magnitude: u64) -> &mut Self {
        self.record(self.next_frame(domain_id, magnitude))
    }

    pub fn outcome(&mut self, engagement: u64) -> &mut Self {
        self.record(LoggedOutcome { engagement, digest: [0; 32], status: Status::Done.code(), result_bytes: 2 })
    }

    /// A frame and its outcome.
    pub fn act(&mut self, domain_id: u64, magnitude: u64) -> &mut Self {
        let engagement = self.history.engagement + 1;
        self.frame(domain_id, magnitude).outcome(engagement)
    }

    pub fn forfeit(&mut self, claim: Claim) -> &mut Self {
        self.record(Debit { engagement: self.history.engagement + 1, claim })
    }

    /// The checkpoint that the next batch may hold.
    pub fn next_checkpoint(&mut self) -> Checkpoint {
        let head = self.journal().head();
        Checkpoint { signature: signer().sign(&checkpoint_message(head.batches, head.batches, &head.hash)).to_bytes() }
    }

    pub fn sign(&mut self) -> &mut Self {
        self.journal().sync().unwrap();
        let checkpoint = self.next_checkpoint();
        self.record(checkpoint)
    }

    pub fn open_segment(&mut self, opening: &[u8]) -> &mut Self {
        let time_us = self.journal().head().batches;
        self.journal().roll(time_us, opening).unwrap();
        self.count(opening)
    }

    /// A new segment under the same law.
    pub fn roll(&mut self) -> &mut Self {
        let opening = self.history.opening(self.law());
        self.sign().open_segment(&opening)
    }

    /// A new segment under the next law.
    pub fn amend(&mut self, change: impl FnOnce(&mut Sealed)) -> &mut Self {
        let law = edited(&edited(self.law(), |law| law.serial += 1), change);
        fs::write(self.home.sealed_law(), law.file()).unwrap();
        let opening = self.history.opening(&law);
        self.sign().open_segment(&opening)
    }

    /// Lets go of the log as it stands.
    pub fn crash(&mut self) -> &mut Self {
        self.journal = None;
        self
    }

    pub fn stop(&mut self) -> &mut Self {
        self.record(Clean {}).sign().journal().trim().unwrap();
        self.crash()
    }

    /// Replaces the ledger with one that opens under law `law_serial`, makes `debits`, and ends with `last`.
    pub fn ledger(&mut self, law_serial: u64, debits: &[(u64, u64)], last: &[u8]) -> &mut Self {
        let account =
            LedgerAccount { agent: 0, term: 1, reopened: 1, units_limit: 10, actions_limit: 4, units: 0, actions: 0 };
        let (opening, mut records) =
            ([encode(&Opening { engagement: 0, law_serial }), encode(&account)].concat(), Vec::new());
        for (&(domain_id, magnitude), engagement) in debits.iter().zip(1..) {
            put(&mut records, &Debit { engagement, claim: claim(domain_id, magnitude) }, &[]);
        }
        records.extend(last);
        self.ledger_of(&opening, &records)
    }

    /// Replaces the ledger with one that has this opening, and then any `records`.
    pub fn ledger_of(&mut self, opening: &[u8], records: &[u8]) -> &mut Self {
        let _ = fs::remove_dir_all(self.home.ledger());
        fs::create_dir(self.home.ledger()).unwrap();
        let store = Store::ledger(&self.home, self.law());
        store.create(0, opening).unwrap();
        if !records.is_empty() {
            let (mut ledger, _) = store.recover(|_| Ok(())).unwrap().resume().unwrap();
            ledger.append(0, records).and_then(|()| ledger.trim()).unwrap();
        }
        self
    }
}
