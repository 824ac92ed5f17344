//! The brakes. Each is a pure function that may hold a request for a while, and none can refuse one.
//!
//! To add one, write its file and name it in [`CHECKS`].

mod looping;
mod pause;
mod rate;
mod unattended;

use pawl_abi::Signal;
use pawl_law::Brakes;

const CHECKS: [fn(&Situation) -> Option<Hold>; 4] = [pause::check, unattended::check, looping::check, rate::check];
const SECOND_US: u64 = 1_000_000;

/// All that a brake may look at. Times are microseconds since 1970.
#[derive(Clone, Copy)]
pub(crate) struct Situation {
    /// The agent's settings.
    pub brakes: Brakes,
    /// Its signal, with what is in flight counted as authorized.
    pub signal: Signal,
    /// Its requests that await a verdict.
    pub actions_in_flight: u64,
    /// Their prices.
    pub units_in_flight: u64,
    /// Its frames since the start or the last check-in.
    pub frames: u64,
    pub last_frame_us: u64,
    pub is_paused: bool,
    /// Whether an operator has checked in while this request waited.
    pub has_met_check_in: bool,
    /// The request's price.
    pub magnitude: u64,
    /// That, and the prices of those behind it in its batch.
    pub batch_magnitude: u64,
    pub now_us: u64,
}

/// What a request must wait for, before it is looked at again. A notice tells the operator of its agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hold {
    /// A verdict: whether it may go depends on what is in flight.
    Verdict,
    /// This time, or a ruling.
    Time {
        until_us: u64,
        notice: Option<&'static str>,
    },
    Ruling {
        notice: &'static str,
    },
}

/// The hold of the first brake that has one.
pub(crate) fn check(situation: &Situation) -> Option<Hold> {
    CHECKS.iter().find_map(|check| check(situation))
}

/// An agent with every brake set and none near its limit, half way through second 100.
#[cfg(test)]
const CALM: Situation = Situation {
    brakes: Brakes {
        rate: Some(3),
        unattended: Some(10),
        loop_brake: Some(pawl_law::LoopBrake { distinct: 4, delay_seconds: 5 }),
    },
    signal: Signal { observed_cadence: 0, quantified_flow: 0, quantified_entropy: 64, r_local: 1.0 },
    actions_in_flight: 0,
    units_in_flight: 0,
    frames: 64,
    last_frame_us: 99 * SECOND_US,
    is_paused: false,
    has_met_check_in: false,
    magnitude: 1,
    batch_magnitude: 1,
    now_us: 100 * SECOND_US + SECOND_US / 2,
};
