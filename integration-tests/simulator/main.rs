//! The five real stages and the real journal, over fake links and disks, checked step by step against a model.
//!
//! One seed decides a whole run: the law, the requests, who moves next and how far, and every crash and power cut.
//! `PAWL_SEEDS=17` runs one seed, and `PAWL_SEEDS=0..100000` a range.

#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "a test's helpers fail by panicking too")]

mod agents;
mod disk;
mod life;
mod model;
mod wire;
mod world;

use std::ops::Range;
use std::panic::catch_unwind;
use world::{Counts, World};

const QUICK_SEEDS: Range<u64> = 0..300;

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("PAWL_SEEDS") else { return QUICK_SEEDS };
    let number = |text: &str| text.parse::<u64>().unwrap();
    text.split_once("..").map_or_else(|| number(&text)..number(&text) + 1, |(from, to)| number(from)..number(to))
}

#[test]
fn no_crash_or_retry_overspends_or_repeats_an_effect() {
    let mut counts = Counts::new();
    for seed in seeds() {
        let Ok(met) = catch_unwind(|| World::new(seed).run()) else {
            panic!("seed {seed} failed; PAWL_SEEDS={seed} runs it alone")
        };
        met.into_iter().for_each(|(what, count)| *counts.entry(what).or_default() += count);
    }
    println!("{:?} passed, and met {counts:#?}", seeds());
    if seeds().count() >= QUICK_SEEDS.count() {
        let unmet: Vec<_> = world::WORTH_MEETING.iter().filter(|what| !counts.contains_key(*what)).collect();
        assert!(unmet.is_empty(), "the runs never met {unmet:?}");
    }
}

#[test]
fn a_seed_always_gives_the_same_run() {
    (0..10).for_each(|seed| assert_eq!(World::new(seed).run(), World::new(seed).run(), "seed {seed}"));
}
