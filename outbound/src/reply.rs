//! From a service's reply to an action's result.

use crate::redact::Redactor;
use base64::prelude::*;
use hyper::HeaderMap;
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, TRANSFER_ENCODING};
use hyper::http::response::Parts;
use pawl_actuator::Performed;
use serde::Serialize;
use std::collections::BTreeMap;

/// They describe one hop or the body before redaction, or they are credentials or the gate's own.
#[rustfmt::skip]
const DROPPED_HEADERS: &[&str] = &[
    "alt-svc", "authorization", "connection", "content-length", "keep-alive", "pawl-effect-id", "proxy-authenticate", "set-cookie",
    "trailer", "transfer-encoding", "upgrade",
];

/// How the names of the usual supersets of ASCII start.
const ASCII_CHARSETS: [&str; 6] = ["utf-8", "utf8", "us-ascii", "iso-8859-", "latin", "windows-125"];

/// `status` comes first, where [`is_outage`](pawl_law::kinds::https::is_outage) looks for it.
#[derive(Serialize)]
pub(crate) struct Reply {
    status: u16,
    headers: BTreeMap<String, String>,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Rest {
    Body(String),
    BodyBase64(String),
    /// The name under which the gate can take the body up.
    Stream(u64),
    /// Why there is no body.
    Error(&'static str),
}

pub(crate) const TOO_LARGE: Rest = Rest::Error("the request was made, but its reply is too large to return");

impl Rest {
    pub fn of(body: Vec<u8>) -> Self {
        String::from_utf8(body)
            .map_or_else(|bytes| Self::BodyBase64(BASE64_STANDARD.encode(bytes.as_bytes())), Self::Body)
    }
}

/// Whether a body with these headers would show a secret as the bytes that were sent.
pub(crate) fn is_plain(headers: &HeaderMap) -> bool {
    let values = |name| headers.get_all(name).iter().map(|value| value.to_str().unwrap_or("?").to_ascii_lowercase());
    let extends_ascii = |content_type: String| {
        let mut charsets = content_type.split("charset").skip(1).map(|rest| rest.trim_start_matches(['=', ' ', '"']));
        charsets.all(|charset| ASCII_CHARSETS.iter().any(|start| charset.starts_with(start)))
    };
    values(CONTENT_ENCODING).all(|coding| coding == "identity")
        && values(TRANSFER_ENCODING).all(|coding| coding == "chunked")
        && values(CONTENT_TYPE).all(extends_ascii)
}

/// The result for a reply with this `head`, within `room_bytes` if it can be.
pub(crate) fn result(head: &Parts, rest: Rest, redactor: &Redactor, room_bytes: usize) -> Performed {
    let text = |bytes: &[u8]| String::from_utf8_lossy(&redactor.whole(bytes.to_vec())).into_owned();
    let names = head.headers.keys().filter(|name| !DROPPED_HEADERS.contains(&name.as_str()));
    let headers = names.map(|name| {
        let values = head.headers.get_all(name).iter().map(|value| text(value.as_bytes()));
        (text(name.as_ref()), Vec::from_iter(values).join(", "))
    });
    let reply = Reply { status: head.status.as_u16(), headers: headers.collect(), rest };
    let (performed, is_whole) = match Performed::done(&reply) {
        performed if performed.json.len() <= room_bytes => (performed, !matches!(reply.rest, Rest::Error(_))),
        _ => (Performed::done(&Reply { headers: BTreeMap::new(), rest: TOO_LARGE, ..reply }), false),
    };
    if is_whole { performed } else { Performed { status: pawl_abi::Status::Failed, ..performed } }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pawl_law::kinds::https::is_outage;

    #[test]
    fn the_breaker_reads_the_status_of_every_reply() {
        for (status, is_down) in [(200, false), (404, false), (429, true), (500, true), (503, true)] {
            let head = hyper::Response::builder().status(status).body(()).unwrap().into_parts().0;
            for rest in [Rest::of("a".into()), Rest::Stream(1), TOO_LARGE] {
                let performed = result(&head, rest, &Redactor::new([].into_iter()), usize::MAX);
                assert_eq!(is_outage(&performed.json), is_down, "{status}");
            }
        }
    }
}
