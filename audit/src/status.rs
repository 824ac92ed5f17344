//! What each agent has left.

use crate::laws::{agent_number, domain_name};
use crate::log::{Events, OpenQuestions, What};
use crate::presence::is_copy;
use crate::reader::{Ending, JournalReader};
use crate::standing::{Replay, establish};
use crate::time::still_waits;
use crate::{Error, Time};
use pawl_abi::DomainId;
use pawl_law::{Account, AgentTally, Domain, History, Law, Restraints, Tally};
use pawl_stage::Home;
use pawl_stage::journal::FRAME_LOG;
use serde::Serialize;
use std::path::PathBuf;

/// An account is low with no more than one part in this many left.
const LOW_DIVISOR: u64 = 10;

/// A deployment, now.
#[derive(Debug, Serialize)]
pub struct Status {
    /// Whether the pipeline runs.
    pub running: bool,
    /// Whether the home is only a copy of the logs.
    pub copy: bool,
    /// The serial number of the law that the figures are under.
    pub law_serial: u32,
    /// Whether the ledger and the sealed law were read. If not, less may be left than is shown.
    pub exact: bool,
    /// In the order in which their accounts were opened.
    pub agents: Vec<AgentStatus>,
    /// Their requests that wait for an operator's answer.
    pub waiting: u64,
    /// What the operator should know.
    pub notes: Vec<String>,
}

/// One account.
#[derive(Debug, Serialize)]
pub struct AgentStatus {
    /// The agent's name.
    pub agent: String,
    /// Whether the law still lets it act.
    pub in_law: bool,
    /// Its own folder.
    pub workspace: Option<PathBuf>,
    /// From 1.
    pub term: u32,
    /// Units, for the term.
    pub capacity: u64,
    /// Of those.
    pub units_left: u64,
    /// Actions for the term, if the law limits them.
    pub actions: Option<u64>,
    /// Of those.
    pub actions_left: Option<u64>,
    /// Whether it has run out, or was revoked.
    pub sealed: bool,
    /// Whether an operator has sealed it.
    pub revoked: bool,
    /// Whether an operator has paused it.
    pub paused: bool,
    /// The law's `unattended`.
    pub unattended: Option<u64>,
    /// Units spent since an operator last checked in, or else in this term.
    pub unattended_units: u64,
    /// Spent in this term on actions that a crash kept from being performed.
    pub forfeited_units: u64,
    /// Its grants.
    pub domains: Vec<DomainStatus>,
}

impl AgentStatus {
    /// Whether it may still act, and has nearly run out of units.
    pub fn is_low(&self) -> bool {
        self.in_law && !self.sealed && self.units_left.saturating_mul(LOW_DIVISOR) <= self.capacity
    }
}

/// One grant.
#[derive(Debug, Serialize)]
pub struct DomainStatus {
    /// The domain's name.
    pub domain: String,
    /// Its id, in hex.
    pub domain_id: String,
    /// Spent here in this term.
    pub units_spent: u64,
    /// The domain's own `capacity`.
    pub capacity: Option<u64>,
    /// Of that.
    pub units_left: Option<u64>,
    /// The domain whose use has closed this one.
    pub closed_by: Option<String>,
}

struct LastSegment {
    reader: JournalReader,
    history: History,
    ending: Ending,
}

impl Replay for LastSegment {
    fn catch_up(&mut self) -> Result<(), Error> {
        self.ending = self.reader.read(|located| {
            located
                .records()
                .try_for_each(|record| self.history.replay(&record.entry()?).map_err(|why| record.fault(why)))
        })?;
        Ok(())
    }

    fn history(&self) -> &History {
        &self.history
    }
}

/// What has been spent and ruled, as far as this user can read.
pub struct Accounts {
    /// Under `logged`.
    pub(crate) history: History,
    logged: Law,
    sealed: Option<Law>,
    is_running: bool,
    pub(crate) is_exact: bool,
    pub(crate) notes: Vec<String>,
}

impl Accounts {
    /// Those of a deployment that has yet to be sealed, whose first law would be `law`.
    pub fn unspent(law: Law) -> Self {
        Self {
            history: History::default(),
            logged: law,
            sealed: None,
            is_running: false,
            is_exact: true,
            notes: Vec::new(),
        }
    }

    /// The sealed law or, if that cannot be read, the last that ran.
    pub fn law(&self) -> &Law {
        self.sealed.as_ref().unwrap_or(&self.logged)
    }

    /// The accounts once `law` is in force.
    pub(crate) fn under(&self, law: &Law) -> Result<(Tally, Restraints), Error> {
        law.may_follow(&self.logged).map_err(|why| {
            Error::new(format!("the sealed law cannot follow the frame log's: {why}; run `pawl seal`"))
        })?;
        Ok(self.history.under(law))
    }

