//! The connections, bounded so that slow or many strangers cannot keep out someone who has the token.

use super::routes::Site;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

/// Each further connection closes an older one.
pub const CONNECTIONS_MAX: usize = 128;
/// How long a connection may go without sending a request's head.
const HEAD_TIME_MAX: Duration = Duration::from_secs(30);
/// Other programs on this machine may have left the browser with large cookies.
const HEAD_BYTES_MAX: usize = 64 << 10;
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

struct Connection {
    task: JoinHandle<()>,
    has_shown_token: Arc<AtomicBool>,
}

pub(super) async fn serve(listener: TcpListener, site: Arc<Site>) -> Infallible {
    let mut open = Vec::<Connection>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        open.retain(|connection| !connection.task.is_finished());
        if open.len() >= CONNECTIONS_MAX {
            let oldest_stranger = open.iter().position(|other| !other.has_shown_token.load(Ordering::Relaxed));
            open.remove(oldest_stranger.unwrap_or(0)).task.abort();
        }
        let has_shown_token = Arc::<AtomicBool>::default();
        open.push(Connection {
            task: tokio::spawn(talk(stream, site.clone(), has_shown_token.clone())),
            has_shown_token,
        });
        // So that it can show its token before a flood of others pushes it out.
        tokio::task::yield_now().await;
    }
}

async fn talk(stream: TcpStream, site: Arc<Site>, has_shown_token: Arc<AtomicBool>) {
    let _ = stream.set_nodelay(true);
    let service = service_fn(|request: hyper::Request<_>| async {
        let on_token = || has_shown_token.store(true, Ordering::Relaxed);
        Ok::<_, Infallible>(site.answer(request.into_parts().0, on_token).await)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIME_MAX).max_buf_size(HEAD_BYTES_MAX);
    let _ = builder.serve_connection(TokioIo::new(stream), service).await;
}
