//! Where paths lead.

use pawl_abi::bounds::LINKS_MAX;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// Each place that `link` leads to or through. There are none if it is no link.
pub(crate) fn steps(link: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::iter::successors(link_target(link), |link| link_target(link)).take(LINKS_MAX)
}

/// What `link` names, if it is a link. That may be another.
fn link_target(link: &Path) -> Option<PathBuf> {
    let target = link.parent()?.join(fs::read_link(link).ok()?);
    Some(resolved(target.parent()?).ok()?.join(target.file_name()?))
}

/// `path` with every link resolved, where its last parts may not exist yet.
pub fn resolved(path: &Path) -> io::Result<PathBuf> {
    match (fs::canonicalize(path), path.parent(), path.file_name()) {
        (Err(error), Some(parent), Some(name)) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => {
            Ok(resolved(parent)?.join(name))
        }
        (other, ..) => other,
    }
}
