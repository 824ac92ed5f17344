//! Commands that read a git repository.

use super::jail::Jail;
use super::project::{Project, is_program};
use super::starter::Command;
use crate::repository::Repository;
use anyhow::{Result, ensure};
use pawl_law::SYSTEM_PATH;
use std::path::Path;

/// Variables, so that the log's line for each run stays short. The last is what `git -c` sets: in a jail, a repository
/// that another user owns belongs to nobody.
const SETTINGS: [(&str, &str); 3] = [
    ("GIT_PAGER", "cat"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_CONFIG_PARAMETERS", "'core.fsmonitor=' 'safe.directory=*'"),
];

const REVISION: &str = r#"args.revision = { pattern = "[A-Za-z0-9_./~^@:{}+-]+", optional = true, description = "Such as HEAD~2, main or main..topic." }"#;
const PATH: &str = r#"args.path = { type = "path", optional = true, description = "Only this file or folder." }"#;
const STAGED: &str = r#"args.staged = { choices = ["--staged"], optional = true, description = "Compare what is staged, not the working tree." }"#;
const FORM: &str = r#"args.form = { choices = ["--stat", "--name-status", "--patch"], optional = true, description = "How to show changes." }"#;
const COUNT: &str =
    r#"args.count = { type = "integer", min = 1, max = 1000, default = 20, description = "How many commits." }"#;

pub fn commands(project: &Project, repository: &Repository) -> Result<Vec<Command>> {
    ensure!(
        repository.owns_its_folders(),
        "its .git leads to {:?}, which does not name this folder as its own; \
         if it should, run `git worktree repair` or set `core.worktree` there",
        repository.common_folder
    );
    let mut jail = Jail::new(project, &SETTINGS);
    // The system's git needs no more folders, and any will do.
    if !SYSTEM_PATH.iter().any(|folder| is_program(&Path::new(folder).join("git"))) {
        jail.add_program(&project.program("git")?)?;
    }
    jail.add_folder(&repository.common_folder)?;
    jail.add_folder(&repository.own_folder)?;
    let command = |verb, description, options: &[&str], slots: &[&str]| {
        let argv = [&["git", verb][..], options].concat();
        let mut command = Command::new(&format!("git_{verb}"), description, &argv, slots, &jail.to_string());
        command.runs = format!("git {verb}");
        command
    };
    let changes = |first: &[&'static str]| {
        [&["--no-ext-diff", "--no-textconv"], first, &["{{form}}", "{{revision}}", "--", "{{path}}"]].concat()
    };
    Ok(vec![
        command("status", "Show the branch, and the files that have changed.", &["--short", "--branch"], &[]),
        command(
            "diff",
            "Show the changes that are not staged, or those since a revision.",
            &changes(&["{{staged}}"]),
            &[STAGED, FORM, REVISION, PATH],
        ),
        command(
            "log",
            "List commits, the newest first.",
            &changes(&["--max-count={{count}}"]),
            &[COUNT, FORM, REVISION, PATH],
        ),
        command("show", "Show one commit, or an old file as REVISION:PATH.", &changes(&[]), &[FORM, REVISION, PATH]),
    ])
}
