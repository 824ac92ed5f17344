//! The files that a repository's settings make git run or obey. They are read here, since git may be missing, and
//! would pass over an include whose condition holds only later.

use super::{Repository, end};

use crate::places::variable;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Settings that hold a command, as `section.name`. Where the name is left out, it may be any.
#[rustfmt::skip]
const COMMANDS: &[&str] = &[
    "core.fsmonitor", "core.editor", "core.pager", "core.sshcommand", "core.askpass", "core.gitproxy",
    "sequence.editor", "credential.helper", "gpg.program", "hook.command", "pager.", "interactive.difffilter",
    "filter.clean", "filter.smudge", "filter.process", "diff.external", "diff.command", "diff.textconv", "merge.driver",
];
#[rustfmt::skip]
const HOOKS: &[&str] = &[
    "applypatch-msg", "pre-applypatch", "post-applypatch", "pre-commit", "pre-merge-commit", "prepare-commit-msg",
    "commit-msg", "post-commit", "pre-rebase", "post-checkout", "post-merge", "pre-push", "pre-receive", "update",
    "proc-receive", "post-receive", "post-update", "reference-transaction", "push-to-checkout", "pre-auto-gc",
    "post-rewrite", "sendemail-validate", "post-index-change",
];

/// A file or folder that a setting names. It need not exist.
pub struct Obeyed {
    pub path: PathBuf,
    /// As `section.name`, in lower case.
    pub key: String,
    /// Where the setting is.
    pub file: PathBuf,
    pub line: usize,
}

impl Obeyed {
    pub fn is_include(&self) -> bool {
        ["include.path", "includeif.path"].contains(&&*self.key)
    }
}

impl Repository {
    /// By its own settings, the user's and the machine's, whichever of them wins.
    pub fn obeyed(&self) -> Vec<Obeyed> {
        let home = std::env::home_dir();
        let in_home = |name: &str| home.as_ref().map(|home| home.join(name));
        let shared = variable("XDG_CONFIG_HOME").or(in_home(".config")).map(|folder| folder.join("git/config"));
        let own = [self.common_folder.join("config"), self.own_folder.join("config.worktree"), "/etc/gitconfig".into()];
        let users = [in_home(".gitconfig"), shared, variable("GIT_CONFIG_GLOBAL")].into_iter().flatten();
        let (mut files, mut read, mut obeyed) = (Vec::from_iter(users.chain(own)), Vec::new(), Vec::new());
        let from = |folder: &Path, value: &[u8]| match (value.strip_prefix(b"~/"), &home) {
            (Some(rest), Some(home)) => home.join(OsStr::from_bytes(rest)),
            _ => folder.join(OsStr::from_bytes(value)),
        };
        while let Some(file) = files.pop() {
            let has_content = file.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
            let Some(real) = file.canonicalize().ok().filter(|real| has_content && !read.contains(real)) else {
                continue;
            };
            read.push(real);
            for (line, key, value) in parse(&fs::read(&file).unwrap_or_default()) {
                let is_command = |own: &&str| key == *own || (own.ends_with('.') && key.starts_with(own));
                let paths = match &*key {
                    _ if value.is_empty() => continue,
                    "include.path" | "includeif.path" => {
                        files.push(from(&file.with_file_name(""), &value));
                        Vec::from_iter(files.last().cloned())
                    }
                    "core.hookspath" => match from(&self.top, &value) {
                        folder if end(&folder) == self.top => HOOKS.iter().map(|hook| self.top.join(hook)).collect(),
                        folder => vec![folder],
                    },
                    _ if COMMANDS.iter().any(is_command) => {
                        let words = shlex::bytes::split(value.strip_prefix(b"!").unwrap_or(&value)).unwrap_or_default();
                        let is_named = |(word, path): &(&Vec<u8>, PathBuf)| word.starts_with(b"./") || path.is_file();
                        let paths = words.iter().chain([&value]).map(|word| (word, from(&self.top, word)));
                        let paths = paths.filter(|(word, path)| !word.contains(&b' ') || path.is_file());
                        paths.filter(is_named).map(|(_, path)| path).collect()
                    }
                    _ => continue,
                };
                obeyed.extend(paths.into_iter().map(|path| Obeyed {
                    path,
                    key: key.clone(),
                    file: file.clone(),
                    line,
                }));
            }
        }
        obeyed
    }
}

/// Each setting's line, its key without any subsection, and its value.
fn parse(text: &[u8]) -> Vec<(usize, String, Vec<u8>)> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let mut lines = (1..).zip(text.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line)));
    let name = |text: &[u8]| -> String {
        let letters = text.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'-');
        letters.map(|&byte| char::from(byte.to_ascii_lowercase())).collect()
    };
    let (mut settings, mut section) = (Vec::new(), String::new());
    while let Some((number, line)) = lines.next() {
        let mut rest = line.trim_ascii_start();
        while let Some(header) = rest.strip_prefix(b"[") {
            section = name(header);
            rest = after_header(header).trim_ascii_start();
        }
        let key = name(rest);
        let value = rest.get(key.len()..).and_then(|rest| rest.trim_ascii_start().strip_prefix(b"="));
        if let Some(value) = value {
            let value = unquote(value, lines.by_ref().map(|(_, line)| line));
            settings.push((number, format!("{section}.{key}"), value));
        }
    }
    settings
}

fn after_header(header: &[u8]) -> &[u8] {
    let (mut bytes, mut is_quoted) = (header.iter(), false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => is_quoted = !is_quoted,
            b']' if !is_quoted => break,
            _ => {}
        }
    }
    bytes.as_slice()
}

/// The value that starts with `first`, and goes on in `more` after a backslash at the end of a line.
fn unquote<'a>(first: &'a [u8], mut more: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    let (mut bytes, mut value, mut kept, mut is_quoted) = (first.iter(), Vec::new(), 0, false);
    while let Some(&byte) = bytes.next() {
        match byte {
            b'#' | b';' if !is_quoted => break,
            b' ' | b'\t' if !is_quoted => {
                value.extend((!value.is_empty()).then_some(byte));
                continue;
            }
            b'"' => is_quoted = !is_quoted,
            b'\\' => match bytes.next() {
                None => bytes = more.next().unwrap_or_default().iter(),
                Some(b'n') => value.push(b'\n'),
                Some(b't') => value.push(b'\t'),
                Some(&escaped) => value.push(escaped),
            },
            _ => value.push(byte),
        }
        kept = value.len();
    }
    value.truncate(kept);
    value
}
