//! The settings of a `command` domain.

use super::{STDIN, Slot, program};
use crate::draft::table::{Table, suggestion};
use crate::draft::{existing_folder, place};
use crate::jail::require_folder_names;
use crate::kinds::files::{own_patterns, pattern_changes};
use crate::template::{self, AGENT_WORKSPACE, WORKSPACE_ROOT};
use crate::{Change, Host, JailSettings, LawError, Price, Root};
use pawl_abi::bounds::{COMMAND_TIME_MAX, RESULT_BYTES_MAX};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

const TIMEOUT_SECONDS_DEFAULT: u64 = 60;
/// About as much as a model can use.
const OUTPUT_KIB_DEFAULT: u64 = 128;
const OUTPUT_KIB_MAX: u64 = (RESULT_BYTES_MAX >> 10) as u64 / 2;
const FOLDER_NAMES: &[&str] = &[AGENT_WORKSPACE, WORKSPACE_ROOT];

/// The settings of a `command` domain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommandDomain {
    /// What it is for, in the operator's words.
    pub description: Option<String>,
    /// The program and its arguments, with their slots.
    pub argv: Vec<String>,
    /// What may fill each slot.
    pub args: BTreeMap<String, Slot>,
    /// Whether the agent may give it a standard input.
    pub stdin: bool,
    /// Its folders, variables and limits.
    pub jail: JailSettings,
    /// What it may change in the workspace. The empty path is all of it.
    pub workspace_changes: Vec<PathBuf>,
    /// Whether it does not see the workspace at all. Only an MCP server that can send may lack it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_workspace: bool,
    /// Other folders that it may change.
    pub write: Vec<Root>,
    /// `workspace_root`, if it uses that.
    pub shared_root: Option<Root>,
    /// Whether its `~/.cache` lasts between runs.
    pub cache: bool,
    /// Patterns that follow those of the agent's `files` domains.
    pub hide: Vec<String>,
    /// Likewise.
    pub protect: Vec<String>,
    /// How long it may run.
    pub timeout_seconds: u64,
    /// How much is kept of its standard output, and again of its standard error.
    pub output_kib: u64,
    /// What a run costs.
    pub price: Price,
}

impl CommandDomain {
    #[rustfmt::skip]
    pub(crate) const KEYS: &[&str] = &[
        "argv", "args", "stdin", "description", "read", "write", "cache", "env", "hide", "protect",
        "timeout", "memory_mib", "processes", "output_kib", "cost", "cost_per_kib",
    ];

    pub(crate) fn parse(table: &Table<'_>, top: &Table<'_>, host: &dyn Host) -> Result<Self, LawError> {
        let (words, stdin) = (table.texts("argv")?, table.flag("stdin")?.unwrap_or(false));
        let argv: Vec<_> = words.iter().map(|(_, word)| (*word).to_owned()).collect();
        program::check_words(&argv, stdin).map_err(|why| table.error("argv", why))?;
        let jail = JailSettings::parse(table, FOLDER_NAMES, host)?;
        let entries = match table.flag("write") {
            Ok(all) => Vec::from_iter(all.unwrap_or(false).then_some((0, "."))),
            Err(_) => table.texts("write").map_err(|error| LawError {
                message: r#"`write` must be true or false, without quotes, or a list such as ["target"]"#.into(),
                ..error
            })?,
        };
        let read = table.texts("read")?;
        let texts = words.iter().chain(&read).chain(&entries).map(|(_, text)| *text);
        let is_shared = texts
            .chain(jail.env.values().map(String::as_str))
            .flat_map(template::names)
            .any(|name| name == WORKSPACE_ROOT);
        let shared_root = match (is_shared, top.text(WORKSPACE_ROOT)?) {
            (false, _) => None,
            (true, Some(root)) => Some(place(top, WORKSPACE_ROOT, Path::new(root), host)?),
            (true, None) => {
                return Err(table.error("", "this domain uses {{workspace_root}}; set it at the top of the law"));
            }
        };
        let mut domain = Self {
            description: table.text("description")?.map(str::to_owned),
            args: slots(table, &words)?,
            argv,
            stdin,
            jail,
            workspace_changes: Vec::new(),
            lacks_workspace: false,
            write: Vec::new(),
            shared_root,
            cache: table.flag("cache")?.unwrap_or(false),
            hide: own_patterns(table, "hide")?,
            protect: own_patterns(table, "protect")?,
            timeout_seconds: table.seconds("timeout", COMMAND_TIME_MAX)?.unwrap_or(TIMEOUT_SECONDS_DEFAULT),
            output_kib: table.number("output_kib", 1..=OUTPUT_KIB_MAX)?.unwrap_or(OUTPUT_KIB_DEFAULT),
            price: Price::parse(table)?,
        };
        for (line, entry) in entries {
            domain.add_write(table, entry, host).map_err(|error| LawError { line, ..error })?;
        }
        Ok(domain)
    }

