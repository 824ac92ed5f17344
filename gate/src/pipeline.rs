//! The gate's three links. One task drives them all, and the connections' tasks hand it their requests.

use crate::quota::Permits;
use crate::{Machine, Outputs, Submission};
use pawl_abi::item::PREFIX_BYTES;
use pawl_abi::wire::Request;
use pawl_stage::async_link::AsyncLink;
use pawl_stage::{Fault, Inbox, Setting};
use std::cell::RefCell;
use std::future::poll_fn;
use std::task::{Context, Poll, Waker};
use tokio::sync::oneshot;

/// This many records are a batch worth sending at once.
const GATHERED_RECORDS_MAX: usize = 64;

pub(crate) struct Links {
    pub(crate) shield: AsyncLink,
    pub(crate) membrane: AsyncLink,
    pub(crate) actuator: AsyncLink,
}

/// Holds its permits until the reply exists, even if the agent has hung up.
struct Waiter {
    reply: oneshot::Sender<(Vec<u8>, Permits)>,
    permits: Permits,
}

struct State {
    links: Links,
    machine: Machine<'static, Waiter>,
    driver: Waker,
}

pub(crate) struct Pipeline(RefCell<State>);

impl Pipeline {
    /// Sends the `Hello` round, and returns once the frame log has recorded the start.
    pub(crate) async fn greet(setting: &'static Setting, links: Links) -> Result<Self, Fault> {
        let mut state = State { links, machine: Machine::new(setting), driver: Waker::noop().clone() };
        poll_fn(|context| state.poll_until(context, |state| state.machine.is_serving())).await?;
        Ok(Self(RefCell::new(state)))
    }

    /// The most that what is in flight may still write.
    pub(crate) fn disk_bytes(&self) -> u64 {
        self.0.borrow().machine.disk_bytes()
    }

    /// Puts the requests to the pipeline and gives the reply's body. `None` is silence: nothing was debited.
    pub(crate) async fn submit(&self, submission: Submission, permits: Permits) -> Option<(Vec<u8>, Permits)> {
        let (reply, replied) = oneshot::channel();
        self.tell(|machine, out| machine.submit(submission, Waiter { reply, permits }, out));
        replied.await.ok()
    }

    pub(crate) fn close(&self) {
        self.tell(Machine::close);
    }

    fn tell(&self, tell: impl FnOnce(&mut Machine<'static, Waiter>, &mut Outputs<'_, Waiter>)) {
        let mut state = self.0.borrow_mut();
        state.with_machine(|machine, _, out| tell(machine, out));
        // The driver runs after every task that is ready now, so their records leave as one batch.
        if !state.is_gathering() || !state.links.actuator.outbox.is_empty() {
            state.driver.wake_by_ref();
        }
    }

    /// Moves records until the `Close` has gone round.
    pub(crate) async fn drive(&self) -> Result<(), Fault> {
        poll_fn(|context| self.0.borrow_mut().poll_until(context, |state| state.links.actuator.inbox.is_closed())).await
    }
}

impl State {
    /// Whether new records should wait for the verdicts of those before them. The shield would be busy with its sync
    /// meanwhile, and every batch costs each stage a wake-up.
    fn is_gathering(&self) -> bool {
        let unsent = self.links.shield.outbox.len().div_ceil(PREFIX_BYTES + size_of::<Request>());
        unsent < GATHERED_RECORDS_MAX && self.machine.unjudged() > unsent
    }

    fn with_machine<T>(
        &mut self,
        act: impl FnOnce(&mut Machine<'static, Waiter>, [&mut Inbox; 2], &mut Outputs<'_, Waiter>) -> T,
    ) -> T {
        let Links { shield, membrane, actuator } = &mut self.links;
        let reply = &mut |Waiter { reply, permits }, body| drop(reply.send((body, permits)));
        let mut out = Outputs { shield: &mut shield.outbox, actuator: &mut actuator.outbox, reply };
        act(&mut self.machine, [&mut membrane.inbox, &mut actuator.inbox], &mut out)
    }

    fn poll_until(&mut self, context: &mut Context<'_>, is_done: fn(&Self) -> bool) -> Poll<Result<(), Fault>> {
        self.driver.clone_from(context.waker());
        while !is_done(self) {
            if !self.is_gathering() {
                let _ = self.links.shield.poll_flush(context)?;
            }
            let Links { membrane, actuator, .. } = &mut self.links;
            let from_actuator = actuator.poll_exchange(context)?.is_ready();
            // Once it has passed the `Close`, the membrane is free to go.
            let from_membrane = !membrane.inbox.is_closed() && membrane.poll_exchange(context)?.is_ready();
            if !from_actuator && !from_membrane {
                return Poll::Pending;
            }
            self.with_machine(|machine, [membrane, actuator], out| machine.take(membrane, actuator, out))?;
        }
        Poll::Ready(Ok(()))
    }
}
