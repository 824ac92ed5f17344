//! The shield's process: two links, the ledger, and one sync for each batch of answers.

use crate::books::Books;
use crate::core::{self, Core, Unsynced};
use pawl_abi::End;
use pawl_abi::disk::{Clean, Started};
use pawl_abi::item::{encode, put};
use pawl_abi::wire::{Begin, COMPOSER_TO_SHIELD, Close, GATE_TO_SHIELD, Hello};
use pawl_law::Law;
use pawl_stage::confine::{Confined, Policy, confine, syscalls};
use pawl_stage::journal::{Journal, LEDGER, Recovered};
use pawl_stage::link::{Link, exchange, linger};
use pawl_stage::socket::{Awaited, join};
use pawl_stage::{Fault, Home, Setting, Socket, announce_ready, now_us};

/// Writes the ledger of a new deployment, in an empty folder.
pub fn create_ledger(home: &Home, law: &Law) -> std::io::Result<()> {
    let mut books = Books::default();
    books.adopt(law);
    let mut opening = books.snapshot();
    put(&mut opening, &Clean {}, &[]);
    Journal::create(&home.ledger(), &LEDGER, &law.deployment, now_us(), &opening)
}

/// All that the shield can do once it is confined.
pub fn policy(home: &Home) -> Result<Policy, Fault> {
    Policy::calling(&[syscalls::PROCESS, syscalls::SOCKETS, syscalls::POLL, syscalls::JOURNAL]).keeping(&home.ledger())
}

/// Runs the shield until an orderly stop or a fault.
pub fn serve(home: &Home, setting: Setting) -> Result<(), Fault> {
    let law = &setting.law;
    let mut books = Books::default();
    let ledger = Recovered::open(&home.ledger(), &LEDGER, &law.deployment, |item| books.replay(item))?;
    if books.law_serial() > law.serial {
        return Err(Fault::Lasting("the sealed law is older than the ledger's; run `pawl seal`".into()));
    }
    let composer = Link::new(join(home, Socket::Composer)?, COMPOSER_TO_SHIELD)?;
    let gate = Awaited::listen(home, Socket::Shield)?;
    announce_ready()?;
    let mut links = Links { gate: Link::new(gate.accept()?, GATE_TO_SHIELD)?, composer };
    let confined = confine(policy(home)?)?;
    let (core, ledger) = links.start(&confined, &setting, books, ledger)?;
    links.work(core, ledger)
}

struct Links {
    gate: Link,
    composer: Link,
}

impl Links {
    /// Takes part in the `Hello`. The ledger is not touched until the frame log has recorded the start.
    fn start<'a>(
        &mut self,
        _: &Confined,
        setting: &'a Setting,
        mut books: Books,
        ledger: Recovered,
    ) -> Result<(Core<'a>, Journal), Fault> {
        let end = End::new(books.engagement(), books.is_clean() && !ledger.is_torn());
        let law_is_new = books.law_serial() != setting.law.serial;
        books.adopt(&setting.law);
        let mut greeted = None;
        let (stamper, nonce) = loop {
            let Some(item) = self.gate.inbox.take()? else {
                if self.composer.inbox.take()?.is_some() {
                    return Err(Fault::protocol("an answer to no offer"));
                }
                exchange([&mut self.composer, &mut self.gate])?;
                continue;
            };
            if let Some(balance) = item.get() {
                core::balance(&books, balance, &mut self.composer.outbox);
            } else if let Some(hello) = item.get::<Hello>() {
                greeted = Some((core::greet(setting, &books, end, hello, &mut self.composer.outbox)?, hello.nonce));
            } else if let (Some(Begin {}), Some(greeted)) = (item.get(), greeted.take()) {
                break greeted;
            }
        };

        books.settle();
        let (mut ledger, _) = ledger.resume()?;
        if law_is_new {
            ledger.roll(now_us(), &books.snapshot())?;
        }
        ledger.append(now_us(), &encode(&Started { nonce }))?;
        ledger.sync()?;
        Ok((Core::new(&setting.law, stamper, books), ledger))
    }

    fn work(mut self, mut core: Core<'_>, mut ledger: Journal) -> Result<(), Fault> {
        let mut unsynced = Unsynced::default();
        loop {
            while let Some(item) = self.composer.inbox.take()? {
                core.answer(item, &mut unsynced, &mut self.composer.outbox)?;
            }
            while let Some(item) = self.gate.inbox.take()? {
                if let Some(request) = item.get() {
                    core.request(request, &mut self.composer.outbox)?;
                }
            }
            // The composer works on the new offers while the disk works on the debits.
            self.composer.flush()?;
            let synced = unsynced.sync_with(|debits| ledger.append(now_us(), debits).and_then(|()| ledger.sync()))?;
            core.hand_over(synced, &mut self.composer.outbox);
            if ledger.is_full() {
                self.composer.flush()?;
                ledger.roll(now_us(), &core.books.snapshot())?;
            }
            if self.gate.inbox.is_closed() {
                return self.stop(&core, ledger);
            }
            exchange([&mut self.composer, &mut self.gate])?;
        }
    }

    fn stop(mut self, core: &Core<'_>, mut ledger: Journal) -> Result<(), Fault> {
        if !core.is_idle() {
            return Err(Fault::protocol("a Close with requests in flight"));
        }
        ledger.append(now_us(), &encode(&Clean {}))?;
        ledger.trim()?;
        put(&mut self.composer.outbox, &Close {}, &[]);
        linger([&mut self.composer, &mut self.gate]);
        Ok(())
    }
}
