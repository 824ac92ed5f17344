//! The link to the actuator, which many threads share: one reads it at a time, and any may write.

use pawl_abi::Status;
use pawl_abi::item::{Fixed, put};
use pawl_abi::wire::{ACTUATOR_TO_PLUGINS, Done, Hire, HostCall, Order};
use pawl_stage::{Fault, Inbox};
use std::collections::HashMap;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

/// The result of a host call that was done, or of one that was not.
type Answer = Result<Vec<u8>, Vec<u8>>;

/// What the actuator says, besides answers.
pub(crate) enum Word {
    Hire(Vec<u8>),
    Order(Order, Vec<u8>),
    Close,
}

pub(crate) struct Link {
    socket: UnixStream,
    inbox: Mutex<Inbox>,
    writing: Mutex<()>,
    /// By engagement.
    asking: Mutex<HashMap<u64, SyncSender<Answer>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Link {
    pub fn new(socket: UnixStream) -> Self {
        let inbox = Mutex::new(Inbox::new(ACTUATOR_TO_PLUGINS));
        Self { socket, inbox, writing: Mutex::default(), asking: Mutex::default() }
    }

    /// Waits for its turn to read, and then for the next word. Meanwhile it hands each answer to whoever has asked.
    pub fn next(&self) -> Result<Word, Fault> {
        let mut inbox = lock(&self.inbox);
        while !inbox.is_closed() {
            let Some(item) = inbox.take()? else {
                let read = (&self.socket).read(inbox.space());
                inbox.filled(read)?;
                continue;
            };
            if let Some((order, request)) = item.with_tail() {
                return Ok(Word::Order(order, request.to_vec()));
            } else if let Some((Hire { .. }, law)) = item.with_tail() {
                return Ok(Word::Hire(law.to_vec()));
            } else if let Some((Done { engagement, status }, json)) = item.with_tail() {
                let answer = if status == u64::from(Status::Done.code()) { Ok } else { Err };
                // Its call may have run out of time.
                let _ = lock(&self.asking).remove(&engagement).map(|asker| asker.send(answer(json.to_vec())));
            }
        }
        Ok(Word::Close)
    }

    /// If the actuator has gone, the thread that reads learns of it.
    pub fn send(&self, fixed: &impl Fixed, tail: &[u8]) {
        let mut record = Vec::new();
        put(&mut record, fixed, &[tail]);
        let _turn = lock(&self.writing);
        let _ = (&self.socket).write_all(&record);
    }

    /// Makes a host call, and waits until `deadline` for its answer. After that, none is made.
    pub fn ask(&self, engagement: u64, call: &[u8], deadline: Instant) -> Result<Answer, &'static str> {
        let patience = deadline.checked_duration_since(Instant::now()).ok_or("timed out")?;
        if call.len() > HostCall::SHAPE.tail_bytes_max {
            return Err("the request is too large");
        }
        let (sender, answer) = sync_channel(1);
        lock(&self.asking).insert(engagement, sender);
        self.send(&HostCall { engagement }, call);
        answer.recv_timeout(patience).inspect_err(|_| drop(lock(&self.asking).remove(&engagement))).or(Err("timed out"))
    }
}
