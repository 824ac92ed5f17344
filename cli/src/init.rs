//! `pawl init`: a new deployment with a starter law.

use crate::seal;
use anyhow::{Context, Result, bail};
use pawl_stage::disk::{Disk, RealDisk};
use pawl_stage::{Home, Socket};
use std::fs;
use std::io::{self, Write};
use std::path::Path;

const STARTER: &str = include_str!("starter.toml");

pub fn run(home: &Home, folder: &Path, json: bool) -> Result<()> {
    let source = home.law_source();
    if source.exists() || home.sealed_law().exists() {
        bail!(
            "{:?} already holds a deployment. Edit its law.toml and run `pawl seal`, \
             or start another with `pawl --home DIR init`",
            home.path()
        );
    }
    let workspace = fs::canonicalize(folder).with_context(|| format!("cannot use the folder {folder:?}"))?;
    let workspace = workspace.to_str().with_context(|| format!("{workspace:?} is not UTF-8; rename it"))?;
    let uid = format!("uid = {:<22}", nix::unistd::geteuid().as_raw());
    let law = STARTER
        .replace("uid = {uid}                 ", &uid)
        .replace("{workspace}", &toml::Value::from(workspace).to_string());

    let home_is_new = !home.path().exists();
    seal::folders::create_home(home)?;
    RealDisk.write_new(&source, law.as_bytes()).with_context(|| format!("cannot write {source:?}"))?;
    let sealed = seal::seal(home, &[]).inspect_err(|_| {
        // Leave nothing behind that would stop a second try.
        let _ = fs::remove_file(&source);
        let _ = home_is_new.then(|| fs::remove_dir(home.path()));
    })?;
    sealed.print(json)?;
    if !json {
        let (source, socket) = (source.display(), home.socket(Socket::Gate));
        writeln!(
            io::stdout(),
            "\nThe law is {source}\nStart the guard with `pawl up`. Agents connect to {}",
            socket.display()
        )?;
    }
    Ok(())
}
