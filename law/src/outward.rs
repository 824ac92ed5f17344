//! What a law sends out of the machine, and the pairs of grants that could carry private data there.

use crate::draft::table::Table;
use crate::kinds::Kind;
use crate::kinds::command::CommandDomain;
use crate::kinds::https::{HttpsDomain, Route};
use crate::{Agent, Direct, Domain, Law, LawError, Sealed};
use std::collections::{BTreeMap, BTreeSet};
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

impl Law {
    /// The domains whose use closes the domain with this id.
    pub fn closers_of(&self, id: u64) -> impl Iterator<Item = u64> {
        self.closings_of(id).iter().filter(|closing| closing.until.is_none()).map(|closing| closing.by)
    }

    /// Each way in which an agent could read private data and then send it out, with its line and what would prevent it.
    pub fn dangerous_pairs(&self) -> Vec<(usize, String)> {
        let (mut pairs, mut by_reader) = (Vec::new(), BTreeMap::<_, (&Domain, &Agent, BTreeSet<_>)>::new());
        for agent in &self.agents {
            let senders: Vec<_> = self.grants(agent).filter(|domain| !outlets(self, domain).is_empty()).collect();
            for reader in
                self.grants(agent).filter(|domain| !senders.is_empty() && reads_private_data(self, agent, domain))
            {
                let is_open = |sender: &&&Domain| {
                    outlets(self, sender).is_disjoint(&outlets(self, reader))
                        && self.closers_of(sender.id).all(|closer| closer != reader.id)
                };
                for sender in senders.iter().filter(is_open) {
                    // A plugin closes what its `files` domain does, so the line belongs there.
                    let reader = self.used_by(reader).find(|used| used.https().is_none()).unwrap_or(reader);
                    by_reader.entry(reader.id).or_insert((reader, agent, BTreeSet::new())).2.insert(&sender.name);
                }
            }
            if let Some(sender) = senders.first().filter(|_| agent.direct != Direct::None) {
                let warning = format!(
                    "the agent {} can read its workspace inside `pawl run` and then send through {}; \
                     to prevent that, write direct = \"none\"",
                    self.agent_name(agent.number),
                    sender.name
                );
                pairs.push((agent.lines.of("direct"), warning));
            }
        }
        for (_, server, mcp) in self.servers().filter(|(.., mcp)| !mcp.reaches.is_empty()) {
            let mut users = self.agents.iter().filter(|agent| self.grants(agent).any(|domain| domain.id == server.id));
            if mcp.program().is_some_and(|program| users.any(|agent| self.shows_workspace(agent, program))) {
                let warning = format!(
                    "the server of {} can read the workspace and send it through {}; to prevent that, \
                     name the workspace nowhere in this domain",
                    server.name,
                    Vec::from_iter(server.reaches()).join(", "),
                );
                pairs.push((server.lines.of("reaches"), warning));
            }
        }
        for (domain, _) in self.plugins().filter(|(_, plugin)| plugin.reach.sends && plugin.reads_files()) {
            if let Some(files) = self.used_by(domain).find(|used| matches!(used.kind, Kind::Files(_))) {
                let warning = format!(
                    "the plugin of {} can read through {} and send through {}; to prevent that, take one out of `uses`",
                    domain.name,
                    files.name,
                    Vec::from_iter(outlets(self, domain)).join(", "),
                );
                pairs.push((domain.lines.of("uses"), warning));
            }
        }
        // Readers that need the same line share a warning.
        let mut by_fix = BTreeMap::<_, Vec<&Domain>>::new();
        for (reader, agent, open) in by_reader.into_values() {
            let closed = self.domains.iter().filter(|domain| self.closers_of(domain.id).any(|by| by == reader.id));
            let all: BTreeSet<_> = closed.map(|domain| &domain.name).chain(open.iter().copied()).collect();
            by_fix.entry((agent.number, open, all)).or_default().push(reader);
        }
        for ((agent, open, all), mut readers) in by_fix {
            readers.sort_by_key(|reader| reader.lines.table);
            let warning = format!(
                "the agent {} can read through {} and then send through {}; to prevent that, give {} the line \
                 closes = {:?}",
                self.agent_name(agent),
                Vec::from_iter(readers.iter().map(|reader| reader.name.as_str())).join(", "),
                Vec::from_iter(open.iter().map(|name| name.as_str())).join(", "),
                if let [only] = readers[..] {
                    format!("[domain.{}]", only.name)
                } else {
                    "each domain that reads".into()
                },
                Vec::from_iter(all),
            );
            pairs.extend(readers.first().map(|first| (first.lines.of("closes"), warning)));
        }
        pairs.sort();
        pairs
    }

    /// Whether the jail of `program` has any of the workspace of `agent`, by whatever name.
    fn shows_workspace(&self, agent: &Agent, program: &CommandDomain) -> bool {
        let folders = self.command_view(agent, program).folders;
        agent.workspace.as_ref().is_some_and(|own| folders.iter().any(|folder| folder.root.overlaps(&own.path)))
    }
}

/// The names of the domains by which the traffic of `domain` leaves. Sending back to where data came from is no leak.
fn outlets<'a>(law: &'a Sealed, domain: &'a Domain) -> BTreeSet<&'a str> {
    let routed = law.used_by(domain).chain([domain]).filter(|domain| domain.kind.route().is_some());
    routed.map(|domain| domain.name.as_str()).chain(domain.reaches()).collect()
}

/// What needs a credential or an internal address is private too.
fn reads_private_data(law: &Sealed, agent: &Agent, domain: &Domain) -> bool {
    match (&domain.kind, domain.kind.program(), domain.kind.route()) {
        (Kind::Plugin(plugin), ..) => law.used_by(domain).any(|used| match used.kind {
            Kind::Files(_) => plugin.reads_files(),
            _ => reads_private_data(law, agent, used),
        }),
        (_, Some(program), _) => {
            (agent.workspace.is_some() && !program.lacks_workspace) || !domain.kind.own_roots().is_empty()
        }
        (_, _, Some(route)) => route.origin.address.is_some() || route.secrets().next().is_some(),
        (kind, None, None) => matches!(kind, Kind::Files(_)),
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
