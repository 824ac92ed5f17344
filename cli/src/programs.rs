//! Pawl's nine programs, which lie in one folder.

use anyhow::{Context, Result, ensure};
use pawl_audit::text::Escaped;
use pawl_stage::Home;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub const WORKER: &str = "worker";

/// The folder of `pawl`.
pub fn folder() -> io::Result<PathBuf> {
    std::env::current_exe().map(|pawl| pawl.with_file_name(""))
}

/// The program of the process with this name.
pub fn path(process: &str) -> io::Result<PathBuf> {
    Ok(folder()?.join(format!("pawl-{process}")))
}

pub fn cannot_start(program: &Path) -> String {
    format!("cannot start {program:?}; install Pawl's nine programs in one folder")
}

/// What the program of `process` prints for `verb` and `input`. If it fails, the error has its words.
pub fn ask(process: &str, verb: &str, home: Option<&Home>, input: &[&[u8]]) -> Result<Vec<u8>> {
    let program = path(process)?;
    let mut command = Command::new(&program);
    command.arg(verb).env_clear().envs(home.map(|home| (Home::VARIABLE, home.path())));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().with_context(|| cannot_start(&program))?;
    // If it has stopped reading, its own words say why.
    let _ = child.stdin.take().map(|mut pipe| input.iter().try_for_each(|part| pipe.write_all(part)));
    let output = child.wait_with_output()?;
    let said = if output.stderr.is_empty() {
        output.status.to_string().into()
    } else {
        String::from_utf8_lossy(&output.stderr)
    };
    ensure!(output.status.success(), "{}", Escaped(said.trim()));
    Ok(output.stdout)
}
