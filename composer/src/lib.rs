//! The composer: an action exists only where admission, capacity, grant and topology all agree.
//!
//! `API_SURFACE_AUDIT.md` lists every public item, and why it cannot widen a bound.

#![forbid(unsafe_code)]
#![deny(unreachable_pub)]

mod machine;
mod resolve;
mod shell;

pub use machine::Machine;
pub use resolve::{Effect, Impossibility, resolve_action};
pub use shell::{policy, serve};
