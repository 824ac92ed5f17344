//! The folder to be guarded, and the operator's own programs as they behave in it.

use anyhow::{Context, Result, ensure};
use nix::unistd::{AccessFlags, access};
use pawl_stage::Home;
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Project {
    /// With every link resolved.
    pub folder: PathBuf,
    pub user_home: Option<PathBuf>,
    pub pawl_home: PathBuf,
}

impl Project {
    pub fn new(folder: PathBuf, home: &Home) -> Self {
        Self { folder, user_home: std::env::home_dir(), pawl_home: home.path().to_owned() }
    }

    pub fn has_any(&self, files: &[&str]) -> bool {
        files.iter().any(|file| self.folder.join(file).is_file())
    }

    /// The program of this name on `PATH`. None in the project counts, since `init` runs nothing of the project's.
    pub fn program(&self, name: &str) -> Result<PathBuf> {
        let found = self.search_path().into_iter().map(|folder| folder.join(name)).find(|path| is_program(path));
        found.with_context(|| format!("there is no `{name}` on PATH"))
    }

    pub fn search_path(&self) -> Vec<PathBuf> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let is_outside = |folder: &PathBuf| folder.canonicalize().is_ok_and(|real| !real.starts_with(&self.folder));
        std::env::split_paths(&path).filter(|folder| folder.is_absolute()).filter(is_outside).collect()
    }

    /// The lines that `command` prints in the project's folder, where version managers look for its choice.
    pub fn ask(&self, command: &mut Command) -> Result<Vec<String>> {
        let program = command.get_program().to_owned();
        command.current_dir(&self.folder).env("PATH", std::env::join_paths(self.search_path())?);
        let output = command.output().with_context(|| format!("cannot run {program:?}"))?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{program:?} failed: {}", complaint.lines().next().unwrap_or_default());
        Ok(String::from_utf8(output.stdout)?.lines().map(str::to_owned).collect())
    }

    /// The program whose path `command` prints.
    pub fn ask_for_program(&self, command: &mut Command) -> Result<PathBuf> {
        let path = PathBuf::from(self.ask(command)?.pop().unwrap_or_default());
        ensure!(
            path.is_absolute() && is_program(&path),
            "{:?} names {path:?}, which is no program",
            command.get_program()
        );
        Ok(path)
    }
}

pub fn is_program(path: &Path) -> bool {
    path.is_file() && access(path, AccessFlags::X_OK).is_ok()
}
