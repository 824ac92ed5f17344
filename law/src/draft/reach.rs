//! Checks on what agents can reach, across the whole law.

use super::table::LawError;
use crate::{Agent, Domain, Host, Root, Sealed};
use foldhash::{HashMap, HashSet};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::path::Path;

/// One way to some files: an agent, a domain that it is granted, and where that leads.
#[derive(Clone, Copy)]
struct Way<'a> {
    agent: &'a Agent,
    domain: &'a Domain,
    root: &'a Root,
}

impl Way<'_> {
    /// The line that names its root.
    fn line(&self) -> usize {
        if self.domain.kind.uses_workspace() { self.agent.lines.of("workspace") } else { self.domain.lines.of("root") }
    }
}

pub(super) fn check(law: &Sealed, host: &dyn Host) -> Result<(), LawError> {
    let mut seen = HashSet::default();
    let ways: Vec<_> = (law.agents.iter())
        .flat_map(|agent| {
            law.grants(agent).filter_map(move |domain| Some(Way { agent, domain, root: domain.kind.root(agent)? }))
        })
        .filter(|way| seen.insert((way.domain.id, way.root.written.as_path())))
        .collect();
    if let Some(way) = ways.iter().find(|way| host.is_barred(&way.root.path, way.domain.kind.writes())) {
        let verb = if way.domain.kind.writes() { "change" } else { "read" };
        return Err(LawError::new(
            way.line(),
            format!(
                "the domain {} cannot {verb} the folder {:?}, since the stages have no privileges, even as root; \
             run Pawl as the folder's owner, or give this user access",
                way.domain.name, way.root.path,
            ),
        ));
    }
    if let Some(way) = ways.iter().find(|way| way.domain.kind.writes() && host.programs().starts_with(&way.root.path)) {
        let (domain, programs) = (&way.domain.name, host.programs());
        let message = format!(
            "the domain {domain} could change Pawl's own programs in {programs:?}; install them outside its folder"
        );
        return Err(LawError::new(way.line(), message));
    }
    no_way_around_a_closing(law, &ways)?;
    no_place_within_an_agents_power(law, &ways)
}

/// Whoever reaches a closing domain's files by another domain must be closed off just the same.
fn no_way_around_a_closing(law: &Sealed, ways: &[Way<'_>]) -> Result<(), LawError> {
    let mut closed_by = HashMap::<u64, BTreeSet<u64>>::default();
    for closing in law.closings.iter().filter(|closing| closing.until.is_none()) {
        closed_by.entry(closing.by).or_default().insert(closing.closes);
    }
    // A fixed root is guarded even if nobody is granted its domain.
    let fixed = law.domains.iter().filter_map(|domain| Some((domain, domain.kind.fixed_root()?)));
    let mut guarded = BTreeMap::<&Path, BTreeMap<u64, &Domain>>::new();
    for (domain, root) in fixed.chain(ways.iter().map(|way| (way.domain, way.root))) {
        for &closed in closed_by.get(&domain.id).into_iter().flatten() {
            guarded.entry(&root.path).or_default().entry(closed).or_insert(domain);
        }
    }
    for way in ways {
        let path = way.root.path.as_path();
        let above = path.ancestors().filter_map(|folder| guarded.get(folder));
        let below = guarded.range::<Path, _>((Bound::Excluded(path), Bound::Unbounded));
        let below = below.take_while(|(folder, _)| folder.starts_with(path)).map(|(_, guards)| guards);
        let closes = |id| closed_by.get(&way.domain.id).is_some_and(|closed| closed.contains(id));
        if let Some((&closed, guard)) = above.chain(below).flatten().find(|(closed, _)| !closes(*closed)) {
            let closed = law.domains.iter().find(|domain| domain.id == closed).map_or("", |domain| &domain.name);
            return Err(LawError::new(
                way.domain.lines.of("closes"),
                format!(
                    "the agent {} can reach the files of {} through {}, which does not close {closed}; \
                 add {closed:?} to its `closes`, or keep the two folders apart",
                    law.agent_name(way.agent.number),
                    guard.name,
                    way.domain.name,
                ),
            ));
        }
    }
    Ok(())
}

/// An agent that could move a link or a socket that the law relies on could redirect the law.
fn no_place_within_an_agents_power(law: &Sealed, ways: &[Way<'_>]) -> Result<(), LawError> {
    let mut writable = HashMap::default();
    for way in ways.iter().filter(|way| way.domain.kind.writes()) {
        writable.extend([(way.root.path.as_path(), way), (way.root.written.as_path(), way)]);
    }
    let linked = ways.iter().filter_map(|way| {
        let (writer, below) = way
            .root
            .written
            .ancestors()
            .skip(1)
            .find_map(|folder| Some((*writable.get(folder)?, way.root.written.strip_prefix(folder).ok()?)))?;

        (writer.root.path.join(below) != way.root.path).then_some((
            way.line(),
            &way.root.written,
            writer,
            "name the folder that the link leads to",
        ))
    });
    let sockets = law.domains.iter().filter_map(|domain| {
        let socket = domain.kind.socket()?;
        let writer = socket.ancestors().find_map(|folder| writable.get(folder))?;
        Some((
            domain.lines.of("forward"),
            socket,
            *writer,
            "keep the socket outside every folder that an agent can change",
        ))
    });
    match linked.chain(sockets).next() {
        Some((line, path, writer, fix)) => Err(LawError::new(
            line,
            format!(
                "the agent {} could make {path:?} lead elsewhere, through the domain {}; {fix}",
                law.agent_name(writer.agent.number),
                writer.domain.name,
            ),
        )),
        None => Ok(()),
    }
}
