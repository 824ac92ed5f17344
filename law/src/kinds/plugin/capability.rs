//! What a plugin asks to be able to do, and the pairs that no plugin may ask for.

use crate::LawError;
use crate::draft::table::{Table, suggestion};
use crate::kinds::https::Origin;
use pawl_abi::bounds::is_name;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::{Component, Path, PathBuf};

const OFFERED: [&str; 4] = ["host", "read", "write", "secret"];
/// Of a path, which is shown whole and must not push other capabilities out of sight.
const PATH_BYTES_MAX: usize = 255;
/// Two kinds that may not meet, and why.
const TOXIC_KINDS: [(&str, &str, &str); 3] = [
    ("command", "host", "commands with the network could run what they download"),
    ("command", "write", "commands with writing could run what they write"),
    ("browser", "secret", "a browser could hand a secret to any page"),
];

/// One `[[capability]]` of a manifest. Paths are relative to the root of a `files` domain, whose own is empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
#[expect(missing_docs, reason = "fields are named after the manifest's keys")]
pub enum Capability {
    /// Send requests to this host.
    Host { host: String },
    /// Read at and beneath this path. What is read may go to `host`, and to no other.
    Read { path: PathBuf, host: Option<String> },
    /// Write at and beneath this path.
    Write { path: PathBuf },
    /// Have this secret added to its requests to this host.
    Secret { name: String, host: String },
}

impl Capability {
    /// All of a manifest's, unless two make a toxic pair or one is not offered.
    pub(super) fn parse_all(tables: &[Table<'_>]) -> Result<Vec<Self>, LawError> {
        let of_kind = |kind| tables.iter().find(|table| table.text("kind") == Ok(Some(kind)));
        if let Some((table, (first, second, why))) =
            TOXIC_KINDS.iter().find_map(|pair| Some((of_kind(pair.1).and(of_kind(pair.0))?, pair)))
        {
            return Err(
                table.error("kind", format!("{first:?} with {second:?} is a toxic pair, since {why}; remove one"))
            );
        }
        let all = tables.iter().map(Self::parse).collect::<Result<Vec<_>, _>>()?;
        for (own, table) in all.iter().zip(tables) {
            let (what, declared_for) = match own {
                Self::Secret { name, host } => (format!("the secret {name}"), Some(host.as_str())),
                Self::Read { path, host } => (format!("reading {}", shown(path)), host.as_deref()),
                Self::Host { .. } | Self::Write { .. } => continue,
            };
            let hosts = || all.iter().filter_map(Self::host);
            if let Some(other) = hosts().find(|&host| Some(host) != declared_for) {
                let fix = match declared_for {
                    Some(own) => format!("it is declared for {own}; make two plugins of them"),
                    None => format!("it is declared for no host; if the files are meant for it, add host = {other:?}"),
                };
                return Err(table.error("host", format!("{what} with the host {other} is a toxic pair, since {fix}")));
            }
            if let Some(host) = declared_for.filter(|_| hosts().next().is_none()) {
                let fix = format!("add a [[capability]] with kind = \"host\" and host = {host:?}");
                return Err(table.error("host", format!("{what} is for a host that the plugin cannot reach; {fix}")));
            }
        }
        Ok(all)
    }

    fn parse(table: &Table<'_>) -> Result<Self, LawError> {
        let text = |key| table.text(key)?.ok_or_else(|| table.error(key, format!("this capability needs `{key}`")));
        let host = || {
            let name = text("host")?;
            let is_plain = Origin::split(name, true).is_some_and(|(plain, _)| plain == name);
            let why = "write one name in lower case, with no scheme, port or wildcard, such as \"api.example.com\"";
            is_plain
                .then(|| name.to_owned())
                .ok_or_else(|| table.error("host", format!("{name:?} is not a host; {why}")))
        };
        let path = || {
            let written = text("path")?;
            if written.len() > PATH_BYTES_MAX {
                return Err(
                    table.error("path", format!("`path` is over {PATH_BYTES_MAX} bytes; name a folder above it"))
                );
            }
            let why = "write a file or a folder from the root, such as \"reports\", or \".\" for all of it";
            relative(written).ok_or_else(|| table.error("path", format!("{written:?} is not a plain path; {why}")))
        };
        let only = |keys: &[&str]| table.allow_only(&[&["kind"], keys].concat());
        match text("kind")? {
            "host" => only(&["host"]).and_then(|()| Ok(Self::Host { host: host()? })),
            "write" => only(&["path"]).and_then(|()| Ok(Self::Write { path: path()? })),
            "read" => only(&["path", "host"])
                .and_then(|()| Ok(Self::Read { path: path()?, host: table.has("host").then(host).transpose()? })),
            "secret" => only(&["name", "host"]).and_then(|()| match text("name")? {
                name if is_name(name) => Ok(Self::Secret { name: name.to_owned(), host: host()? }),
                name => {
                    Err(table.error("name", format!("{name:?} is not a secret's name; use A-Z, a-z, 0-9, _ and -")))
                }
            }),
            other => {
                let fix = suggestion(other, OFFERED).unwrap_or(format!("; it offers {}", OFFERED.join(", ")));
                Err(table.error("kind", format!("Pawl does not offer the capability {other:?}{fix}")))
            }
        }
    }

    /// The host that it reaches.
    pub(super) fn host(&self) -> Option<&str> {
        if let Self::Host { host } = self { Some(host) } else { None }
    }

    /// The path that it writes or, unless `writes`, reads.
    pub(super) fn path(&self, writes: bool) -> Option<&PathBuf> {
        match (self, writes) {
            (Self::Read { path, .. }, false) | (Self::Write { path }, true) => Some(path),
            _ => None,
        }
    }
}

/// In plain words, after "it may".
impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host { host } => write!(f, "send requests to {host}"),
            Self::Read { path, host: None } => write!(f, "read {}", shown(path)),
            Self::Read { path, host: Some(host) } => write!(f, "read {} and send what it reads to {host}", shown(path)),
            Self::Write { path } => write!(f, "create and replace {}", shown(path)),
            Self::Secret { name, host } => write!(f, "have the secret {name} added to its requests to {host}"),
        }
    }
}

fn shown(path: &Path) -> String {
    if path.as_os_str().is_empty() { "all files".into() } else { format!("the files at {path:?}") }
}

fn relative(text: &str) -> Option<PathBuf> {
    let names = Path::new(text).components().filter(|part| *part != Component::CurDir);
    let path: PathBuf =
        names.map(|part| matches!(part, Component::Normal(_)).then_some(part)).collect::<Option<_>>()?;
    (!path.starts_with("~") && !text.contains(|letter: char| letter == '*' || letter.is_control())).then_some(path)
}
