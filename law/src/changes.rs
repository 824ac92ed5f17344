//! What an amendment changes, for the operator to read.

use crate::kinds::command::new_shells;
use crate::{Agent, Direct, Domain, Identity, JailSettings, Law, Root, oversight};
use std::collections::BTreeSet;
use std::fmt::Display;

/// One difference between two laws.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Change {
    /// Whether it may let an agent do something that it could not do before.
    pub widens: bool,
    /// What changed.
    pub text: String,
}

impl Change {
    pub(crate) fn widening(text: String) -> Self {
        Self { widens: true, text }
    }

    pub(crate) fn narrowing(text: String) -> Self {
        Self { widens: false, text }
    }

    /// The same, after words that say where it is.
    pub(crate) fn after(self, words: &str) -> Self {
        Self { text: format!("{words} {}", self.text), ..self }
    }

    /// The change of a setting, if it did change.
    pub(crate) fn of<T: PartialEq + Display>(key: &str, old: T, new: T, widens: bool) -> Option<Self> {
        (old != new).then(|| Self { widens, text: format!("{key} was {old}, is now {new}") })
    }

    /// The change of an upper limit.
    pub(crate) fn of_limit<T: Into<Option<u64>>>(key: &str, old: T, new: T) -> Option<Self> {
        let (old, new) = (old.into(), new.into());
        let show = |limit: Option<u64>| limit.map_or("unlimited".into(), |limit| limit.to_string());
        Self::of(key, show(old), show(new), new.unwrap_or(u64::MAX) > old.unwrap_or(u64::MAX))
    }

    /// The change of a folder. Any other folder holds other files, so it widens.
    pub(crate) fn of_root(key: &str, old: Option<&Root>, new: Option<&Root>) -> Option<Self> {
        let show = |root: Option<&Root>| {
            root.map_or("not set".into(), |root| {
                format!("{:?}{}", root.path, root.owner.map(|uid| format!(" of uid {uid}")).unwrap_or_default())
            })
        };
        Self::of(key, show(old), show(new), true)
    }

    /// The members that a set gained and lost, with the words for each and whether gaining widens.
    pub(crate) fn of_sets<T: Ord + Display>(
        old: &BTreeSet<T>,
        new: &BTreeSet<T>,
        [gained, lost]: [&str; 2],
        gain_widens: bool,
    ) -> Vec<Self> {
        let gains = new.difference(old).map(|name| Self { widens: gain_widens, text: format!("{gained} {name}") });
        gains
            .chain(old.difference(new).map(|name| Self { widens: !gain_widens, text: format!("{lost} {name}") }))
            .collect()
    }
}

/// Everything that `new` changes. With no `old`, that is every agent and grant.
pub fn changes(old: Option<&Law>, new: &Law) -> Vec<Change> {
    changes_with_users(old, new, |_| None)
}

/// The same, with the name that `user_name` has for each uid.
pub fn changes_with_users(old: Option<&Law>, new: &Law, user_name: fn(u32) -> Option<String>) -> Vec<Change> {
    let mut all = new.listen.changes_from(&old.map(|old| old.listen.clone()).unwrap_or_default());
    let resolver =
        |law: Option<&Law>| law.and_then(|law| law.resolver).map_or("the system's".into(), |at| at.to_string());
    all.extend(Change::of("resolver", resolver(old), resolver(Some(new)), true));
    all.extend(oversight::changes(old.map(|old| &**old), new));
    let mut add = |table: &str, name: &str, changes: Vec<Change>| {
        all.extend(changes.into_iter().map(|change| change.after(&format!("{table} {name}:"))));
    };
    for agent in &new.agents {
        add("agent", new.agent_name(agent.number), agent_changes(old, new, agent, user_name));
    }
    // In a first law, the agents' grants name every other domain.
    for domain in new.domains.iter().filter(|domain| old.is_none() && !is_in_use(new, domain)) {
        add("domain", &domain.name, vec![addition(new, domain)]);
    }
    let news = [new.new_pins(old), new.new_packages(old), new_shells(new, old)].concat();
    let Some(old) = old else { return [all, news].concat() };
    for agent in old.agents.iter().filter(|agent| new.agent(agent.number).is_none()) {
        add("agent", old.agent_name(agent.number), vec![Change::narrowing("removed; its account is kept".into())]);
    }
    for domain in &new.domains {
        add("domain", &domain.name, domain_changes(old, new, domain));
    }
    for domain in old.domains.iter().filter(|domain| new.domain(domain.id).is_none()) {
        add("domain", &domain.name, vec![Change::narrowing("removed".into())]);
    }
    [all, news].concat()
}

