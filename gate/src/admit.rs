//! Admission: a pure function of the request and what is known of its agent.

use crate::brakes::Hold;
use crate::gauge::Gauge;
use crate::request::{Consent, Request};
use pawl_abi::Reason;
use pawl_abi::bounds::HOLD_TIME_MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Admission {
    Allow,
    Deny(Reason),
    Wait(Stall),
}

/// What a request waits for, before any debit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stall {
    Brake(Hold),
    Operator,
}

/// An approval must have this long to run, so that it does not expire on its way to the actuator.
const APPROVAL_MARGIN_US: u64 = HOLD_TIME_MAX.as_micros() as u64;

/// Every invalid signal denies (R-6), and a valid one changes no verdict (R-3). `batch_magnitude` is the price of this
/// request and of those behind it.
pub(crate) fn admit(request: &Request, gauge: &Gauge, batch_magnitude: u64, now_us: u64) -> Admission {
    let lacks_consent = match request.consent {
        Consent::Needless => false,
        Consent::Lacking => true,
        Consent::Given { expires_us, .. } => expires_us < now_us + APPROVAL_MARGIN_US,
    };
    match request.unlawful {
        Some(reason) => Admission::Deny(reason),
        None if gauge.is_revoked => Admission::Deny(Reason::Revoked),
        None if !gauge.signal(now_us).is_valid() => Admission::Deny(Reason::InvalidSignal),
        // Nobody need be asked, and nothing slowed, for what the shield would refuse.
        None if gauge.is_spent() && lacks_consent => Admission::Deny(Reason::Capacity),
        None if gauge.is_spent() => Admission::Allow,
        None => match gauge.hold(request.magnitude, batch_magnitude, request.held_us, now_us) {
            Some(hold) => Admission::Wait(Stall::Brake(hold)),
            None if lacks_consent => Admission::Wait(Stall::Operator),
            None => Admission::Allow,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Submission;
    use pawl_abi::Signal;
    use pawl_abi::bounds::MAGNITUDE_MAX;

    const CALM: Signal = Signal { observed_cadence: 1, quantified_flow: 2, quantified_entropy: 1, r_local: 1.0 };

    fn admit_under(reported: Signal, units_in_flight: u64, consent: Consent) -> Admission {
        let law = pawl_law::testing::law("[agent.a]\ncapacity = 9\ndomains = ['d']\n[domain.d]\nkind = 'frame'");
        let body = r#"{"domain":"d","magnitude":1}"#.into();
        let request = Submission::read(&law, &Ok(&law.agents[0]), body, false, "".into(), None).requests.remove(0);
        let mut gauge = Gauge::default();
        (gauge.actions_in_flight, gauge.units_in_flight) = (1, units_in_flight);
        gauge.report(reported, false, 0);
        admit(&Request { consent, ..request }, &gauge, 1, 0)
    }

    #[test]
    fn an_invalid_signal_denies() {
        for signal in [
            Signal::ABSENT,
            Signal { r_local: -0.1, ..CALM },
            Signal { r_local: 1.1, ..CALM },
            Signal { quantified_entropy: 65, ..CALM },
            Signal { quantified_flow: MAGNITUDE_MAX + 1, ..CALM },
            Signal { observed_cadence: u64::MAX, ..CALM },
        ] {
            assert_eq!(admit_under(signal, 1, Consent::Needless), Admission::Deny(Reason::InvalidSignal), "{signal:?}");
        }
    }

    #[test]
    fn no_valid_signal_denies_whatever_is_in_flight() {
        let extreme = Signal {
            observed_cadence: MAGNITUDE_MAX,
            quantified_flow: MAGNITUDE_MAX,
            quantified_entropy: 64,
            r_local: 0.0,
        };
        for (signal, units) in [(CALM, 0), (extreme, 1000 * MAGNITUDE_MAX)] {
            assert_eq!(admit_under(signal, units, Consent::Needless), Admission::Allow);
        }
    }

    #[test]
    fn an_approval_that_is_about_to_expire_is_asked_for_again() {
        let given = |expires_us| admit_under(CALM, 0, Consent::Given { question: [1; 16], expires_us });
        let admissions = [APPROVAL_MARGIN_US - 1, APPROVAL_MARGIN_US].map(given);
        assert_eq!(admissions, [Admission::Wait(Stall::Operator), Admission::Allow]);
    }
}
