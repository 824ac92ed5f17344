//! Who is at the other end of a request.

use crate::certificate::Certified;
use crate::connection::Connection;
use crate::request::Caller;
use hyper::HeaderMap;
use hyper::header::{AUTHORIZATION, HeaderName};
use pawl_abi::Reason;
use pawl_law::kinds::mcp::SERVER_HEADER;
use pawl_law::{Denial, Identity, Law};
use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

const API_KEY: HeaderName = HeaderName::from_static("x-api-key");

/// What the connection itself says of its other end.
pub(crate) enum Peer<'a> {
    /// At the Unix socket, with its uid.
    User(u32),
    /// At `listen.tcp`, where it may be any user, or a web page in any user's browser.
    Tcp(SocketAddr),
    /// At `listen.tls`.
    Tls(SocketAddr, Result<Certified<'a>, Denial>),
}

impl fmt::Display for Peer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(uid) => write!(f, "uid {uid}"),
            Self::Tcp(address) | Self::Tls(address, _) => address.fmt(f),
        }
    }
}

/// The time since 1970.
pub(crate) fn now() -> Duration {
    Duration::from_micros(pawl_stage::now_us())
}

/// Over TLS, the agent with the certificate. Elsewhere, the one with the request's token or, at the Unix socket and with
/// no header for a token at all, the one with the peer's user.
pub(crate) fn identify<'a>(law: &'a Law, peer: &Peer<'a>, headers: &HeaderMap) -> Caller<'a> {
    let nobody = |reason| Denial::new(reason, format_args!("{peer}"));
    // Some SDKs send their key in a header of its own, with no scheme.
    let is_bare = !headers.contains_key(AUTHORIZATION);
    let mut values = headers.get_all(if is_bare { API_KEY } else { AUTHORIZATION }).iter();
    let value = match (peer, values.next()) {
        (Peer::Tls(_, certified), _) => return certified.clone()?.at(law, now()),
        (Peer::User(uid), None) => {
            return law.identify(Identity::Uid(*uid)).ok_or_else(|| nobody(Reason::UnknownAgent));
        }
        (Peer::Tcp(_), None) => return Err(Denial::new(Reason::BadToken, format_args!("no token, from {peer}"))),
        (_, Some(value)) => value,
    };
    let token =
        value.to_str().ok().and_then(|value| if is_bare { Some(("bearer", value)) } else { value.split_once(' ') });
    let token = token.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer") && values.next().is_none());
    token
        .and_then(|(_, token)| law.identify(Identity::of_token(token.trim().as_bytes())))
        .ok_or_else(|| nobody(Reason::BadToken))
}

/// At a `POST /pin` with a server's header, the agent whose server it is. The connection becomes that server's.
pub(crate) fn pin_server(connection: &Connection, headers: &HeaderMap) -> Option<Caller<'static>> {
    let (gate, credential) = (connection.gate, headers.get(SERVER_HEADER)?.to_str().unwrap_or_default());
    let found = gate.law.identify_server(credential, gate.key);
    connection.server.set(found.map(|(_, domain)| domain));
    Some(found.map(|(agent, _)| agent).ok_or_else(|| Denial::new(Reason::BadToken, &connection.peer)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_token_never_falls_back_to_the_user() {
        let law = pawl_law::testing::law("[agent.by-user]\nuid = 5\ncapacity = 1\n[agent.secret]\ncapacity = 1");
        let cases: [(u32, &[&str], _); 9] = [
            (5, &[], Ok(0)),
            (6, &[], Err(Reason::UnknownAgent)),
            (5, &["Bearer secret"], Ok(1)),
            (6, &["bearer  secret"], Ok(1)),
            (5, &["Bearer wrong"], Err(Reason::BadToken)),
            (5, &["Bearer"], Err(Reason::BadToken)),
            (5, &[""], Err(Reason::BadToken)),
            (5, &["Basic secret"], Err(Reason::BadToken)),
            (5, &["Bearer secret", "Bearer secret"], Err(Reason::BadToken)),
        ];
        for (uid, values, expected) in cases {
            let headers = values.iter().map(|value| (AUTHORIZATION, value.parse().unwrap())).collect();
            assert_eq!(
                identify(&law, &Peer::User(uid), &headers).map(|agent| agent.number).map_err(|why| why.reason),
                expected,
                "{values:?}"
            );
        }
    }
}
