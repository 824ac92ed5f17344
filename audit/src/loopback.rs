//! What a server on loopback reads in a request's headers, be it the dashboard or `pawl mcp --http`. No I/O.

use hyper::HeaderMap;
use hyper::header::{AUTHORIZATION, HOST, HeaderName, ORIGIN};
use hyper::http::uri::Authority;
use std::net::IpAddr;

/// Whether the request names this machine, and comes from no web page of another origin. This stops DNS rebinding.
pub fn is_local(headers: &HeaderMap) -> bool {
    let Some(authority) = single(headers, HOST).and_then(|host| host.parse::<Authority>().ok()) else { return false };
    let host = authority.host().trim_matches(['[', ']']);
    let is_own = |origin: &str| origin.strip_prefix("http://").is_some_and(|origin| authority == *origin);
    (host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()))
        && (!headers.contains_key(ORIGIN) || single(headers, ORIGIN).is_some_and(is_own))
}

/// The token in `Authorization`.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = single(headers, AUTHORIZATION)?.split_once(' ')?;
    Some(token.trim()).filter(|token| scheme.eq_ignore_ascii_case("bearer") && !token.is_empty())
}

/// The value of a header that comes exactly once.
fn single(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}
