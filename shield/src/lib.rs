//! The shield: capacity only falls, and the debit is on disk before the effect can start.
//!
//! `API_SURFACE_AUDIT.md` lists every public item, and why it cannot add capacity.

#![forbid(unsafe_code)]

mod account;
mod books;
mod budget;
mod core;
mod shell;

pub use budget::{Active, Budget, Capacity, Engagement, Progression, Sealed, Shield};
pub use shell::{create_ledger, policy, serve};
