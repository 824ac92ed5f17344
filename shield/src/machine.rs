//! The shield from its start to its stop, with its ledger. The caller moves the bytes of its links.

use crate::books::Books;
use crate::core::{self, Core, Unsynced};
use pawl_abi::End;
use pawl_abi::disk::{Clean, Started};
use pawl_abi::item::{encode, put};
use pawl_abi::oversight::Revoked;
use pawl_abi::stamp::Stamper;
use pawl_abi::wire::{Begin, Close, Hello, Requests};
use pawl_law::{History, Law};
use pawl_stage::journal::{Journal, Recovered, Store};
use pawl_stage::{Fault, Inbox, Setting};

/// Writes a ledger that starts from `history`, in a folder that holds none.
pub fn create_ledger(ledger: &Store, law: &Law, history: &History, now_us: u64) -> std::io::Result<()> {
    ledger.create(now_us, &[Books::of(history, law).snapshot(), encode(&Clean {})].concat())
}

/// Taking part in the `Hello`. The ledger is not touched until the frame log has recorded the start.
struct Starting {
    books: Books,
    ledger: Recovered,
    end: End,
    law_is_new: bool,
    greeted: Option<(Stamper, [u8; 32])>,
}

struct Serving<'a> {
    core: Core<'a>,
    ledger: Journal,
    unsynced: Unsynced,
    requests: Requests,
}

/// The shield, less its sockets.
pub struct Machine<'a> {
    setting: &'a Setting,
    starting: Option<Starting>,
    serving: Option<Serving<'a>>,
}

impl<'a> Machine<'a> {
    /// Reads the ledger.
    pub fn recover(setting: &'a Setting, ledger: Store) -> Result<Self, Fault> {
        let mut books = Books::default();
        let ledger = ledger.recover(|item| books.replay(item))?;
        if books.law_serial() > setting.law.serial {
            return Err(Fault::Lasting("the sealed law is older than the ledger's; run `pawl seal`".into()));
        }
        let end = End::new(books.engagement(), books.is_clean() && !ledger.is_torn());
        let law_is_new = books.law_serial() != setting.law.serial;
        books.adopt(&setting.law);
        Ok(Self { setting, starting: Some(Starting { books, ledger, end, law_is_new, greeted: None }), serving: None })
    }

    /// Takes all that has arrived. It makes offers and debits, and hands over nothing.
    pub fn take(
        &mut self,
        now_us: u64,
        gate: &mut Inbox,
        composer: &mut Inbox,
        to_composer: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        while let Some(item) = composer.take()? {
            let serving = self.serving.as_mut().ok_or_else(|| Fault::protocol("an answer to no offer"))?;
            serving.core.answer(item, &mut serving.unsynced, to_composer)?;
        }
        while let Some(item) = gate.take()? {
            if let Some(serving) = &mut self.serving
                && let Some(request) = serving.requests.read(item)
            {
                serving.core.request(request, to_composer)?;
            } else if let (Some(serving), Some(revoked)) = (&mut self.serving, item.get::<Revoked>()) {
                serving
                    .core
                    .books
                    .revoke(revoked.agent)
                    .then_some(())
                    .ok_or_else(|| Fault::protocol("no account to revoke"))?;
                put(&mut serving.unsynced.records, &revoked, &[]);
            } else if let Some(Begin {}) = item.get() {
                self.begin(now_us)?;
            } else if let (Some(starting), Some(hello)) = (&mut self.starting, item.get::<Hello>()) {
                let stamper = core::greet(self.setting, &starting.books, starting.end, hello, to_composer)?;
                starting.greeted = Some((stamper, hello.nonce));
            } else if let (Some(starting), Some(balance)) = (&self.starting, item.get()) {
                core::balance(&starting.books, balance, to_composer);
            }
        }
        // A refusal reaches the gate by another road, so its `Close` can get here before the last `Decline`.
        let is_done = |serving: &mut Serving<'_>| {
            gate.is_closed() && serving.core.is_idle() && serving.unsynced.records.is_empty()
        };
        if let Some(Serving { mut ledger, .. }) = self.serving.take_if(is_done) {
            ledger.append(now_us, &encode(&Clean {}))?;
            ledger.trim()?;
            put(to_composer, &Close {}, &[]);
        }
        Ok(())
    }

    /// Whether it has marked the ledger clean and passed on the `Close`.
    pub fn has_stopped(&self) -> bool {
        self.starting.is_none() && self.serving.is_none()
    }

    /// Puts the debits made so far on disk, with one sync, and then hands them over.
    pub fn commit(&mut self, now_us: u64, to_composer: &mut Vec<u8>) -> Result<(), Fault> {
        let Some(Serving { core, ledger, unsynced, .. }) = &mut self.serving else { return Ok(()) };
        let synced = unsynced.sync_with(|debits| ledger.append(now_us, debits).and_then(|()| ledger.sync()))?;
        core.hand_over(synced, to_composer);
        if ledger.is_full() { ledger.roll(now_us, &core.books.snapshot()) } else { Ok(()) }
    }

    fn begin(&mut self, now_us: u64) -> Result<(), Fault> {
        let Some(Starting { mut books, ledger, law_is_new, greeted: Some((stamper, nonce)), .. }) =
            self.starting.take()
        else {
            return Err(Fault::protocol("a Begin with no Hello"));
        };
        books.settle();
        let (mut ledger, _) = ledger.resume()?;
        if law_is_new {
            ledger.roll(now_us, &books.snapshot())?;
        }
        ledger.append(now_us, &encode(&Started { nonce }))?;
        ledger.sync()?;
        let (core, (unsynced, requests)) = (Core::new(&self.setting.law, stamper, books), Default::default());
        self.serving = Some(Serving { core, ledger, unsynced, requests });
        Ok(())
    }
}
