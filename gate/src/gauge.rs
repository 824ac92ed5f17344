//! What the gate knows of one agent: its signal, what the membrane has yet to count, and what operators have ruled.

use crate::brakes::{self, Hold, Situation};
use pawl_abi::bounds::MAGNITUDE_MAX;
use pawl_abi::{Act, Signal};
use pawl_law::Brakes;

#[derive(Clone, Copy, Default)]
pub(crate) struct Gauge {
    pub brakes: Brakes,
    pub is_paused: bool,
    pub is_revoked: bool,
    pub actions_in_flight: u64,
    pub units_in_flight: u64,
    reported: Signal,
    reported_us: u64,
    /// The membrane counts on from the start, so this much of its flow came before the last check-in.
    attended_flow: u64,
    checked_in_us: u64,
    frames: u64,
    last_frame_us: u64,
}

impl Gauge {
    /// Takes the membrane's signal, which came with a frame or without.
    pub(crate) fn report(&mut self, signal: Signal, has_frame: bool, now_us: u64) {
        (self.reported, self.reported_us) = (signal, now_us);
        if has_frame {
            (self.frames, self.last_frame_us) = (self.frames + 1, now_us);
        }
    }

    /// Takes a ruling. Call it where that enters the log, so that both count the same frames before a check-in.
    pub(crate) fn obey(&mut self, act: Act, now_us: u64) {
        if matches!(act, Act::Resume | Act::CheckIn) {
            (self.attended_flow, self.checked_in_us, self.frames) = (self.reported.quantified_flow, now_us, 0);
        }
        self.is_paused = act == Act::Pause || (self.is_paused && act != Act::Resume);
        self.is_revoked |= act == Act::Revoke;
    }

    /// Whether the account has run out, so that the shield will refuse whatever it asks.
    pub(crate) fn is_spent(&self) -> bool {
        self.reported.r_local == 0.0
    }

    /// The signal as it would be now if all in flight were authorized. That never changes whether it is valid.
    pub(crate) fn signal(&self, now_us: u64) -> Signal {
        if !self.reported.is_valid() {
            return self.reported;
        }
        let is_this_second = now_us / 1_000_000 == self.reported_us / 1_000_000;
        let cadence = if is_this_second { self.reported.observed_cadence } else { 0 };
        let flow = self.reported.quantified_flow.saturating_sub(self.attended_flow);
        Signal {
            observed_cadence: MAGNITUDE_MAX.min(cadence + self.actions_in_flight),
            quantified_flow: MAGNITUDE_MAX.min(flow + self.units_in_flight),
            ..self.reported
        }
    }

    /// What the brakes say to a request that they have held since `held_us`, if they have.
    pub(crate) fn hold(&self, magnitude: u64, batch_magnitude: u64, held_us: Option<u64>, now_us: u64) -> Option<Hold> {
        if !self.is_paused && self.brakes == Brakes::default() {
            return None;
        }
        brakes::check(&Situation {
            brakes: self.brakes,
            signal: self.signal(now_us),
            actions_in_flight: self.actions_in_flight,
            units_in_flight: self.units_in_flight,
            frames: self.frames,
            last_frame_us: self.last_frame_us,
            is_paused: self.is_paused,
            has_met_check_in: held_us.is_some_and(|held_us| held_us <= self.checked_in_us),
            magnitude,
            batch_magnitude,
            now_us,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_adds_what_is_in_flight_and_leaves_out_past_seconds_and_what_was_attended() {
        let calm = Signal { observed_cadence: 1, quantified_flow: 2, quantified_entropy: 1, r_local: 1.0 };
        let mut gauge = Gauge { actions_in_flight: 3, units_in_flight: 30, ..Gauge::default() };
        gauge.report(calm, true, 1_000_000);
        assert_eq!(gauge.signal(1_999_999), Signal { observed_cadence: 4, quantified_flow: 32, ..calm });
        gauge.obey(Act::CheckIn, 0);
        assert_eq!(gauge.signal(2_000_000), Signal { observed_cadence: 3, quantified_flow: 30, ..calm });
    }
}
