//! `unattended`: no more units than that between two check-ins.

use super::{Hold, SECOND_US, Situation};

const NOTICE: &str = "has reached its `unattended` limit; `pawl check-in` lets it go on";

pub(super) fn check(situation: &Situation) -> Option<Hold> {
    let (limit, flow) = (situation.brakes.unattended?, situation.signal.quantified_flow);
    // A batch that could go whole does, so that its hold never ends with a part of it debited.
    let needed = if situation.batch_magnitude <= limit { situation.batch_magnitude } else { situation.magnitude };
    // One that is larger than the limit would wait for ever, so it has a check-in to itself.
    let is_attended = situation.has_met_check_in && flow == 0;
    // What is in flight may yet be refused, and then counts no longer.
    let until_us = if situation.actions_in_flight > 0 { situation.now_us + SECOND_US / 100 } else { u64::MAX };
    (flow + needed > limit && !is_attended)
        .then_some(Hold { until_us, notice: (situation.actions_in_flight == 0).then_some(NOTICE) })
}

#[test]
fn what_would_pass_the_limit_waits_for_a_check_in() {
    use super::{CALM, Signal};
    for (quantified_flow, magnitude, batch_magnitude, has_met_check_in, is_held) in [
        (9, 1, 1, false, false),
        (9, 2, 2, false, true),
        (9, 2, 2, true, true),
        (5, 1, 6, false, true),
        (5, 1, 11, false, false),
        (10, 1, 11, false, true),
        (0, 11, 11, false, true),
        (0, 11, 11, true, false),
    ] {
        let signal = Signal { quantified_flow, ..CALM.signal };
        let hold = super::check(&Situation { signal, magnitude, batch_magnitude, has_met_check_in, ..CALM });
        assert_eq!(hold.is_some(), is_held, "{quantified_flow} + {magnitude} of {batch_magnitude}");
    }
}
