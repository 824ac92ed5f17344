//! A git repository that anyone may have made. Nothing that its configuration names is ever run.

mod history;
mod settings;

pub use settings::Obeyed;

use crate::links;
use anyhow::{Context, Result, ensure};
use pawl_audit::text::Escaped;
use pawl_stage::resolved;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, thread};

/// How the modes of plain files start in the index and in a tree. Those of links and submodules do not.
const PLAIN_FILE: &[u8] = b"100";

/// How many paths go on one command line.
const BATCH_PATHS: usize = 256;

pub struct Repository {
    /// The top of its working tree.
    pub top: PathBuf,
    /// Where its index is.
    pub own_folder: PathBuf,
    /// Where its objects are. For a linked worktree, that is in another repository.
    pub common_folder: PathBuf,
}

impl Repository {
    /// The repository whose top is `top`, be its `.git` a folder, a link or a file.
    pub fn at(top: &Path) -> Option<Self> {
        let entry = top.join(".git");
        let own_folder = named_in(&entry, "gitdir: ").unwrap_or(entry).canonicalize().ok()?;
        let common_folder = named_in(&own_folder.join("commondir"), "");
        let common_folder = common_folder.as_ref().unwrap_or(&own_folder).canonicalize().ok()?;
        let is_whole = own_folder.join("HEAD").symlink_metadata().is_ok() && common_folder.join("objects").is_dir();
        is_whole.then(|| Self { top: top.to_owned(), own_folder, common_folder })
    }

    /// Whether git's folders are in the working tree, or else name it as theirs. A `.git` file can name any folder.
    pub fn owns_its_folders(&self) -> bool {
        let is_top = |folder: &Path| folder.canonicalize().is_ok_and(|real| real == self.top);
        if self.own_folder.starts_with(&self.top) && self.common_folder.starts_with(&self.top) {
            true
        } else if self.own_folder == self.common_folder {
            // A submodule.
            let named = self.git(&["config", "--get", "core.worktree"]);
            named.is_ok_and(|named| is_top(&self.own_folder.join(OsStr::from_bytes(named.trim_ascii_end()))))
        } else {
            // A linked worktree.
            self.own_folder.parent() == Some(&self.common_folder.join("worktrees"))
                && named_in(&self.own_folder.join("gitdir"), "").is_some_and(|entry| entry.parent().is_some_and(is_top))
        }
    }

    /// The plain files in its index or in its last commit, relative to its top, with the ids of their contents there.
    pub fn tracked_files(&self) -> Result<BTreeMap<OsString, Vec<String>>> {
        // Each with the place of the id among the words before a path.
        let mut listings = Vec::new();
        if self.own_folder.join("index").is_file() {
            listings.push((self.git(&["ls-files", "--stage", "-z"])?, 1));
        }
        if self.git(&["rev-parse", "--verify", "--quiet", "HEAD"]).is_ok() {
            listings.push((self.git(&["ls-tree", "-r", "-z", "--full-tree", "HEAD"])?, 2));
        }
        let mut files = BTreeMap::<_, Vec<_>>::new();
        for (listing, place) in listings {
            for entry in listing.split(|&byte| byte == 0).filter(|entry| entry.starts_with(PLAIN_FILE)) {
                if let [words, path] = Vec::from_iter(entry.splitn(2, |&byte| byte == b'\t'))[..] {
                    let id = String::from_utf8_lossy(words).split(' ').nth(place).map(str::to_owned);
                    files.entry(OsStr::from_bytes(path).into()).or_default().extend(id);
                }
            }
        }
        Ok(files)
    }

    /// Those of `files` whose content it holds as an object, each with that one's id.
    pub fn copies_of<'a>(&self, files: &[&'a Path]) -> Result<Vec<(&'a Path, String)>> {
        let mut copies = Vec::new();
        for batch in files.chunks(BATCH_PATHS) {
            let hash = ["hash-object", "--no-filters", "--"].map(Path::new);
            let ids = self.git_with(&[&hash, batch].concat(), &[])?;
            let answers = String::from_utf8(self.git_with(&["cat-file", "--batch-check=%(objectname)"], &ids)?)?;
            let found = batch.iter().zip(answers.lines()).filter(|(_, answer)| !answer.ends_with(" missing"));
            copies.extend(found.map(|(file, id)| (*file, id.to_owned())));
        }
        Ok(copies)
    }

    /// What git prints.
    fn git(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        self.git_with(arguments, &[])
    }

    fn git_with(&self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>> {
        let mut git = Command::new("git");
        git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).current_dir("/");
        // Trees are read from objects, which a partial clone would run a program to fetch.
        git.envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", ""), ("GIT_CONFIG_NOSYSTEM", "1")]);
        // A replaced commit can still be read.
        git.env("GIT_NO_REPLACE_OBJECTS", "1");
        // Named outright, a repository may belong to another user.
        git.arg("--git-dir").arg(&self.own_folder).arg("--work-tree").arg(&self.top);
        git.args(["--no-pager", "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"]).args(arguments);
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = git.spawn().context("cannot run git")?;
        let pipe = child.stdin.take();
        let output = thread::scope(|scope| {
            // If git stops reading, its status says why.
            scope.spawn(move || pipe.map(|mut pipe| pipe.write_all(input)));
            child.wait_with_output()
        })?;
        ensure!(output.status.success(), "git said: {}", Escaped(String::from_utf8_lossy(&output.stderr).trim()));
        Ok(output.stdout)
    }
}

/// Where `path` leads, whether or not anything is there yet.
pub fn end(path: &Path) -> PathBuf {
    let last = links::chain(path).last().unwrap_or_else(|| path.to_owned());
    resolved(&last).unwrap_or(last)
}

/// The path that follows `prefix` in `file`, from that file's folder.
fn named_in(file: &Path, prefix: &str) -> Option<PathBuf> {
    let content = file.is_file().then(|| fs::read(file).ok())??;
    Some(file.parent()?.join(OsStr::from_bytes(content.strip_prefix(prefix.as_bytes())?.trim_ascii_end())))
}
