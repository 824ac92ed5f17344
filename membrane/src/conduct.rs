//! One agent's recent frames, from which its signal is read.

use pawl_abi::bounds::ENTROPY_WINDOW;
use pawl_abi::{Signal, wire::Claim};
use std::collections::VecDeque;

#[derive(Default)]
pub(crate) struct Conduct {
    capacity: u64,
    units_left: u64,
    flow: u64,
    second: u64,
    frames_in_second: u64,
    /// The start of each recent request's digest, oldest first.
    recent: VecDeque<u64>,
    distinct: u64,
}

impl Conduct {
    pub fn new(capacity: u64, units_left: u64, flow: u64) -> Self {
        Self { capacity, units_left, flow, ..Self::default() }
    }

    /// Counts a frame, emitted in `second`, after which the account has `units_left`.
    pub fn count(&mut self, claim: &Claim, units_left: u64, second: u64) {
        (self.frames_in_second, self.second) = (self.cadence(second) + 1, second);
        (self.flow, self.units_left) = (self.flow.saturating_add(claim.magnitude), units_left);
        if self.recent.len() == ENTROPY_WINDOW {
            let oldest = self.recent.pop_front();
            self.distinct -= u64::from(oldest.is_some_and(|oldest| !self.recent.contains(&oldest)));
        }
        let [a, b, c, d, e, f, g, h, ..] = claim.digest;
        let request = u64::from_le_bytes([a, b, c, d, e, f, g, h]);
        self.distinct += u64::from(!self.recent.contains(&request));
        self.recent.push_back(request);
    }

    fn cadence(&self, second: u64) -> u64 {
        if second == self.second { self.frames_in_second } else { 0 }
    }

    pub fn signal(&self, second: u64) -> Signal {
        Signal {
            observed_cadence: self.cadence(second),
            quantified_flow: self.flow,
            quantified_entropy: self.distinct,
            r_local: self.units_left.min(self.capacity) as f64 / self.capacity.max(1) as f64,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim(request: u8) -> Claim {
        Claim { domain_id: 1, magnitude: 5, digest: [request; 32], agent: 0, denial: 0 }
    }

    #[test]
    fn the_signal_counts_frames() {
        let mut conduct = Conduct::new(100, 90, 10);
        for (request, units_left, second) in [(1, 85, 7), (1, 80, 8), (2, 75, 8)] {
            conduct.count(&claim(request), units_left, second);
        }
        let signal = Signal { observed_cadence: 2, quantified_flow: 25, quantified_entropy: 2, r_local: 0.75 };
        assert_eq!((conduct.signal(8), conduct.signal(9)), (signal, Signal { observed_cadence: 0, ..signal }));
    }

    #[test]
    fn entropy_looks_at_the_last_64_requests() {
        let mut conduct = Conduct::new(0, 0, 0);
        (0..200).for_each(|request| conduct.count(&claim(request), 0, 0));
        assert_eq!(conduct.signal(0).quantified_entropy, 64);
        assert!(conduct.signal(0).is_valid());
        (0..63).for_each(|_| conduct.count(&claim(0), 0, 0));
        assert_eq!(conduct.signal(0).quantified_entropy, 2);
    }
}
