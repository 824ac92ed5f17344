//! The kinds of domain.

pub mod files;
