//! `pawl plugin list`, and a package in plain words. A publisher's text stays text.

use crate::text::abridged;
use anyhow::Result;
use pawl_audit::text::{Escaped, write_json_line};
use pawl_law::kinds::plugin::Pin;
use pawl_package::Store;
use pawl_stage::Home;
use serde_json::json;
use std::io::{self, Write};

fn quoted(text: &str) -> String {
    format!("\"{}\"", abridged(text))
}

pub fn describe(Pin { publisher, manifest }: &Pin, out: &mut impl Write) -> io::Result<()> {
    let experimental = if manifest.experimental { ", experimental" } else { "" };
    writeln!(out, "{} {}{experimental}: {}", manifest.id, manifest.version, quoted(&manifest.name))?;
    manifest.description.iter().try_for_each(|text| writeln!(out, "  about      {}", quoted(text)))?;
    manifest
        .tools
        .iter()
        .try_for_each(|(name, tool)| writeln!(out, "  tool       {name}: {}", quoted(&tool.description)))?;
    writeln!(out, "  publisher  {}", hex::encode(publisher))?;
    if manifest.capabilities.is_empty() {
        return writeln!(out, "  It can only compute: it reaches no file, host or secret.");
    }
    writeln!(out, "  As far as the law's `uses` allow, it may:")?;
    manifest.capabilities.iter().try_for_each(|capability| writeln!(out, "    {}", Escaped(capability)))
}

pub fn list(home: &Home, json: bool) -> Result<()> {
    crate::system::require_root(home)?;
    let (store, law, mut out) = (Store::of(home), home.load_law().ok(), io::stdout().lock());
    let (trust, mut rows) = (store.trust()?, Vec::new());
    for (id, version) in store.installed() {
        let opened = store.open(&id, Some(&version)).map(|package| package.pin);
        let plugins = law.iter().flat_map(|law| law.plugins());
        let own =
            plugins.filter(|(_, plugin)| (&plugin.pin.manifest.id, &plugin.pin.manifest.version) == (&id, &version));
        let domains = Vec::from_iter(own.map(|(domain, _)| domain.name.as_str()));
        if json {
            let (package, fault) = (opened.as_ref().ok(), opened.as_ref().err().map(ToString::to_string));
            rows.push(json!({ "id": id, "version": version, "package": package, "fault": fault, "domains": domains }));
            continue;
        }
        match &opened {
            Ok(pin) => describe(pin, &mut out)?,
            Err(why) => writeln!(out, "{id} {version} cannot run: {}", Escaped(why))?,
        }
        writeln!(out, "  Domains: {}", if domains.is_empty() { "none".into() } else { domains.join(", ") })?;
    }
    if json {
        let all = json!({ "packages": rows, "publishers": trust.publishers(), "revoked": trust.revoked() });
        return Ok(write_json_line(&mut out, &all)?);
    }
    trust.publishers().iter().try_for_each(|(id, key)| writeln!(out, "Trusted {key} for {id}"))?;
    Ok(trust.revoked().iter().try_for_each(|key| writeln!(out, "Revoked {key}"))?)
}