    fn add_write(&mut self, table: &Table<'_>, entry: &str, host: &dyn Host) -> Result<(), LawError> {
        require_folder_names(entry, "write", FOLDER_NAMES).map_err(|why| table.error("write", why))?;
        let path = Path::new(entry);
        let within = path.strip_prefix("{{agent_workspace}}").unwrap_or(path);
        if path == "{{workspace_root}}" {
            self.write.extend(self.shared_root.clone());
        } else if path.is_absolute() || path.starts_with("~") {
            self.write.push(existing_folder(table, "write", entry, host)?);
        } else if entry.is_empty()
            || within.components().any(|part| part == Component::ParentDir)
            || within.to_string_lossy().contains(['*', '{'])
        {
            let message = format!("{entry:?} in `write`: give a plain path in the workspace, or a folder's whole path");
            return Err(table.error("write", message));
        } else {
            self.workspace_changes.push(within.components().filter(|part| *part != Component::CurDir).collect());
        }
        Ok(())
    }

    /// Whether it makes no sense for an agent that has no workspace.
    pub(crate) fn needs_workspace(&self) -> bool {
        let mut names = self.argv.iter().chain(self.jail.env.values()).flat_map(|text| template::names(text));
        !self.workspace_changes.is_empty()
            || self.args.values().any(Slot::is_path)
            || names.any(|name| name == AGENT_WORKSPACE)
    }

    /// Whether it leaves every file as it was.
    pub fn is_read_only(&self) -> bool {
        self.workspace_changes.is_empty() && self.write.is_empty()
    }

    pub(crate) fn changes_from(&self, old: &Self) -> Vec<Change> {
        let argv = |of: &Self| format!("{:?}", of.argv);
        let settings = [
            Change::of("argv", argv(old), argv(self), true),
            (self.args != old.args).then(|| Change::widening("args are different".into())),
            (self.description != old.description).then(|| Change::narrowing("description is different".into())),
            Change::of("stdin", old.stdin, self.stdin, self.stdin),
            Change::of("seeing the workspace", !old.lacks_workspace, !self.lacks_workspace, old.lacks_workspace),
            Change::of("cache", old.cache, self.cache, self.cache),
            Change::of_root("workspace_root", old.shared_root.as_ref(), self.shared_root.as_ref()),
            Change::of_limit("timeout", old.timeout_seconds, self.timeout_seconds),
            Change::of_limit("output_kib", old.output_kib, self.output_kib),
        ];
        let written = |of: &Self| {
            let within = of.workspace_changes.iter().map(|path| match path.as_os_str().is_empty() {
                true => "the workspace".into(),
                false => format!("{path:?}"),
            });
            within.chain(of.write.iter().map(|root| format!("{:?}", root.path))).collect()
        };
        let lists = [
            Change::of_sets(&written(old), &written(self), ["writes", "no longer writes"], true),
            self.jail.changes_from(&old.jail),
            pattern_changes("hide", &old.hide, &self.hide),
            pattern_changes("protect", &old.protect, &self.protect),
        ];
        (settings.into_iter().flatten())
            .chain(lists.into_iter().flatten())
            .chain(self.price.changes_from(old.price))
            .collect()
    }
}

/// Every slot is declared, so that a misspelt folder's name is never left for the agent to fill.
fn slots(table: &Table<'_>, words: &[(usize, &str)]) -> Result<BTreeMap<String, Slot>, LawError> {
    let declared = match table.table("args", "args.NAME = { … }")? {
        Some(args) => {
            args.keys().into_iter().map(|(line, name)| Ok((name, (line, Slot::parse(&args, name)?)))).collect()
        }
        None => Ok(BTreeMap::new()),
    }?;
    let used = || words.iter().flat_map(|&(line, word)| template::slots(word).map(move |name| (line, name)));
    if let Some((line, name)) = used().find(|(_, name)| !declared.contains_key(name) || *name == STDIN) {
        let fix = match suggestion(name, declared.keys().chain(FOLDER_NAMES).copied()) {
            _ if name == STDIN => "; that name is kept for the standard input, so choose another".into(),
            _ if name.contains('.') => "; a command is given no secrets".into(),
            Some(fix) => fix,
            None => format!(r#"; declare it with a line such as args.{name} = {{ pattern = "[A-Za-z0-9_.-]+" }}"#),
        };
        return Err(LawError::new(line, format!("there is no slot {{{{{name}}}}}{fix}")));
    }
    let checked = |(name, (line, slot)): (&str, (usize, Slot))| match used().any(|(_, used)| used == name) {
        true => Ok((name.to_owned(), slot)),
        false => Err(LawError::new(line, format!("`argv` has no slot {{{{{name}}}}}; add it, or remove args.{name}"))),
    };
    declared.into_iter().map(checked).collect()
}
