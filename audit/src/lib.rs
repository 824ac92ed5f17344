//! Reads and verifies Pawl's logs. It holds no secret and changes no log, and no stage depends on it.

#![forbid(unsafe_code)]

pub mod dashboard;
mod error;
pub mod hypothesis;
pub mod index;
mod laws;
mod ledger;
pub mod log;
pub mod loopback;
mod presence;
mod reader;
pub mod refusals;
pub mod salvage;
mod shortfall;
mod stamp;
mod standing;
pub mod status;
#[cfg(test)]
mod testing;
pub mod text;
mod time;
pub mod verify;
mod watch;

pub use error::{Error, Place};
pub use laws::{Laws, agent_number};
pub use presence::{require_deployment, require_refusal_log};
pub use time::Time;
pub use watch::Watch;
