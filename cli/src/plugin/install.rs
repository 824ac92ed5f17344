//! `pawl plugin install` and `remove`.

use super::{Shelf, author, listing, machine_code};
use crate::seal::keys;
use anyhow::{Context, Result, bail, ensure};
use pawl_audit::text::write_json_line;
use pawl_law::kinds::plugin::{Manifest, Pin, Version};
use pawl_package::{MANIFEST_FILE, Package, Store};
use pawl_stage::Home;
use pawl_stage::disk::{Disk, RealDisk};
use std::fs;
use std::io::{self, Write};
use std::path::Path;

/// Runs none of a package's code until its publisher is known to be trusted.
pub fn install(home: &Home, folder: &Path, experimental: bool, upgrade: bool, json: bool) -> Result<()> {
    ensure!(folder.is_dir(), "{folder:?} is not a folder; name the one that `pawl plugin sign` has made");
    let package = Package::open(folder)?;
    let (pin, manifest @ Manifest { id, version, .. }) = (&package.pin, &package.pin.manifest);
    author::check_schemas(manifest, &folder.join(MANIFEST_FILE))?;
    ensure!(
        experimental || !manifest.experimental,
        "{id} is experimental; to take it all the same, add --experimental"
    );
    let shelf = Shelf::open(home)?;
    shelf.store.trust()?.check(pin)?;
    require_room(&shelf.store, manifest, upgrade)?;

    let key = keys::actuator_key(home, shelf.law.as_ref())?;
    let compiled = machine_code::compile(&package, &key).with_context(|| format!("cannot compile {id}"))?;
    let mut exported = machine_code::tools(pin, &compiled, &key).with_context(|| format!("cannot start {id}"))?;
    exported.sort();
    ensure!(
        exported.iter().eq(manifest.tools.keys()),
        "the manifest has the tools {:?}, and the code exports {exported:?}; make them the same, and sign it again",
        Vec::from_iter(manifest.tools.keys()),
    );

    shelf.layout.create(false)?;
    keys::write_keys(home, &key)?;
    let (place, compiled_path) = (shelf.store.folder(id, version), shelf.store.compiled_path(pin));
    // No version has this name, so a package is there whole or not at all.
    let (parent, draft) = (home.plugins().join(id), place.with_file_name("new"));
    [&parent, &draft].into_iter().try_for_each(|folder| shelf.layout.plugins.folder(folder).create())?;
    let files = package.files().map(|(name, bytes)| (Path::new(name), bytes));
    for (name, bytes) in files.into_iter().chain([(compiled_path.strip_prefix(&place)?, &compiled[..])]) {
        shelf.layout.plugins.file(&draft.join(name)).write(bytes)?;
    }
    let placed = RealDisk.rename(&draft, &place);
    let placed =
        placed.and_then(|()| RealDisk.sync_folder(&parent)).and_then(|()| RealDisk.sync_folder(&home.plugins()));
    placed.with_context(|| format!("cannot create {place:?}"))?;

    let mut out = io::stdout();
    if json {
        write_json_line(&mut out, pin)?;
    } else {
        write!(out, "Installed ")?;
        listing::describe(pin, &mut out)?;
        writeln!(out, "It runs once a sealed law grants a domain with kind = \"plugin\" and plugin = \"{id}\".")?;
    }
    shelf.close(|pinned| pinned == pin)
}

fn require_room(store: &Store, Manifest { id, version, tools, .. }: &Manifest, upgrade: bool) -> Result<()> {
    let versions = store.versions(id);
    ensure!(
        !versions.contains(version),
        "{id} {version} is installed already; give this another version, or remove that"
    );
    ensure!(
        upgrade || versions.is_empty(),
        "a plugin with the id {id} is installed already; to add this version, add --upgrade"
    );
    for (other, version) in store.installed().iter().filter(|(other, _)| other != id) {
        // One that cannot be opened cannot run either.
        let theirs = Package::open(&store.folder(other, version)).map(|theirs| theirs.pin.manifest.tools);
        if let Some(name) = theirs.unwrap_or_default().keys().find(|name| tools.contains_key(*name)) {
            bail!("the plugin {other} has a tool {name} already; rename this one, or run `pawl plugin remove {other}`");
        }
    }
    Ok(())
}

pub fn remove(home: &Home, id: &str, only: Option<&Version>) -> Result<()> {
    let shelf = Shelf::open(home)?;
    let mut versions = shelf.store.versions(id);
    versions.retain(|version| only.is_none_or(|only| only == version));
    ensure!(!versions.is_empty(), "no such package is installed; see `pawl plugin list`");
    let is_doomed = |pin: &Pin| pin.manifest.id == id && versions.contains(&pin.manifest.version);
    // One that cannot run may go, to make room for a sound copy.
    if let Some(domain) = shelf.domains(|pin| is_doomed(pin) && shelf.store.pinned(pin).is_ok()).first() {
        bail!(
            "the domain {domain} runs {id}; take it out of the law, or give it another version, and run `pawl seal` first"
        );
    }
    for version in &versions {
        let folder = shelf.store.folder(id, version);
        fs::remove_dir_all(&folder).with_context(|| format!("cannot remove {folder:?}"))?;
        eprintln!("Removed {id} {version}.");
    }
    // It stays if it holds another version.
    let _ = fs::remove_dir(home.plugins().join(id));
    shelf.close(is_doomed)
}
