//! The actuator: a frame is performed at most once, after it is logged, and only within its scope.

#![forbid(unsafe_code)]

mod ahead;
mod core;
mod effect;
mod files;
mod forward;
mod frame_log;
mod machine;
pub mod mcp;
mod plugin;
mod retries;
mod room;
mod roots;
mod rulings;
mod series;
mod shell;
mod vault;
mod worker;
mod world;

pub use core::{Job, Receipt};
pub use effect::{Allowance, Digested, Performed};
pub use files::{Index, Overlay, Sight, Workspace, use_locks};
pub use frame_log::{
    append_to_frame_log, create_frame_log, deployment, logged_law, require_own_key, restart_frame_log, signing_key,
};
pub use machine::Machine;
pub use retries::salvage_retry_keys;
pub use roots::Roots;
pub use shell::{policy, serve};
pub use vault::Vault;
