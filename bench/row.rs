//! What every work returns, and how its figures read.

use indicatif::HumanCount;
use serde::{Deserialize, Serialize};
use std::fmt;

/// What counts as constant memory. A far longer input may fill buffers that the short one did not.
pub const CONSTANT: Target = Target::AtMost(1.25);

#[derive(Serialize, Deserialize)]
pub enum Row {
    Compared(Comparison),
    /// The times of one work on a small, a usual and a large input.
    Scaled {
        work: String,
        sizes: String,
        micros: [f64; 3],
    },
    /// A figure with no target.
    Plain {
        work: String,
        unit: Unit,
        figure: f64,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Comparison {
    pub work: String,
    pub unit: Unit,
    pub pawl: f64,
    pub other_name: String,
    pub other: f64,
    pub target: Target,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Unit {
    Micros,
    PerSecond,
    Bytes,
    BytesPerSecond,
}

/// Pawl's figure as a multiple of the other's.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

impl Row {
    pub fn new(work: impl Into<String>, unit: Unit, figure: f64) -> Self {
        Self::Plain { work: work.into(), unit, figure }
    }

    pub fn time(work: impl Into<String>, micros: f64) -> Self {
        Self::new(work, Unit::Micros, micros)
    }

    /// Sets a plain figure beside that of a peer or floor, if that was measured.
    pub fn against(self, name: &str, other: impl Into<Option<f64>>, target: Target) -> Self {
        match (self, other.into()) {
            (Self::Plain { work, unit, figure }, Some(other)) => {
                Self::Compared(Comparison { work, unit, pawl: figure, other_name: name.into(), other, target })
            }
            (row, _) => row,
        }
    }
}

impl Comparison {
    pub fn ratio(&self) -> f64 {
        self.pawl / self.other
    }

    pub fn is_met(&self) -> bool {
        match self.target {
            Target::AtLeast(least) => self.ratio() >= least,
            Target::AtMost(most) => self.ratio() <= most,
        }
    }

    /// With as many digits as it takes to see on which side of the target it lies.
    pub fn shown_ratio(&self) -> String {
        let (ratio, Target::AtLeast(target) | Target::AtMost(target)) = (self.ratio(), self.target);
        let fewest = if ratio < 0.1 { 3 } else { decimals(ratio) };
        let shown = (fewest..17).map(|digits| format!("{ratio:.digits$}")).find(|shown| shown.parse() != Ok(target));
        shown.unwrap_or_else(|| ratio.to_string()) + "x"
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLeast(least) => write!(f, "{least}x or more"),
            Self::AtMost(most) => write!(f, "{most}x or less"),
        }
    }
}

impl Unit {
    pub fn show(self, figure: f64) -> String {
        match self {
            Self::Micros => scale(figure, 1000.0, &["µs", "ms", "s"]),
            Self::PerSecond => format!("{} /s", HumanCount(figure.round() as u64)),
            Self::Bytes => scale(figure, 1024.0, &["B", "KiB", "MiB", "GiB"]),
            Self::BytesPerSecond => Self::Bytes.show(figure) + "/s",
        }
    }
}

/// In the first of `units` that needs no more than three digits before the point.
fn scale(figure: f64, step: f64, units: &[&str]) -> String {
    match units {
        [_, larger @ ..] if figure >= 999.5 && !larger.is_empty() => scale(figure / step, step, larger),
        _ => format!("{figure:.*} {}", decimals(figure), units.first().unwrap_or(&"")),
    }
}

/// For three digits in all.
fn decimals(figure: f64) -> usize {
    usize::from(figure < 99.95) + usize::from(figure < 9.995)
}

pub fn count(number: usize) -> HumanCount {
    HumanCount(number as u64)
}
