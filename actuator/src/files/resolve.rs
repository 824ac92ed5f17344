//! Follows the links in a path, without ever looking outside the root.

use super::fault::{Fault, Result};
use super::workspace::{self, ITSELF, Workspace};
use nix::errno::Errno;
use nix::fcntl::{OFlag, readlinkat};
use pawl_abi::bounds::LINKS_MAX;
use pawl_law::kinds::files::{PATH_BYTES_MAX, PATH_DEPTH_MAX};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// What to do if the last name of a path is a link.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LastLink {
    Follow,
    Keep,
}

/// How a path resolved. Every path in it is relative to the root.
pub(super) struct Route {
    /// The links that were followed.
    pub links: Vec<PathBuf>,
    /// Where they led, whether or not anything is there.
    pub end: Result<PathBuf>,
}

pub(super) fn resolve(workspace: &Workspace, path: &Path, last: LastLink) -> Route {
    let mut links = Vec::new();
    let flags = if last == LastLink::Keep { ITSELF } else { OFlag::O_PATH };
    let end = match workspace::open(workspace, path, flags) {
        Err(Errno::ELOOP) => walk(workspace, path, last, &mut links),
        // Any other error came before a link was met, and will come again when the path is used.
        _ => Ok(path.to_owned()),
    };
    Route { links, end }
}

/// Works on absolute paths, so that a link may pass through the folders above the root and come back. Those are known
/// from the root's own path, which holds no link, so they are never opened.
fn walk(workspace: &Workspace, path: &Path, last: LastLink, links: &mut Vec<PathBuf>) -> Result<PathBuf> {
    let root = &workspace.root;
    let mut here = root.path.clone();
    let mut ahead: Vec<OsString> = names_reversed(path).collect();
    while let Some(name) = ahead.pop() {
        if name == ".." {
            here.pop();
            continue;
        }
        // The name "/" starts again from the top.
        here.push(name);
        let inside = match here.strip_prefix(&root.path) {
            Ok(inside) => inside,
            Err(_) if root.path.starts_with(&here) => continue,
            Err(_) => return Err(Fault::Withheld),
        };
        if inside.as_os_str().len() > PATH_BYTES_MAX || inside.iter().count() > PATH_DEPTH_MAX {
            return Err(Errno::ENAMETOOLONG.into());
        }
        if ahead.is_empty() && last == LastLink::Keep {
            break;
        }
        let Some(target) = link_target(workspace, inside)? else { continue };
        if links.len() == LINKS_MAX {
            return Err(Fault::failed("the path leads through too many links, or a loop of them"));
        }
        links.push(inside.to_owned());
        here.pop();
        let target = target.strip_prefix(&root.written).map_or_else(|_| target.clone(), |rest| root.path.join(rest));
        ahead.extend(names_reversed(&target));
    }
    here.strip_prefix(&root.path).map(Path::to_owned).map_err(|_| Fault::Withheld)
}

fn names_reversed(path: &Path) -> impl Iterator<Item = OsString> {
    path.iter().rev().filter(|name| *name != ".").map(OsString::from)
}

fn link_target(workspace: &Workspace, path: &Path) -> Result<Option<PathBuf>> {
    match workspace::open(workspace, path, ITSELF) {
        Ok(entry) if entry.metadata()?.is_symlink() => Ok(Some(readlinkat(&entry, "")?.into())),
        Ok(_) | Err(Errno::ENOENT | Errno::ENOTDIR | Errno::EACCES) => Ok(None),
        Err(errno) => Err(errno.into()),
    }
}
