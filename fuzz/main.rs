//! The fuzz targets, in one libFuzzer program. `scripts/fuzz.sh` builds and runs it.
//!
//! `PAWL_FUZZ_TARGET` picks the target, and `PAWL_FUZZ_CORPUS` is the folder that gets its seeds.

#![no_main]
#![expect(clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing, reason = "a panic is a finding")]

mod journals;
mod laws;
mod sample;
mod targets;

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};
use targets::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("PAWL_FUZZ_TARGET").expect("PAWL_FUZZ_TARGET must name a target");
    TARGETS.iter().find(|target| target.name == name).expect("there is no such target")
});

fn write_seeds() {
    let Some(corpus) = env::var_os("PAWL_FUZZ_CORPUS").map(PathBuf::from) else { return };
    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| (TARGET.check)(input));
