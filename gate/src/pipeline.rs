//! The gate's three links. One task drives them all, and the connections' tasks hand it their requests.

use crate::ahead::{Ahead, Sent};
use crate::breaker::{Breakers, Circuit, News};
use crate::core::Stalled;
use crate::desk::Desk;
use crate::gathering::Gathering;
use crate::quota::Permits;
use crate::{Answer, Machine, Outputs, Submission};
use pawl_abi::Rejection;
use pawl_abi::item::items;
use pawl_abi::oversight::Ruling;
use pawl_law::Law;
use pawl_stage::async_link::AsyncLink;
use pawl_stage::{Fault, Inbox, Setting, now_us};
use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Instant;
use tokio::sync::{Notify, oneshot};
use tokio::time::timeout_at;

/// The driver runs only after every connection that is ready, so one in this many passes on verdicts for it.
const TURNS_PER_RELAY: u32 = 8;

pub(crate) struct Links {
    pub(crate) shield: AsyncLink,
    pub(crate) membrane: AsyncLink,
    pub(crate) actuator: AsyncLink,
}

/// What comes of a submission.
pub(crate) enum Handed {
    Answered(Answer),
    Back(Box<Stalled>),
}

/// Holds its permits until the reply exists, even if the agent has hung up.
pub(crate) struct Waiter {
    reply: oneshot::Sender<(Handed, Permits)>,
    permits: Permits,
}

impl Waiter {
    fn hand(self, handed: Handed) {
        let _ = self.reply.send((handed, self.permits));
    }
}

struct State {
    links: Links,
    machine: Machine<'static, Waiter>,
    /// What the machine has for the shield, until it makes a batch.
    gathered: Vec<u8>,
    /// How many records that is.
    unsent: usize,
    gathering: Gathering,
    ahead: Rc<RefCell<Ahead>>,
    /// Whether the gathered records have already waited a turn of the runtime with nothing ahead of them.
    has_yielded: bool,
    turns: u32,
    driver: Waker,
    law: &'static Law,
    breakers: Breakers,
    /// Wakes whatever a breaker holds, after each outcome.
    outcomes: Rc<Notify>,
    /// Met by a connection's task, for the driver to report.
    fault: Option<Fault>,
}

pub(crate) struct Pipeline {
    state: RefCell<State>,
    /// Wakes the operators who watch, after each question.
    pub asked: Notify,
    /// Wakes whatever a brake holds, after each ruling.
    pub ruled: Notify,
}

impl Pipeline {
    /// Sends the `Hello` round, and returns once the frame log has recorded the start.
    pub(crate) async fn greet(setting: &'static Setting, links: Links) -> Result<Self, Fault> {
        let (machine, gathering, driver) = (Machine::new(setting), Gathering::default(), Waker::noop().clone());
        let mut state = State {
            links,
            machine,
            gathered: Vec::new(),
            unsent: 0,
            gathering,
            ahead: Rc::new(RefCell::new(Ahead::new())),
            has_yielded: false,
            turns: 0,
            driver,
            law: &setting.law,
            breakers: Breakers::default(),
            outcomes: Rc::default(),
            fault: None,
        };
        poll_fn(|context| state.poll_until(context, |state| state.machine.is_serving())).await?;
        state.release_gathered();
        Ok(Self { state: RefCell::new(state), asked: Notify::new(), ruled: Notify::new() })
    }

    /// The most that what is in flight may still write.
    pub(crate) fn disk_bytes(&self) -> u64 {
        self.state.borrow().machine.disk_bytes()
    }

    /// Says whether requests on `circuits` may go now, and counts them as gone if so.
    pub(crate) fn pass_breakers(&self, circuits: &[Circuit]) -> bool {
        circuits.is_empty() || {
            let (breakers, now) = (&mut self.state.borrow_mut().breakers, Instant::now());
            breakers.hold(circuits, now).is_none().then(|| breakers.pass(circuits, now)).is_some()
        }
    }

    /// Waits until they might.
    pub(crate) async fn await_breakers(&self, circuits: &[Circuit]) {
        let outcomes = self.state.borrow().outcomes.clone();
        let hold = || self.state.borrow().breakers.hold(circuits, Instant::now());
        while let Some(due) = hold() {
            let _ = timeout_at(due.into(), outcomes.notified()).await;
        }
    }

    /// If the requests are large, waits until the actuator has read them. Keep the result until they have a reply.
    pub(crate) async fn send_ahead(&self, submission: &mut Submission) -> Option<Sent> {
        let ahead = {
            let state = self.state.borrow();
            state.machine.may_act(submission.agent).then(|| state.ahead.clone())?
        };
        Ahead::send(&ahead, submission).await
    }

    /// Puts the requests to the pipeline until they have a reply or must wait. `None` is silence.
    pub(crate) async fn submit(&self, submission: Submission, permits: Permits) -> Option<(Handed, Permits)> {
        let (reply, replied) = oneshot::channel();
        self.take_turn(|machine, out| machine.submit(submission, Waiter { reply, permits }, out));
        let reply = replied.await.ok();
        self.take_turn(|_, _| {});
        reply
    }

    /// Has `act` use the desk, unless the gate is stopping.
    pub(crate) fn with_desk<T>(
        &self,
        act: impl FnOnce(&mut Desk<'static>, &mut Outputs<'_, Waiter>) -> T,
    ) -> Option<T> {
        self.take_turn(|machine, out| machine.with_desk(act, out))
    }

    /// Puts a ruling in force and waits until it is on disk. `None` if the gate is stopping.
    pub(crate) async fn rule(&self, ruling: Ruling) -> Option<Result<(), Rejection>> {
        let logged = match self.with_desk(|desk, out| desk.rule(ruling, out))? {
            Ok(logged) => logged.await,
            Err(rejection) => return Some(Err(rejection)),
        };
        self.ruled.notify_waiters();
        logged.ok().map(Ok)
    }

