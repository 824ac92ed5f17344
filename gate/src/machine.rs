//! The gate from its start to its stop, less HTTP. The caller moves the bytes of its links.

use crate::breaker::{Circuit, News};
use crate::core::{Core, Outputs, Stalled};
use crate::desk::Desk;
use crate::gauge::Gauge;
use crate::request::Submission;
use bytes::Bytes;
use foldhash::HashMap;
use pawl_abi::Cause;
use pawl_abi::item::put;
use pawl_abi::oversight::{Restraint, Revoked, Ruled};
use pawl_abi::stamp::Stamper;
use pawl_abi::wire::{Begin, Close, FirstSignal, Hello, RESULT_RECORDED, WasRead};
use pawl_stage::pieces::Assembly;
use pawl_stage::{Fault, Inbox, Setting};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Life {
    Starting,
    Serving,
    Draining,
    /// The `Close` is on its way round.
    Closing,
}

/// The gate, less its sockets. `W` is whoever waits for a reply.
pub struct Machine<'a, W> {
    setting: &'a Setting,
    life: Life,
    greeted: Option<(Stamper, Desk<'a>)>,
    /// Gathered during the start.
    gauges: HashMap<u32, Gauge>,
    core: Option<Core<'a, W>>,
    large_outcome: Assembly,
    /// The numbers of the requests that went ahead and that the actuator has since read.
    pub(crate) were_read: Vec<u64>,
}

/// So that a revocation outlives the frame log. It is sent again at each start, in case a crash came between the two.
fn revoke_in_ledger(agents: impl IntoIterator<Item = u32>, to_shield: &mut Vec<u8>) {
    agents.into_iter().for_each(|agent| put(to_shield, &Revoked { agent: agent.into() }, &[]));
}

impl<'a, W> Machine<'a, W> {
    /// A gate that awaits the `Hello`.
    pub fn new(setting: &'a Setting) -> Self {
        let mut gauges = HashMap::<_, Gauge>::default();
        setting.law.agents.iter().for_each(|agent| gauges.entry(agent.number).or_default().brakes = agent.brakes);
        Self {
            setting,
            life: Life::Starting,
            greeted: None,
            gauges,
            core: None,
            large_outcome: Assembly::default(),
            were_read: Vec::new(),
        }
    }

    /// Whether the frame log has recorded the start, and no stop has begun.
    pub fn is_serving(&self) -> bool {
        self.life == Life::Serving
    }

    pub(crate) fn unlogged(&self) -> usize {
        self.core.as_ref().map_or(0, Core::unlogged)
    }

    pub(crate) fn may_act(&self, agent: u32) -> bool {
        self.core.as_ref().is_some_and(|core| core.may_act(agent))
    }

    pub(crate) fn disk_bytes(&self) -> u64 {
        self.core.as_ref().map_or(0, Core::disk_bytes)
    }

    pub(crate) fn take_news(&mut self) -> Vec<(Circuit, News)> {
        self.core.as_mut().map(|core| std::mem::take(&mut core.news)).unwrap_or_default()
    }

    pub(crate) fn take_stalled(&mut self) -> Vec<(W, Stalled)> {
        self.core.as_mut().map(|core| std::mem::take(&mut core.stalled)).unwrap_or_default()
    }

    /// Has `act` use the desk, unless the gate is not serving.
    pub(crate) fn with_desk<T>(
        &mut self,
        act: impl FnOnce(&mut Desk<'a>, &mut Outputs<'_, W>) -> T,
        out: &mut Outputs<'_, W>,
    ) -> Option<T> {
        let core = self.core.as_mut().filter(|_| self.life == Life::Serving)?;
        let acted = act(&mut core.desk, out);
        core.enforce_rulings(out);
        Some(acted)
    }

    /// Puts an HTTP request to the pipeline. Unless the gate is serving, the waiter is dropped and hears nothing.
    pub fn submit(&mut self, submission: Submission, waiter: W, out: &mut Outputs<'_, W>) {
        if let (Life::Serving, Some(core)) = (self.life, &mut self.core) {
            core.submit(submission, waiter, out);
        }
    }

