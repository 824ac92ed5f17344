//! Whose a folder is. That decides whom its worker runs as, so nobody but root and that user may have a say in it.

use nix::unistd::User;
use pawl_abi::bounds::LINKS_MAX;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// The owner of the folder that `written` names, which is `resolved`. One that does not exist yet will be made by the
/// owner of what it lies in or, if that is root, for `spare`.
pub fn owner_of(written: &Path, resolved: &Path, spare: u32) -> Result<u32, String> {
    if let Some(link) = foreign_link(written, 0) {
        return Err(format!(
            "{link:?} is a link that another user than root can redirect; name the folder that it leads to"
        ));
    }
    let mut holders = resolved.ancestors().filter_map(|folder| Some((folder, fs::metadata(folder).ok()?.uid())));
    let owner = match holders.next() {
        Some((nearest, 0)) if nearest != resolved => spare,
        nearest => nearest.map_or(spare, |(_, owner)| owner),
    };
    if let Some((folder, other)) = holders.find(|(_, other)| ![0, owner].contains(other)) {
        return Err(format!(
            "it is uid {owner}'s, but uid {other} owns {folder:?} and could put another in its place; give both to one user"
        ));
    }
    match User::from_uid(owner.into()) {
        Ok(Some(_)) => Ok(owner),
        _ => Err(format!("its worker would run as its owner, and uid {owner} has no account; give it to a user")),
    }
}

/// The first link on the way of `path` that is not root's, or that lies in a folder that is not.
fn foreign_link(path: &Path, depth: usize) -> Option<std::path::PathBuf> {
    path.ancestors().find_map(|step| {
        let (target, folder) = (fs::read_link(step).ok()?, step.parent()?);
        let is_roots = [fs::symlink_metadata(step), fs::metadata(folder)]
            .iter()
            .all(|found| found.as_ref().is_ok_and(|found| found.uid() == 0));
        if is_roots && depth < LINKS_MAX {
            foreign_link(&folder.join(target), depth + 1)
        } else {
            Some(step.to_owned())
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_folder_is_the_spare_owners_only_in_one_of_roots() {
        let missing = Path::new("/usr/no such folder/a");
        assert_eq!(owner_of(missing, missing, 0), Ok(0));
        assert!(owner_of(missing, missing, u32::MAX - 7).unwrap_err().contains("has no account"));
    }
}
