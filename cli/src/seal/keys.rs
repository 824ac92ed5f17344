//! The stages' keys. The other four follow from the actuator's.

use anyhow::{Context, Result, ensure};
use pawl_abi::stamp::Key;
use pawl_law::Law;
use pawl_stage::disk::{Disk, RealDisk};
use pawl_stage::{Home, Stage};

pub fn random_bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map(|()| bytes).map_err(anyhow::Error::msg)
}

/// 256 random bits.
pub fn random_hex() -> Result<String> {
    random_bytes::<32>().map(hex::encode)
}

/// The deployment's key, or a new one if there is no deployment yet. A key that is there is never replaced.
pub fn actuator_key(home: &Home, previous: Option<&Law>) -> Result<Key> {
    let Some(previous) = previous else {
        return home.load_key(Stage::Actuator).or_else(|_| Ok(Key::new(random_bytes()?)));
    };
    let (key, path) = (home.load_key(Stage::Actuator)?, home.key(Stage::Actuator));
    ensure!(
        pawl_actuator::deployment(&key) == previous.deployment,
        "{path:?} is not this deployment's key; restore it from a backup"
    );
    Ok(key)
}

fn key_of(stage: Stage, actuator_key: &Key) -> [u8; 32] {
    if stage == Stage::Actuator { *actuator_key.expose() } else { *actuator_key.derive(stage.name()).expose() }
}

/// Whether the key file of `stage` is there and right.
pub fn is_written(home: &Home, actuator_key: &Key, stage: Stage) -> bool {
    home.load_key(stage).is_ok_and(|found| *found.expose() == key_of(stage, actuator_key))
}

/// Writes each key file that is missing or wrong.
pub fn write_keys(home: &Home, actuator_key: &Key) -> Result<()> {
    for stage in Stage::START_ORDER.into_iter().filter(|&stage| !is_written(home, actuator_key, stage)) {
        let key = key_of(stage, actuator_key);
        RealDisk.write_new(&home.key(stage), &key).with_context(|| format!("cannot write the {stage}'s key"))?;
    }
    Ok(())
}
