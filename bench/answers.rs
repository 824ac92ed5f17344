//! Answers from the index, none of which may take longer than a limit.

use crate::row::{Row, Target};
use crate::timing::{Rounds, percentile};
use anyhow::{Context, Result};

const LIMIT_MICROS: f64 = 200_000.0;
const ANSWERS_PER_ROUND: u32 = 5;

pub struct Answers {
    /// Who gives them.
    name: &'static str,
    count: u32,
    medians: Vec<Row>,
    slowest: f64,
}

impl Answers {
    pub fn new(name: &'static str, rounds: Rounds) -> Self {
        Self { name, count: rounds.times(ANSWERS_PER_ROUND).count, medians: Vec::new(), slowest: 0.0 }
    }

    /// `answer` checks one, and gives its microseconds. The first counts too, so nothing warms up.
    pub fn time(&mut self, what: &str, mut answer: impl FnMut() -> Result<f64>) -> Result<()> {
        let work = format!("{}: {what}", self.name);
        let mut times = (0..self.count).map(|_| answer()).collect::<Result<Vec<_>>>().context(work.clone())?;
        self.slowest = self.slowest.max(percentile(&mut times, 100)?);
        self.medians.push(Row::time(work, percentile(&mut times, 50)?));
        Ok(())
    }

    /// The median of each kind, and the slowest of all against the limit.
    pub fn rows(self) -> impl Iterator<Item = Row> {
        let slowest = Row::time(format!("{}, the slowest answer from a million frames", self.name), self.slowest);
        self.medians.into_iter().chain([slowest.against("limit", LIMIT_MICROS, Target::AtMost(1.0))])
    }
}
