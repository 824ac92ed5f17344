//! What a law allows that its operator may not mean: a view of every workspace, or a way out for private data.

use crate::kinds::Kind;
use crate::kinds::command::CommandDomain;
use crate::{Agent, Direct, Domain, Law, Sealed};
use std::collections::{BTreeMap, BTreeSet};

impl Sealed {
    /// What the operator should hear at each sealing and each start, with its line.
    pub fn warnings(&self) -> impl Iterator<Item = (usize, String)> {
        self.domains.iter().filter_map(|domain| {
            let (name, root) = (&domain.name, &domain.kind.program()?.shared_root.as_ref()?.path);
            let warning = format!(
                "the domain {name} uses {{{{workspace_root}}}}, so it sees every agent's files in {root:?}; \
                 {{{{agent_workspace}}}} is an agent's own"
            );
            Some((domain.lines.table, warning))
        })
    }
}

impl Law {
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
