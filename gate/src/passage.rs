//! `/via` and `CONNECT`: each becomes one action, whose result leads to a stream from the outbound process.

use crate::connection::Connection;
use crate::connections::Step;
use crate::leash::Leash;
use crate::reply::IMPOSSIBLE;
use crate::request::{Caller, Submission};
use crate::routes::{self, Unanswered};
use crate::stream::{Body, Stream};
use base64::prelude::*;
use bytes::Bytes;
use hyper::body::Incoming;
use hyper::header::{HeaderName, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Response, StatusCode};
use pawl_abi::Reason;
use pawl_abi::bounds::REQUEST_BYTES_MAX;
use pawl_law::kinds::https::{NOT_SENT, TUNNEL, VIA};
use pawl_law::{Agent, Denial, Domain};
use serde::Deserialize;
use serde_json::{Map, json};
use std::collections::BTreeMap;
use tokio::sync::oneshot;

pub(crate) const VIA_PREFIX: &str = "/via/";

#[derive(Deserialize)]
struct Authorized {
    effect_id: String,
    result: Outcome,
}

#[derive(Deserialize)]
struct Outcome {
    status: Option<u16>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    stream: Option<u64>,
    error: Option<String>,
}

/// The domain that `head` is for, and the path in it. A server finds only those that it lists.
fn destination<'a>(connection: &Connection, agent: &'a Agent, head: &Parts) -> Result<(&'a Domain, String), Denial> {
    let (law, server) = (connection.gate.law, connection.server.get());
    let is_listed = |domain: &Domain| server.is_none_or(|server| server.reaches().any(|name| name == domain.name));
    let target = head.uri.to_string();
    let found = match head.uri.path_and_query().and_then(|target| target.as_str().strip_prefix(VIA_PREFIX)) {
        Some(rest) if head.method != Method::CONNECT => {
            let (name, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
            law.domain_named(name)
                .filter(|(_, domain)| is_listed(domain))
                .map(|(_, domain)| (domain, format!("/{}", path.strip_prefix('/').unwrap_or(path))))
        }
        _ => law
            .tunnels(agent)
            .find(|(domain, https)| is_listed(domain) && https.origin.is(&target))
            .map(|(domain, _)| (domain, String::new())),
    };
    let without_query = target.split('?').next().unwrap_or_default();
    let asker = server.map(|server| format!(", for the server of {}", server.name)).unwrap_or_default();
    found.ok_or_else(|| Denial::new(Reason::UnknownDomain, format!("{} {without_query}{asker}", head.method)))
}

/// The request that an agent would have sent for the same. A header that the domain does not pass is left out.
fn action(domain: &Domain, path: &str, head: &Parts, body: &[u8]) -> Bytes {
    if head.method == Method::CONNECT {
        return json!({ "domain": domain.name, "op": TUNNEL }).to_string().into();
    }
    let passed = head.headers.keys().filter(|name| domain.https().is_some_and(|https| https.passes(name.as_str())));
    let joined = |name: &HeaderName| {
        let values = head.headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        (name.to_string(), Vec::from_iter(values).join(", ").into())
    };
    let headers: Map<_, _> = passed.map(joined).collect();
    let (field, body) = match str::from_utf8(body) {
        // JSON would take six bytes for each of these.
        Ok(text) if !text.contains(|letter: char| letter < ' ' && !letter.is_ascii_whitespace()) => {
            ("body", text.to_owned())
        }
        _ => ("body_base64", BASE64_STANDARD.encode(body)),
    };
    let args = json!({ "method": head.method.as_str(), "path": path, "headers": headers, field: body });
    json!({ "domain": domain.name, "op": VIA, "args": args }).to_string().into()
}

pub(crate) async fn pass(
    connection: &Connection,
    caller: &Caller<'static>,
    head: Parts,
    body: &mut Incoming,
) -> Result<Response<Body>, Unanswered> {
    let (gate, is_tunnel) = (connection.gate, head.method == Method::CONNECT);
    let found = caller
        .clone()
        .and_then(|agent| Ok((agent, destination(connection, agent, &head)?, routes::turn(&head.headers)?)));
    let (agent, (domain, path), turn) = match found {
        Ok(found) => found,
        Err(denial) => {
            let turn = routes::turn(&head.headers).unwrap_or_default();
            return routes::refuse_in_turn(connection, caller, denial, turn).await.map(|_| refusal());
        }
    };
    connection.enter(Step::Held);
    let place = gate.quotas.for_stream(agent.number).await;
    let Some((body, mut permits)) = routes::receive(connection, caller, body).await? else {
        return routes::refuse_in_turn(connection, caller, routes::oversized(), turn).await.map(|_| refusal());
    };
    permits.stream = place;
    let (law, size, (line, cut)) = (gate.law, body.len(), oneshot::channel());
    let parse = move || match action(domain, &path, &head, &body) {
        request if request.len() > REQUEST_BYTES_MAX => {
            Submission { turn, ..Submission::unreadable(&Ok(agent), routes::oversized()) }
        }
        request => {
            Submission::stream(law, agent, request, turn, Leash { closers: law.closers_of(domain.id).collect(), line })
        }
    };
    let submission = gate.quotas.parse(agent.number, size, parse).await.ok_or(Unanswered::Silence)?;
    let reply = crate::waiting::submit(connection, submission, permits).await?;
    let Ok(Authorized { effect_id, result }) = serde_json::from_slice(&reply) else {
        return if reply == IMPOSSIBLE.as_bytes() { Ok(refusal()) } else { Err(Unanswered::Silence) };
    };
    // The stream holds a place of its own, and must not keep the agent's other actions waiting.
    let place = connection.reply_permits.take().stream;
    let status = result.status.and_then(|status| StatusCode::from_u16(status).ok());
    let mut response = match result.stream.zip(status) {
        Some((name, status)) => {
            let stream = Stream::take_up(connection, name, is_tunnel, cut, place).or(Err(Unanswered::Silence))?;
            let mut response = Response::new(match is_tunnel {
                true => Body::before_tunnel(connection, stream),
                false => Body::Streamed(stream),
            });
            *response.status_mut() = status;
            let header =
                |(name, value): (String, String)| Some((HeaderName::try_from(name).ok()?, value.try_into().ok()?));
            response
                .headers_mut()
                .extend(result.headers.into_iter().map(|own| kept_within(domain, own)).filter_map(header));
            response
        }
        None => {
            let mut failure =
                routes::json(StatusCode::BAD_GATEWAY, json!({ "error": result.error }).to_string().into());
            // The model APIs' clients would otherwise send again what may have arrived.
            if !result.error.is_some_and(|error| error.starts_with(NOT_SENT)) {
                failure.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
            }
            failure
        }
    };
    response
        .headers_mut()
        .extend(HeaderValue::try_from(effect_id).map(|id| (HeaderName::from_static("pawl-effect-id"), id)));
    Ok(response)
}

/// A client that followed a redirect past the gate would take its token along. So a `Location` leads back to the gate,
/// or gets a name that no client follows.
fn kept_within(domain: &Domain, (name, value): (String, String)) -> (String, String) {
    let Some(https) = domain.https().filter(|_| name == "location") else { return (name, value) };
    let path = value.strip_prefix(&https.origin.to_string()).unwrap_or(&value);
    match path.strip_prefix(&https.base).filter(|rest| rest.starts_with('/') && !rest.starts_with("//")) {
        Some(rest) => (name, format!("{VIA_PREFIX}{}{rest}", domain.name)),
        None => ("pawl-location".into(), value),
    }
}

/// One status that no SDK retries, whatever the cause.
fn refusal() -> Response<Body> {
    routes::json(StatusCode::FORBIDDEN, IMPOSSIBLE.into())
}
