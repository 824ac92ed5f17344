//! What outlasts a start: the disks, the law, the agents, the model, and all that has been seen to happen.

use crate::agents::Agents;
use crate::disk::FakeDisk;
use crate::life::{self, Ending};
use crate::model::{self, AGENTS, Account};
use fastrand::Rng;
use pawl_abi::disk::LogEntry;
use pawl_abi::stamp::Key;
use pawl_audit::verify::{Evidence, verify};
use pawl_law::testing::ImaginaryHost;
use pawl_law::{Amendment, History, Law, Renewal, draft};
use pawl_stage::journal::Store;
use pawl_stage::{Home, Setting, Stage};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

/// How often a run met each thing.
pub type Counts = BTreeMap<&'static str, u64>;

/// A set of runs that lacks one of these has proved less than it seems to.
pub const WORTH_MEETING: &[&str] = &[
    "authorized",
    "impossible",
    "effects",
    "kills",
    "power cuts",
    "deaths within a write or a sync",
    "orderly stops",
    "amendments",
    "forfeits",
    "set-asides",
    "later segments",
    "replayed replies",
    "unknown outcomes",
    "expired results",
    "audits",
];

const ACTUATOR_KEY: [u8; 32] = [9; 32];
/// One run in this many is also copied to the real disk for `pawl verify`'s checks.
const AUDIT_EVERY: u64 = 8;

pub struct World {
    seed: u64,
    pub rng: Rng,
    pub home: Home,
    /// The shield's and the actuator's.
    pub disks: [FakeDisk; 2],
    pub law: Law,
    pub agents: Agents,
    pub accounts: Vec<Account>,
    pub performed: HashSet<u32>,
    /// The effect id that each wish was first answered with.
    pub effect_ids: HashMap<u32, String>,
    /// Every frame that the membrane has emitted, by effect id.
    pub frames: HashMap<String, [u8; 32]>,
    pub now_us: u64,
    /// Whether every debit that the model expects must be a frame, as after an orderly stop.
    pub is_exact: bool,
    counts: Counts,
}

fn seal(accounts: &[Account], previous: Option<&Law>, renewals: &[Renewal]) -> Law {
    let amendment = Amendment { deployment: pawl_actuator::deployment(&Key::new(ACTUATOR_KEY)), previous, renewals };
    Law::decode(
        draft(model::law_source(accounts).as_bytes(), &amendment, &mut ImaginaryHost).unwrap().encode().unwrap(),
    )
    .unwrap()
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut accounts: Vec<_> = (0..AGENTS).map(|_| Account::default()).collect();
        accounts.iter_mut().for_each(|account| account.renew(false, &mut rng));
        let (shrink_by, mut agents) = (1 << [11, 14, 21][rng.usize(..3)], Agents::default());
        agents.uses_keys = rng.u8(..3) == 0;
        let world = Self {
            seed,
            rng,
            home: Home::new("home"),
            disks: [FakeDisk::new(shrink_by), FakeDisk::new(shrink_by)],
            law: seal(&accounts, None, &[]),
            agents,
            accounts,
            performed: HashSet::new(),
            effect_ids: HashMap::new(),
            frames: HashMap::new(),
            now_us: 0,
            is_exact: true,
            counts: Counts::new(),
        };
        pawl_shield::create_ledger(&world.ledger(), &world.law, &History::default(), 0).unwrap();
        pawl_actuator::create_frame_log(&world.log(), &world.law, 0).unwrap();
        world
    }

    pub fn ledger(&self) -> Store {
        Store { disk: Arc::new(self.disks[0].clone()), ..Store::ledger(&self.home, &self.law) }
    }

    pub fn log(&self) -> Store {
        Store { disk: Arc::new(self.disks[1].clone()), ..Store::frame_log(&self.home, &self.law) }
    }

    pub fn setting(&self, stage: Stage) -> Setting {
        let key = Key::new(ACTUATOR_KEY);
        Setting {
            law: Law::decode(self.law.file().to_vec()).unwrap(),
            key: if stage == Stage::Actuator { key } else { key.derive(stage.name()) },
        }
    }

    pub fn count(&mut self, what: &'static str, times: usize) {
        if times > 0 {
            *self.counts.entry(what).or_default() += times as u64;
        }
    }

    /// Several lives that end in any way, then one that nothing disturbs.
    pub fn run(mut self) -> Counts {
        for _ in 0..self.rng.u8(2..7) {
            let ending = life::live(&mut self, true);
            self.count(if ending == Ending::Orderly { "orderly stops" } else { "kills" }, 1);
            if self.rng.u8(..5) < 2 {
                self.disks.iter().for_each(|disk| disk.cut_power(&mut self.rng));
                self.count("power cuts", 1);
            }
            if self.rng.u8(..4) == 0 {
                self.amend();
            }
        }
        assert_eq!(life::live(&mut self, false), Ending::Orderly);
        let (forfeits, set_asides) = self.settle();
        self.count("forfeits", forfeits);
        self.count("set-asides", set_asides);
        self.count("later segments", self.log().segments().unwrap().len() - 1);
        if self.seed.is_multiple_of(AUDIT_EVERY) {
            self.audit();
        }
        self.counts
    }

    fn amend(&mut self) {
        let (agent, reopen, mut renewals) = (self.rng.usize(..AGENTS), self.rng.bool(), Vec::new());
        if self.rng.u8(..4) == 0 {
            self.accounts[agent].lower(&mut self.rng);
        } else {
            self.accounts[agent].renew(reopen, &mut self.rng);
            renewals.push(Renewal { agent: format!("a{agent}"), reopen });
        }
        self.law = seal(&self.accounts, Some(&self.law), &renewals);
        self.count("amendments", 1);
    }

    /// Holds the whole log against the model, and says how many forfeits and set-asides it has.
    pub fn settle(&mut self) -> (usize, usize) {
        let (log, mut logged, mut set_asides) = (self.log(), vec![Vec::new(); AGENTS], 0);
        for segment in log.segments().unwrap() {
            let mut reader = log.read(&segment).unwrap();
            while let Some(batch) = reader.next_batch().unwrap() {
                for entry in batch.items().map(|item| LogEntry::decode(item).unwrap()) {
                    let ids = &self.agents.ids_by_digest;
                    match entry {
                        LogEntry::Frame(frame, _) => logged[frame.agent as usize].push((ids[&frame.digest], false)),
                        LogEntry::Forfeit(debit) => {
                            logged[debit.claim.agent as usize].push((ids[&debit.claim.digest], true))
                        }
                        LogEntry::SetAside(_) => set_asides += 1,
                        _ => {}
                    }
                }
            }
        }
        self.accounts.iter_mut().zip(&logged).for_each(|(account, logged)| account.settle(logged, self.is_exact));
        self.is_exact = true;
        (logged.concat().iter().filter(|(_, is_forfeited)| *is_forfeited).count(), set_asides)
    }

    fn audit(&mut self) {
        let folder = tempfile::tempdir().unwrap();
        self.disks.iter().for_each(|disk| disk.export(folder.path()));
        let (frames, ledger) = (folder.path().join(self.home.frames()), folder.path().join(self.home.ledger()));
        let verified = verify(Evidence { frames: &frames, ledger: Some(&ledger), checkpoint: None }, |_, _| {});
        assert!(verified.unwrap_or_else(|error| panic!("verify: {error}")).report.ledger_agrees);
        self.count("audits", 1);
    }
}
