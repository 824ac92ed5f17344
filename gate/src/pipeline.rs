//! The gate's three links. One task drives them all, so parcels leave in the order of their verdicts.

use crate::core::{Core, Finished};
use crate::quota::Permits;
use crate::request::Requests;
use bytes::Bytes;
use pawl_abi::item::put;
use pawl_abi::wire::{Begin, Close, FirstSignal, Hello};
use pawl_stage::async_link::AsyncLink;
use pawl_stage::{Fault, Setting};
use std::cell::RefCell;
use std::future::poll_fn;
use std::task::{Context, Poll, Waker};
use tokio::sync::oneshot;

pub(crate) struct Links {
    pub shield: AsyncLink,
    pub membrane: AsyncLink,
    pub actuator: AsyncLink,
}

impl Links {
    /// Sends what it can, and is ready when more has arrived.
    fn poll_exchange(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Fault>> {
        let _ = self.shield.poll_flush(context)?;
        let from_actuator = self.actuator.poll_exchange(context)?.is_ready();
        // Once it has passed the `Close`, the membrane is free to go.
        let from_membrane = !self.membrane.inbox.is_closed() && self.membrane.poll_exchange(context)?.is_ready();
        if from_actuator || from_membrane { Poll::Ready(Ok(())) } else { Poll::Pending }
    }
}

/// Holds its permits until the reply exists, even if the agent has hung up.
struct Waiter {
    reply: oneshot::Sender<(Vec<u8>, Permits)>,
    permits: Permits,
}

fn deliver(finished: Finished<Waiter>) {
    if let Some((Waiter { reply, permits }, body)) = finished {
        let _ = reply.send((body, permits));
    }
}

struct State {
    links: Links,
    core: Core<Waiter>,
    driver: Waker,
    is_closing: bool,
    close_was_sent: bool,
}

pub(crate) struct Pipeline(RefCell<State>);

impl Pipeline {
    /// Sends the `Hello` round, and returns once the frame log has recorded the start.
    pub async fn greet(setting: &Setting, mut links: Links) -> Result<Self, Fault> {
        let (mut stamper, mut signals) = (None, Vec::new());
        loop {
            poll_fn(|context| links.poll_exchange(context)).await?;
            while let Some(item) = links.membrane.inbox.take()? {
                match item.get() {
                    Some(FirstSignal { agent, signal }) => signals.push((agent as u32, signal)),
                    None => item.pass_on(&mut links.actuator.outbox),
                }
            }
            while let Some(item) = links.actuator.inbox.take()? {
                if let Some(hello) = item.get::<Hello>() {
                    put(&mut links.shield.outbox, &stamper.insert(setting.greet(&hello)?).hello(hello), &[]);
                    continue;
                }
                item.pass_on(&mut links.shield.outbox);
                if let Some(stamper) = stamper.take_if(|_| item.get::<Begin>().is_some()) {
                    let (core, driver) = (Core::new(stamper, signals), Waker::noop().clone());
                    return Ok(Self(RefCell::new(State {
                        links,
                        core,
                        driver,
                        is_closing: false,
                        close_was_sent: false,
                    })));
                }
            }
        }
    }

    /// Puts the requests to the pipeline and gives the reply's body. `None` is silence: nothing was debited.
    pub async fn submit(
        &self,
        agent: u32,
        turn: Bytes,
        requests: Requests,
        permits: Permits,
    ) -> Option<(Vec<u8>, Permits)> {
        let (reply, replied) = oneshot::channel();
        {
            let state = &mut *self.0.borrow_mut();
            if state.is_closing {
                return None;
            }
            deliver(state.core.submit(
                agent,
                turn,
                requests,
                Waiter { reply, permits },
                &mut state.links.shield.outbox,
            ));
            // The driver runs after every task that is ready now, so their records leave as one batch.
            state.driver.wake_by_ref();
        }
        replied.await.ok()
    }

    /// Admits nothing more. The `Close` goes round when the last reply exists.
    pub fn close(&self) {
        let mut state = self.0.borrow_mut();
        state.is_closing = true;
        state.driver.wake_by_ref();
    }

    /// Moves records until the `Close` has gone round.
    pub async fn drive(&self) -> Result<(), Fault> {
        poll_fn(|context| self.0.borrow_mut().poll(context)).await
    }
}

impl State {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Fault>> {
        self.driver.clone_from(context.waker());
        let Self { links, core, .. } = self;
        loop {
            if self.is_closing && core.is_idle() && !std::mem::replace(&mut self.close_was_sent, true) {
                put(&mut links.shield.outbox, &Close {}, &[]);
            }
            std::task::ready!(links.poll_exchange(context))?;
            while let Some(item) = links.actuator.inbox.take()? {
                match item.with_tail() {
                    Some((outcome, result)) => deliver(core.outcome(outcome, result)?),
                    None => return Poll::Ready(Ok(())),
                }
            }
            while let Some(item) = links.membrane.inbox.take()? {
                match item.get() {
                    Some(verdict) => deliver(core.verdict(verdict, &mut links.actuator.outbox)?),
                    None if self.close_was_sent => item.pass_on(&mut links.actuator.outbox),
                    None => return Poll::Ready(Err(Fault::protocol("a Close that the gate did not send"))),
                }
            }
        }
    }
}
