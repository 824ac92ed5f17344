//! Following symbolic links one at a time.

use pawl_abi::bounds::LINKS_MAX;
use std::path::{Path, PathBuf};

/// `path`, and then what each link names in turn. The last need not exist.
pub fn chain(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let next = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(LINKS_MAX)
}
