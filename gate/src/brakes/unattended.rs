//! `unattended`: no more units than that between two check-ins.

use super::{Hold, Situation};

const NOTICE: &str = "has reached its `unattended` limit; `pawl check-in` lets it go on";

pub(super) fn check(situation: &Situation) -> Option<Hold> {
    let (limit, flow) = (situation.brakes.unattended?, situation.signal.quantified_flow);
    // A batch that could go whole does, so that its hold never ends with a part of it debited.
    let needed = if situation.batch_magnitude <= limit { situation.batch_magnitude } else { situation.magnitude };
    // One that is larger than the limit would wait for ever, so it has a check-in to itself.
    let fits = |flow| flow + needed <= limit || (situation.has_met_check_in && flow == 0);
    // What is in flight may yet be refused, and then counts no longer.
    let may_yet_fit = fits(flow.saturating_sub(situation.units_in_flight));
    (!fits(flow)).then_some(if may_yet_fit { Hold::Verdict } else { Hold::Ruling { notice: NOTICE } })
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
    let signal = Signal { quantified_flow: 10, ..CALM.signal };
    assert_eq!(super::check(&Situation { signal, units_in_flight: 1, ..CALM }), Some(Hold::Verdict));
}
