//! When records leave for the shield. No I/O.
//!
//! A batch costs two syncs and several wake-ups, whatever its size. Under load it pays to send half of the clients'
//! records at a time: one half is on the disks while the gate answers the other. A lone request never waits.

/// A batch this large is worth its cost, however many clients there are.
const BATCH_RECORDS_ENOUGH: usize = 256;
/// The load is the most records that were seen at once, over between one and two periods of this many batches.
const PERIOD_BATCHES: u32 = 16;

#[derive(Default)]
pub(crate) struct Gathering {
    peak: usize,
    last_peak: usize,
    batches: u32,
}

impl Gathering {
    /// Whether `unsent` records make a full batch, when `pending` are on their way to the disks, these included.
    pub(crate) fn is_full(&mut self, unsent: usize, pending: usize) -> bool {
        self.peak = self.peak.max(pending);
        unsent >= (self.peak.max(self.last_peak) / 2).clamp(1, BATCH_RECORDS_ENOUGH)
    }

    pub(crate) fn count_batch(&mut self) {
        self.batches += 1;
        if self.batches == PERIOD_BATCHES {
            *self = Self { last_peak: self.peak, ..Self::default() };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_is_half_the_recent_load_and_a_lone_request_is_one() {
        let mut gathering = Gathering::default();
        assert_eq!([0, 1].map(|unsent| gathering.is_full(unsent, unsent)), [false, true]);
        assert_eq!([31, 32].map(|unsent| gathering.is_full(unsent, 64)), [false, true]);
        assert_eq!([255, 256].map(|unsent| gathering.is_full(unsent, 8192)), [false, true]);
        (1..2 * PERIOD_BATCHES).for_each(|_| gathering.count_batch());
        assert!(!gathering.is_full(1, 1));
        gathering.count_batch();
        assert!(gathering.is_full(1, 1));
    }
}
