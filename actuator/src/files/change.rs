//! `write` and `edit`.

use super::fault::{Fault, Result};
use super::folder::Kind;
use super::guard::Guard;
use super::resolve::LastLink;
use super::splice::{self, EDIT_BYTES_MAX};
use super::workspace::{self, FOLDER};
use super::{parents, replace};
use crate::effect::Performed;
use nix::errno::Errno;
use pawl_stage::drop_elsewhere;
use serde_json::json;
use std::io::Read;
use std::path::Path;

pub(super) fn write(guard: &Guard<'_>, path: &Path, bytes: &[u8]) -> Result<Performed> {
    let (place, _turn) = guard.changeable(path, LastLink::Follow, Kind::File)?;
    let original = match guard.open_file(&place) {
        Err(Fault::Os(Errno::ENOENT)) => None,
        other => Some(other?),
    };
    let (parent, name) = workspace::split(&place.path)?;
    parents::in_folder(guard.workspace, parent, |folder| replace::put(guard, folder, name, bytes, original.as_ref()))?;
    let created = original.map(drop_elsewhere).is_none();
    Ok(Performed::done(&json!({ "created": created, "size": bytes.len() })))
}

pub(super) fn edit(guard: &Guard<'_>, path: &Path, old: &str, new: &str, all: bool) -> Result<Performed> {
    let (place, _turn) = guard.changeable(path, LastLink::Follow, Kind::File)?;
    let original = guard.open_file(&place)?;
    let (file, metadata) = &original;
    let size = usize::try_from(metadata.len()).ok().filter(|&size| size <= EDIT_BYTES_MAX);
    let mut before = Vec::with_capacity(size.ok_or_else(splice::too_large)?);
    // Should the file grow meanwhile, `replace` notices.
    file.take(metadata.len()).read_to_end(&mut before)?;

    let (after, replacements) = splice::splice(&before, old, new, all)?;
    if after != before {
        let (parent, name) = workspace::split(&place.path)?;
        replace::put(guard, &workspace::open(guard.workspace, parent, FOLDER)?, name, &after, Some(&original))?;
        drop_elsewhere(original);
    }
    Ok(Performed::done(&json!({ "replacements": replacements, "size": after.len() })))
}
