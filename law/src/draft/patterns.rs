//! A pattern's leading slash is its root, so one that is written as a path of the machine would cover nothing.

use super::LawError;
use crate::kinds::Kind;
use crate::kinds::files::{DEFAULT_HIDE, DEFAULT_PROTECT};
use crate::{Host, Root, Sealed};
use std::path::Path;

/// Refuses a `hide` or `protect` pattern that starts with the path of a folder in which it applies.
pub(super) fn check(law: &Sealed, host: &dyn Host) -> Result<(), LawError> {
    for domain in &law.domains {
        let (lists, in_workspace) = match (&domain.kind, domain.kind.program()) {
            (Kind::Files(files), _) => (
                [files.hide.get(DEFAULT_HIDE.len()..), files.protect.get(DEFAULT_PROTECT.len()..)],
                files.root.is_none(),
            ),
            (_, Some(program)) => ([Some(&program.hide[..]), Some(&program.protect[..])], true),
            (_, None) => continue,
        };
        let workspaces = law.agents.iter().filter(|_| in_workspace).filter_map(|agent| agent.workspace.as_ref());
        let own = domain.kind.own_roots();
        let roots = own.iter().map(|(_, root, _)| *root).chain(workspaces);
        for (key, patterns) in ["hide", "protect"].into_iter().zip(lists) {
            for pattern in patterns.unwrap_or_default() {
                if let Some(fault) = fault(pattern, roots.clone(), host) {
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
