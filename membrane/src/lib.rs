//! The membrane: one frame for AUTHORIZED, nothing for IMPOSSIBLE. No reason crosses it.

#![forbid(unsafe_code)]

mod conduct;
mod held;
mod machine;
mod refusal_log;
mod shell;

pub use machine::{Machine, Outputs};
pub use shell::{policy, serve};
