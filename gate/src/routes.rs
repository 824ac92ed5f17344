//! From an HTTP request to its reply. Whatever is not a good request still goes round the pipeline, to be refused.

use crate::connection::Connection;
use crate::connections::Step;
use crate::identity::{Peer, identify, pin_server};
use crate::passage::{self, VIA_PREFIX};
use crate::quota::{Permits, Work};
use crate::request::{Caller, Submission, number};
use crate::stream::Body;
use crate::waiting::submit;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body as _, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{HeaderMap, Method, Request, Response, StatusCode};
use pawl_abi::Reason;
use pawl_abi::bounds::{PIECE_BYTES_MAX, REQUEST_BYTES_MAX, RETRY_KEY_BYTES_MAX, TURN_BYTES_MAX};
use pawl_law::Denial;
use std::ops::RangeInclusive;

/// Why `hyper` is to send nothing.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unanswered {
    /// The connection closes with no verdict.
    #[error("silence")]
    Silence,
    /// The body was not HTTP, so the connection cannot go on.
    #[error("{0}")]
    Garbled(String),
}

pub(crate) async fn answer(connection: &Connection, request: Request<Incoming>) -> Result<Response<Body>, Unanswered> {
    let ((head, mut body), law) = (request.into_parts(), connection.gate.law);
    let identified = || identify(law, &connection.peer, &head.headers);
    let is_local = matches!(connection.peer, Peer::User(_));
    let caller = match head.uri.path() {
        "/pin" if is_local => {
            connection.pinned.get_or_init(|| pin_server(connection, &head.headers).unwrap_or_else(identified)).clone()
        }
        _ => connection.pinned.get().cloned().unwrap_or_else(identified),
    };
    match (&caller, &connection.peer) {
        (Ok(agent), _) => connection.gate.connections.assign(&connection.entry, agent.number),
        // The certificate has expired since the handshake. It gets what a new connection would.
        (Err(denial), Peer::Tls(..)) => {
            record_refusal(connection, denial.clone()).await;
            return Err(Unanswered::Silence);
        }
        (Err(_), _) => {}
    }
    if head.method == Method::CONNECT || head.uri.path().starts_with(VIA_PREFIX) {
        let response = passage::pass(connection, &caller, head, &mut body).await?;
        discard(connection, body);
        (connection.entry.step() != Step::Streaming).then(|| connection.enter(Step::Writing));
        return Ok(response);
    }
    let reply = match (&head.method, head.uri.path(), &caller) {
        (method, path, _) if connection.server.get().is_some() && path != "/pin" => {
            refuse(connection, &caller, Denial::malformed(format!("a server's {method} {path}"))).await?
        }
        (&Method::POST, "/action", _) => act(connection, &caller, &head.headers, &mut body, false).await?,
        (&Method::POST, "/actions", _) => act(connection, &caller, &head.headers, &mut body, true).await?,
        (&Method::GET, "/tools", &Ok(agent)) => list_tools(connection, agent).await?,
        (&Method::POST, "/pin", &Ok(agent)) if is_local => {
            serde_json::json!({ "agent": law.agent_name(agent.number) }).to_string().into_bytes()
        }
        (&Method::GET, "/health", _) if is_local || caller.is_ok() => br#"{"status":"ok"}"#.to_vec(),
        (method, path, _) => {
            refuse(connection, &caller, Denial::malformed(format!("no route {method} {path}"))).await?
        }
    };
    discard(connection, body);
    connection.enter(Step::Writing);
    Ok(json(StatusCode::OK, reply))
}

pub(crate) fn json(status: StatusCode, body: Vec<u8>) -> Response<Body> {
    let mut response = Response::new(Body::Whole(Full::from(body)));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    *response.status_mut() = status;
    response
}

/// Records the refusal of a TLS client, which hears nothing.
pub(crate) async fn record_refusal(connection: &Connection, denial: Denial) {
    let _ = refuse(connection, &Err(denial.clone()), denial).await;
}

/// Records the refusal of something that is not HTTP.
pub(crate) async fn refuse_garbled(connection: &Connection, why: &str) -> Result<(), Unanswered> {
    let denial = Denial::malformed(format!("not HTTP/1.1, from {}: {why}", connection.peer));
    refuse(connection, &Err(denial.clone()), denial).await?;
    connection.enter(Step::Writing);
    Ok(())
}

async fn list_tools(connection: &Connection, agent: &'static pawl_law::Agent) -> Result<Vec<u8>, Unanswered> {
    let (gate, mut permits) = (connection.gate, Permits::default());
    connection.enter(Step::Held);
    gate.quotas.for_requests(agent.number, 0, Work::Local, &mut permits).await;
    connection.reply_permits.set(permits);
    let law = gate.law;
    gate.quotas
        .parse(agent.number, usize::MAX, move || law.catalogue(agent, law.grants(agent)))
        .await
        .ok_or(Unanswered::Silence)
}

