//! Checks on what agents can reach, across the whole law.

use super::table::LawError;
use crate::kinds::Kind;
use crate::kinds::files::Cover;
use crate::{Domain, Host, Sealed, Way};
use foldhash::{HashMap, HashSet};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::path::Path;

pub(super) fn check(law: &Sealed, host: &dyn Host) -> Result<(), LawError> {
    let mut seen = HashSet::default();
    let is_new = |way: &Way<'_>| {
        seen.insert((way.domain.map(|domain| domain.id), way.root.written.clone(), way.writes, law.user_of(way)))
    };
    let ways: Vec<_> = law.ways().filter(is_new).collect();
    if let Some(way) = ways.iter().find(|way| host.is_barred(&way.root.path, way.writes, law.user_of(way))) {
        let verb = if way.writes { "change" } else { "read" };
        let why = match law.user_of(way) {
            Some(uid) => format!("as uid {uid}, which it runs as; give that user access to it and to the folders above"),
            None => "since the stages have no privileges, even as root; run Pawl as the folder's owner, or give this user access".into(),
        };
        return Err(LawError::new(
            way.line,
            format!("{} cannot {verb} the folder {:?}, {why}", way.through(), way.root.path),
        ));
    }
    if let Some(way) = ways.iter().find(|way| way.writes && host.programs().starts_with(&way.root.path)) {
        let (through, programs) = (way.through(), host.programs());
        let message =
            format!("{through} could change Pawl's own programs in {programs:?}; install them outside its folder");
        return Err(LawError::new(way.line, message));
    }
    no_way_around_a_closing(law, &ways)?;
    no_place_within_an_agents_power(law, &ways, host)
}

