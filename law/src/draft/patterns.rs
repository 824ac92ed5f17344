//! A pattern's leading slash is its root, so one that is written as a path of the machine would cover nothing.

use super::LawError;
use crate::kinds::files::Cover;
use crate::{Host, Law, Root, Sealed};
use std::path::Path;

/// Refuses a new `hide` or `protect` pattern that starts with the path of a folder in which it applies. One that
/// `previous` has is left alone, since the verdict can depend on files that an agent has written since.
pub(super) fn check(law: &Sealed, previous: Option<&Law>, host: &dyn Host) -> Result<(), LawError> {
    for domain in &law.domains {
        let old = previous.and_then(|previous| previous.domain_named(&domain.name));
        // In a program's own folders a leading slash is the machine's, so there such a pattern is right.
        let fixed = domain.kind.fixed_root();
        let workspaces = law.agents.iter().filter(|_| fixed.is_none()).filter_map(|agent| agent.workspace.as_ref());
        for (key, cover) in [("hide", Cover::Hidden), ("protect", Cover::Protected)] {
            let old = old.map(|(_, old)| old.kind.own_patterns(cover)).unwrap_or_default();
            for pattern in domain.kind.own_patterns(cover).iter().filter(|pattern| !old.contains(pattern)) {
                if let Some(fault) = fault(pattern, fixed.into_iter().chain(workspaces.clone()), host) {
                    return Err(LawError::new(domain.lines.of(key), format!("{pattern:?} in `{key}` {fault}")));
                }
            }
        }
    }
    Ok(())
}

fn fault<'a>(pattern: &str, mut roots: impl Iterator<Item = &'a Root>, host: &dyn Host) -> Option<String> {
    let (sign, body) = pattern.strip_prefix('!').map_or(("", pattern), |body| ("!", body));
    let relative = body.strip_prefix('/')?;
    roots.find_map(|root| {
        let (top, rest) = [&root.written, &root.path].into_iter().find_map(|top| Some((top, after(relative, top)?)))?;
        // A root such as /app may hold an `app` of its own. Then what is there tells which is meant.
        let is_nested = host.is_folder(&root.path.join(top.strip_prefix("/").ok()?))
            && (host.exists(&root.path.join(relative)) || !host.exists(&root.path.join(rest)));
        let right = if rest.is_empty() { format!("{sign}*") } else { format!("{sign}/{rest}") };
        let mut letters = relative.chars();
        let nested = format!("{sign}/[{}]{}", letters.next()?, letters.as_str());
        (!is_nested).then(|| {
            format!(
                "would match nothing, since a leading slash stands for {top:?} itself; write {right:?} \
                 (or {nested:?}, if you do mean that path within it)"
            )
        })
    })
}

/// What follows the names of `folder` in `pattern`. A star may stand for any of them but the first.
fn after<'a>(pattern: &'a str, folder: &Path) -> Option<&'a str> {
    folder.iter().skip(1).enumerate().try_fold(pattern, |rest, (depth, name)| {
        let (first, rest) = rest.split_once('/').unwrap_or((rest, ""));
        (name == first || (depth > 0 && first == "*")).then_some(rest)
    })
}
