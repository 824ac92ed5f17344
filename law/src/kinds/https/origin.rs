//! The one place that a domain's traffic goes to.

use crate::draft::table::Table;
use crate::{Change, Host, LawError};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::path::Path;

const NAME_BYTES_MAX: usize = 253;
const LABEL_BYTES_MAX: usize = 63;

/// A host, and how it is reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Origin {
    /// In lower case. Its certificate must bear this name.
    pub host: String,
    /// Its port.
    pub port: u16,
    /// Where it is. Without one, the name is resolved and must be public.
    pub address: Option<IpAddr>,
    /// False only for a service on loopback.
    pub tls: bool,
    /// The only authorities that may vouch for it, as DER in base64. With none, the system's.
    pub authorities: Vec<String>,
}

impl Origin {
    pub(super) fn parse(table: &Table<'_>, machine: &dyn Host) -> Result<Self, LawError> {
        let example = r#"host = "api.example.com""#;
        let written = table.text("host")?.ok_or_else(|| table.error("host", format!("this domain needs {example}")))?;
        let tls = table.flag("tls")?.unwrap_or(true);
        let place = Self::split(written, tls).ok_or_else(|| {
            let why = match written {
                _ if written.contains('*') => "there are no wildcards, so give each host a domain",
                _ if !written.is_ascii() => "write its ASCII form, which starts with xn--",
                _ => "write one name with no scheme or path, and a port if need be",
            };
            table.error("host", format!("{written:?} is not a host; {why}, as in {example}"))
        })?;
        Self::at(place, tls, table, machine)
    }

    /// The one at this host and port, with the table's `address` and `ca`.
    pub(crate) fn at(place: (String, u16), tls: bool, table: &Table<'_>, machine: &dyn Host) -> Result<Self, LawError> {
        let (host, port) = place;
        let not_one = |text| table.error("address", format!(r#"{text:?} is not an IP address, such as "10.0.0.5""#));
        let address =
            table.text("address")?.map(|text| text.parse::<IpAddr>().map_err(|_| not_one(text))).transpose()?;
        let literal = host.parse::<Ipv4Addr>().ok().map(IpAddr::V4);
        if literal.is_some() && address.is_some() {
            return Err(table.error("address", "the host is an address already; remove `address`"));
        }
        let address = address.or(literal);
        if !tls && !address.is_some_and(|address| address.is_loopback()) {
            let (key, fix) = if table.has("url") { ("url", "write https://") } else { ("tls", "remove `tls`") };
            let why = r#"only a service on this machine may go without TLS; add address = "127.0.0.1""#;
            return Err(table.error(key, format!("{why}, or {fix}")));
        }
        let authorities = match table.text("ca")? {
            Some(_) if !tls => return Err(table.error("ca", "`ca` has no use without TLS; remove it")),
            Some(path) => machine.resolve(Path::new(path)).and_then(|file| machine.certificates(&file.path)),
            None => Ok(Vec::new()),
        };
        Ok(Self { host, port, address, tls, authorities: authorities.map_err(|why| table.error("ca", why))? })
    }

    /// The host and the port in `authority`.
    pub(crate) fn split(authority: &str, tls: bool) -> Option<(String, u16)> {
        split(authority, if tls { 443 } else { 80 })
    }

    /// Whether `authority`, a host and port as an agent has written them, is this one.
    pub fn is(&self, authority: &str) -> bool {
        Self::split(authority, true).is_some_and(|(host, port)| host == self.host && port == self.port)
    }

    pub(super) fn changes_from(&self, old: &Self) -> impl Iterator<Item = Change> {
        let address = |of: &Self| of.address.map_or("not set".into(), |address| address.to_string());
        let authorities = (self.authorities != old.authorities).then(|| Change::widening("ca is different".into()));
        [Change::of("host", old, self, true), Change::of("address", address(old), address(self), true), authorities]
            .into_iter()
            .flatten()
    }
}

/// As a URL starts.
impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, usual_port) = if self.tls { ("https", 443) } else { ("http", 80) };
        write!(f, "{scheme}://{}", self.host)?;
        if self.port == usual_port { Ok(()) } else { write!(f, ":{}", self.port) }
    }
}

fn split(authority: &str, usual_port: u16) -> Option<(String, u16)> {
    let (name, port) = match authority.split_once(':') {
        Some((name, port)) => (name, port.parse().ok().filter(|&number| number != 0 && !port.starts_with('+'))?),
        None => (authority, usual_port),
    };
    let name = name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase();
    // Some resolvers read a name that ends in a number as an address.
    let is_name = name.rsplit('.').next().is_some_and(|last| !last.starts_with(|first: char| first.is_ascii_digit()));
    ((is_dns_name(&name) && is_name) || name.parse::<Ipv4Addr>().is_ok()).then_some((name, port))
}

/// Whether `name` is labels between dots, within the bounds of DNS. It takes underscores, and any last label.
pub(crate) fn is_dns_name(name: &str) -> bool {
    let is_label = |label: &str| {
        (1..=LABEL_BYTES_MAX).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_')
            && label.trim_matches('-') == label
    };
    name.len() <= NAME_BYTES_MAX && name.split('.').all(is_label)
}
