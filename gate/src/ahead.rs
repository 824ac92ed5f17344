//! Sends large requests to the actuator before their records set out.
//!
//! The log has one order, so all other agents would otherwise wait while such a parcel is sent, hashed and parsed.

use crate::request::Submission;
use foldhash::HashMap;
use pawl_abi::bounds::{AHEAD_REQUEST_BYTES_MIN, PIECE_BYTES_MAX};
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
    unread: HashMap<u64, oneshot::Sender<()>>,
}

/// The requests of one submission that went ahead. The actuator keeps them until this is dropped.
pub(crate) struct Sent {
    ahead: Rc<RefCell<Ahead>>,
    numbers: Discard,
}

impl Ahead {
    pub(crate) fn new() -> Self {
        let (lane, unread) = Default::default();
        Self { lane, driver: Waker::noop().clone(), last_number: NOT_AHEAD, unread }
    }

    /// If the lawful requests of `submission` are large, sends them, and waits until the actuator has read them.
    pub(crate) async fn send(shared: &Rc<RefCell<Self>>, submission: &mut Submission) -> Option<Sent> {
        if submission.requests.iter().map(|request| request.bytes.len()).sum::<usize>() <= PIECE_BYTES_MAX {
            return None;
        }
        let (first, mut readings) = (shared.borrow().last_number + 1, Vec::new());
        for request in submission.requests.iter_mut().filter(|request| request.bytes.len() >= AHEAD_REQUEST_BYTES_MIN) {
            let (Self { lane, driver, last_number, unread }, (read, reading)) =
                (&mut *shared.borrow_mut(), oneshot::channel());
            *last_number += 1;
            request.ahead = *last_number;
            lane.push(&wire::Ahead { number: request.ahead, agent: submission.agent.into() }, request.bytes.clone());
            unread.insert(request.ahead, read);
            readings.push(reading);
            driver.wake_by_ref();
        }
        let sent = Sent { ahead: shared.clone(), numbers: Discard { first, count: readings.len() as u64 } };
        for reading in readings {
            let _ = reading.await;
        }
        Some(sent)
    }

    /// Takes the actuator's word that it has read the request `number`.
    pub(crate) fn was_read(&mut self, number: u64) {
        self.unread.remove(&number);
    }
}

impl Drop for Sent {
    fn drop(&mut self) {
        let mut ahead = self.ahead.borrow_mut();
        ahead.lane.push(&self.numbers, Default::default());
        ahead.driver.wake_by_ref();
    }
}
