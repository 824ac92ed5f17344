//! Pawl's frame, records, stamps and bounds. No I/O. `specs/wire.md` and `specs/disk.md` are the canon.

#![forbid(unsafe_code)]

#[cfg(not(target_endian = "little"))]
compile_error!("records are laid out in memory as they are on the wire: little-endian");

pub mod bounds;
mod codes;
pub mod disk;
mod domain_set;
mod frame;
pub mod item;
pub mod oversight;
mod reconcile;
mod signal;
pub mod stamp;
pub mod wire;

pub use codes::{Act, Cause, Kept, Reason, Rejection, Status};
pub use domain_set::DomainSet;
pub use frame::{DomainId, Frame};
pub use reconcile::{Disagreement, End, reconcile};
pub use signal::Signal;

/// A BLAKE3 hash.
pub type Digest = [u8; 32];

/// The digest of a request's raw bytes, a result or a law.
pub fn digest(bytes: &[u8]) -> Digest {
    blake3::hash(bytes).into()
}
