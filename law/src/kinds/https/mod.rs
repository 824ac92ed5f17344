//! `https` domains: requests to one host, or tunnels to it.

mod cost;
mod domain;
mod interpret;
mod origin;
mod path;
mod route;
#[cfg(test)]
mod tests;
mod tool;

pub use cost::Cost;
pub(crate) use domain::CREDENTIAL_ENDINGS;
pub use domain::HttpsDomain;
pub(crate) use domain::{headers, require_no_credential, require_secrets, timeout_seconds};
pub use interpret::Call;
pub use origin::Origin;
pub(crate) use origin::is_dns_name;
pub(crate) use path::is_escaped;
pub use route::Route;

/// A request whose whole reply is its result.
pub const REQUEST: &str = "request";
/// One whose reply is streamed. Only the gate asks for it, at `/via`.
pub const VIA: &str = "via";
/// A connection. Only the gate asks for it, at `CONNECT`.
pub const TUNNEL: &str = "tunnel";

/// How the `error` of a request that never left starts. The gate lets a client of `/via` retry only such a one.
pub const NOT_SENT: &str = "not sent";

/// Whether `result` says that the service is down or overloaded. A result starts with its `status`, or else its `error`.
pub fn is_outage(result: &[u8]) -> bool {
    [&br#"{"error""#[..], br#"{"status":5"#, br#"{"status":429"#].iter().any(|start| result.starts_with(start))
}