fn agent_changes(old_law: Option<&Law>, law: &Law, agent: &Agent, user_name: fn(u32) -> Option<String>) -> Vec<Change> {
    let Some(account) = law.account(agent.number) else { return Vec::new() };
    let actions = account.actions.map(|actions| format!(" and {actions} actions")).unwrap_or_default();
    let opens = format!("term {} opens with {} units{actions}", account.term, account.capacity);
    let mut changes = Vec::new();
    match old_law.and_then(|old_law| old_law.account(agent.number)) {
        Some(old) if old.term == account.term => {
            changes.extend(Change::of_limit("capacity", old.capacity, account.capacity));
            changes.extend(Change::of_limit("actions", old.actions, account.actions));
        }
        Some(old) if old.reopened != account.reopened => {
            changes.push(Change::widening(format!("{opens}, and no closings")))
        }
        _ => changes.push(Change::widening(opens)),
    }
    let known_by = match agent.identity {
        Identity::Uid(uid) => match user_name(uid) {
            Some(user) => format!("known by the user {user} (uid {uid})"),
            None => format!("known by uid {uid}"),
        },
        Identity::Token(_) => "known by a new token".into(),
        Identity::Certificate(sha256) => format!("known by the certificate {}", hex::encode(sha256)),
    };
    let old = old_law.and_then(|old_law| Some((old_law, old_law.agent(agent.number)?)));
    if old.is_none_or(|(_, old)| old.identity != agent.identity) {
        changes.insert(0, Change::widening(known_by));
    }
    match (old, &agent.workspace) {
        (Some((_, old)), workspace) => {
            changes.extend(Change::of_root("workspace", old.workspace.as_ref(), workspace.as_ref()))
        }
        (None, Some(workspace)) => changes.push(Change::widening(format!("works in {:?}", workspace.path))),
        (None, None) => {}
    }
    let (old_direct, old_run) =
        old.map_or((Direct::None, JailSettings::default()), |(_, old)| (old.direct, old.run.clone()));
    changes.extend(Change::of("direct", old_direct, agent.direct, agent.direct > old_direct));
    changes.extend(agent.run.changes_from(&old_run).into_iter().map(|change| change.after("in `pawl run`,")));
    changes.extend(agent.brakes.changes_from(&old.map(|(_, old)| old.brakes).unwrap_or_default()));
    let granted = grants(law, agent);
    let Some((old_law, old)) = old else {
        // A new agent takes one line, so that a fleet can be read.
        let granted = if granted.is_empty() { "nothing".into() } else { Vec::from_iter(granted).join(", ") };
        let parts: String = changes.iter().map(|change| format!("{}; ", change.text)).collect();
        return vec![Change::widening(format!("{parts}granted {granted}"))];
    };
    changes.extend(Change::of_sets(&grants(old_law, old), &granted, ["granted", "no longer granted"], true));
    changes
}

/// Whether an agent is granted `domain`, or a plugin uses it.
fn is_in_use(law: &Law, domain: &Domain) -> bool {
    let is_granted = |(position, _)| law.agents.iter().any(|agent| law.is_granted(agent.number, position));
    law.domain(domain.id).is_some_and(is_granted)
        || law.domains.iter().flat_map(|user| law.used_by(user)).any(|used| used.id == domain.id)
}

fn addition(law: &Law, domain: &Domain) -> Change {
    let hint = if is_in_use(law, domain) { "" } else { ", and granted to no agent; list it in an agent's `domains`" };
    Change::narrowing(format!("added, of kind {}{hint}", domain.kind.name()))
}

fn grants<'a>(law: &'a Law, agent: &'a Agent) -> BTreeSet<&'a str> {
    law.grants(agent).map(|domain| domain.name.as_str()).collect()
}