    pub(crate) fn close(&self) {
        self.take_turn(Machine::close);
    }

    fn take_turn<T>(&self, tell: impl FnOnce(&mut Machine<'static, Waiter>, &mut Outputs<'_, Waiter>) -> T) -> T {
        let state = &mut *self.state.borrow_mut();
        let told = state.with_machine(|machine, _, out| tell(machine, out));
        if state.fault.is_none() {
            state.fault = state.hurry().err();
        }
        let has_unsent = !state.links.actuator.outbox.is_empty() || !state.links.shield.outbox.is_empty();
        if has_unsent || state.fault.is_some() || state.has_nothing_ahead() {
            state.driver.wake_by_ref();
        }
        told
    }

    /// Moves records until the `Close` has gone round.
    pub(crate) async fn drive(&self) -> Result<(), Fault> {
        poll_fn(|context| self.state.borrow_mut().poll_until(context, |state| state.links.actuator.inbox.is_closed()))
            .await
    }
}

impl State {
    fn release_gathered(&mut self) {
        self.links.shield.outbox.append(&mut self.gathered);
        self.unsent = 0;
    }

    /// Whether something is gathered that no earlier record's return would send on its way.
    fn has_nothing_ahead(&self) -> bool {
        !self.gathered.is_empty() && self.machine.unlogged() <= self.unsent
    }

    /// Sends the gathered records if they make a full batch or, where `may_be_short`, have nothing ahead of them.
    fn send_gathered(&mut self, may_be_short: bool) -> Result<(), Fault> {
        if self.gathering.is_full(self.unsent, self.machine.unlogged()) || (may_be_short && self.has_nothing_ahead()) {
            self.gathering.count_batch();
            self.has_yielded = false;
            self.release_gathered();
            let _ = self.links.shield.poll_flush(&mut Context::from_waker(&self.driver))?;
        }
        Ok(())
    }

    /// Does the driver's most pressing work on a connection's turn, so that the disks do not wait for a busy gate.
    fn hurry(&mut self) -> Result<(), Fault> {
        self.turns = self.turns.saturating_add(1);
        if self.turns >= TURNS_PER_RELAY && self.machine.is_serving() && self.machine.unlogged() > self.unsent.max(1) {
            self.turns = 0;
            self.links.membrane.receive_now()?;
            self.with_machine(|machine, [membrane, actuator], out| machine.take(membrane, actuator, out))?;
            let _ = self.links.actuator.poll_flush(&mut Context::from_waker(&self.driver))?;
        }
        self.send_gathered(false)
    }

    fn with_machine<T>(
        &mut self,
        act: impl FnOnce(&mut Machine<'static, Waiter>, [&mut Inbox; 2], &mut Outputs<'_, Waiter>) -> T,
    ) -> T {
        let (Links { membrane, actuator, .. }, counted_bytes) = (&mut self.links, self.gathered.len());
        let reply = &mut |waiter: Waiter, answer| waiter.hand(Handed::Answered(answer));
        let mut out = Outputs { shield: &mut self.gathered, actuator: &mut actuator.outbox, reply, now_us: now_us() };
        let acted = act(&mut self.machine, [&mut membrane.inbox, &mut actuator.inbox], &mut out);
        self.unsent += items(self.gathered.split_at(counted_bytes).1).count();
        self.machine.were_read.drain(..).for_each(|number| self.ahead.borrow_mut().was_read(number));
        self.machine.take_news().into_iter().for_each(|(circuit, news)| self.tell_breaker(circuit, news));
        self.machine.take_stalled().into_iter().for_each(|(waiter, stalled)| waiter.hand(Handed::Back(stalled.into())));
        acted
    }

    fn tell_breaker(&mut self, circuit @ (agent, domain): Circuit, news: News) {
        let (agent, domain) = (self.law.agent_name(agent), self.law.domain_name(domain).unwrap_or_default());
        match self.breakers.note(circuit, news, Instant::now()) {
            Some(true) => tracing::warn!("the domain {domain} keeps failing, so {agent}'s requests to it are held"),
            Some(false) => tracing::info!("the domain {domain} works again for {agent}"),
            None => {}
        }
        self.outcomes.notify_waiters();
    }

    fn poll_until(&mut self, context: &mut Context<'_>, is_done: fn(&Self) -> bool) -> Poll<Result<(), Fault>> {
        self.driver.clone_from(context.waker());
        self.fault.clone().map_or(Ok(()), Err)?;
        // Nothing may follow the `Close`.
        if self.machine.is_serving() {
            let ahead = &mut *self.ahead.borrow_mut();
            ahead.driver.clone_from(context.waker());
            self.links.actuator.poll_feed(context, &mut ahead.lane)?;
        }
        let mut has_taken = false;
        while !is_done(self) {
            let Links { shield, membrane, actuator } = &mut self.links;
            let _ = shield.poll_flush(context)?;
            let from_actuator = actuator.poll_exchange(context)?.is_ready();
            // Once it has passed the `Close`, the membrane is free to go.
            let from_membrane = !membrane.inbox.is_closed() && membrane.poll_exchange(context)?.is_ready();
            if !from_actuator && !from_membrane {
                // Those who have just been answered get one turn of the runtime to fill a short batch.
                self.send_gathered(!has_taken || self.has_yielded)?;
                if self.has_nothing_ahead() {
                    self.has_yielded = true;
                    let _ = pin!(tokio::task::yield_now()).poll(context);
                }
                return Poll::Pending;
            }
            self.with_machine(|machine, [membrane, actuator], out| machine.take(membrane, actuator, out))?;
            has_taken = true;
        }
        Poll::Ready(Ok(()))
    }
}
