//! `forward`: handing a frame's 32 bytes to a program that listens on a Unix socket.

use crate::effect::Performed;
use pawl_abi::Frame;
use pawl_stage::confine::{Argument, Syscall};
use std::io;
use std::path::PathBuf;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::sync::Mutex;

/// Allowed only under a law that has a `forward`.
pub(crate) const SYSCALLS: &[Syscall] = &[
    Syscall::when(libc::SYS_socket, &[Argument::Is(0, libc::AF_UNIX)], "forward"),
    Syscall::any(libc::SYS_connect, "forward"),
    Syscall::when(libc::SYS_getsockopt, &[Argument::Is(2, libc::SO_ERROR)], "whether the connection was made"),
];

/// One listener, and the connection that carries all its frames, in turn.
pub(crate) struct Forward {
    path: PathBuf,
    connection: Mutex<Option<UnixStream>>,
}

impl Forward {
    pub fn new(path: PathBuf) -> Self {
        Self { path, connection: Mutex::new(None) }
    }

    pub async fn perform(&self, frame: Frame) -> Performed {
        match self.send(&frame.encode()).await {
            Ok(()) => Performed::done(&serde_json::json!({ "forwarded": true })),
            Err(_) => Performed::failed("the frame is logged, but the program that it is forwarded to did not take it"),
        }
    }

    async fn send(&self, frame: &[u8]) -> io::Result<()> {
        // The stream is out of its place while in use, so a send that times out closes it.
        let mut connection = self.connection.lock().await;
        if let Some(mut stream) = connection.take()
            && let Ok(sent) = stream.write(frame).await
        {
            stream.write_all(frame.split_at(sent).1).await?;
            *connection = Some(stream);
            return Ok(());
        }
        // If there was a connection, its listener had gone and took no byte, so this is no repeat.
        let mut stream = UnixStream::connect(&self.path).await?;
        stream.write_all(frame).await?;
        *connection = Some(stream);
        Ok(())
    }
}
