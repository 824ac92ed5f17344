//! Hints to the scheduler. A stage is only slower where one is not taken.

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

/// About what a stage does between two sleeps.
const SLICE_NANOSECONDS: u64 = 200_000;

/// Moves this process to the last core that it may use. Shield, composer and membrane hand each batch to one another,
/// and waking an idle core takes several times as long as the work that they do on it.
pub fn share_a_core() {
    let (this, mut only) = (Pid::from_raw(0), CpuSet::new());
    let last = sched_getaffinity(this)
        .ok()
        .and_then(|allowed| (0..CpuSet::count()).rfind(|&core| allowed.is_set(core) == Ok(true)));
    let _ = last.map(|core| only.set(core).and_then(|()| sched_setaffinity(this, &only)));
}

/// Gives this thread, but not those that it starts, a short time slice. From Linux 6.12 it then runs as soon as it
/// wakes, ahead of one that parses a large body, and its share of the processor stays the same.
#[expect(unsafe_code, reason = "no library wraps these two calls")]
pub(crate) fn take_short_turns() {
    let size = size_of::<libc::sched_attr>() as u32;
    // SAFETY: the structure holds only integers. Each call is given one that lives through it, and its true size.
    unsafe {
        let mut own: libc::sched_attr = std::mem::zeroed();
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut own, size, 0) == 0
            && own.sched_policy == libc::SCHED_OTHER as u32
        {
            (own.sched_flags, own.sched_runtime) = (libc::SCHED_FLAG_RESET_ON_FORK as u64, SLICE_NANOSECONDS);
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const own, 0);
        }
    }
}
