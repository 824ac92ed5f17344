//! Which records to show.

use crate::Time;
use pawl_abi::Frame;
use pawl_abi::disk::{Debit, LogEntry, Mismatch};
use pawl_abi::wire::NO_AGENT;
use uuid::Uuid;

/// A record is shown if it passes every test that is set. An outcome goes with its frame.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// The agent's number.
    pub agent: Option<u32>,
    /// The domain.
    pub domain_id: Option<u64>,
    /// The `Pawl-Turn` header.
    pub turn: Option<String>,
    /// The action.
    pub effect_id: Option<Uuid>,
    /// At or after.
    pub since: Option<Time>,
    /// Before.
    pub until: Option<Time>,
    /// Some of [`What::TYPES`](super::What::TYPES), or none for all.
    pub types: Vec<String>,
}

impl Filter {
    pub(super) fn shows_type(&self, name: &str) -> bool {
        self.types.is_empty() || self.types.iter().any(|shown| shown == name)
    }

    /// Whether `entry` passes every test but that of its type.
    pub(super) fn selects(&self, entry: &LogEntry<'_>, time: Time) -> bool {
        let (agent, domain_id, turn, frame) = match *entry {
            LogEntry::Frame(logged, tail) => {
                let frame = Frame::decode(logged.frame);
                (Some(logged.agent), Some(frame.domain_id), Some(tail.turn), Some(frame))
            }
            LogEntry::Forfeit(Debit { claim, .. }) | LogEntry::Mismatch(Mismatch { claim, .. }, _) => {
                (Some(claim.agent), Some(claim.domain_id), None, None)
            }
            LogEntry::Question(ask, tail) => (Some(ask.claim.agent), Some(ask.claim.domain_id), Some(tail.turn), None),
            // A ruling on every agent is one on the agent that is wanted.
            LogEntry::Ruling(ruling, _) if ruling.terms.agent == NO_AGENT => (self.agent, None, None, None),
            LogEntry::Ruling(ruling, _) => (Some(ruling.terms.agent), None, None, None),
            LogEntry::Lapse(lapse, _) => (Some(lapse.agent), None, None, None),
            _ => (None, None, None, None),
        };
        self.passes(time, agent, domain_id, turn, frame)
    }

    /// The same for an event of this agent's account.
    pub(super) fn selects_account(&self, agent: u32, time: Time) -> bool {
        self.passes(time, Some(agent), None, None, None)
    }

    fn passes(
        &self,
        time: Time,
        agent: Option<u32>,
        domain_id: Option<u64>,
        turn: Option<&str>,
        frame: Option<Frame>,
    ) -> bool {
        self.since.is_none_or(|since| time >= since)
            && self.until.is_none_or(|until| time < until)
            && self.agent.is_none_or(|wanted| agent == Some(wanted))
            && self.domain_id.is_none_or(|wanted| domain_id == Some(wanted))
            && self.turn.as_deref().is_none_or(|wanted| turn == Some(wanted))
            && self.effect_id.is_none_or(|wanted| frame.is_some_and(|frame| frame.effect_id() == wanted))
    }
}
