//! Who may have what. No I/O.
//!
//! The token travels only in `Authorization`. A cookie would go to every port of this machine, and a URL into logs.

use super::Tokens;
use hyper::header::{AUTHORIZATION, AsHeaderName, HOST, ORIGIN};
use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use hyper::{HeaderMap, Method};
use std::net::IpAddr;

/// Why a request is turned away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Barred {
    /// It names another machine, as after DNS rebinding, or another site's page sent it.
    Foreign,
    NotReading,
    NoToken,
}

/// Admits a request for the page's own files, which hold no data.
pub(super) fn to_page(request: &Parts) -> Result<(), Barred> {
    let headers = &request.headers;
    let authority = single(headers, HOST).and_then(|host| host.parse::<Authority>().ok()).ok_or(Barred::Foreign)?;
    let host = authority.host().trim_matches(['[', ']']);
    let is_local = host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    let is_own = |origin: &str| origin.strip_prefix("http://").is_some_and(|origin| authority == *origin);
    if !is_local || (headers.contains_key(ORIGIN) && !single(headers, ORIGIN).is_some_and(is_own)) {
        return Err(Barred::Foreign);
    }
    matches!(request.method, Method::GET | Method::HEAD).then_some(()).ok_or(Barred::NotReading)
}

/// Admits a request for anything else.
pub(super) fn to_data(request: &Parts, tokens: &Tokens) -> Result<(), Barred> {
    to_page(request)?;
    if request.headers.get_all("sec-fetch-site").iter().any(|site| site != "same-origin" && site != "none") {
        return Err(Barred::Foreign);
    }
    let (scheme, token) =
        single(&request.headers, AUTHORIZATION).and_then(|value| value.split_once(' ')).ok_or(Barred::NoToken)?;
    (scheme.eq_ignore_ascii_case("bearer") && tokens.accept(token.trim())).then_some(()).ok_or(Barred::NoToken)
}

/// The value of a header that comes exactly once.
fn single(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}
