//! Pawl's frame, records, stamps and bounds.

pub mod bounds;
mod codes;

pub use codes::{Reason, Status};
