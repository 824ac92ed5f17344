//! The Pawl stage that emits frames.
