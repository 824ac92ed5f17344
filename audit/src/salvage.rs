//! What `pawl repair` must do, worked out from all that can still be read. It changes nothing.
//!
//! One of the two journals must be whole, and nothing readable in the other may show more spending than it does.

use crate::Error;
use crate::ledger::Ledger;
use crate::reader::Ending;
use crate::verify::verify_as_far_as_possible;
use pawl_abi::Act;
use pawl_abi::disk::{Debit, Gap, LedgerEntry, LogEntry};
use pawl_abi::oversight::Restraint;
use pawl_law::{History, Law, Restraints, Tally};
use pawl_stage::Home;
use pawl_stage::journal::Store;
use std::collections::BTreeMap;

/// The way back to a ledger and a frame log that agree.
#[derive(Debug)]
pub enum Repair {
    /// They already do.
    Nothing,
    /// The log is whole.
    RebuildLedger {
        /// What is wrong with the ledger.
        why: String,
        /// The log's state, with `forfeits` counted.
        history: History,
        /// Debits that only the old ledger has.
        forfeits: Vec<Debit>,
    },
    /// The ledger is whole.
    RestartLog {
        /// What is wrong with the log.
        why: String,
        /// The ledger's state.
        history: History,
        /// How far the old log verified.
        gap: Gap,
    },
}

/// Works out the repair of the deployment in `home`, whose pipeline is stopped and whose sealed law is `law`.
pub fn plan(home: &Home, law: &Law, progress: impl FnMut(u64, u64)) -> Result<Repair, Error> {
    let (log, gap) = verify_as_far_as_possible(&home.frames(), &law.deployment, progress);
    let ledger = Ledger::read(&home.ledger()).and_then(|(ledger, ending)| match ledger.deployment == law.deployment {
        true => Ok((ledger, ending)),
        false => Err(Error::new("the ledger belongs to another deployment")),
    });
    // A broken last batch is a crash's if the other journal agrees. With nothing to hold it against, it may be damage.
    let whole =
        |ending: Ending, why: &str| ending.require_whole().map_err(|tail| hopeless(format!("{why}; and {tail}")));
    let from_log = |(log, ending), why: String| whole(ending, &why).and_then(|()| rebuild_ledger(home, law, log, why));
    let from_ledger =
        |(ledger, ending), why: String| whole(ending, &why).and_then(|()| restart_log(home, law, &ledger, gap, why));
    match (log, ledger) {
        (Ok(log), Ok(ledger)) => match ledger.0.complete(&log.0, false) {
            Ok(_) => Ok(Repair::Nothing),
            Err(why) if ledger.0.engagement > log.0.engagement || ledger.0.is_under_a_later_law_than(&log.0) => {
                from_ledger(ledger, why)
            }
            Err(why) => from_log(log, why),
        },
        (Ok(log), Err(why)) => from_log(log, why.to_string()),
        (Err(why), Ok(ledger)) => from_ledger(ledger, why.to_string()),
        (Err(log), Err(ledger)) => Err(hopeless(format!("{log}; and {ledger}"))),
    }
}

fn hopeless(why: String) -> Error {
    Error::new(format!(
        "neither the ledger nor the frame log can be trusted to show all that was spent, so nothing was changed. \
         Restore the latest of either, or start a new deployment in another home. Found: {why}"
    ))
}

fn rebuild_ledger(home: &Home, law: &Law, mut history: History, why: String) -> Result<Repair, Error> {
    let logged = history.law.as_ref().ok_or_else(|| hopeless("the frame log holds no law".into()))?;
    law.may_follow(logged).map_err(|why| {
        Error::new(format!("run `pawl seal` first: the sealed law cannot follow the frame log's: {why}"))
    })?;
    let (mut unlogged, mut is_past_the_log) = (BTreeMap::new(), false);
    let salvaged = Store::ledger(home, law).salvage(|batch| {
        for entry in batch.items().filter_map(LedgerEntry::decode) {
            match entry {
                LedgerEntry::Debit(debit) | LedgerEntry::Recent(debit) if debit.engagement > history.engagement => {
                    unlogged.insert(debit.engagement, debit.claim);
                }
                // A start or a stop comes only when the log has every debit, and a law reaches the log first.
                LedgerEntry::Started(_) | LedgerEntry::Clean => is_past_the_log |= !unlogged.is_empty(),
                LedgerEntry::Opening(opening) => {
                    let recent =
                        batch.items().filter(|&item| matches!(LedgerEntry::decode(item), Some(LedgerEntry::Recent(_))));
                    is_past_the_log |= opening.law_serial > logged.serial.into()
                        || opening.engagement > history.engagement + recent.count() as u64;
                }
                _ => {}
            }
        }
    });
    salvaged.map_err(|error| Error::unreadable(&home.ledger(), error))?;
    if is_past_the_log || (history.is_clean && !unlogged.is_empty()) || unlogged.len() > pawl_abi::bounds::IN_FLIGHT_MAX
    {
        return Err(hopeless(format!("{why}; and what is left of the ledger shows that the frame log is cut short")));
    }
    // Numbered afresh, since a debit that was unreadable leaves a hole.
    let forfeits: Vec<_> = unlogged
        .into_values()
        .zip(history.engagement + 1..)
        .map(|(claim, engagement)| Debit { engagement, claim })
        .collect();
    forfeits.iter().try_for_each(|&debit| history.replay(&LogEntry::Forfeit(debit))).map_err(hopeless)?;
    Ok(Repair::RebuildLedger { why, history, forfeits })
}

