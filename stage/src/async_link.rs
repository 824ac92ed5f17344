//! Links for the stages that use `tokio`. A pending write never stops a read.

use crate::pieces::SlowLane;
use crate::{Fault, Inbox, OrFault, Stream};
use pawl_abi::wire::Protocol;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// An outbox that grew past this for a large record is let go once it is empty.
const OUTBOX_KEPT_BYTES: usize = 1 << 20;

/// A connection to another stage, with a queue each way.
pub struct AsyncLink {
    socket: Stream,
    /// What has arrived.
    pub inbox: Inbox,
    /// What is to be sent. Only append to it.
    pub outbox: Vec<u8>,
    sent: usize,
}

impl AsyncLink {
    /// A link on which the peer may send what `protocol` lists. Call it within a runtime.
    pub fn new(socket: std::os::unix::net::UnixStream, protocol: Protocol) -> Result<Self, Fault> {
        let socket = socket.set_nonblocking(true).and_then(|()| Stream::new(socket));
        Ok(Self::over(socket.or_passing("cannot set up a link")?, protocol))
    }

    /// The same, on a connection that a confined process has accepted.
    pub fn over(socket: Stream, protocol: Protocol) -> Self {
        Self { socket, inbox: Inbox::new(protocol), outbox: Vec::new(), sent: 0 }
    }

    /// Sends the outbox.
    pub fn poll_flush(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Fault>> {
        while self.sent < self.outbox.len() {
            // Under steady load the outbox may never be empty, so drop what has gone.
            if self.sent > self.outbox.len() / 2 {
                self.outbox.drain(..std::mem::take(&mut self.sent));
            }
            let unsent = self.outbox.split_at(self.sent).1;
            self.sent +=
                ready!(Pin::new(&mut self.socket).poll_write(context, unsent)).map_err(|_| Fault::LinkBroken)?;
        }
        self.sent = 0;
        self.outbox.clear();
        self.outbox.shrink_to(OUTBOX_KEPT_BYTES);
        Pin::new(&mut self.socket).poll_flush(context).map_err(|_| Fault::LinkBroken)
    }

    /// Once the outbox has gone, puts the next piece of `lane` in it. It is asked again after all else that is ready.
    pub fn poll_feed(&mut self, context: &mut Context<'_>, lane: &mut SlowLane) -> Result<(), Fault> {
        if !lane.is_empty() && self.poll_flush(context)?.is_ready() {
            lane.feed(&mut self.outbox);
            let _ = pin!(tokio::task::yield_now()).poll(context);
        }
        Ok(())
    }

    /// Sends what it can, and is ready when more has arrived. Take every whole record from the inbox first.
    pub fn poll_exchange(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Fault>> {
        let _ = self.poll_flush(context)?;
        let mut space = ReadBuf::new(self.inbox.space());
        let read = ready!(Pin::new(&mut self.socket).poll_read(context, &mut space)).map(|()| space.filled().len());
        Poll::Ready(self.inbox.filled(read))
    }

    /// Reads what has arrived, for a task that is too busy to let the runtime look. Take every whole record first.
    pub fn receive_now(&mut self) -> Result<(), Fault> {
        let read = self.socket.read_now(self.inbox.space());
        self.inbox.filled(read)
    }

    /// [`AsyncLink::poll_exchange`], as a future that may be dropped.
    pub async fn exchange(&mut self) -> Result<(), Fault> {
        std::future::poll_fn(|context| self.poll_exchange(context)).await
    }

    /// [`AsyncLink::poll_flush`], as a future that may be dropped.
    pub async fn flush(&mut self) -> Result<(), Fault> {
        std::future::poll_fn(|context| self.poll_flush(context)).await
    }
}