fn domain_changes(old_law: &Law, law: &Law, domain: &Domain) -> Vec<Change> {
    let Some((_, old)) = old_law.domain(domain.id) else {
        return vec![addition(law, domain)];
    };
    let closed = |of: &Law| {
        // Closings are sorted by the domain that closes.
        let from = of.closings.partition_point(|closing| closing.by < domain.id);
        let own = of.closings.iter().skip(from).take_while(|closing| closing.by == domain.id);
        own.filter(|closing| closing.until.is_none()).filter_map(|closing| law.domain_name(closing.closes)).collect()
    };
    let mut changes = domain.kind.changes_from(&old.kind);
    changes.extend(Change::of("its name", &old.name, &domain.name, false));
    changes.extend(Change::of_limit("capacity", old.capacity, domain.capacity));
    changes.extend(oversight::approval_change(old.approval_above, domain.approval_above));
    changes.extend(Change::of_sets(&closed(old_law), &closed(law), ["closes", "no longer closes"], false));
    changes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    const SOURCE: &str = "workspace_root = '/srv'\n[agent.a]\nuid = 5\ncapacity = 9\ndomains = ['f']\n\
        [domain.f]\nkind = 'files'\nwrite = false\ncost = 2\ncost_per_kib = 4\ncloses = ['p']\nhide = ['x']\nprotect = ['y']\n\
        [domain.p]\nkind = 'frame'\nmax_magnitude = 7\ncapacity = 8\n";

    #[test]
    fn a_new_agent_takes_one_line_and_a_domain_that_nobody_has_is_pointed_out() {
        let first = testing::law(SOURCE);
        let texts = |all: Vec<Change>| Vec::from_iter(all.into_iter().map(|change| change.text));
        let hint = "added, of kind frame, and granted to no agent; list it in an agent's `domains`";
        let listed = texts(changes_with_users(None, &first, |_| Some("bot".into())));
        let line = r#"agent a: known by the user bot (uid 5); term 1 opens with 9 units; works in "/srv/a"; granted f"#;
        assert!(listed.ends_with(&[line.to_owned(), format!("domain p: {hint}")]), "{listed:?}");

        let more = format!("{SOURCE}[domain.q]\nkind = 'frame'\n");
        let added = |source: &str| texts(changes(Some(&first), &testing::amend(&first, source, &[]).unwrap()));
        assert_eq!(added(&more), [format!("domain q: {hint}")]);
        assert_eq!(
            added(&more.replace("['f']", "['f', 'q']")),
            ["agent a: granted q", "domain q: added, of kind frame"]
        );
    }

    #[test]
    fn each_change_is_listed_and_each_widening_is_marked() {
        let old = testing::law(SOURCE);
        assert_eq!(changes(Some(&old), &old), []);
        for (from, to, widens, text) in [
            ("['f']", "['f', 'p']", true, "agent a: granted p"),
            ("['f']", "[]", false, "agent a: no longer granted f"),
            ("uid = 5", "uid = 6", true, "agent a: known by uid 6"),
            ("'/srv'", "'/opt'", true, r#"agent a: workspace was "/srv/a", is now "/opt/a""#),
            ("capacity = 9", "capacity = 3", false, "agent a: capacity was 9, is now 3"),
            ("write = false", "write = true", true, "domain f: write was false, is now true"),
            ("write = false", "root = '/data'", true, r#"domain f: root was not set, is now "/data""#),
            ("cost = 2", "cost = 1", true, "domain f: cost was 2, is now 1"),
            ("cost = 2", "cost = 3", false, "domain f: cost was 2, is now 3"),
            ("cost_per_kib = 4", "", true, "domain f: cost_per_kib was 4, is now 0"),
            ("closes = ['p']", "", true, "domain f: no longer closes p"),
            ("['x']", "[]", true, r#"domain f: hide drops "x""#),
            ("['x']", "['x', 'z']", false, r#"domain f: hide adds "z""#),
            ("['y']", "['y', '!.git']", true, r#"domain f: protect adds "!.git""#),
            ("max_magnitude = 7", "", true, "domain p: max_magnitude was 7, is now unlimited"),
            ("capacity = 8", "capacity = 80", true, "domain p: capacity was 8, is now 80"),
            (
                "capacity = 8",
                "capacity = 8\nforward = '/run/s'",
                true,
                r#"domain p: forward was none, is now "/run/s""#,
            ),
        ] {
            let new = testing::amend(&old, &SOURCE.replace(from, to), &[]).unwrap();
            assert_eq!(changes(Some(&old), &new), [Change { widens, text: text.into() }]);
        }
    }
}
