//! The promises that the repository makes about its own shape.

use pawl_stage::Stage;
use std::fs;
use std::path::{Path, PathBuf};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

pub fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths =
        paths.filter(|path| !path.ends_with("target") && !path.file_name().unwrap().to_string_lossy().starts_with('.'));
    let found = paths.flat_map(|path| if path.is_dir() { files_in(&path, extension) } else { vec![path] });
    found.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

#[test]
fn no_stage_depends_on_another_or_on_audit() {
    for name in Stage::START_ORDER.map(Stage::name).into_iter().chain(["abi", "law", "stage"]) {
        let manifest: toml::Table = read(format!("{name}/Cargo.toml")).parse().unwrap();
        let mut own = manifest["dependencies"].as_table().unwrap().keys().filter(|key| key.starts_with("pawl"));
        assert!(own.all(|key| ["pawl-abi", "pawl-law", "pawl-stage"].contains(&key.as_str())), "{name}");
    }
    for stage in Stage::START_ORDER {
        let program = read(format!("cli/src/bin/pawl-{stage}.rs"));
        assert!(words(&program).filter(|word| word.starts_with("pawl_")).eq([
            "pawl_stage",
            "pawl_stage",
            &format!("pawl_{stage}")
        ]));
    }
}

/// These crates keep their modules private and deny `unreachable_pub`, so each `pub` item is a public one.
#[test]
fn the_api_surface_audits_list_every_public_item() {
    for name in ["gate", "shield", "composer"] {
        assert!(read(format!("{name}/src/lib.rs")).contains("#![deny(unreachable_pub)]"));
        let audit = read(format!("{name}/API_SURFACE_AUDIT.md"));
        let listed: Vec<_> =
            audit.lines().filter_map(|row| row.strip_prefix("| ")?.split('|').next()).flat_map(words).collect();
        for file in files_in(&repository().join(name).join("src"), "rs") {
            for line in read(&file).lines().map(str::trim).filter(|line| line.starts_with("pub ")) {
                if let ["pub", "fn" | "struct" | "enum" | "trait" | "const" | "static" | "type" | "mod", item, ..] =
                    words(line).collect::<Vec<_>>()[..]
                {
                    assert!(listed.contains(&item), "{name}/API_SURFACE_AUDIT.md lacks `{item}`, of {file:?}");
                }
            }
        }
    }
}
