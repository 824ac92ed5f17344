//! `pawl plugin`: making and signing a plugin, and a deployment's packages and publishers.

mod author;
mod install;
mod listing;
pub mod machine_code;
mod publishers;

use crate::seal::layout::Layout;
use crate::seal::{self, folders};
use crate::system;
use anyhow::{Result, anyhow};
use pawl_audit::text::Escaped;
use pawl_law::Law;
use pawl_law::kinds::plugin::{Pin, Version, is_id};
use pawl_package::{PublicKey, Store};
use pawl_stage::Home;
use std::path::PathBuf;

/// Make, sign, install and trust WebAssembly plugins
///
/// An installed plugin does nothing until a law gives it a domain with kind = "plugin".
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:
  pawl plugin new weather          Start a project
  pawl plugin sign plugin.wasm     Make the folder package/
  pawl plugin trust KEY weather    Let this publisher publish it
  pawl plugin install package")]
pub enum Command {
    /// Write a new plugin's project
    New {
        /// Lower-case letters, digits, _ and -
        #[arg(value_parser = id)]
        id: String,
        /// Of its code
        #[arg(long, value_enum, default_value = "rust")]
        language: author::Language,
        /// Where to write it [default: ./ID]
        #[arg(long, value_name = "DIR")]
        folder: Option<PathBuf>,
    },
    /// Make a signed package of a component and its manifest
    Sign {
        /// The component
        code: PathBuf,
        /// Its manifest
        #[arg(long, default_value = pawl_package::MANIFEST_FILE, value_name = "FILE")]
        manifest: PathBuf,
        /// The publisher's private key, which is made if it is missing [default: ~/.config/pawl/publisher.key]
        #[arg(long, value_name = "FILE")]
        key: Option<PathBuf>,
        /// The package's folder
        #[arg(long, default_value = "package", value_name = "DIR")]
        out: PathBuf,
    },
    /// Check a package, compile it, keep a copy, and say what it may do
    Install {
        /// The folder that `pawl plugin sign` has made
        package: PathBuf,
        /// Take it even if its publisher calls it experimental
        #[arg(long)]
        experimental: bool,
        /// Add it beside the installed versions. A sealed law keeps to its own until the next `pawl seal`
        #[arg(long)]
        upgrade: bool,
    },
    /// Show each package, what it may do, and the publishers
    List,
    /// Remove a plugin that the law in force does not run
    Remove {
        /// As `pawl plugin list` shows it
        #[arg(value_parser = id)]
        id: String,
        /// Only this version
        #[arg(id = "only", value_name = "VERSION")]
        version: Option<Version>,
    },
    /// Trust a publisher for these plugins, and no other publisher for them
    Trust {
        /// The publisher's public key, as `pawl plugin sign` prints it
        #[arg(value_parser = public_key)]
        key: PublicKey,
        /// The plugins
        #[arg(required = true, value_parser = id, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Stop trusting a publisher, for good
    ///
    /// If the law in force runs one of its plugins, a running pipeline drains and restarts without it.
    Revoke {
        /// The publisher's public key, as `pawl plugin list` shows it
        #[arg(value_parser = public_key)]
        key: PublicKey,
    },
}

fn id(text: &str) -> Result<String, &'static str> {
    is_id(text).then(|| text.into()).ok_or("use 1 to 64 of the characters a-z, 0-9, _ and -, and start with a letter")
}

fn public_key(text: &str) -> Result<PublicKey, &'static str> {
    hex::FromHex::from_hex(text.trim()).or(Err("a publisher's key is 64 hex digits"))
}

pub fn run(command: Command, home: impl FnOnce() -> Result<Home>, json: bool) -> Result<()> {
    let done = match command {
        Command::New { id, language, folder } => author::new(&id, language, folder),
        Command::Sign { code, manifest, key, out } => author::sign(&code, &manifest, key, &out, json),
        Command::Install { package, experimental, upgrade } => {
            install::install(&home()?, &package, experimental, upgrade, json)
        }
        Command::List => listing::list(&home()?, json),
        Command::Remove { id, version } => install::remove(&home()?, &id, version.as_ref()),
        Command::Trust { key, ids } => publishers::trust(&home()?, &key, &ids),
        Command::Revoke { key } => publishers::revoke(&home()?, &key),
    };
    // It may quote a publisher. A closed pipe stays what it is.
    done.map_err(|error| {
        if error.chain().count() == 1 && error.is::<std::io::Error>() {
            error
        } else {
            anyhow!("{}", Escaped(format!("{error:#}")))
        }
    })
}

/// Of all that decides whether the plugins of the sealed law run, if it has any.
pub fn digest(home: &Home) -> Option<pawl_abi::Digest> {
    let (store, law) = (Store::of(home), home.load_law().ok().filter(|law| law.plugins().next().is_some())?);
    let state =
        |pin| (store.pinned(pin).is_ok(), store.compiled_path(pin).metadata().and_then(|file| file.modified()).ok());
    let all = (std::fs::read(store.trust_path()).ok(), Vec::from_iter(law.packages().into_values().map(state)));
    Some(pawl_abi::digest(format!("{all:?}").as_bytes()))
}

/// A deployment's plugins, while nothing else can seal or change them.
struct Shelf<'a> {
    home: &'a Home,
    store: Store,
    law: Option<Law>,
    layout: Layout,
    lock: std::fs::File,
}

impl<'a> Shelf<'a> {
    /// A plugin may be installed before the first law is sealed.
    fn open(home: &'a Home) -> Result<Self> {
        system::require_root(home)?;
        seal::read_source(home)?;
        let (lock, layout) = (folders::lock_home(home)?, Layout::of(home)?);
        let shelf = Self { home, store: Store::of(home), law: seal::previous_law(home)?, layout, lock };
        shelf.layout.plugins.create().map(|()| shelf)
    }

    /// The domains of the law in force whose packages are `wanted`.
    fn domains(&self, wanted: impl Fn(&Pin) -> bool) -> Vec<String> {
        let plugins = self.law.iter().flat_map(|law| law.plugins());
        plugins.filter(|(_, plugin)| wanted(&plugin.pin)).map(|(domain, _)| domain.name.clone()).collect()
    }

    /// If the law in force runs a package that `has_changed`, has a running pipeline check them all again.
    fn close(self, has_changed: impl Fn(&Pin) -> bool) -> Result<()> {
        let is_run = !self.domains(has_changed).is_empty();
        drop(self.lock);
        if is_run && seal::put_in_force(self.home)? {
            eprintln!("The pipeline has restarted.");
        }
        Ok(())
    }
}