    /// Admits nothing more. The `Close` goes round when the last reply exists.
    pub fn close(&mut self, out: &mut Outputs<'_, W>) {
        if self.with_desk(|desk, out| desk.lapse_all(None, Cause::Stopped, out.actuator), out).is_some() {
            self.life = Life::Draining;
        }
        if self.life == Life::Draining && self.core.as_ref().is_some_and(Core::is_idle) {
            self.life = Life::Closing;
            put(out.shield, &Close {}, &[]);
        }
    }

    /// Takes all that has arrived. Parcels leave in the order of their verdicts.
    pub fn take(&mut self, membrane: &mut Inbox, actuator: &mut Inbox, out: &mut Outputs<'_, W>) -> Result<(), Fault> {
        while let Some(item) = actuator.take()? {
            if let (Some(core), Some((outcome, result))) = (&mut self.core, item.with_tail()) {
                let result =
                    if result == RESULT_RECORDED { RESULT_RECORDED.into() } else { Bytes::copy_from_slice(result) };
                core.outcome(outcome, result, out)?;
            } else if let (Some(core), Some((piece, bytes))) = (&mut self.core, item.with_tail()) {
                if let Some(record) = self.large_outcome.add(piece, bytes)? {
                    let (outcome, result) =
                        record.with_tail().ok_or_else(|| Fault::protocol("pieces of no Outcome"))?;
                    core.outcome(outcome, result, out)?;
                }
            } else if let Some(WasRead { number }) = item.get() {
                self.were_read.push(number);
            } else if let (Some(core), Some(looked_up)) = (&mut self.core, item.get()) {
                core.looked_up(looked_up, out)?;
            } else if let (Some(core), Some(Ruled { nonce, .. })) = (&mut self.core, item.get()) {
                let revoked = core.desk.logged(&nonce).filter(|_| self.life != Life::Closing);
                revoke_in_ledger(revoked, out.shield);
            } else if let Some(Restraint { agent, is_paused, is_revoked, .. }) = item.get() {
                let gauge = self.gauges.entry(agent).or_default();
                (gauge.is_paused, gauge.is_revoked) = (is_paused != 0, is_revoked != 0);
            } else if let Some(hello) = item.get::<Hello>() {
                let greeted = (self.setting.greet(&hello)?, Desk::new(&self.setting.law, hello.nonce));
                put(out.shield, &self.greeted.insert(greeted).0.hello(hello), &[]);
            } else if self.life == Life::Starting {
                item.pass_on(out.shield);
                if let Some((stamper, desk)) = self.greeted.take_if(|_| item.get::<Begin>().is_some()) {
                    let revoked = self.gauges.iter().filter(|(_, gauge)| gauge.is_revoked);
                    revoke_in_ledger(revoked.map(|(agent, _)| *agent), out.shield);
                    let core = Core::new(stamper, std::mem::take(&mut self.gauges), desk);
                    (self.life, self.core) = (Life::Serving, Some(core));
                }
            }
        }
        while let Some(item) = membrane.take()? {
            match (&mut self.core, item.get(), item.get(), self.life) {
                (Some(core), Some(verdict), ..) => core.verdict(verdict, out)?,
                (None, _, Some(FirstSignal { agent, signal }), _) => {
                    self.gauges.entry(agent as u32).or_default().report(signal, false, out.now_us);
                }
                // Forfeits and the `Hello`, or the `Close`. The actuator's own table judges them.
                (_, None, _, Life::Starting | Life::Closing) => item.pass_on(out.actuator),
                _ => return Err(Fault::protocol("a Verdict or a Close out of turn")),
            }
        }
        if let Some(core) = &mut self.core {
            core.enforce_rulings(out);
            core.resume(out);
        }
        if self.life == Life::Draining {
            self.close(out);
        }
        Ok(())
    }
}
