//! A client runs what its configuration names, outside every jail. So no agent may be able to change either.

use crate::links;
use anyhow::{Context, Error, Result, bail};
use pawl_law::Law;
use pawl_law::kinds::files::Cover;
use pawl_stage::resolved;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// Fails if an agent could change the file at `path`, or where that path leads. `elsewhere` is one way to mend that.
pub fn require_beyond(law: &Law, path: &Path, elsewhere: &str) -> Result<()> {
    for entry in entries(path).with_context(|| format!("cannot tell where {path:?} leads; give a plain path"))? {
        for way in law.ways().filter(|way| way.writes) {
            if let Ok(within) = entry.strip_prefix(&way.root.path)
                && law.opens(&way, Cover::Protected, &entry, false).map_err(Error::msg)?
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
