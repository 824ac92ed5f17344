//! The order in which each link permits its records.

use super::*;
use crate::item::{Fixed, Shape};
use crate::oversight::{Ask, Lapse, Listed, Restraint, Revoked, Ruled, Ruling, Session, Watch};
use Phase::{Closed, Greeted, New, Ready};

/// How far one direction of a link has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The `Hello` has not passed.
    New,
    /// The `Hello` has passed, and `Begin` has not.
    Greeted,
    /// Actions may pass.
    Ready,
    /// Nothing may pass.
    Closed,
}

/// The records that a receiver permits: in this phase, this kind, which leads to that phase. Any other is fatal.
pub type Protocol = &'static [(Phase, Shape, Phase)];

/// What the shield takes from the gate.
pub const GATE_TO_SHIELD: Protocol = &[
    (New, Balance::SHAPE, New),
    (New, Hello::SHAPE, Greeted),
    (Greeted, Begin::SHAPE, Ready),
    (Ready, Request::SHAPE, Ready),
    (Ready, NextRequest::SHAPE, Ready),
    (Ready, Revoked::SHAPE, Ready),
    (Ready, Close::SHAPE, Closed),
];
/// What the composer takes from the shield.
pub const SHIELD_TO_COMPOSER: Protocol = &[
    (New, Balance::SHAPE, New),
    (New, Forfeit::SHAPE, New),
    (New, Hello::SHAPE, Ready),
    (Ready, Offer::SHAPE, Ready),
    (Ready, Engaged::SHAPE, Ready),
    (Ready, Close::SHAPE, Closed),
];
/// What the shield takes from the composer. No `Hello` comes this way, and an answer needs an offer.
pub const COMPOSER_TO_SHIELD: Protocol = &[(New, Accept::SHAPE, New), (New, Decline::SHAPE, New)];
/// What the membrane takes from the composer.
pub const COMPOSER_TO_MEMBRANE: Protocol = &[
    (New, Balance::SHAPE, New),
    (New, Forfeit::SHAPE, New),
    (New, Hello::SHAPE, Ready),
    (Ready, Engaged::SHAPE, Ready),
    (Ready, Refusal::SHAPE, Ready),
    (Ready, Close::SHAPE, Closed),
];
/// What the gate takes from the membrane.
pub const MEMBRANE_TO_GATE: Protocol = &[
    (New, FirstSignal::SHAPE, New),
    (New, Forfeit::SHAPE, New),
    (New, Hello::SHAPE, Ready),
    (Ready, Verdict::SHAPE, Ready),
    (Ready, Close::SHAPE, Closed),
];
/// What the actuator takes from the gate.
pub const GATE_TO_ACTUATOR: Protocol = &[
    (New, Forfeit::SHAPE, New),
    (New, Hello::SHAPE, Ready),
    (Ready, Parcel::SHAPE, Ready),
    (Ready, Piece::SHAPE, Ready),
    (Ready, Lookup::SHAPE, Ready),
    (Ready, Ask::SHAPE, Ready),
    (Ready, Ruling::SHAPE, Ready),
    (Ready, Lapse::SHAPE, Ready),
    (Ready, Close::SHAPE, Closed),
];
/// What the gate takes from the actuator.
pub const ACTUATOR_TO_GATE: Protocol = &[
    (New, Restraint::SHAPE, New),
    (New, Balance::SHAPE, New),
    (New, Hello::SHAPE, Greeted),
    (Greeted, Begin::SHAPE, Ready),
    (Ready, Outcome::SHAPE, Ready),
    (Ready, Piece::SHAPE, Ready),
    (Ready, WasRead::SHAPE, Ready),
    (Ready, LookedUp::SHAPE, Ready),
    (Ready, Ruled::SHAPE, Ready),
    (Ready, Close::SHAPE, Closed),
];
/// What the worker takes from the actuator.
pub const ACTUATOR_TO_WORKER: Protocol =
    &[(New, Hire::SHAPE, Ready), (Ready, Order::SHAPE, Ready), (Ready, Close::SHAPE, Closed)];
/// What the outbound process takes from the actuator.
pub const ACTUATOR_TO_OUTBOUND: Protocol = &[
    (New, Secrets::SHAPE, New),
    (New, Hire::SHAPE, Ready),
    (Ready, Order::SHAPE, Ready),
    (Ready, Close::SHAPE, Closed),
];
/// What the actuator takes from a worker that has begun. An answer needs an order.
pub const WORKER_TO_ACTUATOR: Protocol = &[(New, Done::SHAPE, New)];
/// What the plugins' process takes from the actuator.
pub const ACTUATOR_TO_PLUGINS: Protocol = &[
    (New, Hire::SHAPE, Ready),
    (Ready, Order::SHAPE, Ready),
    (Ready, Done::SHAPE, Ready),
    (Ready, Close::SHAPE, Closed),
];
/// What the actuator takes from it once it has begun. Each needs an order.
pub const PLUGINS_TO_ACTUATOR: Protocol = &[(New, HostCall::SHAPE, New), (New, Done::SHAPE, New)];
/// What the gate takes from an operator.
pub const OPERATOR_TO_GATE: Protocol = &[(New, Ruling::SHAPE, New), (New, Watch::SHAPE, Closed)];
/// What an operator takes from the gate.
pub const GATE_TO_OPERATOR: Protocol = &[
    (New, Session::SHAPE, Ready),
    (Ready, Ruled::SHAPE, Ready),
    (Ready, Ask::SHAPE, Ready),
    (Ready, Listed::SHAPE, Ready),
];
/// The way back along a link that runs one way.
pub const NOTHING: Protocol = &[];
