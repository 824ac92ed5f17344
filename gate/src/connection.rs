//! One agent connection: HTTP/1.1 by `hyper`, with its own error replies turned into the one IMPOSSIBLE.

use crate::connections::{Entry, Step};
use crate::identity::Peer;
use crate::quota::Permits;
use crate::reply::IMPOSSIBLE;
use crate::request::Caller;
use crate::routes::{self, Unanswered};
use crate::shell::Gate;
use crate::stream::Stream;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use std::cell::{Cell, OnceCell, RefCell};
use std::error::Error;
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};

/// The request line and headers of one request, and one read of a body.
const HEAD_BYTES_MAX: usize = 64 << 10;

pub(crate) struct Connection {
    pub gate: &'static Gate,
    pub peer: Peer<'static>,
    pub entry: Rc<Entry>,
    /// Who every request is from, whatever its headers, once `POST /pin` has said so.
    pub pinned: OnceCell<Caller<'static>>,
    /// The `mcp` domain whose server has this connection, if it was pinned as one's. It can use only that one's hosts.
    pub server: Cell<Option<&'static pawl_law::Domain>>,
    /// What the reply that is being written still holds.
    pub reply_permits: Cell<Permits>,
    /// What it becomes after the reply to an authorized `CONNECT`.
    pub tunnel: Cell<Option<Stream>>,
}

impl Connection {
    pub(crate) fn new(gate: &'static Gate, peer: Peer<'static>, entry: Rc<Entry>) -> Self {
        let (pinned, server, reply_permits, tunnel) = Default::default();
        Self { gate, peer, entry, pinned, server, reply_permits, tunnel }
    }

    pub(crate) fn enter(&self, step: Step) {
        self.gate.connections.enter(&self.entry, step);
    }

    /// Serves the connection to its end.
    pub(crate) async fn serve(self, mut stream: impl AsyncRead + AsyncWrite + Unpin) {
        self.converse(&mut stream).await;
        self.gate.connections.close(&self.entry);
    }

    /// Answers requests until there are no more.
    pub(crate) async fn converse(&self, stream: &mut (impl AsyncRead + AsyncWrite + Unpin)) {
        let agent = RefCell::new(Lookahead { stream: &mut *stream, ahead: Vec::new() });
        let mut http = http1::Builder::new()
            .auto_date_header(false)
            .half_close(true)
            .header_read_timeout(None)
            .max_buf_size(HEAD_BYTES_MAX)
            .writev(true)
            .serve_connection(
                TokioIo::new(Watched { agent: &agent, connection: self }),
                service_fn(|request| routes::answer(self, request)),
            );
        // What waits or streams for an agent that has hung up is dropped. `hyper` does not look meanwhile.
        let served = poll_fn(|context| match Pin::new(&mut http).poll(context) {
            Poll::Pending if matches!(self.entry.step(), Step::Waiting | Step::Streaming) => {
                agent.borrow_mut().poll_end(context).map(|()| None)
            }
            polled => polled.map(Some),
        });
        let Some(served) = served.await else { return };
        let early = [&http.into_parts().read_buf, agent.into_inner().ahead.as_slice()].concat();
        if let Some(tunnel) = self.tunnel.take() {
            return tunnel.tunnel(stream, &early).await;
        }
        let garbled = served.err().and_then(|error| match error.source().and_then(|source| source.downcast_ref()) {
            Some(Unanswered::Garbled(why)) => Some(why.clone()),
            _ => error.is_parse().then(|| error.to_string()),
        });
        if let Some(why) = garbled {
            let _ = self.refuse_garbled(stream, &why).await;
        }
    }

    /// Answers what is not HTTP with the very bytes of any other refusal.
    async fn refuse_garbled(&self, stream: &mut (impl AsyncRead + AsyncWrite + Unpin), why: &str) -> io::Result<()> {
        routes::refuse_garbled(self, why).await.map_err(io::Error::other)?;
        let length = IMPOSSIBLE.len();
        let reply = format!(
            "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\r\n{IMPOSSIBLE}"
        );
        stream.write_all(reply.as_bytes()).await?;
        stream.shutdown().await?;
        // A client that is still writing must get to read its reply.
        self.enter(Step::Reading);
        tokio::io::copy(stream, &mut tokio::io::sink()).await.map(drop)
    }
}

/// A stream, and the bytes that were read only to see whether it has ended.
struct Lookahead<'a, S> {
    stream: &'a mut S,
    ahead: Vec<u8>,
}

impl<S: AsyncRead + Unpin> Lookahead<'_, S> {
    fn poll_end(&mut self, context: &mut Context<'_>) -> Poll<()> {
        while self.ahead.len() < HEAD_BYTES_MAX {
            if !matches!(ready!(pin!(self.stream.read_buf(&mut self.ahead)).poll(context)), Ok(1..)) {
                return Poll::Ready(());
            }
        }
        Poll::Pending
    }

    fn poll_read(&mut self, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.ahead.is_empty() {
            return Pin::new(&mut *self.stream).poll_read(context, buffer);
        }
        buffer.put_slice(self.ahead.drain(..self.ahead.len().min(buffer.remaining())).as_slice());
        Poll::Ready(Ok(()))
    }
}

/// The stream as `hyper` sees it. It notes when a request starts and a reply ends, and drops `hyper`'s own 4xx.
struct Watched<'a, 'b, S> {
    agent: &'a RefCell<Lookahead<'b, S>>,
    connection: &'a Connection,
}

impl<S: AsyncRead + Unpin> AsyncRead for Watched<'_, '_, S> {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let read = ready!(self.agent.borrow_mut().poll_read(context, buffer));
        if matches!(self.connection.entry.step(), Step::New | Step::Idle) {
            self.connection.enter(Step::Reading);
        }
        Poll::Ready(read)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Watched<'_, '_, S> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match parts.first() {
            Some(head)
                if !matches!(self.connection.entry.step(), Step::Writing | Step::Streaming)
                    && matches!(head.first_chunk(), Some(b"HTTP/1.1 4" | b"HTTP/1.0 4")) =>
            {
                Poll::Ready(Ok(head.len()))
            }
            _ => Pin::new(&mut *self.agent.borrow_mut().stream).poll_write_vectored(context, parts),
        }
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        // TLS may still hold the end of the reply.
        ready!(Pin::new(&mut *self.agent.borrow_mut().stream).poll_flush(context))?;
        if self.connection.entry.step() == Step::Writing {
            self.connection.reply_permits.take();
            self.connection.enter(Step::Idle);
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
