//! The Pawl stage that logs and performs frames.

pub mod effect;
pub mod files;
