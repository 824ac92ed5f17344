//! What the outbound process needs to know of a domain, be it an `https` domain or a remote MCP server.

use super::Origin;
use crate::{Change, template};
use std::collections::BTreeMap;

/// Where a domain's traffic goes, and what the law adds to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route<'a> {
    /// Its host.
    pub origin: &'a Origin,
    /// How the path of each request starts. It may name secrets.
    pub path: &'a str,
    /// What each request carries. They may name secrets.
    pub headers: &'a BTreeMap<String, String>,
    /// How long a reply may take.
    pub timeout_seconds: u64,
    /// Whether it gives connections, and no requests.
    pub is_tunnel: bool,
}

impl<'a> Route<'a> {
    /// The names of the secrets that it sends.
    pub fn secrets(self) -> impl Iterator<Item = &'a str> {
        self.headers.values().map(String::as_str).chain([self.path]).flat_map(template::secrets)
    }

    /// `path_key` is what the operator calls its `path`.
    pub(crate) fn changes_from(self, old: Self, path_key: &str) -> Vec<Change> {
        let settings = [
            Change::of("tunnel", old.is_tunnel, self.is_tunnel, true),
            Change::of(path_key, format!("{:?}", old.path), format!("{:?}", self.path), true),
            Change::of_limit("timeout", old.timeout_seconds, self.timeout_seconds),
        ];
        let headers = |of: Self| of.headers.iter().map(|(name, value)| format!("{name}: {value:?}")).collect();
        let sent = Change::of_sets(&headers(old), &headers(self), ["sends", "no longer sends"], true);
        // A header can hold a request back, too.
        let sent = sent.into_iter().map(|change| Change::widening(change.text));
        self.origin.changes_from(old.origin).chain(settings.into_iter().flatten()).chain(sent).collect()
    }
}
