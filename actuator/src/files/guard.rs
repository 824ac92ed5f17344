//! Applies the rules to what a path really names.

use super::aliases::Aliases;
use super::fault::{Fault, Result};
use super::folder::Kind;
use super::resolve::{LastLink, resolve};
use super::turns::Turn;
use super::workspace::{self, READING, Workspace};
use pawl_law::kinds::files::{Cover, Rules, fold_case};
use std::fs::{File, Metadata};
use std::path::{Path, PathBuf};
use std::time::Instant;

/// What one operation works under.
pub(super) struct Guard<'a> {
    pub workspace: &'a Workspace,
    pub rules: &'a Rules,
    pub deadline: Instant,
    /// If not the whole root, the only paths to which and beneath which a path may lead.
    pub within: Option<&'a [PathBuf]>,
}

/// A path with no link before its last name, which the rules allow.
pub(super) struct Place {
    pub path: PathBuf,
    /// What is there, or why nothing could be found.
    pub found: Result<Metadata>,
    pub aliases: Aliases,
}

impl Guard<'_> {
    pub fn check_deadline(&self) -> Result<()> {
        if Instant::now() < self.deadline { Ok(()) } else { Err(Fault::TimedOut) }
    }

    /// Where `path` leads, if that may be seen.
    pub fn visible(&self, path: &Path, last: LastLink) -> Result<Place> {
        self.judge(self.resolve(path, last, Cover::Hidden)?, Cover::Hidden, Kind::File)
    }

    /// Where `path` leads, if a `kind` may be made or changed there, and the turn to do so.
    pub fn changeable(&self, path: &Path, last: LastLink, kind: Kind) -> Result<(Place, Turn)> {
        let path = self.resolve(path, last, Cover::Protected)?;
        let turn = self.take_turn(&[&path])?;
        Ok((self.judge(path, Cover::Protected, kind)?, turn))
    }

    /// Follows the links in `path`, none of which may be covered or leave the root.
    pub fn resolve(&self, path: &Path, last: LastLink, cover: Cover) -> Result<PathBuf> {
        let route = resolve(self.workspace, path, last);
        if route.links.iter().any(|link| self.covers(cover, link, Kind::Symlink)) {
            return Err(Fault::Withheld);
        }
        match (route.end, self.within) {
            (Ok(end), Some(paths)) if !paths.iter().any(|path| end.starts_with(path)) => Err(Fault::Withheld),
            // Why it failed could tell of what lies elsewhere.
            (Err(_), Some(_)) => Err(Fault::Withheld),
            (end, _) => end,
        }
    }

    /// Judges a resolved path by what is there or, if nothing is, as the `kind` that is about to be.
    pub fn judge(&self, path: PathBuf, cover: Cover, kind: Kind) -> Result<Place> {
        let found = workspace::metadata(self.workspace, &path);
        let kind = found.as_ref().map_or(kind, Kind::of);
        if self.covers(cover, &path, kind) {
            return Err(Fault::Withheld);
        }
        let aliases = Aliases::above(self, &path, cover)?;
        if aliases.cover_path(self.rules, &path, kind) || found.as_ref().is_ok_and(|found| aliases.cover_file(found)) {
            return Err(Fault::Withheld);
        }
        Ok(Place { path, found, aliases })
    }

    fn covers(&self, cover: Cover, path: &Path, kind: Kind) -> bool {
        kind.satisfies(|is_folder| self.rules.covers(cover, path, is_folder))
    }

    /// Whether `cover` applies, under any name, to an entry of a folder that it does not apply to.
    pub fn covers_entry(&self, cover: Cover, aliases: &Aliases, path: &Path, kind: Kind) -> bool {
        kind.satisfies(|is_folder| self.rules.covers_entry(cover, path, is_folder))
            || aliases.cover_path(self.rules, path, kind)
    }

    /// Whether a `kind` may neither come nor go at `path`, in a folder that is not protected: it would be protected
    /// itself, or it would decide what is.
    pub fn bars(&self, aliases: &Aliases, path: &Path, kind: Kind) -> bool {
        let is_passed = || self.rules.passes_through(Cover::Protected, path) || aliases.pass_through(self.rules, path);
        self.covers_entry(Cover::Protected, aliases, path, kind)
            || aliases.pin(path)
            || (kind == Kind::Symlink && is_passed())
    }

    /// Opens the regular file at `place`. Nothing else is opened, since merely opening a FIFO or a device has effects.
    pub fn open_file(&self, place: &Place) -> Result<(File, Metadata)> {
        workspace::require_file(place.found.as_ref().map_err(Fault::clone)?)?;
        let file = workspace::open(self.workspace, &place.path, READING)?;
        let metadata = file.metadata()?;
        workspace::require_file(&metadata)?;
        if place.aliases.cover_file(&metadata) { Err(Fault::Withheld) } else { Ok((file, metadata)) }
    }

    /// Waits until no other change is at work on, above or beneath any of the resolved `paths`.
    ///
    /// The turn starts at the first folder that is missing, so that a failed change can remove what it made.
    pub fn take_turn(&self, paths: &[&Path]) -> Result<Turn> {
        let claim = |path: &&Path| {
            let is_missing = |above: &&Path| workspace::open(self.workspace, above, workspace::ITSELF).is_err();
            let top = path.ancestors().skip(1).take_while(is_missing).last().unwrap_or(path);
            fold_case(&self.workspace.root.path.join(top)).into_owned()
        };
        Turn::take(paths.iter().map(claim).collect(), self.deadline)
    }
}
