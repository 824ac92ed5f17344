//! MCP over Streamable HTTP, on loopback. A request acts as the agent whose token it bears, and as nobody else.

use super::agent::Agent;
use super::results::Texts;
use super::server::Server;
use super::{MESSAGE_BYTES_MAX, say};
use crate::client::{Endpoint, Gate};
use anyhow::{Context, Result, ensure};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{HeaderValue, WWW_AUTHENTICATE};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{HeaderMap, Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use pawl_abi::Digest;
use pawl_audit::loopback::{bearer, is_local};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use std::collections::HashMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::sync::{Mutex, Semaphore, watch};
use tokio::task::JoinHandle;

const PATH: &str = "/mcp";
/// Further connections wait in the listener's queue.
const CONNECTIONS_MAX: usize = 512;
/// One agent's open sessions. Only clients up to 2025-11-25 have any.
const SESSIONS_MAX: usize = 256;
/// How long a connection may go without sending a request's head.
const HEAD_TIME_MAX: Duration = Duration::from_secs(30);
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

type Reply = Response<BoxBody<Bytes, Infallible>>;

/// Reads `--http`.
pub fn loopback(text: &str) -> Result<SocketAddr> {
    let address: SocketAddr = (text.replacen("localhost:", "127.0.0.1:", 1).parse().ok())
        .context("give an address and a port, such as 127.0.0.1:7411")?;
    ensure!(address.ip().is_loopback(), "tokens would cross a network unencrypted; use a loopback address");
    Ok(address)
}

pub async fn serve(address: SocketAddr, endpoint: Endpoint) -> Result<()> {
    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen at {address}"))?;
    say(format_args!("serving MCP at http://{}{PATH}", listener.local_addr()?));
    let (desks, room) =
        (Arc::new(Desks { endpoint, open: Mutex::default() }), Arc::new(Semaphore::new(CONNECTIONS_MAX)));
    loop {
        let (place, desks) = (room.clone().acquire_owned().await?, desks.clone());
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        tokio::spawn(async move {
            let _ = stream.set_nodelay(true);
            let service = service_fn(|request| async { Ok::<_, Infallible>(desks.answer(request).await) });
            let mut builder = http1::Builder::new();
            builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIME_MAX);
            let _ = builder.serve_connection(TokioIo::new(stream), service).await;
            drop(place);
        });
    }
}

/// What serves one agent. Its sessions are its own, so another agent's token cannot enter them.
struct Desk {
    agent: Arc<Agent>,
    sessions: Arc<LocalSessionManager>,
    service: StreamableHttpService<Server, LocalSessionManager>,
    follower: JoinHandle<()>,
}

impl Desk {
    fn new(agent: Arc<Agent>) -> Self {
        // `is_local` has checked the host, before the token went anywhere.
        let config = StreamableHttpServerConfig::default().disable_allowed_hosts().with_json_response(true);
        let (sessions, served) = (Arc::<LocalSessionManager>::default(), agent.clone());
        let service = StreamableHttpService::new(
            move || Ok(Server::new(served.clone(), watch::Sender::new(false))),
            sessions.clone(),
            config.with_max_request_body_bytes(MESSAGE_BYTES_MAX),
        );
        Self { follower: tokio::spawn(agent.clone().follow_the_law()), agent, sessions, service }
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        self.follower.abort();
        self.service.config.cancellation_token.cancel();
    }
}

/// A desk for each token that the gate knows, by the token's digest.
struct Desks {
    endpoint: Endpoint,
    open: Mutex<HashMap<Digest, Arc<Desk>>>,
}

impl Desks {
    async fn answer(&self, request: Request<Incoming>) -> Reply {
        let desk = match self.admit(request.headers()).await {
            Ok(desk) => desk,
            Err(status) => return plain(status),
        };
        if request.uri().path() != PATH {
            return plain(StatusCode::NOT_FOUND);
        }
        let is_in_session = request.headers().contains_key("mcp-session-id");
        if !is_in_session && desk.sessions.sessions.read().await.len() >= SESSIONS_MAX {
            return plain(StatusCode::TOO_MANY_REQUESTS);
        }
        let ends_session = request.method() == Method::DELETE;
        let mut reply = desk.service.handle(request).await;
        // The Python client takes 202 for a failure.
        if ends_session && reply.status() == StatusCode::ACCEPTED {
            *reply.status_mut() = StatusCode::NO_CONTENT;
        }
        reply
    }

    async fn admit(&self, headers: &HeaderMap) -> Result<Arc<Desk>, StatusCode> {
        if !is_local(headers) {
            return Err(StatusCode::FORBIDDEN);
        }
        let token = bearer(headers).ok_or(StatusCode::UNAUTHORIZED)?;
        let digest = pawl_abi::digest(token.as_bytes());
        let mut open = self.open.lock().await;
        open.retain(|_, desk| desk.agent.known().is_some_and(|toolbox| !toolbox.is_refused));
        if let Some(desk) = open.get(&digest) {
            return Ok(desk.clone());
        }
        drop(open);
        let gate = Gate::new(self.endpoint.clone(), Some(token)).map_err(|_| StatusCode::UNAUTHORIZED)?;
        let agent = Agent::new(gate, Texts::Decoded);
        if agent.ask_for_tools().await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?.is_refused {
            return Err(StatusCode::UNAUTHORIZED);
        }
        Ok(self.open.lock().await.entry(digest).or_insert_with(|| Arc::new(Desk::new(agent))).clone())
    }
}

fn plain(status: StatusCode) -> Reply {
    let words = match status {
        StatusCode::UNAUTHORIZED => "Send an agent's Pawl token, as `Authorization: Bearer TOKEN`.\n",
        StatusCode::FORBIDDEN => "Host must be a loopback name, and Origin absent or this server's own.\n",
        StatusCode::NOT_FOUND => "MCP is served at /mcp.\n",
        StatusCode::TOO_MANY_REQUESTS => "This agent has too many open sessions.\n",
        _ => "The gate does not answer; `pawl up` runs it.\n",
    };
    let mut reply = Response::new(Full::from(words).boxed());
    *reply.status_mut() = status;
    if status == StatusCode::UNAUTHORIZED {
        reply.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    reply
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_loopback_address_is_served() {
        for address in ["127.0.0.1:1", "127.8.0.1:0", "[::1]:1", "localhost:1"] {
            assert!(loopback(address).is_ok(), "{address}");
        }
        for address in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1", "example.test:1", "localhost", "1"] {
            assert!(loopback(address).is_err(), "{address}");
        }
    }
}
