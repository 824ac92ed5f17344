//! Commands for a Python project.

use super::jail::Jail;
use super::project::{Project, is_program};
use super::starter::{BUILDS, Command};
use crate::places::variable;
use anyhow::{Result, bail, ensure};
use std::path::{Path, PathBuf};
use std::{fs, process};

#[rustfmt::skip]
const MARKS: [&str; 9] = [
    "pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile", "environment.yml",
    "pytest.ini", "tox.ini", "conftest.py",
];
const ENVIRONMENTS: [&str; 3] = [".venv", "venv", "env"];
const INTERPRETERS: [&str; 3] = ["python", "pypy", "graalpy"];
/// What may follow the version in the name of one, as in `python3.13t`.
const BUILD_SUFFIXES: [&str; 6] = ["", "t", "d", "td", "m", "-c"];
/// It runs isolated, so that it imports nothing from the project.
const QUESTION: &str =
    "import site, sys; print(sys.executable, site.getusersitepackages(), *site.getsitepackages(), sep='\\n')";

const PATH: &str = r#"args.path = { type = "path", optional = true, description = "Run only this file or folder, or one test as FILE::NAME." }"#;
const FILTER: &str = r#"args.filter = { pattern = "[A-Za-z0-9_ ()]*", optional = true, description = "Run only the tests whose names match this." }"#;

pub fn commands(project: &Project) -> Result<Vec<Command>> {
    if !project.has_any(&MARKS) {
        return Ok(Vec::new());
    }
    // Cached bytecode would outlast an edit that keeps a file's size, within one second.
    let mut jail = Jail::new(project, &[("PYTHONDONTWRITEBYTECODE", "1")]);
    let mut environments = ENVIRONMENTS.iter().map(|name| project.folder.join(name)).chain(variable("VIRTUAL_ENV"));
    let (python, packages) = match environments.find(|folder| folder.join("pyvenv.cfg").is_file()) {
        Some(environment) => in_environment(project, &environment, &mut jail)?,
        None => on_path(project, &mut jail)?,
    };
    let has = |module| packages.iter().any(|folder| folder.join(module).join("__main__.py").is_file());
    let program = python.strip_prefix(&project.folder).unwrap_or(&python).to_string_lossy();
    let rest = format!("{jail}{BUILDS}");
    let argv = [&program, "-m", "pytest", "-k={{filter}}", "{{path}}"];
    let mut test = Command::new("test", "Run the Python tests.", &argv, &[FILTER, PATH], &rest);
    test.lacks = (!has("pytest")).then(|| format!("install pytest for {program} first"));
    let argv = [&program, "-m", "build", "--no-isolation"];
    let build = || Command::new("build", "Build the Python package.", &argv, &[], &rest);
    Ok(std::iter::once(test)
        .chain((has("build") && project.has_any(&["pyproject.toml", "setup.py"])).then(build))
        .collect())
}

/// Its interpreter and its folders of packages. They are read from its files, since it may be the project's own.
fn in_environment(project: &Project, environment: &Path, jail: &mut Jail<'_>) -> Result<(PathBuf, Vec<PathBuf>)> {
    let python = environment.join("bin/python");
    let real = environment.canonicalize()?;
    let active = variable("VIRTUAL_ENV").and_then(|active| active.canonicalize().ok());
    ensure!(
        real.starts_with(&project.folder) || active.as_ref() == Some(&real),
        "{environment:?} leads out of the project, to {real:?}; if that environment is yours, activate it first"
    );
    ensure!(is_python(&python), "{python:?} leads to no Python; make the environment again");
    jail.add_folder(&real)?;
    jail.add_folder(environment)?;
    jail.add_checked(has_standard_library, |jail| jail.add_program(&python))?;
    let settings = fs::read_to_string(environment.join("pyvenv.cfg"))?;
    let base = settings.lines().filter_map(|line| line.split_once('=')).find(|(key, _)| key.trim() == "home");
    // A copied interpreter finds its library from there.
    if let Some(base) = base.map(|(_, folder)| Path::new(folder.trim()))
        && !python.is_symlink()
        && base.is_absolute()
        && is_python(&base.join("python3"))
    {
        jail.add_checked(has_standard_library, |jail| jail.add_installation(base))?;
    }
    let versions = fs::read_dir(environment.join("lib")).into_iter().flatten().flatten();
    Ok((python, versions.map(|version| version.path().join("site-packages")).collect()))
}

/// Likewise for the interpreter on PATH, which may be conda's or behind a shim of pyenv's.
fn on_path(project: &Project, jail: &mut Jail<'_>) -> Result<(PathBuf, Vec<PathBuf>)> {
    let program = project.program("python3").or_else(|_| project.program("python"))?;
    let mut paths =
        project.ask(process::Command::new(&program).args(["-I", "-c", QUESTION]))?.into_iter().map(PathBuf::from);
    let Some(python) = paths.next().filter(|python| python.is_absolute()) else {
        bail!("{program:?} does not say where it is");
    };
    let packages: Vec<_> = paths.collect();
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    jail.add_answer(&name, &python, |prefix| has_standard_library(prefix) || prefix.join("pyvenv.cfg").is_file())?;
    packages.iter().try_for_each(|folder| jail.add_folder(folder))?;
    Ok((python, packages))
}

fn is_python(path: &Path) -> bool {
    let name = path.canonicalize().ok().and_then(|real| Some(real.file_name()?.to_string_lossy().into_owned()));
    is_program(path) && name.is_some_and(|name| is_interpreters_name(&name))
}

fn is_interpreters_name(name: &str) -> bool {
    let mut versions = INTERPRETERS.iter().filter_map(|interpreter| name.strip_prefix(interpreter));
    versions.any(|rest| BUILD_SUFFIXES.contains(&rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.')))
}

fn has_standard_library(prefix: &Path) -> bool {
    let folders = ["lib", "lib64"].into_iter().filter_map(|name| fs::read_dir(prefix.join(name)).ok());
    folders.flatten().flatten().any(|folder| {
        is_interpreters_name(&folder.file_name().to_string_lossy()) && folder.path().join("os.py").is_file()
    })
}
