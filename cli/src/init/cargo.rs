//! Commands for a Cargo project.

use super::jail::Jail;
use super::project::Project;
use super::starter::{BUILDS, Command};
use crate::places::variable;
use crate::seal::tracked::credentials;
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::process;

const FILTER: &str = r#"args.filter = { pattern = "[A-Za-z0-9_:]*", optional = true, description = "Run only the tests whose names hold this." }"#;
const PACKAGE: &str =
    r#"args.package = { pattern = "[A-Za-z0-9_-]+", optional = true, description = "Only this package." }"#;
/// What a build needs of `CARGO_HOME`, besides the settings.
const DOWNLOADS: [&str; 3] = ["bin", "registry", "git"];

pub fn commands(project: &Project) -> Result<Vec<Command>> {
    if !project.has_any(&["Cargo.toml"]) {
        return Ok(Vec::new());
    }
    // The user's own settings may name a shared folder and a caching server, which no jail can reach.
    let env =
        [("CARGO_NET_OFFLINE", "true"), ("CARGO_TARGET_DIR", "{{agent_workspace}}/target"), ("RUSTC_WRAPPER", "")];
    let mut jail = Jail::new(project, &env);
    let usual_home = project.user_home.as_ref().map(|home| home.join(".cargo"));
    let cargo_home = variable("CARGO_HOME").or(usual_home.clone());
    let secret = cargo_home.as_deref().and_then(|home| credentials::of_cargo(home).next()).map(|found| found.file);
    if let Some(cargo_home) = cargo_home.as_ref().filter(|_| secret.is_some()) {
        // These come first, so that a program in `bin` does not bring the folder above.
        DOWNLOADS.iter().try_for_each(|part| jail.add_folder(&cargo_home.join(part)))?;
    }
    for name in ["cargo", "rustc"] {
        jail.add_answer(name, &behind_rustup(project, name)?, |prefix| prefix.join("lib/rustlib").is_dir())?;
    }
    if let Some(cargo_home) = cargo_home {
        if secret.is_none() {
            jail.add_folder(&cargo_home)?;
        }
        if Some(&cargo_home) != usual_home.as_ref() {
            jail.set("CARGO_HOME", &cargo_home);
        }
    }
    let rest = format!("{jail}{BUILDS}");
    let (test, build) =
        (["cargo", "test", "--package={{package}}", "--", "{{filter}}"], ["cargo", "build", "--package={{package}}"]);
    let mut test = Command::new("test", "Run the Rust tests.", &test, &[PACKAGE, FILTER], &rest);
    test.lacks = secret.map(|file| {
        format!(
            "cargo runs without {file:?}, which holds a credential. If it needs those settings, \
             move the credential to credentials.toml and add that folder to `read`"
        )
    });
    Ok(vec![test, Command::new("build", "Compile the Rust code, and report its errors.", &build, &[PACKAGE], &rest)])
}

/// The program in the one toolchain that the project uses, so that the jail needs neither rustup nor the others.
fn behind_rustup(project: &Project, name: &str) -> Result<PathBuf> {
    let program = project.program(name)?;
    let rustup = program.with_file_name("rustup");
    let size = |path: &Path| path.metadata().map(|file| file.len()).ok();
    // A proxy is a link to rustup or a copy of it, or else one of a version manager's shims.
    let is_proxy =
        size(&rustup) == size(&program) || (rustup.exists() && program.with_file_name("").ends_with("shims"));
    match is_proxy {
        true => {
            project.ask_for_program(process::Command::new(rustup).args(["which", name]).env("RUSTUP_AUTO_INSTALL", "0"))
        }
        false => Ok(program),
    }
}
