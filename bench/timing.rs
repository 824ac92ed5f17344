//! How a figure is taken: timed, repeated, and reduced to a median.

use crate::interrupt;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};

const WARM_UP: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, clap::Args, Serialize, Deserialize)]
pub struct Rounds {
    /// The length of each measurement
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=60))]
    pub seconds: u64,
    /// How often each is repeated; the median is reported
    #[arg(long = "rounds", value_name = "ROUNDS", default_value_t = 5)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=25))]
    pub count: u32,
}

impl Rounds {
    pub fn length(self) -> Duration {
        Duration::from_secs(self.seconds)
    }

    /// More rounds, for what takes only a moment.
    pub fn times(self, factor: u32) -> Self {
        Self { count: self.count * factor, ..self }
    }

    /// The median of each figure that `round` gives, after one round that only warms up.
    pub fn medians<F: AsMut<[f64]>>(self, mut round: impl FnMut(Duration) -> Result<F>) -> Result<F> {
        let mut figures = round(WARM_UP)?;
        let rounds = (0..self.count).map(|_| interrupt::check().and_then(|()| round(self.length())));
        let mut rounds = rounds.collect::<Result<Vec<_>>>()?;
        for (nth, figure) in figures.as_mut().iter_mut().enumerate() {
            let mut all = Vec::from_iter(rounds.iter_mut().filter_map(|round| round.as_mut().get(nth).copied()));
            *figure = percentile(&mut all, 50)?;
        }
        Ok(figures)
    }
}

/// The value that `percent` of `values` do not exceed.
pub fn percentile(values: &mut [f64], percent: usize) -> Result<f64> {
    let rank = (values.len() * percent).div_ceil(100).checked_sub(1).context("nothing was measured")?;
    Ok(*values.select_nth_unstable_by(rank, f64::total_cmp).1)
}

/// What `work` gives, and its microseconds.
pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed().as_secs_f64() * 1e6))
}

/// The figures of one `step` after another for `length`, and of one at least. A step times itself, so that its checks
/// do not count.
pub fn repeat(length: Duration, mut step: impl FnMut() -> Result<f64>) -> Result<Vec<f64>> {
    let (end, mut figures) = (Instant::now() + length, Vec::new());
    while figures.is_empty() || Instant::now() < end {
        interrupt::check()?;
        figures.push(step()?);
    }
    Ok(figures)
}

/// The median of [`repeat`].
pub fn median(length: Duration, step: impl FnMut() -> Result<f64>) -> Result<f64> {
    percentile(&mut repeat(length, step)?, 50)
}
