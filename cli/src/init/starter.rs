//! The text of a starter law. No I/O.

use super::secrets::{Patterns, Settlement};
use std::path::PathBuf;
use toml::Value;

const STARTER: &str = include_str!("../starter.toml");

const ABOUT_COMMANDS: &str = "
# Commands run in a jail, with no network and no sight of what is hidden, so fetch dependencies yourself.
# They see the system's programs, the workspace and the folders in `read`. When a toolchain moves, correct `read`.
";

/// The settings of a command that compiles or runs the project's code.
pub const BUILDS: &str = "write = true\ntimeout = 900\ncost = 10\n";

pub struct Starter {
    /// With none, the agent gets a token.
    pub uid: Option<u32>,
    pub workspace: PathBuf,
    pub settlement: Settlement,
    pub commands: Vec<Command>,
    /// Written out, but not granted.
    pub withheld: Vec<Command>,
}

#[derive(Clone)]
pub struct Command {
    pub name: String,
    /// Its `argv` in short, for the operator.
    pub runs: String,
    /// Lines of TOML.
    settings: String,
    /// What the operator must still do before it works.
    pub lacks: Option<String>,
}

impl Command {
    /// Each of `slots` is one line of TOML, and `rest` is whole lines.
    pub fn new(name: &str, description: &str, argv: &[&str], slots: &[&str], rest: &str) -> Self {
        let fixed: Vec<_> = argv.iter().copied().filter(|word| *word != "--" && !word.contains("{{")).collect();
        let (description, argv) = (Value::from(description), Value::from(argv.to_vec()));
        let slots: String = slots.iter().map(|slot| format!("{slot}\n")).collect();
        Self {
            name: name.into(),
            runs: fixed.join(" "),
            settings: format!("description = {description}\nargv = {argv}\n{slots}{rest}"),
            lacks: None,
        }
    }
}

impl Starter {
    pub fn law(&self) -> String {
        let names = std::iter::once("files").chain(self.commands.iter().map(|command| command.name.as_str()));
        let tables = (self.commands.iter().chain(&self.withheld))
            .map(|Command { name, settings, .. }| format!("\n[domain.{name}]\nkind = \"command\"\n{settings}"));
        let about = (!self.commands.is_empty()).then(|| ABOUT_COMMANDS.to_owned());
        let fillings = [
            (
                "uid = {uid}                 ",
                format!("{:<28}", self.uid.map_or("# user = \"bot\"".into(), |uid| format!("uid = {uid}"))),
            ),
            ("{workspace}", Value::from(&*self.workspace.to_string_lossy()).to_string()),
            ("{domains}", Value::from(Vec::from_iter(names)).to_string()),
            ("{hide}", list("hide", &self.settlement.hide, r#"["secrets/", "!tests/*.pem"]"#)),
            ("{protect}", list("protect", &self.settlement.protect, r#"["Makefile", ".github/"]"#)),
            ("{commands}", about.into_iter().chain(tables).collect()),
        ];
        // From the last to the first, so that a path that holds a later one's name is left as it is.
        fillings.iter().rev().fold(STARTER.to_owned(), |law, (name, filling)| law.replacen(name, filling, 1))
    }

    /// What the law grants, in plain words.
    pub fn summary(&self) -> Vec<String> {
        let files = ("files", "reads and changes files, but not secrets such as .env".to_owned());
        let commands = self.commands.iter().map(|command| (&*command.name, format!("runs `{}`", command.runs)));
        let grants: Vec<_> = std::iter::once(files).chain(commands).collect();
        let width = grants.iter().map(|(name, _)| name.len()).max().unwrap_or_default();
        let head =
            format!("The agent coder has 10,000 units, which never refill, to spend in {}", self.workspace.display());
        let jail = (!self.commands.is_empty()).then(|| "Commands run in a jail, with no network.".to_owned());
        let grants = grants.iter().map(|(name, what)| format!("  {name:width$}  {what}"));
        std::iter::once(head).chain(grants).chain(jail).collect()
    }
}

/// With no patterns, a comment that shows `example`.
fn list(key: &str, groups: &[Patterns], example: &str) -> String {
    let group = |Patterns { why, patterns }: &Patterns| {
        let lines = patterns.iter().map(|pattern| format!("    {},\n", Value::from(&**pattern)));
        format!("    # {why}\n{}", String::from_iter(lines))
    };
    match groups {
        [] => format!("# {key} = {example}"),
        _ => format!("{key} = [\n{}]", String::from_iter(groups.iter().map(group))),
    }
}
