//! The `[domain.NAME]` tables.

use super::table::{LawError, Table, suggestion};
use crate::kinds::{Kind, plugin};
use crate::{Closing, Domain, Host, Law, Sealed};
use foldhash::HashMap;
use pawl_abi::{DomainId, bounds::MAGNITUDE_MAX, wire::NO_DOMAIN};
use std::collections::BTreeMap;

/// Where each domain stands in the law, by name.
pub(super) struct Positions<'a>(HashMap<&'a str, usize>);

impl Positions<'_> {
    /// The positions of the domains that `key` lists, in order and once each.
    pub fn listed(&self, table: &Table<'_>, key: &str) -> Result<Vec<usize>, LawError> {
        let position = |(line, name): (usize, &str)| {
            self.0.get(name).copied().ok_or_else(|| {
                let fix = suggestion(name, self.0.keys().copied());
                let fix =
                    fix.unwrap_or_else(|| format!("; add a [domain.NAME] table for it, or take it out of `{key}`"));
                LawError::new(line, format!("there is no domain {name:?}{fix}"))
            })
        };
        let mut listed = table.texts(key)?.into_iter().map(position).collect::<Result<Vec<_>, _>>()?;
        listed.sort_unstable();
        listed.dedup();
        Ok(listed)
    }
}

/// Adds the domains and their closings to `law`.
pub(super) fn add<'a>(
    law: &mut Sealed,
    top: &Table<'_>,
    tables: &[(&'a str, Table<'_>)],
    previous: Option<&Law>,
    host: &dyn Host,
) -> Result<Positions<'a>, LawError> {
    let mut names_by_id = HashMap::default();
    for (name, table) in tables {
        let kind = Kind::parse(table, top, &["kind", "id", "capacity", "closes", "approval", "approval_above"], host)?;
        let id = id(name, table)?;
        if let Some(other) = names_by_id.insert(id, name) {
            return Err(
                table.error("id", format!("the domain {other} already has the id {}; give each its own", DomainId(id)))
            );
        }
        if let Some(old) = law.domain_ids.insert((*name).to_owned(), id).filter(|&old| old != id) {
            let message = format!(
                "spending and closings follow a domain's id, so it cannot change; write id = \"{}\"",
                DomainId(old)
            );
            return Err(table.error("id", message));
        }
        let capacity = table.number("capacity", 0..=MAGNITUDE_MAX)?;
        let approval_above = crate::oversight::approval_above(table)?;
        law.domains.push(Domain { name: (*name).to_owned(), id, capacity, approval_above, kind, lines: table.lines() });
    }

    let positions = Positions(tables.iter().map(|(name, _)| *name).zip(0..).collect());
    for (position, (_, table)) in tables.iter().enumerate() {
        plugin::link(law, position, positions.listed(table, "uses")?)?;
    }
    let mut until = BTreeMap::new();
    if let Some(previous) = previous {
        until.extend(previous.closings.iter().map(|old| ((old.by, old.closes), old.until.or(Some(previous.serial)))));
    }
    for ((_, table), by) in tables.iter().zip(&law.domains) {
        let closed = positions.listed(table, "closes")?.into_iter().filter_map(|position| law.domains.get(position));
        until.extend(closed.map(|closed| ((by.id, closed.id), None)));
    }
    plugin::inherit_closings(law, &mut until)?;
    law.closings = until.into_iter().map(|((by, closes), until)| Closing { by, closes, until }).collect();
    Ok(positions)
}

fn id(name: &str, table: &Table<'_>) -> Result<u64, LawError> {
    let malformed = || table.error("id", r#"`id` must be a string of up to 16 hex digits, not zero, such as "0x2a""#);
    let Some(text) = table.text("id").map_err(|_| malformed())? else {
        let [a, b, c, d, e, f, g, h, ..] = pawl_abi::digest(name.as_bytes());
        return Ok(u64::from_be_bytes([a, b, c, d, e, f, g, h]).max(NO_DOMAIN + 1));
    };
    text.parse().ok().map(|DomainId(id)| id).filter(|&id| id != NO_DOMAIN).ok_or_else(malformed)
}
