//! `pawl plugin trust` and `revoke`.

use super::Shelf;
use anyhow::{Result, bail};
use pawl_package::{PublicKey, Trust};
use pawl_stage::Home;

fn keep(shelf: &Shelf<'_>, trust: &Trust) -> Result<()> {
    shelf.layout.plugins.file(&shelf.store.trust_path()).write(trust.encode()?.as_bytes())
}

pub fn trust(home: &Home, key: &PublicKey, ids: &[String]) -> Result<()> {
    let (shelf, shown) = (Shelf::open(home)?, hex::encode(key));
    let (mut trust, mut new) = (shelf.store.trust()?, Vec::new());
    for id in ids {
        match trust.publishers().get(id) {
            Some(old) if *old == shown => {}
            Some(old) if !shelf.store.versions(id).is_empty() => {
                bail!("{id} is installed, and pinned to the publisher {old}; first remove it, or revoke that key")
            }
            _ => new.push(id),
        }
        trust.pin(id, key)?;
    }
    keep(&shelf, &trust)?;
    eprintln!("Trusted {shown} for {}.", ids.join(", "));
    shelf.close(|pin| new.contains(&&pin.manifest.id))
}

pub fn revoke(home: &Home, key: &PublicKey) -> Result<()> {
    let shelf = Shelf::open(home)?;
    let mut trust = shelf.store.trust()?;
    let ids = trust.revoke(key);
    keep(&shelf, &trust)?;
    let ids = if ids.is_empty() { "no plugin".into() } else { ids.join(", ") };
    eprintln!("Revoked {}, which was trusted for {ids}.", hex::encode(key));
    for domain in shelf.domains(|pin| pin.publisher == *key) {
        eprintln!(
            "Calls in the domain {domain} now fail, and still cost. Take it out of the law, and run `pawl seal`."
        );
    }
    shelf.close(|pin| pin.publisher == *key)
}
