//! Admission: a pure function of the request and the agent's signal.

use crate::request::Request;
use pawl_abi::bounds::MAGNITUDE_MAX;
use pawl_abi::{Reason, Signal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Admission {
    Allow,
    Deny(Reason),
}

/// No valid signal denies (R-3), and every invalid one does (R-6).
pub(crate) fn admit(request: &Request, signal: &Signal) -> Admission {
    match request.unlawful {
        Some(reason) => Admission::Deny(reason),
        None if !signal.is_valid() => Admission::Deny(Reason::InvalidSignal),
        None => Admission::Allow,
    }
}

/// An agent's signal, and what the gate has admitted that the membrane has yet to count.
#[derive(Clone, Copy)]
pub(crate) struct Gauge {
    pub reported: Signal,
    pub actions_in_flight: u64,
    pub units_in_flight: u64,
}

impl Gauge {
    pub(crate) const UNREPORTED: Self = Self { reported: Signal::ABSENT, actions_in_flight: 0, units_in_flight: 0 };

    /// The signal as it would be if all in flight were authorized. That never changes whether it is valid.
    pub(crate) fn signal(&self) -> Signal {
        if !self.reported.is_valid() {
            return self.reported;
        }
        Signal {
            observed_cadence: MAGNITUDE_MAX.min(self.reported.observed_cadence + self.actions_in_flight),
            quantified_flow: MAGNITUDE_MAX.min(self.reported.quantified_flow + self.units_in_flight),
            ..self.reported
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Submission;

    const CALM: Signal = Signal { observed_cadence: 1, quantified_flow: 2, quantified_entropy: 1, r_local: 1.0 };

    fn admit_under(reported: Signal, units_in_flight: u64) -> Admission {
        let law = pawl_law::testing::law("[agent.a]\ncapacity = 9\ndomains = ['d']\n[domain.d]\nkind = 'frame'");
        let body = r#"{"domain":"d","magnitude":1}"#.into();
        let submission = Submission::read(&law, &Ok(&law.agents[0]), body, false, "".into(), None);
        admit(&submission.requests[0], &Gauge { reported, actions_in_flight: 1, units_in_flight }.signal())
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
            assert_eq!(admit_under(signal, 1), Admission::Deny(Reason::InvalidSignal), "{signal:?}");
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
        assert_eq!(
            (admit_under(CALM, 0), admit_under(extreme, 1000 * MAGNITUDE_MAX)),
            (Admission::Allow, Admission::Allow)
        );
    }

    #[test]
    fn the_gate_adds_what_is_in_flight() {
        let signal = Gauge { reported: CALM, actions_in_flight: 3, units_in_flight: 30 }.signal();
        assert_eq!(signal, Signal { observed_cadence: 4, quantified_flow: 32, ..CALM });
    }
}
