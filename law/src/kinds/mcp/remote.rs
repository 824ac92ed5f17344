//! The settings of a server that is reached over Streamable HTTP.

use crate::draft::table::Table;
use crate::kinds::https::{self, Origin, Route};
use crate::{Change, Host, LawError, Price, template};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// They belong to the protocol.
const OWN_HEADERS: [&str; 5] = ["accept", "content-type", "last-event-id", "mcp-protocol-version", "mcp-session-id"];

/// Where such a server is, and what each request to it carries.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Remote {
    /// Its host.
    pub origin: Origin,
    /// The rest of its URL, from the first slash. It may name secrets.
    pub path: String,
    /// By their names in lower case. They may name secrets.
    pub headers: BTreeMap<String, String>,
    /// How long a call may take.
    pub timeout_seconds: u64,
    /// What a call costs, unless its tool says otherwise.
    pub price: Price,
}

impl Remote {
    pub(super) const KEYS: &[&str] = &["url", "address", "ca", "headers"];

    pub(super) fn parse(table: &Table<'_>, host: &dyn Host) -> Result<Self, LawError> {
        let (url, error) = (table.text("url")?.unwrap_or_default(), |why| table.error("url", why));
        // The text is not repeated, since it may hold a credential.
        let malformed =
            || error(r#"`url` has one host, no user and no fragment, as in "https://mcp.example.com/mcp""#.to_owned());
        let (tls, rest) = match url.split_once("://") {
            Some(("https", rest)) => (true, rest),
            Some(("http", rest)) => (false, rest),
            _ => return Err(malformed()),
        };
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let path = format!("/{}", path.strip_prefix('/').unwrap_or(path));
        let place = Origin::split(authority, tls).ok_or_else(malformed)?;
        https::require_secrets(&path, host).map_err(error)?;
        if !template::fill(&path, |_| Some("x")).is_some_and(|sample| https::is_escaped(&sample)) {
            return Err(error("`url` has a space, a fragment or a character that must be escaped; mend it".into()));
        }
        let query = path.split_once('?').map_or("", |(_, query)| query);
        (query.split('&').filter_map(|pair| pair.split_once('=')))
            .try_for_each(|(name, value)| https::require_no_credential(name, value))
            .map_err(error)?;
        let headers = https::headers(table, host)?;
        if let Some(name) = OWN_HEADERS.iter().find(|own| headers.keys().any(|name| name.replace('_', "-") == **own)) {
            return Err(table.error("headers", format!("Pawl sets the header {name} itself; remove it")));
        }
        Ok(Self {
            origin: Origin::at(place, tls, table, host)?,
            path,
            headers,
            timeout_seconds: https::timeout_seconds(table)?,
            price: Price::parse(table)?,
        })
    }

    pub(crate) fn route(&self) -> Route<'_> {
        let Self { origin, path, headers, timeout_seconds, .. } = self;
        Route { origin, path, headers, timeout_seconds: *timeout_seconds, is_tunnel: false }
    }

    pub(super) fn changes_from(&self, old: &Self) -> Vec<Change> {
        self.route().changes_from(old.route(), "path")
    }
}
