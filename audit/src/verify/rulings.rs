//! Whether operators signed each ruling in a log, and whether each frame respects them. No I/O.

use pawl_abi::Frame;
use pawl_abi::disk::{LogEntry, LoggedFrame};
use pawl_abi::oversight::Approval;
use pawl_law::{Docket, History, Law};

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Rulings {
    docket: Docket,
    /// The record before, if it was an approval.
    #[serde(skip)]
    approval: Option<Approval>,
}

impl Rulings {
    pub fn of_start(nonce: [u8; 32]) -> Self {
        Self { docket: Docket::new(nonce), approval: None }
    }

    /// Checks a record that was logged at `time_us`, against the history before it.
    pub fn check(&mut self, history: &History, entry: &LogEntry<'_>, time_us: u64) -> Result<(), String> {
        let Some(law) = &history.law else { return Ok(()) };
        match *entry {
            LogEntry::Frame(logged, _) if history.restraints.is_revoked(logged.agent) => {
                Err(format!("{} acted after its account was revoked", law.agent_name(logged.agent)))
            }
            LogEntry::Frame(logged, _) => self.check_frame(law, &logged, time_us),
            _ if self.approval.is_some() => self.require_none_unused(),
            LogEntry::Approval(approval) => {
                self.approval = Some(approval);
                Ok(())
            }
            LogEntry::Ruling(ruling, _) => self
                .docket
                .take(law, &ruling)
                .map(drop)
                .map_err(|why| format!("the ruling is not good: {}", why.name())),
            _ => Ok(()),
        }
    }

    pub fn require_none_unused(&self) -> Result<(), String> {
        self.approval.map_or(Ok(()), |_| Err("an approval is not followed by its frame".into()))
    }

    fn check_frame(&mut self, law: &Law, logged: &LoggedFrame, time_us: u64) -> Result<(), String> {
        let Frame { domain_id, magnitude, .. } = Frame::decode(logged.frame);
        match (self.approval.take(), law.needs_approval(domain_id, magnitude)) {
            (None, false) => Ok(()),
            (None, true) => Err(format!("{} acted with no approval", law.agent_name(logged.agent))),
            (Some(Approval { engagement, ruling }), true) if engagement == logged.engagement => {
                let redeemed = self.docket.redeem(law, &ruling, (logged.agent, &logged.digest), time_us);
                redeemed.map_err(|why| format!("the frame's approval is not good: {}", why.name()))
            }
            (Some(_), _) => Err("the approval before this frame is not for it".into()),
        }
    }
}
