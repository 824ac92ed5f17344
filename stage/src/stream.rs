//! A Unix stream for `tokio` that asks to hear of room to write only while it lacks it.
//!
//! `tokio`'s own always asks, and the kernel then wakes a sleeping writer each time its peer reads. That is one idle
//! wake-up for every message, and a wake-up costs more than the message.

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::os::unix::net::UnixStream;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};

/// A buffer must be zeroed before it is read into, and most messages need no more of it than this.
const FIRST_READ_BYTES: usize = 1 << 10;

/// A connected socket. One task both reads and writes it.
pub struct Stream {
    /// Absent only if watching it anew has failed.
    socket: Option<AsyncFd<UnixStream>>,
    awaits_room: bool,
    may_hold_more: bool,
}

#[expect(unsafe_code, reason = "tokio cannot know that the descriptor stays open")]
fn watch(socket: UnixStream, interest: Interest) -> io::Result<AsyncFd<UnixStream>> {
    // SAFETY: a `UnixStream` owns one descriptor, which stays open and the same until it is dropped. The `AsyncFd` owns
    // the stream, and this module never borrows it mutably, so it is not replaced.
    Ok(unsafe { AsyncFd::register_with_interest(socket, interest) }?)
}

impl Stream {
    /// Takes a socket that does not block. Call it within a runtime.
    pub fn new(socket: UnixStream) -> io::Result<Self> {
        Ok(Self { socket: Some(watch(socket, Interest::READABLE)?), awaits_room: false, may_hold_more: false })
    }

    fn socket(&self) -> io::Result<&AsyncFd<UnixStream>> {
        self.socket.as_ref().ok_or(ErrorKind::NotConnected.into())
    }

    /// Reads what is there now, without waiting for the runtime to learn of it.
    pub(crate) fn read_now(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.socket()?.get_ref().read(buffer)
    }

    fn await_room(&mut self, awaits_room: bool, context: &mut Context<'_>) -> io::Result<()> {
        if let Some(watched) = self.socket.take_if(|_| self.awaits_room != awaits_room) {
            let interest = if awaits_room { Interest::READABLE | Interest::WRITABLE } else { Interest::READABLE };
            (self.socket, self.awaits_room) = (Some(watch(watched.into_inner(), interest)?), awaits_room);
            // A read that was waiting has lost its place, and must ask again.
            context.waker().wake_by_ref();
        }
        Ok(())
    }

    fn poll_send(
        &mut self,
        context: &mut Context<'_>,
        send: impl Fn(&UnixStream) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        if !self.awaits_room {
            match send(self.socket()?.get_ref()) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.await_room(true, context)?,
                sent => return Poll::Ready(sent),
            }
        }
        loop {
            if let Ok(sent) = ready!(self.socket()?.poll_write_ready(context))?.try_io(|socket| send(socket.get_ref()))
            {
                return Poll::Ready(sent);
            }
        }
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let ready_bytes = buffer.initialized().len() - buffer.filled().len();
        let bytes =
            buffer.remaining().min(if self.may_hold_more { usize::MAX } else { ready_bytes.max(FIRST_READ_BYTES) });
        let read = loop {
            let mut readable = ready!(self.socket()?.poll_read_ready(context))?;
            let space = buffer.initialize_unfilled_to(bytes);
            let Ok(read) = readable.try_io(|socket| socket.get_ref().read(space)) else { continue };
            let read = read?;
            // A short read has emptied the socket, which saves a call to learn it.
            if (1..bytes).contains(&read) {
                readable.clear_ready();
            }
            break read;
        };
        self.may_hold_more = read == bytes;
        buffer.advance(read);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_send(context, |mut socket| socket.write(bytes))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_send(context, |mut socket| socket.write_vectored(parts))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    /// Says that all has been written, so room no longer matters.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.await_room(false, context))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.socket()?.get_ref().shutdown(std::net::Shutdown::Write))
    }
}
