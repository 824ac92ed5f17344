//! Each byte of a small ledger and of a small frame log, flipped in turn.

use super::*;
use pawl_stage::{Fault, Stage};
use std::fs;

/// How many of the zeros that a killed writer leaves ahead of its last batch are flipped too.
const ZEROS_FLIPPED: usize = 8;

/// Flips every `stride`th byte of each journal, as an orderly stop leaves it and as a kill does.
fn flip_bytes(stride: usize) {
    for is_killed in [false, true] {
        let deployment = Deployment::new(&law());
        let up = deployment.up();
        assert!(deployment.client().may(&write()) && deployment.client().may(&pay(3)));
        if is_killed {
            up.kill()
        } else {
            drop(up.stop())
        }
        deployment.succeeds(&["verify"]);

        let (ledger, frames) = (deployment.home.ledger(), deployment.home.frames());
        let journals = [&ledger, &frames].map(|journal| (journal, journal.with_extension("backup")));
        journals.iter().for_each(|(journal, backup)| copy_folder(journal, backup));
        for file in [ledger.join("0000000001.ledger"), frames.join("0000000001.log")] {
            let whole = fs::read(&file).unwrap();
            let end = whole.len().min(whole.iter().rposition(|&byte| byte != 0).unwrap() + 1 + ZEROS_FLIPPED);
            let mut starts = 0;
            for offset in (0..end).rev().step_by(stride) {
                let mut flipped = whole.clone();
                flipped[offset] ^= 1 << (offset % 8);
                fs::write(&file, flipped).unwrap();
                let case = format!("byte {offset} of {file:?}, killed: {is_killed}");
                assert!(!deployment.run(&["verify"]).status.success(), "verify passed {case}");
                starts += usize::from(starts_with_three_units_left(&deployment, &case));
                journals.iter().for_each(|(journal, backup)| copy_folder(backup, journal));
            }
            println!("{file:?}, killed: {is_killed}: {} flips, {starts} starts", end.div_ceil(stride));
        }
        assert!(starts_with_three_units_left(&deployment, "no flip"));
    }
}

/// Whether the stages start. If not, one must have refused for good.
fn starts_with_three_units_left(deployment: &Deployment, case: &str) -> bool {
    let mut stages = Stages::new(deployment);
    let ends = match Stage::START_ORDER.into_iter().find(|&stage| !stages.start(stage)) {
        None => {
            assert_eq!(deployment.client().verdicts(&[pay(4), pay(3)]), [false, true], "{case}");
            return true;
        }
        // The gate is not ready until the `Hello` has gone round, and any stage may refuse that.
        Some(Stage::Gate) => stages.end(),
        Some(stage) => vec![stages.end_of(stage).0],
    };
    assert!(ends.contains(&Some(Fault::LASTING_STATUS.into())), "{case}: {ends:?}");
    false
}

#[test]
fn a_sample_of_flipped_bytes_fails_verify_and_returns_no_unit() {
    flip_bytes(97);
}

#[test]
#[ignore = "takes minutes: make test-full"]
fn every_flipped_byte_fails_verify_and_returns_no_unit() {
    flip_bytes(1);
}
