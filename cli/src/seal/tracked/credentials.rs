//! Credentials in git's and cargo's settings, which no pattern can tell by name. No message repeats one.

use crate::places::variable;
use pawl_audit::text::Escaped;
use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

/// In a URL with no password, a user's name of this length is taken for a token.
const TOKEN_BYTES_MIN: usize = 20;
/// How the keys that hold a credential end, in cargo's settings and in git's.
const KEYS: [&str; 5] = ["token", "secret-key", "password", "smtppass", "extraheader"];
/// The entries of a reflog that repeat a URL as it was typed.
const TRANSFERS: [&str; 3] = ["\tclone: ", "\tpull ", "\tfetch "];
/// The large parts of a git folder, which hold no settings.
const STORES: [&str; 4] = ["objects", "refs", "lfs", "rr-cache"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tool {
    Git,
    Cargo,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Credential {
    /// With every link resolved.
    pub file: PathBuf,
    line: usize,
    pub tool: Tool,
    /// What to hide. A tool fails on settings that it cannot read, but does without a folder that looks empty.
    pub holder: PathBuf,
}

impl Credential {
    /// How to be rid of it.
    pub fn removal(&self) -> &'static str {
        match self.tool {
            Tool::Git => "take it out of that line, as with `git remote set-url`, and keep it in a credential helper",
            Tool::Cargo => "move it to credentials.toml in cargo's home, which is hidden",
        }
    }
}

impl fmt::Display for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{} holds a credential", Escaped(self.file.display()), self.line)
    }
}

/// By its name or its contents.
pub fn is_cargos(folder: &Path) -> bool {
    folder.ends_with(".cargo")
        || ["registry/index", "bin/cargo", ".package-cache"].iter().any(|part| folder.join(part).exists())
        || variable("CARGO_HOME").is_some_and(|home| home.canonicalize().is_ok_and(|home| home == folder))
}

/// In cargo's home, or a project's `.cargo`.
pub fn of_cargo(folder: &Path) -> impl Iterator<Item = Credential> {
    let names = ["config.toml", "config"].into_iter();
    names.filter_map(move |name| first(&folder.join(name), Tool::Cargo, folder, is_secret_setting))
}

/// In a git folder, with those of its submodules and worktrees.
pub fn of_git(folder: &Path) -> impl Iterator<Item = Credential> {
    let is_store = |entry: &DirEntry| {
        STORES.iter().any(|store| entry.file_name() == *store)
            && ["HEAD", "config"].iter().all(|name| entry.path().with_file_name(name).is_file())
    };
    let holder = folder.ancestors().find(|above| above.ends_with(".git")).unwrap_or(folder);
    let entries = WalkDir::new(folder).into_iter().filter_entry(move |entry| !is_store(entry)).flatten();
    entries.filter_map(move |entry| {
        let (file, name) = (entry.path(), entry.file_name());
        let is_secret: fn(&str) -> bool = if file.strip_prefix(folder).ok()?.iter().any(|name| name == "logs") {
            |line| has_secret_url(line) && (TRANSFERS.iter().any(|word| line.contains(word)) || line.contains("url = "))
        } else if name == "FETCH_HEAD" {
            has_secret_url
        } else if name.as_encoded_bytes().starts_with(b"config") {
            is_secret_setting
        } else {
            return None;
        };
        first(file, Tool::Git, holder, is_secret)
    })
}

/// In a file that git's settings include.
pub fn of_include(file: &Path) -> Option<Credential> {
    first(file, Tool::Git, file, is_secret_setting)
}

/// A comment counts, since it can be read too.
fn first(file: &Path, tool: Tool, holder: &Path, is_secret: fn(&str) -> bool) -> Option<Credential> {
    file.metadata().ok().filter(|file| file.is_file() && file.len() > 0)?;
    let mut lines = BufReader::new(File::open(file).ok()?).split(b'\n').map_while(Result::ok);
    let line = 1 + lines.position(|line| is_secret(&String::from_utf8_lossy(&line).to_ascii_lowercase()))?;
    let (file, holder) = (file.canonicalize().ok()?, holder.canonicalize().ok()?);
    Some(Credential { holder: if file.starts_with(&holder) { holder } else { file.clone() }, file, line, tool })
}

fn is_secret_setting(line: &str) -> bool {
    has_secret_key(line) || has_secret_url(line)
}

fn has_secret_key(line: &str) -> bool {
    let padding = [' ', '\t', '\r', '"', '\'', '\\'];
    line.split('=').zip(line.split('=').skip(1)).any(|(key, value)| {
        KEYS.iter().any(|secret| key.trim_end_matches(padding).ends_with(secret))
            && is_literal(value.trim_matches(padding))
    })
}

fn has_secret_url(line: &str) -> bool {
    line.split("://").zip(line.split("://").skip(1)).any(|(scheme, rest)| {
        let mut parts = rest.split(['/', ' ']);
        let Some((user, _)) = parts.next().and_then(|host| host.rsplit_once('@')) else { return false };
        match user.split_once(':') {
            Some((_, password)) if !password.is_empty() => is_literal(password),
            // An e-mail address.
            _ if user.contains('@') || user.contains("%40") => false,
            // Azure DevOps puts the organisation's name both there and first in the path.
            _ => user.len() >= TOKEN_BYTES_MIN && !scheme.ends_with("ssh") && parts.next() != Some(user),
        }
    })
}

/// A credential helper may hold `password=$TOKEN`.
fn is_literal(value: &str) -> bool {
    !value.is_empty() && !value.starts_with(['$', '`'])
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_long_user_name_is_a_token_unless_it_is_an_address() {
        let users = ["0123456789abcdef0123456789abcdef01234567", "firstname.lastname%40a-long-company-name.example"];
        assert_eq!(users.map(|user| super::has_secret_url(&format!("https://{user}@git.example/x"))), [true, false]);
    }
}