async fn act(
    connection: &Connection,
    caller: &Caller<'static>,
    headers: &HeaderMap,
    body: &mut Incoming,
    is_batch: bool,
) -> Result<Vec<u8>, Unanswered> {
    let (gate, turn, key) = match (turn(headers), header(headers, "idempotency-key", 1..=RETRY_KEY_BYTES_MAX)) {
        (Err(denial), _) | (_, Err(denial)) => return refuse(connection, caller, denial).await,
        (Ok(turn), Ok(key)) => (connection.gate, turn, key),
    };
    let Some((bytes, permits)) = receive(connection, caller, body).await? else {
        return refuse_in_turn(connection, caller, oversized(), turn).await;
    };
    let (law, agent, caller, size) = (gate.law, number(caller), caller.clone(), bytes.len());
    let parse = move || Submission::read(law, &caller, bytes, is_batch, turn, key.as_deref());
    let submission = gate.quotas.parse(agent, size, parse).await.ok_or(Unanswered::Silence)?;
    submit(connection, submission, permits).await
}

pub(crate) fn oversized() -> Denial {
    Denial::new(Reason::Oversized, format!("a body of more than {REQUEST_BYTES_MAX} bytes"))
}

/// Waits for room, and reads the body. `None` if that passes the bound.
pub(crate) async fn receive(
    connection: &Connection,
    caller: &Caller<'_>,
    body: &mut Incoming,
) -> Result<Option<(Bytes, Permits)>, Unanswered> {
    if body.size_hint().lower() > REQUEST_BYTES_MAX as u64 {
        return Ok(None);
    }
    let declared_bytes = body.size_hint().exact().map(|bytes| bytes as usize);
    connection.enter(Step::Held);
    let (quotas, is_server) = (connection.gate.quotas, connection.server.get().is_some());
    let mut permits = quotas.for_body(number(caller), is_server, declared_bytes.unwrap_or(REQUEST_BYTES_MAX)).await;
    connection.enter(Step::Reading);
    let bytes = read(body, declared_bytes).await?;
    connection.enter(Step::Held);
    permits.keep_room(bytes.as_ref().map_or(0, Bytes::len));
    Ok(bytes.map(|bytes| (bytes, permits)))
}

pub(crate) fn turn(headers: &HeaderMap) -> Result<Bytes, Denial> {
    header(headers, "pawl-turn", 0..=TURN_BYTES_MAX).map(Option::unwrap_or_default)
}

/// The value of an optional header, which may come once.
fn header(headers: &HeaderMap, name: &str, bytes: RangeInclusive<usize>) -> Result<Option<Bytes>, Denial> {
    let mut values = headers.get_all(name).iter().map(HeaderValue::as_bytes);
    match (values.next(), values.next()) {
        (None, _) => Ok(None),
        (Some(value), None) if bytes.contains(&value.len()) && str::from_utf8(value).is_ok() => {
            Ok(Some(Bytes::copy_from_slice(value)))
        }
        _ => Err(Denial::malformed(format!(
            "{name} is one header of {} to {} bytes of UTF-8",
            bytes.start(),
            bytes.end()
        ))),
    }
}

/// The whole body, or `None` as soon as it passes the bound.
async fn read(body: &mut Incoming, declared_bytes: Option<usize>) -> Result<Option<Bytes>, Unanswered> {
    let mut whole = Vec::with_capacity(declared_bytes.unwrap_or(0));
    while !body.is_end_stream()
        && let Some(frame) = body.frame().await
    {
        let data = frame.map_err(|error| Unanswered::Garbled(error.to_string()))?.into_data().unwrap_or_default();
        if whole.len() + data.len() > REQUEST_BYTES_MAX {
            return Ok(None);
        }
        whole.extend_from_slice(&data);
        // A fast sender of a large body would keep the thread.
        if whole.len() > PIECE_BYTES_MAX {
            tokio::task::yield_now().await;
        }
    }
    Ok(Some(whole.into()))
}

/// Reads and drops the rest of a body while its reply goes out. Otherwise `hyper` would close the connection and say
/// so in a header, and a client that is still writing would never read its refusal.
fn discard(connection: &Connection, mut body: Incoming) {
    if body.is_end_stream() {
        return;
    }
    let (connections, entry) = (&connection.gate.connections, connection.entry.clone());
    tokio::task::spawn_local(async move {
        while let Some(Ok(_)) = body.frame().await {}
        if entry.step() == Step::Reading {
            connections.enter(&entry, Step::Idle);
        }
    });
}

pub(crate) async fn refuse(
    connection: &Connection,
    caller: &Caller<'_>,
    denial: Denial,
) -> Result<Vec<u8>, Unanswered> {
    refuse_in_turn(connection, caller, denial, Bytes::new()).await
}

pub(crate) async fn refuse_in_turn(
    connection: &Connection,
    caller: &Caller<'_>,
    denial: Denial,
    turn: Bytes,
) -> Result<Vec<u8>, Unanswered> {
    connection.enter(Step::Held);
    submit(connection, Submission { turn, ..Submission::unreadable(caller, denial) }, Permits::default()).await
}
