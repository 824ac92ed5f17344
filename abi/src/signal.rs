//! What the membrane tells the gate about one agent.

use crate::bounds::{ENTROPY_WINDOW, MAGNITUDE_MAX};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// One agent's recent conduct, counted from emitted frames only.
#[derive(Clone, Copy, Debug, PartialEq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Signal {
    /// Frames this second.
    pub observed_cadence: u64,
    /// Magnitude since the operator last checked in, which opening a term does.
    pub quantified_flow: u64,
    /// Distinct requests among the last [`ENTROPY_WINDOW`].
    pub quantified_entropy: u64,
    /// The share of its capacity that is left, from 0 to 1.
    pub r_local: f64,
}

impl Default for Signal {
    fn default() -> Self {
        Self::ABSENT
    }
}

impl Signal {
    /// What stands for a signal that has not arrived. It is invalid.
    pub const ABSENT: Self = Self { observed_cadence: 0, quantified_flow: 0, quantified_entropy: 0, r_local: f64::NAN };

    /// Whether an honest membrane could have sent this.
    pub fn is_valid(&self) -> bool {
        (0.0..=1.0).contains(&self.r_local)
            && self.quantified_entropy <= ENTROPY_WINDOW as u64
            && self.quantified_flow <= MAGNITUDE_MAX
            && self.observed_cadence <= MAGNITUDE_MAX
    }
}
