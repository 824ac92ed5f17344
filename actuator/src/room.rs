//! Keeps effects and stored results from taking the space that the ledger and the frame log need.

use pawl_abi::bounds::DISK_RESERVE_BYTES;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

/// Half of what the gate keeps free, so that a write that it admitted is not turned down here.
const MARGIN_BYTES: u64 = DISK_RESERVE_BYTES / 2;

/// What writes that are under way have yet to take.
static CLAIMED_BYTES: AtomicU64 = AtomicU64::new(0);

/// Room for one write, until it is dropped.
pub(crate) struct Claim(u64);

impl Claim {
    /// Claims `bytes` of a disk, of which `free_bytes` says how much is left.
    pub fn take(bytes: u64, free_bytes: impl FnOnce() -> u64) -> io::Result<Self> {
        let (claim, claimed) = (Self(bytes), CLAIMED_BYTES.fetch_add(bytes, SeqCst) + bytes);
        if free_bytes() >= claimed + MARGIN_BYTES { Ok(claim) } else { Err(io::Error::from_raw_os_error(libc::ENOSPC)) }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        CLAIMED_BYTES.fetch_sub(self.0, SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_under_way_count_against_the_next() {
        const LARGE: u64 = 1 << 30;
        let free = || 2 * LARGE;
        let first = Claim::take(LARGE, free).unwrap();
        assert!(Claim::take(LARGE - MARGIN_BYTES + 1, free).is_err());
        drop(first);
        assert!(Claim::take(LARGE - MARGIN_BYTES + 1, free).is_ok());
    }
}
