//! Carrying a tunnel's bytes, which the gate and the outbound process each do for one leg.

use std::io;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, split};

/// How long a host may go on after its client has said all. One that has gone looks the same.
const HALF_CLOSED_TIME_MAX: Duration = Duration::from_secs(30);
/// For each direction. It holds four whole TLS records.
const BUFFER_BYTES: usize = 64 << 10;

/// Copies both ways until the host has finished, or for a while after the client has.
pub async fn carry(client: impl AsyncRead + AsyncWrite, host: impl AsyncRead + AsyncWrite) -> io::Result<()> {
    let ((mut from_client, mut to_client), (mut from_host, mut to_host)) = (split(client), split(host));
    let up = async {
        // A host that has stopped reading may still have its answer to give.
        let _ = copy(&mut from_client, &mut to_host).await;
        let _ = to_host.shutdown().await;
        tokio::time::sleep(HALF_CLOSED_TIME_MAX).await;
    };
    tokio::select! {
        () = up => Ok(()),
        down = copy(&mut from_host, &mut to_client) => down,
    }
}

/// `tokio`'s own has a buffer of 8 KiB or, with a larger one, does not flush before it waits.
async fn copy(from: &mut (impl AsyncRead + Unpin), to: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(BUFFER_BYTES);
    while from.read_buf(&mut buffer).await? > 0 {
        to.write_all(&buffer).await?;
        to.flush().await?;
        buffer.clear();
    }
    Ok(())
}
