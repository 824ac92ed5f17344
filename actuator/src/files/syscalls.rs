//! What file operations ask of the kernel, for the seccomp allowlist.

/// Each system call with its reason, besides those for threads, memory, futexes, `read`, `write` and `close`.
pub const SYSCALLS: &[(libc::c_long, &str)] = &[
    (libc::SYS_openat2, "open beneath the root, following no link"),
    (libc::SYS_statx, "the type, size and identity of an open file"),
    (libc::SYS_getdents64, "list a folder"),
    (libc::SYS_readlinkat, "follow a link by hand"),
    (libc::SYS_lseek, "start a read at an offset, and skip holes"),
    (libc::SYS_pread64, "count lines"),
    (libc::SYS_getrandom, "name a scratch file; seed hash tables"),
    (libc::SYS_fsync, "sync a scratch file before its rename"),
    (libc::SYS_fchown, "keep a replaced file's group"),
    (libc::SYS_fchmod, "keep a replaced file's mode"),
    (libc::SYS_flistxattr, "keep a replaced file's attributes and ACL"),
    (libc::SYS_fgetxattr, "keep a replaced file's attributes and ACL"),
    (libc::SYS_fsetxattr, "keep a replaced file's attributes and ACL"),
    (libc::SYS_fremovexattr, "drop an ACL that a replacement got from its folder"),
    (libc::SYS_renameat, "replace a file"),
    (libc::SYS_renameat2, "create or move without overwriting"),
    (libc::SYS_flock, "keep the move of a folder apart from the changes of a jail"),
    (libc::SYS_mkdirat, "make folders"),
    (libc::SYS_unlinkat, "delete, and clear up after a failed change"),
    (libc::SYS_clock_gettime, "check the deadline, where the vDSO cannot"),
];
