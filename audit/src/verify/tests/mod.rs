mod ends;
mod files;
mod following;
mod records;

use super::*;
use crate::testing::*;

fn verify_against(forge: &Forge, checkpoint: Option<&KeptCheckpoint>) -> Result<Verified, Error> {
    verify(Evidence { frames: &forge.home.frames(), ledger: Some(&forge.home.ledger()), checkpoint }, |_, _| {})
}

#[track_caller]
fn passes(forge: &Forge) -> Report {
    verify_against(forge, None).unwrap().report
}

#[track_caller]
fn fails_against(forge: &Forge, checkpoint: Option<&KeptCheckpoint>, words: &str) -> Error {
    let error = verify_against(forge, checkpoint).map(|verified| verified.report).unwrap_err();
    assert!(error.why.contains(words), "{error}");
    error
}

#[track_caller]
fn fails(forge: &Forge, words: &str) -> Error {
    fails_against(forge, None, words)
}
