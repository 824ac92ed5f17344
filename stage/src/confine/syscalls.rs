//! Groups of system calls, from which each stage builds its own allowlist.
//!
//! No group can run a program, start a process, make memory executable, or signal another process.

use super::Argument::{Is, Lacks, Masked, OwnProcess};
use super::Syscall;
use libc::*;

/// What any Rust process needs to allocate, report and exit.
pub const PROCESS: &[Syscall] = &[
    Syscall::any(SYS_brk, "the allocator"),
    Syscall::when(SYS_mmap, &[Lacks(2, PROT_EXEC), Masked(3, MAP_ANONYMOUS, MAP_ANONYMOUS)], "the allocator"),
    Syscall::any(SYS_mremap, "the allocator"),
    Syscall::any(SYS_munmap, "the allocator"),
    Syscall::any(SYS_madvise, "the allocator"),
    Syscall::any(SYS_getrandom, "the seeds of hash maps"),
    Syscall::any(SYS_clock_gettime, "the time, where the vDSO cannot give it"),
    Syscall::any(SYS_write, "standard error, and files and event counters that are already open"),
    Syscall::any(SYS_close, "dropping a descriptor"),
    Syscall::when(SYS_fcntl, &[Is(1, F_GETFD)], "debug builds check a descriptor before closing it"),
    Syscall::any(SYS_restart_syscall, "a wait that SIGSTOP interrupted"),
    Syscall::any(SYS_rt_sigprocmask, "abort, and starting a thread"),
    Syscall::any(SYS_rt_sigreturn, "leaving a signal handler"),
    Syscall::any(SYS_getpid, "abort"),
    Syscall::any(SYS_gettid, "abort"),
    Syscall::when(SYS_tgkill, &[OwnProcess(0)], "abort"),
    Syscall::any(SYS_sigaltstack, "the runtime removes its stack overflow handler"),
    Syscall::any(SYS_exit_group, "exit"),
];

/// Moving bytes on sockets that are already connected.
pub const SOCKETS: &[Syscall] = &[
    Syscall::any(SYS_recvfrom, "reading a socket"),
    Syscall::when(SYS_sendto, &[Is(5, 0)], "writing a socket, with no address"),
];

/// Waiting in [`exchange`](crate::link::exchange).
pub const POLL: &[Syscall] = &[
    #[cfg(target_arch = "x86_64")]
    Syscall::any(SYS_poll, "waiting on the links"),
    #[cfg(not(target_arch = "x86_64"))]
    Syscall::any(SYS_ppoll, "waiting on the links"),
];

/// Writing a [`Journal`](crate::journal::Journal). Landlock keeps it to the stage's own folder.
pub const JOURNAL: &[Syscall] = &[
    Syscall::any(SYS_pwrite64, "appending a batch"),
    Syscall::any(SYS_fdatasync, "making a batch durable"),
    Syscall::any(SYS_fsync, "making a segment durable"),
    Syscall::any(SYS_ftruncate, "trimming a segment, which must be open for writing"),
    Syscall::when(SYS_openat, &[Lacks(2, O_TRUNC | O_PATH)], "starting a segment; Landlock ABI 2 sees neither flag"),
    #[cfg(target_arch = "x86_64")]
    Syscall::any(SYS_rename, "naming a segment"),
    #[cfg(not(target_arch = "x86_64"))]
    Syscall::any(SYS_renameat, "naming a segment"),
    #[cfg(target_arch = "x86_64")]
    Syscall::any(SYS_unlink, "removing a partial or retired segment"),
    #[cfg(not(target_arch = "x86_64"))]
    Syscall::any(SYS_unlinkat, "removing a partial or retired segment"),
];

const NEW_NAMESPACES: c_int =
    CLONE_NEWNS | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;

/// Starting and running threads.
pub const THREADS: &[Syscall] = &[
    Syscall::absent(SYS_clone3, "seccomp cannot see its flags, and libc falls back to clone"),
    Syscall::when(SYS_clone, &[Masked(0, CLONE_THREAD | NEW_NAMESPACES, CLONE_THREAD)], "a thread, never a process"),
    Syscall::when(SYS_mprotect, &[Lacks(2, PROT_EXEC)], "a thread's stack and heap"),
    Syscall::any(SYS_rt_sigaction, "libc sets its own handlers with the first thread"),
    Syscall::any(SYS_set_robust_list, "a new thread"),
    Syscall::any(SYS_rseq, "a new thread"),
    Syscall::any(SYS_sched_getaffinity, "a new thread finds its stack, and the allocator counts cores"),
    Syscall::when(SYS_prctl, &[Is(0, PR_SET_NAME)], "naming a thread"),
    Syscall::any(SYS_futex, "locks and channels"),
    Syscall::any(SYS_sched_yield, "locks and channels"),
    Syscall::any(SYS_exit, "a thread ends"),
];

/// For a stage that has threads and opens nothing.
pub const NO_FILES: &[Syscall] = &[Syscall::absent(SYS_openat, "with threads, the allocator looks in /proc and /sys")];

/// A `tokio` runtime that was built before confinement.
pub const TOKIO: &[Syscall] = &[
    #[cfg(target_arch = "x86_64")]
    Syscall::any(SYS_epoll_wait, "waiting for sockets and timers"),
    #[cfg(not(target_arch = "x86_64"))]
    Syscall::any(SYS_epoll_pwait, "waiting for sockets and timers"),
    Syscall::any(SYS_epoll_ctl, "watching a socket"),
    Syscall::any(SYS_read, "event counters, and files that are already open"),
    Syscall::when(SYS_shutdown, &[Is(1, SHUT_WR)], "ending a stream"),
];
