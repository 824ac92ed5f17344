//! `rate`: no more frames than that in one second of the clock.

use super::{Hold, SECOND_US, Situation};

pub(super) fn check(Situation { brakes, signal, now_us, .. }: &Situation) -> Option<Hold> {
    (signal.observed_cadence >= brakes.rate?)
        .then_some(Hold::Time { until_us: (now_us / SECOND_US + 1) * SECOND_US, notice: None })
}

#[test]
fn the_request_past_the_rate_waits_for_the_next_second() {
    use super::{CALM, Signal};
    let until =
        |observed_cadence| super::check(&Situation { signal: Signal { observed_cadence, ..CALM.signal }, ..CALM });
    assert_eq!([2, 3].map(until), [None, Some(Hold::Time { until_us: 101 * SECOND_US, notice: None })]);
}
