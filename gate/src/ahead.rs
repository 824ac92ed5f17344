//! Sends large requests to the actuator before their records set out.
//!
//! The log has one order, so all other agents would otherwise wait while such a parcel is sent, hashed and parsed.

use crate::request::{Request, Submission};
use foldhash::HashMap;
use pawl_abi::bounds::{AHEAD_BYTES_MAX, AHEAD_REQUEST_BYTES_MIN, PIECE_BYTES_MAX};
use pawl_abi::wire::{self, Discard, NOT_AHEAD};
use pawl_stage::pieces::SlowLane;
use std::cell::RefCell;
use std::rc::Rc;
use std::task::Waker;
use tokio::sync::oneshot;

/// Open while the gate serves.
pub(crate) struct Ahead {
    pub lane: SlowLane,
    /// The task that feeds the lane to its link.
    pub driver: Waker,
    last_number: u64,
    /// What the actuator will hold once the lane is empty.
    bytes: usize,
    unread: HashMap<u64, oneshot::Sender<()>>,
}

/// The requests of one submission that went ahead. The actuator keeps them until this is dropped.
pub(crate) struct Sent {
    ahead: Rc<RefCell<Ahead>>,
    numbers: Discard,
    bytes: usize,
}

impl Ahead {
    pub(crate) fn new() -> Self {
        let (lane, unread) = Default::default();
        Self { lane, driver: Waker::noop().clone(), last_number: NOT_AHEAD, bytes: 0, unread }
    }

    /// If the lawful requests of `submission` are large and there is room, sends them, and waits until the actuator has read them.
    pub(crate) async fn send(shared: &Rc<RefCell<Self>>, submission: &mut Submission) -> Option<Sent> {
        let requests = submission.requests.iter_mut().filter(|request| request.bytes.len() >= AHEAD_REQUEST_BYTES_MIN);
        let requests = Vec::from_iter(requests);
        let bytes = requests.iter().map(|request| request.bytes.len()).sum();
        if bytes <= PIECE_BYTES_MAX || shared.borrow().bytes + bytes > AHEAD_BYTES_MAX {
            return None;
        }
        let numbers = Discard { first: shared.borrow().last_number + 1, count: requests.len() as u64 };
        let queue = |request| shared.borrow_mut().queue(submission.agent, request);
        let readings = Vec::from_iter(requests.into_iter().map(queue));
        let sent = Sent { ahead: shared.clone(), numbers, bytes };
        for reading in readings {
            let _ = reading.await;
        }
        Some(sent)
    }

    /// Numbers `request` and puts it in the lane. The result ends once the actuator has read it.
    fn queue(&mut self, agent: u32, request: &mut Request) -> oneshot::Receiver<()> {
        let (read, reading) = oneshot::channel();
        self.last_number += 1;
        self.bytes += request.bytes.len();
        request.ahead = self.last_number;
        self.lane.push(&wire::Ahead { number: request.ahead, agent: agent.into() }, request.bytes.clone());
        self.unread.insert(request.ahead, read);
        self.driver.wake_by_ref();
        reading
    }

    /// Takes the actuator's word that it has read the request `number`.
    pub(crate) fn was_read(&mut self, number: u64) {
        self.unread.remove(&number);
    }
}

impl Drop for Sent {
    fn drop(&mut self) {
        let mut ahead = self.ahead.borrow_mut();
        ahead.bytes -= self.bytes;
        ahead.lane.push(&self.numbers, Default::default());
        ahead.driver.wake_by_ref();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pawl_abi::bounds::REQUEST_BYTES_MAX;
    use std::task::{Context, Poll};

    #[test]
    fn past_the_actuators_bound_a_request_stays_with_its_parcel() {
        let law = pawl_law::testing::law("[agent.a]\ncapacity = 9");
        let (shared, large) = (Rc::new(RefCell::new(Ahead::new())), bytes::Bytes::from(vec![0; REQUEST_BYTES_MAX]));
        let send = || {
            let mut submission = Submission::read(&law, &Ok(&law.agents[0]), "".into(), false, "".into(), None);
            submission.requests[0].bytes = large.clone();
            let shared = &shared;
            let mut sending = Box::pin(async move { Ahead::send(shared, &mut submission).await.is_some() });
            let polled = sending.as_mut().poll(&mut Context::from_waker(Waker::noop()));
            (polled, sending)
        };
        let mut sent = Vec::from_iter((0..AHEAD_BYTES_MAX / REQUEST_BYTES_MAX).map(|_| send()));
        assert!(sent.iter().all(|(polled, _)| polled.is_pending()));
        assert_eq!(send().0, Poll::Ready(false));
        sent.pop();
        assert_eq!(send().0, Poll::Pending);
    }
}
