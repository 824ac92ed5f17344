//! The gate: only a well-formed, in-bounds request from a known agent is admitted. Doubt is DENY.
//!
//! `API_SURFACE_AUDIT.md` lists every public item, and why it cannot widen a bound.

#![forbid(unsafe_code)]
#![deny(unreachable_pub)]

mod admit;
mod ahead;
mod brakes;
mod breaker;
mod certificate;
mod connection;
mod connections;
mod core;
mod desk;
mod gathering;
mod gauge;
mod identity;
mod leash;
mod listeners;
mod machine;
mod network;
mod notices;
mod operators;
mod passage;
mod pipeline;
mod quota;
mod reply;
mod request;
mod room;
mod routes;
mod shell;
mod stream;
mod tls;
mod waiting;

pub use core::Outputs;
pub use machine::Machine;
pub use reply::Answer;
pub use request::Submission;
pub use shell::{policy, serve};
