//! A renewal may be unattended, so by itself it must not put a half-made edit in force.

use anyhow::{Context, Result, bail};
use pawl_audit::text::Escaped;
use pawl_law::{Law, Sealed, changes};
use pawl_stage::Home;

/// Fails if `law` differs from `previous` by more than the terms that it opens. A narrowing counts as well, since a
/// lower capacity or a new closing cannot be taken back.
pub fn require_no_other_change(home: &Home, previous: Option<&Law>, law: &Law) -> Result<()> {
    let path = home.law_source();
    let previous = previous.with_context(|| format!("{}:1: no law is sealed yet; run `pawl seal`", path.display()))?;
    let mut renewed = Sealed::clone(previous);
    for (old, new) in renewed.accounts.iter_mut().zip(&law.accounts).filter(|(old, new)| old.term != new.term) {
        old.clone_from(new);
    }
    let others = changes(Some(&Law::decode(renewed.encode()?)?), law);
    let Some(first) = others.iter().find(|change| change.widens).or(others.first()) else { return Ok(()) };
    let more = if others.len() > 1 { format!(", and {} more", others.len() - 1) } else { String::new() };
    bail!(
        "{}:{}: a renewal changes only its accounts, and this law changes more ({}{more}); run `pawl seal` first, or \
         add --seal to put it all in force",
        path.display(),
        first_edit(&previous.source, &law.source),
        Escaped(&first.text),
    )
}

/// The first line of `new` that is not as in `old`. One that states a budget counts only if no other has changed.
fn first_edit(old: &str, new: &str) -> usize {
    let past = |starts: &[&str]| {
        let counts = |line: &&str| !line.is_empty() && !starts.iter().any(|start| line.starts_with(start));
        let mut old = old.lines().map(str::trim).filter(counts);
        let edited = new.lines().map(str::trim).zip(1..).find(|(line, _)| counts(line) && old.next() != Some(*line));
        edited.map(|(_, number)| number).or_else(|| old.next().map(|_| new.lines().count()))
    };
    past(&["#", "capacity", "actions"]).or_else(|| past(&["#"])).unwrap_or(1)
}
