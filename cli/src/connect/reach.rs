//! A client runs what its configuration names, outside every jail. So no agent may be able to change either.

use crate::links;
use anyhow::{Context, Error, Result, bail};
use pawl_law::kinds::Kind;
use pawl_law::kinds::files::{Cover, Rules};
use pawl_law::{Law, Way};
use pawl_stage::resolved;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// Fails if an agent could change the file at `path`, or where that path leads. `elsewhere` is one way to mend that.
pub fn require_beyond(law: &Law, path: &Path, elsewhere: &str) -> Result<()> {
    for entry in entries(path).with_context(|| format!("cannot tell where {path:?} leads; give a plain path"))? {
        for way in law.ways().filter(|way| way.writes) {
            if let Ok(within) = entry.strip_prefix(&way.root.path)
                && can_change(law, &way, &entry)?
            {
                bail!(
                    "the agent {} could change {entry:?} through {}, and so have the client run anything, outside \
                     the jail. Either {elsewhere}, or add {:?} to `protect` in the agent's `files` domain and run \
                     `pawl seal`. Nothing was written",
                    law.agent_name(way.agent.number),
                    way.through(),
                    Path::new("/").join(within),
                );
            }
        }
    }
    Ok(())
}

/// The file, and every link on the way to it, each by the real path of its folder.
fn entries(path: &Path) -> Option<BTreeSet<PathBuf>> {
    let entry = |path: &Path| Some(resolved(path.parent()?).ok()?.join(path.file_name()?));
    let (mut found, mut paths) = (BTreeSet::new(), vec![path.to_owned()]);
    while let Some(path) = paths.pop() {
        for link in path.ancestors().filter(|step| step.is_symlink()).filter_map(entry) {
            if found.insert(link.clone()) {
                paths.extend(links::chain(&link).nth(1));
            }
        }
    }
    found.insert(entry(&links::chain(path).last()?)?);
    Some(found)
}

fn can_change(law: &Law, way: &Way<'_>, entry: &Path) -> Result<bool> {
    if let Some(Kind::Files(files)) = way.domain.map(|domain| &domain.kind) {
        let rules = files.rules().map_err(|why| Error::msg(why.clone()))?;
        return Ok(!rules.covers(Cover::Protected, entry.strip_prefix(&way.root.path)?, false));
    }
    let Some(view) = law.view_of(way) else { return Ok(false) };
    // The innermost folder decides.
    let mut folders = view.folders.iter().rev();
    let Some((folder, within)) = folders.find_map(|folder| Some((folder, entry.strip_prefix(&folder.root.path).ok()?)))
    else {
        return Ok(false);
    };
    Ok(folder.changes.iter().any(|change| within.starts_with(change))
        && !Rules::layered(&folder.layers).map_err(Error::msg)?.covers(Cover::Protected, within, false))
}