    /// Reads the last segments of the frame log and the ledger.
    pub fn read(home: &Home) -> Result<Self, Error> {
        let reader = JournalReader::latest(&home.frames(), &FRAME_LOG, 1)?;
        let mut log = LastSegment { reader, history: History::default(), ending: Ending::Whole };
        let standing = establish(&mut log, &home.frames(), Some(&home.ledger()))?;
        let logged = log.history.law.take().ok_or_else(|| log.reader.fault("the frame log holds no law"))?;
        let (mut notes, sealed) = (Vec::new(), home.load_law());
        let is_exact = standing.agreement.is_some() && sealed.is_ok();

        let law = sealed.as_ref().unwrap_or(&logged);
        let is_copy = is_copy(home);
        // In the system deployment, only root and the stages can read the sealed law.
        if is_copy {
            notes.push("this is a copy of the logs, so the figures are as of its end, and less may be left".into());
        } else if let Some(why) = sealed
            .as_ref()
            .err()
            .filter(|_| !home.is_system() || !home.sealed_law().exists() || standing.agreement.is_some())
        {
            notes.push(format!("this is the last law that ran, and a later one may allow less: {why}"));
        } else if law.serial != logged.serial {
            notes.push(format!("law {} is sealed and has not run yet", law.serial));
        }
        if std::fs::read(home.law_source()).is_ok_and(|source| !is_text_of(&source, law)) {
            notes.push("law.toml differs from the sealed law; `pawl seal` puts it in force".into());
        }
        let (tally, ledger_ending) = match standing.agreement {
            Some(agreement) => {
                if agreement.unlogged > 0 && !standing.is_running {
                    notes.push(format!(
                        "a crash forfeited {} action(s), which the next start will log",
                        agreement.unlogged
                    ));
                }
                (agreement.tally, agreement.ledger_ending)
            }
            None => {
                if !is_copy {
                    notes.push("the ledger cannot be read, so less may be left than the frame log shows".into());
                }
                (log.history.tally.clone(), Ending::Whole)
            }
        };
        notes.extend(
            [log.ending, ledger_ending].into_iter().filter_map(|end| Some(end.require_whole().err()?.to_string())),
        );
        let (history, sealed) = (History { tally, ..log.history }, sealed.ok());
        Ok(Self { history, logged, sealed, is_running: standing.is_running, is_exact, notes })
    }
}

/// The status of the agents with these names or, with none, of all.
pub fn status(home: &Home, names: &[String]) -> Result<Status, Error> {
    let found = Accounts::read(home)?;
    let (law, (tally, restraints)) = (found.law(), found.under(found.law())?);
    let only = names.iter().map(|name| agent_number(law, name)).collect::<Result<Vec<_>, _>>()?;
    let accounts = (0..).zip(&law.accounts).filter(|(number, _)| only.is_empty() || only.contains(number));
    let with_grants = |(number, account)| AgentStatus {
        domains: grants(law, number, &tally),
        ..agent_status(law, number, account, &tally, &restraints)
    };
    let agents = accounts.map(with_grants).collect();
    let may_ask = found.is_running && found.logged.domains.iter().any(|domain| domain.approval_above.is_some());
    let waiting = if may_ask { waiting(home, names)? } else { 0 };
    let (running, copy, exact) = (found.is_running, is_copy(home), found.is_exact);
    Ok(Status { running, copy, law_serial: law.serial, exact, agents, waiting, notes: found.notes })
}

/// How many questions of these agents, or of all, a running pipeline has open.
fn waiting(home: &Home, names: &[String]) -> Result<u64, Error> {
    let (mut open, now) = (OpenQuestions::default(), Time::now());
    Events::of_questions(&home.frames())?.read(|event| {
        open.take(event);
        Ok::<_, Error>(())
    })?;
    let waiting = open.after(0).filter(|event| {
        matches!(&event.what, What::Question { agent, expires, .. }
            if still_waits(*expires, now, true) && (names.is_empty() || names.contains(agent)))
    });
    Ok(waiting.count() as u64)
}

fn is_text_of(source: &[u8], law: &Law) -> bool {
    String::from_utf8_lossy(source).trim_start_matches('\u{feff}') == law.source.trim_start_matches('\u{feff}')
}

/// It leaves out the [`grants`].
pub(crate) fn agent_status(
    law: &Law,
    number: u32,
    account: &Account,
    all: &Tally,
    restraints: &Restraints,
) -> AgentStatus {
    let (tally, revoked) = (all.agent(number), restraints.is_revoked(number));
    let spent = tally.map(|tally| tally.account);
    let units_left = if revoked { 0 } else { account.capacity.saturating_sub(spent.map_or(0, |spent| spent.units)) };
    let actions_left = account.actions.map(|actions| actions.saturating_sub(spent.map_or(0, |spent| spent.actions)));
    AgentStatus {
        agent: account.name.clone(),
        in_law: law.agent(number).is_some(),
        workspace: law.agent(number).and_then(|agent| Some(agent.workspace.as_ref()?.written.clone())),
        term: account.term,
        capacity: account.capacity,
        units_left,
        actions: account.actions,
        actions_left,
        sealed: units_left == 0 || actions_left == Some(0),
        revoked,
        paused: restraints.is_paused(number),
        unattended: law.agent(number).and_then(|agent| agent.brakes.unattended),
        unattended_units: restraints.unattended_units(all, number),
        forfeited_units: spent.map_or(0, |spent| spent.forfeited_units),
        domains: Vec::new(),
    }
}

pub(crate) fn grants(law: &Law, number: u32, all: &Tally) -> Vec<DomainStatus> {
    let grants = law.agent(number).into_iter().flat_map(|agent| law.grants(agent));
    grants.map(|domain| domain_status(law, domain, all.agent(number))).collect()
}

fn domain_status(law: &Law, domain: &Domain, tally: Option<&AgentTally>) -> DomainStatus {
    let units_spent = tally.and_then(|tally| tally.uses.get(&domain.id)).map_or(0, |used| used.units);
    DomainStatus {
        domain: domain.name.clone(),
        domain_id: DomainId(domain.id).to_string(),
        units_spent,
        capacity: domain.capacity,
        units_left: domain.capacity.map(|capacity| capacity.saturating_sub(units_spent)),
        closed_by: tally.and_then(|tally| tally.closed_by(law, domain.id)).map(|by| domain_name(law, by)),
    }
}

#[cfg(test)]
mod tests;
