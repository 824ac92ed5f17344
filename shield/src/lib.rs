//! The shield: capacity only falls, and the debit is on disk before the effect can start.
//!
//! `API_SURFACE_AUDIT.md` lists every public item, and why it cannot add capacity.

#![forbid(unsafe_code)]
#![deny(unreachable_pub)]

mod account;
mod books;
mod budget;
mod core;
mod machine;
mod shell;

pub use budget::{Active, Budget, Capacity, Engagement, Progression, Sealed, Shield};
pub use machine::{Machine, create_ledger};
pub use shell::{policy, serve};
