//! What one domain, or `pawl run`, shows an agent. No I/O.

use super::leaks::literal;
use pawl_law::kinds::files::{Anchor, Cover, Layer, Rules, fold_case};
use std::path::{Path, PathBuf};

/// One folder in sight.
#[derive(Clone)]
pub struct Seen {
    pub folder: PathBuf,
    /// What may change in it, relative to it.
    pub changes: Vec<PathBuf>,
    pub layers: Vec<Layer>,
    /// Those, compiled.
    pub rules: Rules,
}

/// Each folder comes before any that it holds.
pub struct Sight(pub Vec<Seen>);

impl Sight {
    /// The innermost folder that holds `path`, which decides, and the way from there.
    pub fn locate<'a>(&self, path: &'a Path) -> Option<(&Seen, &'a Path)> {
        self.0.iter().rev().find_map(|seen| Some((seen, path.strip_prefix(&seen.folder).ok()?)))
    }

    /// `None` if `path` is not in sight at all.
    pub fn covers(&self, cover: Cover, path: &Path, is_folder: bool) -> Option<bool> {
        self.locate(path).map(|(seen, within)| seen.rules.covers(cover, within, is_folder))
    }

    /// Whether the agent can do to `path` what `cover` would prevent, though no `!` pattern says by name that it may.
    pub fn exposes(&self, cover: Cover, path: &Path, is_folder: bool) -> bool {
        let Some((seen, within)) = self.locate(path) else { return false };
        let may_change = seen.changes.iter().any(|change| within.starts_with(change) || change.starts_with(within));
        let is_lifted = |layer: &Layer| {
            let path = match &layer.anchor {
                Anchor::Above(way) => way.join(within),
                Anchor::Below(way) => fold_case(within).strip_prefix(way).unwrap_or(within).into(),
                Anchor::Here | Anchor::EachChild => within.into(),
            };
            let lift = format!("!{}", literal(&path));
            let patterns = if cover == Cover::Hidden { &layer.hide } else { &layer.protect };
            patterns.iter().any(|pattern| fold_case(pattern.as_ref()) == fold_case(lift.as_ref()))
        };
        (cover == Cover::Hidden || may_change)
            && !seen.rules.covers(cover, within, is_folder)
            && !seen.layers.iter().any(is_lifted)
    }

    /// The ids that end patterns of the form `!PATH@ID`, each of which lets the agent see one of git's old copies.
    pub fn shown_copies(&self) -> impl Iterator<Item = &str> {
        let patterns = self.0.iter().flat_map(|seen| &seen.layers).flat_map(|layer| &layer.hide);
        patterns.filter_map(|pattern| Some(pattern.strip_prefix('!')?.rsplit_once('@')?.1))
    }
}
