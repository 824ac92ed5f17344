//! `pawl plugin new` and `sign`, which need no deployment.

use crate::operator::key;
use anyhow::{Context, Result, anyhow, ensure};
use ed25519_dalek::SigningKey;
use pawl_audit::text::write_json_line;
use pawl_law::kinds::plugin::Manifest;
use pawl_package::{Error, MANIFEST_FILE, Package};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const KEY_FORMAT: &str = "pawl-publisher-key";
const KEY_BYTES_MAX: usize = 1 << 10;
const WIT: (&str, &str) = ("wit/plugin.wit", include_str!("../../../plugins/wit/plugin.wit"));

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Language {
    Rust,
    Python,
}

macro_rules! template {
    ($language:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../../plugins/templates/", $language, "/", $name)))),*, WIT]
    };
}

pub fn new(id: &str, language: Language, folder: Option<PathBuf>) -> Result<()> {
    let files: &[_] = match language {
        Language::Rust => {
            template!("rust": ".cargo/config.toml", ".gitignore.in", "Cargo.toml.in", "README.md", "plugin.toml.in", "src/lib.rs")
        }
        Language::Python => {
            template!("python": ".gitignore.in", "README.md", "app.py", "plugin.toml.in", "requirements.txt")
        }
    };
    let folder = folder.unwrap_or(id.into());
    ensure!(!crate::seal::folders::holds_files(&folder), "{folder:?} is not empty; name another with --folder");
    for (name, text) in files {
        write(&folder.join(name.trim_end_matches(".in")), text.replace("{{id}}", id).as_bytes())?;
    }
    Ok(writeln!(io::stdout(), "Wrote {}. Its README.md says how to build and sign it.", folder.display())?)
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().map(fs::create_dir_all).transpose();
    folder.and_then(|_| fs::write(path, bytes)).with_context(|| format!("cannot write {path:?}"))
}

pub fn sign(code: &Path, manifest: &Path, key: Option<PathBuf>, out: &Path, json: bool) -> Result<()> {
    let is_same =
        |copy: PathBuf| copy.canonicalize().is_ok_and(|copy| manifest.canonicalize().is_ok_and(|own| own == copy));
    ensure!(
        !is_same(out.join(MANIFEST_FILE)),
        "the package would replace {manifest:?}; name another folder with --out"
    );
    let key = key.or_else(|| Some(key::personal_path()?.with_file_name("publisher.key")));
    let key = publisher_key(&key.context("this user has no home folder; name a key with --key")?)?;
    let package = Package::sign((manifest, code), &key, |text, hash| {
        let mut document: toml_edit::DocumentMut =
            text.parse().map_err(|error| Error(format!("{manifest:?}: {error}")))?;
        document.insert("entrypoint_sha256", toml_edit::value(hash));
        Ok(document.to_string())
    })?;
    check_schemas(&package.pin.manifest, manifest)?;
    crate::programs::ask(pawl_stage::PLUGINS, "exports", None, &[&package.code])
        .map_err(|why| anyhow!("{}: {why:#}", code.display()))?;
    package.files().into_iter().try_for_each(|(name, bytes)| write(&out.join(name), bytes))?;
    let (publisher, Manifest { id, version, .. }) = (hex::encode(package.pin.publisher), &package.pin.manifest);
    let (mut stdout, out) = (io::stdout(), out.display().to_string());
    Ok(match json {
        true => write_json_line(&mut stdout, &serde_json::json!({ "publisher": publisher, "package": out })),
        false => writeln!(
            stdout,
            "Signed {id} {version} into {out}. Its operators run:\n  pawl plugin trust {publisher} {id}"
        ),
    }?)
}

/// `pawl call` and `pawl mcp` must be able to check arguments against each.
pub fn check_schemas(manifest: &Manifest, path: &Path) -> Result<()> {
    manifest.tools.iter().try_for_each(|(name, tool)| {
        let failure =
            |why| anyhow!("{}: the schema of {name} is not a JSON Schema that stands alone: {why}", path.display());
        jsonschema::validator_for(&tool.schema).map(drop).map_err(failure)
    })
}

/// Its file holds both halves as one word, which cannot be pasted in place of the public one.
fn publisher_key(path: &Path) -> Result<SigningKey> {
    if !path.exists() {
        key::write_private(path, &pawl_package::encode(KEY_FORMAT, &key::generate()?.to_keypair_bytes()))?;
        eprintln!("Made the publisher's key {}. Keep it private, and keep a copy.", path.display());
    }
    let secret = pawl_package::decode(KEY_FORMAT, &pawl_package::read(path, KEY_BYTES_MAX)?);
    let pair = SigningKey::from_keypair_bytes(&secret.map_err(|why| anyhow!("{path:?} {why}"))?);
    pair.ok().with_context(|| format!("{path:?} is damaged; restore it from your copy"))
}
