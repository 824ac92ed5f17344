//! Starting a jail's program: no capabilities, then Landlock, then seccomp, then exec.

use super::plan::{Failure, OrFailure, Plan};
use super::root::Root;
use super::sys::Alone;
use crate::confine::{LANDLOCK_FIX, ruleset, shed_privileges};
use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, PathBeneath, RulesetCreated, RulesetCreatedAttr, make_bitflags,
};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::SigSet;
use nix::unistd::{Pid, getpgrp, tcsetpgrp};
use rustix::fs::{CWD, FileType, Mode, OFlags, fcntl_getfl, fstat, openat};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{OptionalActions, isatty, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize};
use seccompiler::BpfProgram;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

/// The newest that Pawl knows. Whatever of it the kernel has is used.
const WELCOME: ABI = ABI::V9;

/// What can be made ready before the plan is known.
pub(super) struct Confinement {
    files: RulesetCreated,
    calls: BpfProgram,
}

impl Confinement {
    pub fn prepare() -> Result<Self, Failure> {
        let files = ruleset(WELCOME).and_then(landlock::Ruleset::create);
        Ok(Self {
            files: files.map_err(|error| Failure::Jail(format!("{LANDLOCK_FIX}: {error}")))?,
            calls: super::filter::compile().or_cannot("compile the seccomp filter")?,
        })
    }

    /// Starts the program, if the plan has one. If not, this process tries the confinement on itself.
    pub fn start(self, alone: Alone, plan: &Plan, root: &Root, streams: [OwnedFd; 3]) -> Result<Option<Pid>, Failure> {
        let files = allow(self.files, plan, root, &streams).or_cannot("make the Landlock rules")?;
        let (mut files, processes, has_terminal) = (Some(files), plan.processes, plan.terminal);
        let mut confine = move || {
            if has_terminal {
                // Only with SIGTTOU blocked can a new group take the terminal.
                SigSet::all().thread_block()?;
                tcsetpgrp(io::stdin(), getpgrp())?;
            }
            SigSet::empty().thread_set_mask()?;
            // The kernel counts within the user namespace, this jail's first process included. It exempts root.
            let most = (processes + 1).min(getrlimit(Resource::RLIMIT_NPROC)?.1);
            setrlimit(Resource::RLIMIT_NPROC, most, most)?;
            setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
            shed_privileges().map_err(io::Error::other)?;
            let files = files.take().ok_or(io::ErrorKind::AlreadyExists)?;
            files.set_compatibility(CompatLevel::HardRequirement).restrict_self().map_err(io::Error::other)?;
            seccompiler::apply_filter(&self.calls).map_err(io::Error::other)
        };
        let Some((program, arguments)) = plan.argv.split_first() else {
            return confine().map(|()| None).or_cannot("confine a jail; the kernel needs CONFIG_SECCOMP_FILTER");
        };
        let ([stdin, stdout, stderr], mut command) = (streams, Command::new(program));
        command.args(arguments).env_clear().envs(plan.env.iter().cloned()).current_dir(&plan.working_folder);
        alone.before_exec(command.stdin(stdin).stdout(stdout).stderr(stderr).process_group(0), confine);
        let child = command.spawn().map_err(|error| Failure::Program(error.raw_os_error().unwrap_or(libc::EINVAL)))?;
        Ok(Some(Pid::from_raw(child.id().cast_signed())))
    }
}

/// The mounts already decide all this. Landlock decides it again, and also keeps the program from whatever a
/// descriptor that it was handed might lead to.
fn allow(mut rules: RulesetCreated, plan: &Plan, root: &Root, streams: &[OwnedFd; 3]) -> io::Result<RulesetCreated> {
    let open = |path: &Path| openat(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
    let write = make_bitflags!(AccessFs::{WriteFile | Truncate});
    let change = AccessFs::from_all(WELCOME) & !make_bitflags!(AccessFs::{MakeChar | MakeBlock | IoctlDev});
    let fixed = [
        ("/", AccessFs::from_read(WELCOME)),
        ("/dev", write | AccessFs::IoctlDev),
        ("/.pawl", AccessFs::ResolveUnix.into()),
    ];
    let mut allowed = Vec::new();
    for (path, rights) in fixed
        .map(|(path, rights)| (Path::new(path), rights))
        .into_iter()
        .chain(Root::scratch(plan).map(|path| (path, change)))
    {
        allowed.push((open(path)?, rights));
    }
    for top in root.changeable() {
        allowed.push((top.try_clone_to_owned()?, change));
    }
    // So that /dev/stdout works when it is a file or the operator's terminal. Pipes and sockets need no rule.
    for stream in streams {
        let kind = FileType::from_raw_mode(fstat(stream)?.st_mode);
        if kind.is_file() || kind.is_char_device() {
            let is_output = fcntl_getfl(stream)?.intersects(OFlags::WRONLY | OFlags::RDWR);
            let rule = PathBeneath::new(stream, if is_output { write } else { AccessFs::ReadFile.into() });
            // Nor does a memfd, for which the kernel refuses one. A missing rule can only deny.
            let _ = (&mut rules).add_rule(rule);
        }
    }
    for (entry, rights) in allowed {
        rules = rules.add_rule(PathBeneath::new(entry, rights)).map_err(io::Error::other)?;
    }
    Ok(rules)
}

/// Makes a terminal like the one on standard input the session's own, and puts it in place of each stream that is a
/// terminal. It gives the master side.
pub(super) fn open_terminal(streams: &mut [OwnedFd; 3]) -> io::Result<OwnedFd> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = openpt(flags)?;
    unlockpt(&master)?;
    let (terminal, [outer, ..]) = (ioctl_tiocgptpeer(&master, flags)?, &*streams);
    tcsetattr(&terminal, OptionalActions::Now, &tcgetattr(outer)?)?;
    tcsetwinsize(&terminal, tcgetwinsize(outer)?)?;
    rustix::process::ioctl_tiocsctty(&terminal)?;
    for stream in streams.iter_mut().filter(|stream| isatty(stream.as_fd())) {
        *stream = terminal.try_clone()?;
    }
    Ok(master)
}
