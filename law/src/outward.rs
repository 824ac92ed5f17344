//! What a law sends out of the machine.

use crate::draft::table::Table;
use crate::kinds::Kind;
use crate::kinds::https::{HttpsDomain, Route};
use crate::{Agent, Domain, LawError, Sealed};
use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};

/// Where a name server listens, unless the law says otherwise.
pub const DNS_PORT: u16 = 53;

/// The law's `resolver`.
pub(crate) fn resolver(top: &Table<'_>) -> Result<Option<SocketAddr>, LawError> {
    let parse = |text: &str| {
        let address = text.parse().or_else(|_| text.parse::<IpAddr>().map(|address| (address, DNS_PORT).into()));
        address.map_err(|_| top.error("resolver", format!(r#"{text:?} is not an IP address, such as "192.0.2.53""#)))
    };
    top.text("resolver")?.map(parse).transpose()
}

impl Domain {
    /// Its settings, if it is an `https` domain.
    pub fn https(&self) -> Option<&HttpsDomain> {
        if let Kind::Https(https) = &self.kind { Some(https) } else { None }
    }
}

impl Sealed {
    /// The domains of the outbound process that any agent is granted or a granted plugin uses, once each.
    pub fn outward(&self) -> impl Iterator<Item = (&Domain, Route<'_>)> {
        let mut granted: BTreeSet<_> = self.agents.iter().flat_map(|agent| &agent.domains).collect();
        let plugins = granted.iter().filter_map(|&&at| self.domains.get(at)?.plugin());
        granted.extend(Vec::from_iter(plugins.flat_map(|plugin| &plugin.uses)));
        granted
            .into_iter()
            .filter_map(|&at| self.domains.get(at))
            .filter_map(|domain| Some((domain, domain.kind.route()?)))
    }

    /// The names of the secrets that they send.
    pub fn secrets(&self) -> BTreeSet<&str> {
        self.outward().flat_map(|(_, route)| route.secrets()).collect()
    }

    /// The tunnels that `agent` is granted.
    pub fn tunnels<'a>(&'a self, agent: &'a Agent) -> impl Iterator<Item = (&'a Domain, &'a HttpsDomain)> {
        self.grants(agent).filter_map(|domain| Some((domain, domain.https().filter(|https| https.tunnel)?)))
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::law;

    #[test]
    fn the_line_that_is_shown_ends_the_pair() {
        let source = "agent.a = { capacity = 1, domains = ['shelf', 'web', 'git', 'pay'] }
            domain.web = { kind = 'https', host = 'web.test' }
            domain.git = { kind = 'https', host = 'git.test', tunnel = true }
            domain.pay = { kind = 'frame' }
            [domain.shelf]
            kind = 'files'
            root = '/srv/shelf'\n";
        let pairs = law(&format!("{source}closes = ['pay', 'web']")).dangerous_pairs();
        let [(8, warning)] = &pairs[..] else { panic!("{pairs:?}") };
        let (words, line) = warning.split_once("the line ").unwrap();
        assert!(words.contains("read through shelf and then send through git;"), "{words}");
        assert_eq!(line, r#"closes = ["git", "pay", "web"]"#);
        assert_eq!(law(&format!("{source}{line}")).dangerous_pairs(), []);
    }
}
