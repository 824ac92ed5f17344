//! All that this process can do once it is confined.

use libc::*;
use pawl_stage::confine::Argument::{Is, Lacks};
use pawl_stage::confine::syscalls::{NO_FILES, PROCESS, SOCKETS, THREADS};
use pawl_stage::confine::{Policy, Syscall};

const RUNNING: &[Syscall] = &[
    Syscall::when(SYS_mmap, &[Lacks(2, PROT_EXEC)], "a fresh instance's memory, over the image of its first content"),
    Syscall::any(SYS_clock_nanosleep, "a plugin sleeps"),
];

const COMPILING: &[Syscall] = &[
    Syscall::any(SYS_mprotect, "machine code becomes executable"),
    Syscall::any(SYS_membarrier, "on ARM, the other cores must see it"),
    Syscall::any(SYS_memfd_create, "the image of a memory's first content"),
    Syscall::when(SYS_fcntl, &[Is(1, F_ADD_SEALS)], "that image can never change"),
];

/// Unless it `compiles`, no more of its memory can become executable.
pub(crate) fn policy(compiles: bool) -> Policy {
    Policy::calling(&[PROCESS, SOCKETS, THREADS, NO_FILES, RUNNING, if compiles { COMPILING } else { &[] }])
}
