//! The bytes of an authorized stream, between the outbound process and an agent. None moves once it has been cut.

use crate::connection::Connection;
use crate::connections::{Connections, Entry, Step};
use bytes::{Bytes, BytesMut};
use http_body_util::Full;
use hyper::body::{Frame, SizeHint};
use pawl_abi::bounds::STREAM_TIME_MAX;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::sync::oneshot::error::TryRecvError;
use tokio::sync::{SemaphorePermit, oneshot};
use tokio::task::{AbortHandle, spawn_local};
use tokio::time::timeout;

const BUFFER_BYTES: usize = 64 << 10;

pub(crate) struct Stream {
    socket: UnixStream,
    /// The task that closes the connection when the stream is cut, whatever it is waiting for.
    warden: AbortHandle,
    buffer: BytesMut,
    connections: &'static Connections,
    entry: Rc<Entry>,
    _place: Option<SemaphorePermit<'static>>,
}

impl Stream {
    /// Has the outbound process carry its stream `name` over a new socket.
    pub(crate) fn take_up(
        connection: &Connection,
        name: u64,
        is_tunnel: bool,
        mut cut: oneshot::Receiver<()>,
        place: Option<SemaphorePermit<'static>>,
    ) -> io::Result<Self> {
        if cut.try_recv() != Err(TryRecvError::Empty) {
            return Err(ErrorKind::ConnectionAborted.into());
        }
        let (gate, (socket, far)) = (connection.gate, UnixStream::pair()?);
        if !is_tunnel {
            // The far end reads this only when the reply is whole. If it closes before, this end reads an error.
            nix::unistd::write(&socket, &[0])?;
        }
        gate.streams.as_ref().ok_or(ErrorKind::NotConnected)?.send(&name, &[far.as_fd()])?;
        let (connections, entry) = (&gate.connections, connection.entry.clone());
        connection.enter(Step::Streaming);
        let watched = entry.clone();
        // The verdict that cuts it wakes this task, which so runs before that action's reply can be written.
        let warden = spawn_local(async move {
            let _ = timeout(STREAM_TIME_MAX, cut).await;
            connections.close(&watched);
        });
        Ok(Self { socket, warden: warden.abort_handle(), buffer: BytesMut::new(), connections, entry, _place: place })
    }

    /// Carries bytes both ways. `early` came right behind the `CONNECT`.
    pub(crate) async fn tunnel(mut self, agent: &mut (impl AsyncRead + AsyncWrite + Unpin), early: &[u8]) {
        if self.socket.write_all(early).await.is_ok() {
            let _ = pawl_stage::tunnel::carry(agent, &mut self.socket).await;
        }
    }

    fn poll_chunk(&mut self, context: &mut Context<'_>) -> Poll<io::Result<Bytes>> {
        if self.buffer.capacity() < BUFFER_BYTES / 2 {
            self.buffer.reserve(BUFFER_BYTES);
        }
        ready!(pin!(self.socket.read_buf(&mut self.buffer)).poll(context))?;
        Poll::Ready(Ok(self.buffer.split().freeze()))
    }
}

/// What is left to write is then timed like any reply.
impl Drop for Stream {
    fn drop(&mut self) {
        self.warden.abort();
        self.connections.enter(&self.entry, Step::Writing);
    }
}

/// A reply's body.
pub(crate) enum Body {
    Whole(Full<Bytes>),
    Streamed(Stream),
}

impl Body {
    /// The connection becomes the tunnel when this has been written.
    pub(crate) fn before_tunnel(connection: &Connection, stream: Stream) -> Self {
        connection.tunnel.set(Some(stream));
        Self::Whole(Full::default())
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        match self.get_mut() {
            Self::Whole(whole) => Pin::new(whole).poll_frame(context).map_err(|never| match never {}),
            Self::Streamed(stream) => {
                let chunk = ready!(stream.poll_chunk(context))?;
                Poll::Ready((!chunk.is_empty()).then(|| Ok(Frame::data(chunk))))
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Whole(whole) if whole.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        if let Self::Whole(whole) = self { whole.size_hint() } else { SizeHint::new() }
    }
}
