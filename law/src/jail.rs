//! The settings of a jail, which a `command` domain and an agent's `run` table share.

use crate::draft::{existing_folder, table::Table};
use crate::template::{self, AGENT_WORKSPACE, WORKSPACE_ROOT};
use crate::{Change, Host, LawError, Root};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;

const MEMORY_MIB_DEFAULT: u64 = 8 << 10;
const MEMORY_MIB_MAX: u64 = 1 << 20;
const PROCESSES_DEFAULT: u64 = 2048;
const PROCESSES_MAX: u64 = 1 << 16;

/// What an agent inside `pawl run` may do to its workspace, unmetered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direct {
    /// It cannot see it.
    None,
    /// It can read all but what is hidden.
    Read,
    /// It can also change all but what is protected.
    Write,
}

impl Direct {
    pub(crate) fn parse(table: &Table<'_>) -> Result<Self, LawError> {
        let choices = [("none", Self::None), ("read", Self::Read), ("write", Self::Write)];
        Ok(table.choice("direct", &choices)?.unwrap_or(Self::None))
    }
}

impl fmt::Display for Direct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a jail holds and may use, besides the workspace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JailSettings {
    /// Folders that it can read.
    pub read: Vec<Root>,
    /// Variables, whose values may name the two folders.
    pub env: BTreeMap<String, String>,
    /// For all its processes and its private files together.
    pub memory_mib: u64,
    /// Processes and threads at one time.
    pub processes: u64,
}

impl Default for JailSettings {
    fn default() -> Self {
        Self { read: Vec::new(), env: BTreeMap::new(), memory_mib: MEMORY_MIB_DEFAULT, processes: PROCESSES_DEFAULT }
    }
}

impl JailSettings {
    pub(crate) const KEYS: &[&str] = &["read", "env", "memory_mib", "processes"];

    /// `folder_names` are the `{{names}}` that the table may use. A `read` entry that is one of them adds nothing here.
    pub(crate) fn parse(table: &Table<'_>, folder_names: &[&str], host: &dyn Host) -> Result<Self, LawError> {
        let mut read = Vec::new();
        for (line, entry) in table.texts("read")? {
            require_folder_names(entry, "read", folder_names).map_err(|why| LawError::new(line, why))?;
            if template::names(entry).next().is_none() {
                read.push(existing_folder(table, "read", entry, host).map_err(|error| LawError { line, ..error })?);
            } else if ![AGENT_WORKSPACE, WORKSPACE_ROOT].iter().any(|name| entry == format!("{{{{{name}}}}}")) {
                return Err(LawError::new(
                    line,
                    format!("{entry:?} in `read`: name the whole folder, or spell it out"),
                ));
            }
        }
        let mut env = BTreeMap::new();
        if let Some(variables) = table.table("env", r#"env.NAME = "value""#)? {
            for (line, name) in variables.keys() {
                if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                    return Err(LawError::new(
                        line,
                        format!("{name:?} cannot name a variable; use A-Z, a-z, 0-9 and _"),
                    ));
                }
                let value = variables.any_text(name)?.unwrap_or_default();
                require_folder_names(value, "env", folder_names).map_err(|why| LawError::new(line, why))?;
                env.insert(name.to_owned(), value.to_owned());
            }
        }
        Ok(Self {
            read,
            env,
            memory_mib: table.number("memory_mib", 16..=MEMORY_MIB_MAX)?.unwrap_or(MEMORY_MIB_DEFAULT),
            processes: table.number("processes", 1..=PROCESSES_MAX)?.unwrap_or(PROCESSES_DEFAULT),
        })
    }

    pub(crate) fn changes_from(&self, old: &Self) -> Vec<Change> {
        let settings = [
            // The values are left out: `seal` prints this, and they may be private.
            (self.env != old.env).then(|| Change::widening("env is different".into())),
            Change::of_limit("memory_mib", old.memory_mib, self.memory_mib),
            Change::of_limit("processes", old.processes, self.processes),
        ];
        let folders = |of: &Self| of.read.iter().map(|root| format!("{:?}", root.path)).collect();
        let read = Change::of_sets(&folders(old), &folders(self), ["reads", "no longer reads"], true);
        read.into_iter().chain(settings.into_iter().flatten()).collect()
    }
}

/// Only `argv` has slots: what an agent could put in a variable or a folder's name, no pattern would make safe.
pub(crate) fn require_folder_names(text: &str, key: &str, allowed: &[&str]) -> Result<(), String> {
    match template::names(text).find(|name| !allowed.contains(name)) {
        Some(name) => Err(format!("`{key}` cannot use {{{{{name}}}}}, only {{{{{}}}}}", allowed.join("}} and {{"))),
        None if text.contains('\0') => Err(format!("`{key}` cannot hold a NUL character; take it out")),
        None => Ok(()),
    }
}
