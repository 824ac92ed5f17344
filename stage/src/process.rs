//! The start and the end of every stage's process.

use crate::{Fault, Home, OrFault, Stage, confine, reporting, scheduling};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::Signal;
use pawl_abi::stamp::{Key, Stamper};
use pawl_abi::wire::{Hello, VERSION};
use pawl_law::Law;
use std::process::ExitCode;
use std::time::SystemTime;

/// What a stage holds from its start: the law, read once, and its own key.
pub struct Setting {
    /// The law in force.
    pub law: Law,
    /// This stage's key, and no other's.
    pub key: Key,
}

impl Setting {
    /// Checks that `hello` is for this stage's law, and gives this stage's stamper for the start that it opens.
    pub fn greet(&self, hello: &Hello) -> Result<Stamper, Fault> {
        if hello.version != VERSION {
            return Err(Fault::Lasting(
                "the five stages are from different releases; install one release whole".into(),
            ));
        }
        if hello.law != *self.law.digest() {
            return Err(Fault::Passing("the stages hold different laws, as when one is sealed during a start".into()));
        }
        Ok(self.key.stamper(&hello.law, &hello.nonce))
    }
}

/// Runs a stage: gives up its privileges, loads its law and key, calls `serve` and reports how that ended.
pub fn run(stage: Stage, serve: impl FnOnce(&Home, Setting) -> Result<(), Fault>) -> ExitCode {
    run_process(stage.name(), |home| {
        confine::shed_privileges()?;
        scheduling::take_short_turns();
        serve(home, Setting { law: home.load_law()?, key: home.load_key(stage)? })
    })
}

/// Runs a stage or the worker: ties its life to its parent's, calls `serve` and reports how that ended.
pub fn run_process(name: &str, serve: impl FnOnce(&Home) -> Result<(), Fault>) -> ExitCode {
    let Some(home) = std::env::var_os(Home::VARIABLE).filter(|_| std::env::args_os().len() == 1).map(Home::new) else {
        eprintln!("pawl-{name} is a part of Pawl and takes no arguments. `pawl up` or systemd starts it.");
        return ExitCode::from(Fault::LASTING_STATUS);
    };
    reporting::start_logging();
    let tied = set_pdeathsig(Signal::SIGKILL).or_lasting("cannot tie this process's life to its parent's");
    let Err(fault) =
        tied.and(reporting::reach_manager().or_passing("cannot reach systemd")).and_then(|()| serve(&home))
    else {
        return ExitCode::SUCCESS;
    };
    if fault != Fault::LinkBroken {
        tracing::error!("{name}: {fault}");
    }
    ExitCode::from(fault.status())
}

/// Has the allocator keep blocks as large as a page of a file, where it would map each anew and fault it in. glibc
/// raises its threshold to the size of the largest block that has been freed.
pub fn reuse_large_blocks() {
    const LARGE_BYTES: usize = 4 << 20;
    drop(std::hint::black_box(Vec::<u8>::with_capacity(LARGE_BYTES)));
}

/// Lets this process open as many descriptors as it is allowed to ask for, and says how many that is.
pub fn raise_descriptor_limit() -> Result<u64, Fault> {
    let context = "cannot raise the limit on open files";
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE).or_lasting(context)?;
    setrlimit(Resource::RLIMIT_NOFILE, hard, hard).or_lasting(context)?;
    Ok(hard)
}

/// Microseconds since 1970, UTC.
pub fn now_us() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_micros() as u64)
}
