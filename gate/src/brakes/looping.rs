//! `loop_brake`: an agent whose recent requests are nearly all repeats gets one action for each `delay`.

use super::{Hold, SECOND_US, Situation};
use pawl_abi::bounds::ENTROPY_WINDOW;
use pawl_law::LoopBrake;

const NOTICE: &str = "is repeating itself, so its loop brake slows it; `pawl check-in` lifts that";

pub(super) fn check(situation: &Situation) -> Option<Hold> {
    let &Situation { signal, actions_in_flight, frames, last_frame_us, now_us, .. } = situation;
    let LoopBrake { distinct, delay_seconds } = situation.brakes.loop_brake?;
    // Each request in flight may be a repeat that pushes a distinct one out of the window.
    let least_distinct = signal.quantified_entropy.saturating_sub(actions_in_flight);
    if frames + actions_in_flight < ENTROPY_WINDOW as u64 || least_distinct > distinct {
        return None;
    }
    if actions_in_flight > 0 {
        return Some(Hold::Verdict);
    }
    let until_us = last_frame_us + delay_seconds * SECOND_US;
    (last_frame_us..until_us).contains(&now_us).then_some(Hold::Time { until_us, notice: Some(NOTICE) })
}

#[test]
fn a_full_window_of_repeats_waits_and_so_does_what_could_make_one() {
    use super::{CALM, Signal};
    let until = |quantified_entropy, frames, actions_in_flight, now_us| {
        let signal = Signal { quantified_entropy, ..CALM.signal };
        super::check(&Situation { signal, frames, actions_in_flight, now_us, ..CALM })
    };
    let (now, due) = (CALM.now_us, 104 * SECOND_US);
    assert_eq!(
        [until(4, 64, 0, now), until(5, 64, 0, now), until(1, 63, 0, now)],
        [Some(Hold::Time { until_us: due, notice: Some(NOTICE) }), None, None]
    );
    assert_eq!([until(4, 64, 0, due), until(4, 64, 0, 0)], [None, None], "in time, and with the clock set back");
    assert_eq!([until(64, 64, 59, now), until(64, 64, 60, now)], [None, Some(Hold::Verdict)]);
    assert_eq!([until(0, 0, 63, now), until(0, 0, 64, now)], [None, Some(Hold::Verdict)]);
}
