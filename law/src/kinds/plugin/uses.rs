//! The domains that a plugin uses. Nothing that the law says of them may be lost on the way through the plugin.

use super::domain::Reach;
use super::{Capability, Manifest};
use crate::kinds::Kind;
use crate::kinds::https::Cost;
use crate::{Agent, Domain, LawError, Sealed};
use std::collections::BTreeMap;

/// By the ids of the domain that closes and of the one that it closes: the last law that said so, if this one does not.
type Closings = BTreeMap<(u64, u64), Option<u32>>;

impl Sealed {
    /// The domains in which the host calls of `domain` are performed.
    pub(crate) fn used_by<'a>(&'a self, domain: &'a Domain) -> impl Iterator<Item = &'a Domain> {
        domain.plugin().into_iter().flat_map(|plugin| &plugin.uses).filter_map(|&at| self.domains.get(at))
    }

    /// The domains in which effects happen for `agent`: its grants, and those that they use. One may come twice.
    pub fn reached<'a>(&'a self, agent: &'a Agent) -> impl Iterator<Item = &'a Domain> {
        self.grants(agent).flat_map(|domain| [domain].into_iter().chain(self.used_by(domain)))
    }
}

/// Has the `plugin` domain at `position` use the domains at `uses`.
pub(crate) fn link(law: &mut Sealed, position: usize, uses: Vec<usize>) -> Result<(), LawError> {
    let Some((domain, plugin)) = law.domains.get(position).and_then(|domain| Some((domain, domain.plugin()?))) else {
        return Ok(());
    };
    let (manifest, mut reach, mut served) = (&plugin.pin.manifest, Reach::default(), BTreeMap::new());
    for used in uses.iter().filter_map(|&at| law.domains.get(at)) {
        let error =
            |why| LawError::new(domain.lines.of("uses"), format!("{} cannot use {}: {why}", domain.name, used.name));
        let place = check(manifest, used).map_err(error)?;
        if let Some(other) = served.insert(place, &used.name) {
            return Err(error(format!("it already uses {other} for {}; keep one", place.unwrap_or("its files"))));
        }
        reach.domains.insert(used.name.clone());
        reach.workspace |= used.kind.uses_workspace();
        reach.sends |= place.is_some();
        reach.changes |= match used.https() {
            Some(https) => !https.is_read_only(),
            None => used.kind.writes() && manifest.paths(true).next().is_some(),
        };
    }
    if let Some(Kind::Plugin(plugin)) = law.domains.get_mut(position).map(|domain| &mut domain.kind) {
        (plugin.uses, plugin.reach) = (uses.into_iter().collect(), reach);
    }
    Ok(())
}

/// The host that `used` serves, or none for files.
fn check<'a>(manifest: &Manifest, used: &'a Domain) -> Result<Option<&'a str>, String> {
    let bypassed = |what| format!("a host call would pass its {what}; give the plugin a domain without one to use");
    let undeclared = |what| format!("the plugin declares no {what}; take it out of `uses`");
    match &used.kind {
        _ if used.approval_above.is_some() => Err(bypassed("approval")),
        _ if used.capacity.is_some() => Err(bypassed("capacity")),
        Kind::Files(_) if manifest.paths(false).chain(manifest.paths(true)).next().is_some() => Ok(None),
        Kind::Files(_) => Err(undeclared("path".into())),
        Kind::Https(https) if https.tunnel => Err("it is a tunnel; use a domain that takes requests".into()),
        Kind::Https(https) if matches!(https.cost, Cost::Field { .. }) => Err(bypassed("cost from a field")),
        Kind::Https(https) => {
            let host = &https.origin.host;
            if !manifest.capabilities.iter().any(|own| own.host() == Some(host)) {
                return Err(undeclared(format!("host {host}")));
            }
            let secret = |name: &str| Capability::Secret { name: name.into(), host: host.clone() };
            match https.route().secrets().find(|name| !manifest.capabilities.contains(&secret(name))) {
                Some(name) => Err(format!(
                    "it sends the secret {name}, which the plugin does not declare for {host}; \
                     use a domain that sends only those in `pawl plugin list`"
                )),
                None => Ok(Some(host)),
            }
        }
        _ => Err("a plugin can use only `files` and `https` domains; take it out of `uses`".into()),
    }
}

/// Adds to `closings` that a plugin closes whatever the domains that it uses close, and is closed with any of them.
pub(crate) fn inherit_closings(law: &Sealed, closings: &mut Closings) -> Result<(), LawError> {
    let mut users = BTreeMap::<u64, Vec<u64>>::new();
    for (domain, _) in law.plugins() {
        check_closings(law, domain, closings)?;
        law.used_by(domain).for_each(|used| users.entry(used.id).or_default().push(domain.id));
    }
    let users_of = |id| users.get(&id).into_iter().flatten().copied();
    for ((by, closes), until) in closings.clone() {
        // What only an earlier law said binds those who acted then, which a later use of a plugin does not change.
        for by in users_of(by).filter(|_| until.is_none()).chain([by]) {
            for closes in users_of(closes).chain([closes]) {
                let kept = closings.entry((by, closes)).or_insert(until);
                *kept = kept.zip(until).map(|(kept, until)| kept.max(until));
            }
        }
    }
    Ok(())
}

fn check_closings(law: &Sealed, domain: &Domain, closings: &Closings) -> Result<(), LawError> {
    let closes = |by: &Domain, closed: &Domain| closings.get(&(by.id, closed.id)) == Some(&None);
    for by in law.used_by(domain).chain([domain]) {
        if let Some(closed) = law.used_by(domain).find(|used| closes(by, used)) {
            let (plugin, by, closed) = (&domain.name, &by.name, &closed.name);
            let why = format!("{by} closes {closed}, and one call of {plugin} could use both");
            return Err(LawError::new(domain.lines.of("uses"), format!("{why}; take {closed:?} out of `uses`")));
        }
    }
    // The check on other ways to a closing domain's files goes by the `files` domain.
    for files in law.used_by(domain).filter(|used| matches!(used.kind, Kind::Files(_))) {
        if let Some(closed) = law.domains.iter().find(|closed| closes(domain, closed) && !closes(files, closed)) {
            let (plugin, files, closed) = (&domain.name, &files.name, &closed.name);
            let why = format!("the files of {plugin} are those of {files}, which does not close {closed}");
            let fix = format!("add {closed:?} to the `closes` of [domain.{files}], and {plugin} closes it too");
            return Err(LawError::new(domain.lines.of("closes"), format!("{why}; {fix}")));
        }
    }
    Ok(())
}