/// Whoever reaches a closing domain's files by another domain must be closed off just the same.
fn no_way_around_a_closing(law: &Sealed, ways: &[Way<'_>]) -> Result<(), LawError> {
    let mut closed_by = HashMap::<u64, BTreeSet<u64>>::default();
    for closing in law.closings.iter().filter(|closing| closing.until.is_none()) {
        closed_by.entry(closing.by).or_default().insert(closing.closes);
    }
    // A domain's files are in the folders that it names, granted or not. If it names none, they are in the workspace.
    let named = law
        .domains
        .iter()
        .flat_map(|domain| domain.kind.own_roots().into_iter().map(move |(_, root, _)| (domain, root)));
    let workspaces =
        ways.iter().filter_map(|way| Some((way.domain.filter(|domain| domain.kind.own_roots().is_empty())?, way.root)));
    let mut guarded = BTreeMap::<&Path, BTreeMap<u64, &Domain>>::new();
    for (domain, root) in named.chain(workspaces) {
        for &closed in closed_by.get(&domain.id).into_iter().flatten() {
            guarded.entry(&root.path).or_default().entry(closed).or_insert(domain);
        }
    }
    for way in ways {
        let path = way.root.path.as_path();
        let above = path.ancestors().filter_map(|folder| guarded.get(folder));
        let below = guarded.range::<Path, _>((Bound::Excluded(path), Bound::Unbounded));
        let below = below.take_while(|(folder, _)| folder.starts_with(path)).map(|(_, guards)| guards);
        let closes =
            |id| way.domain.and_then(|domain| closed_by.get(&domain.id)).is_some_and(|closed| closed.contains(id));
        if let Some((&closed, guard)) = above.chain(below).flatten().find(|(closed, _)| !closes(*closed)) {
            let closed = law.domains.iter().find(|domain| domain.id == closed).map_or("", |domain| &domain.name);
            let (line, fix) = match way.domain {
                Some(domain) => (domain.lines.of("closes"), format!("add {closed:?} to its `closes`")),
                None => (way.line, "narrow `direct` and `run.read`".into()),
            };
            return Err(LawError::new(
                line,
                format!(
                    "the agent {} can reach the files of {} through {}, which does not close {closed}; \
                 {fix}, or keep the two folders apart",
                    law.agent_name(way.agent.number),
                    guard.name,
                    way.through(),
                ),
            ));
        }
    }
    Ok(())
}

/// What a `files` domain does only with an approval, its agent must not do unasked by another way: change the folder
/// or, if the domain only reads, read it. A way to a named part of the folder is the operator's exception.
pub(super) fn no_way_around_an_approval(law: &Sealed) -> Result<(), LawError> {
    let asks = |domain: &Domain| domain.approval_above.is_some() && matches!(domain.kind, Kind::Files(_));
    for agent in law.agents.iter().filter(|agent| law.reached(agent).any(asks)) {
        let ways: Vec<_> = law.ways_of(agent).collect();
        for (guard, guarded) in ways.iter().filter_map(|way| Some((way.domain.filter(|domain| asks(domain))?, way))) {
            // Prices differ between domains, so two thresholds cannot be compared.
            let is_laxer = |way: &&Way<'_>| match way.domain.and_then(|domain| domain.approval_above) {
                Some(above) => above > 0 && guard.approval_above == Some(0),
                None => true,
            };
            let (cover, verb, list) =
                if guarded.writes { (Cover::Protected, "change", "protect") } else { (Cover::Hidden, "read", "hide") };
            for way in ways.iter().filter(is_laxer) {
                let line = way.domain.map_or(agent.lines.of("direct"), |domain| domain.lines.of("write"));
                let folder = &guarded.root.path;
                if !law.opens(way, cover, folder, true).map_err(|why| LawError::new(line, why))? {
                    continue;
                }
                let fix = match (way.domain.map(|domain| &domain.kind), guarded.writes) {
                    (None, true) => r#"write direct = "read""#,
                    (None, false) => "narrow `direct` and `run.read`",
                    (Some(Kind::Files(_)), true) => "give that approval = true too, or take out its `write`",
                    (Some(_), true) => {
                        r#"give that approval = true too, or name what it writes, as in write = ["target"]"#
                    }
                    (Some(_), false) => "give that approval = true too, or keep the two folders apart",
                };
                let within = folder.strip_prefix(&way.root.path).ok().filter(|within| within.file_name().is_some());
                let or = within.map(|within| format!(", or add {:?} to `{list}`", Path::new("/").join(within)));
                return Err(LawError::new(
                    line,
                    format!(
                        "{} needs an approval, but the agent {} can {verb} {folder:?} without one through {}; {fix}{}",
                        guarded.through(),
                        law.agent_name(agent.number),
                        way.through(),
                        or.unwrap_or_default(),
                    ),
                ));
            }
        }
    }
    Ok(())
}

/// An agent that could move a link, a socket or a program that the law relies on could redirect the law.
fn no_place_within_an_agents_power(law: &Sealed, ways: &[Way<'_>], host: &dyn Host) -> Result<(), LawError> {
    let mut writable = HashMap::default();
    for way in ways.iter().filter(|way| way.writes) {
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
            way.line,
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
    // It runs outside any jail, so a script or a file of settings among its arguments counts as well.
    // It runs in `/`.
    let paths = |word: &String| {
        let starts = word.match_indices(['=', '@', ' ', ':']).map(|(at, _)| at + 1).chain([0]).chain(word.find('/'));
        Vec::from_iter(starts.filter_map(|at| word.get(at..)?.split(' ').next()).map(|path| Path::new("/").join(path)))
    };
    let named = law.approval.notify.iter().flat_map(paths);
    let named = named.filter_map(|path| host.resolve(&path).ok()).flat_map(|root| [root.written, root.path]);
    let named: Vec<_> = named.collect();
    let notifier = named.iter().filter_map(|path| {
        let writer = path.ancestors().find_map(|folder| writable.get(folder))?;
        Some((
            law.approval.line,
            path,
            *writer,
            "keep what `notify` names outside every folder that an agent can change",
        ))
    });
    match linked.chain(sockets).chain(notifier).next() {
        Some((line, path, writer, fix)) => Err(LawError::new(
            line,
            format!(
                "the agent {} could make {path:?} lead elsewhere, through {}; {fix}",
                law.agent_name(writer.agent.number),
                writer.through(),
            ),
        )),
        None => Ok(()),
    }
}