fn restart_log(home: &Home, law: &Law, ledger: &Ledger, gap: Gap, why: String) -> Result<Repair, Error> {
    // What the log shows at least: its last readable snapshot, and every readable debit after that.
    let (mut least, mut reached) = (History::default(), 0);
    let salvaged = Store::frame_log(home, law).salvage(|batch| {
        for entry in batch.items().filter_map(LogEntry::decode) {
            match entry {
                LogEntry::Frame(frame, _) => least.engagement = frame.engagement.saturating_sub(1),
                LogEntry::Forfeit(debit) => least.engagement = debit.engagement.saturating_sub(1),
                _ => {}
            }
            reached =
                reached.max(least.engagement + u64::from(matches!(entry, LogEntry::Frame(..) | LogEntry::Forfeit(_))));
            // Without its segment's opening a debit may not count, which only lowers the bound.
            let _ = least.replay(&entry);
            reached = reached.max(least.engagement);
        }
    });
    salvaged.map_err(|error| Error::unreadable(&home.frames(), error))?;
    if least.law.as_ref().is_some_and(|logged| law.may_follow(logged).is_err()) || ledger.law_serial > law.serial {
        return Err(Error::new(
            "the sealed law is older than one that has run; restore law.sealed, or run `pawl seal` first",
        ));
    }
    let mut tally = ledger.tally();
    tally.adopt(law);
    // A segment whose opening is lost may have begun a new term, so its debits cannot be held against an account.
    let shows_more = least.law.as_ref().is_some_and(|logged| logged.serial >= ledger.law_serial) && {
        least.tally.adopt(law);
        !covers(&tally, &least.tally)
    };
    if reached > ledger.engagement || shows_more {
        return Err(hopeless(format!("{why}; and what is left of the frame log shows more spending than the ledger")));
    }
    // Both journals have revocations. Pauses are only in the log, and no check-in is carried over.
    let (ledgers, mut restraints) = (ledger.tally(), Restraints::default());
    let is_in_term =
        |&agent: &u32| ledgers.agent(agent).map(|own| own.account.term) == law.account(agent).map(|own| own.term);
    let revoked = ledger.revoked.iter().map(|&agent| agent as u32).filter(is_in_term).map(|agent| (Act::Revoke, agent));
    let paused = least.restraints.all().filter(|own| own.is_paused != 0).map(|own| (Act::Pause, own.agent));
    let is_revoked =
        |own: &&Restraint| own.is_revoked != 0 && law.account(own.agent).is_some_and(|now| now.term == own.term);
    let logged = least.restraints.all().filter(is_revoked).map(|own| (Act::Revoke, own.agent));
    for (act, agent) in revoked.chain(logged).chain(paused) {
        restraints.apply(law, &tally, act, agent);
    }
    let history = History { tally, restraints, engagement: ledger.engagement, ..History::default() };
    Ok(Repair::RestartLog { why, history, gap })
}

/// Whether `tally` has spent and used all that `other` has.
fn covers(tally: &Tally, other: &Tally) -> bool {
    other.agents().all(|other| {
        tally.agent(other.account.agent as u32).is_some_and(|own| {
            let has = |(id, used): (_, &pawl_abi::disk::DomainUse)| {
                own.uses.get(id).is_some_and(|own| own.units >= used.units)
            };
            own.account.units >= other.account.units
                && own.account.actions >= other.account.actions
                && other.uses.iter().all(has)
        })
    })
}
