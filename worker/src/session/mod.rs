//! `pawl run`: a whole agent in a jail, whose only way out is a relay to the gate.

mod brief;
mod credential;
mod exchange;
mod program;
mod terminal;

use crate::output::SIGNAL_STATUS;
use crate::relay::Relay;
use crate::scratch;
use crate::site::{Site, Trees};
use exchange::Exchange;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{SigSet, Signal, raise};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use pawl_stage::confine::shed_privileges;
use pawl_stage::jail::{Ending, Event, Failure, GATE_SOCKET, Jail, Spawner};
use pawl_stage::system::{self, Login};
use pawl_stage::{Home, Socket};
use std::error::Error;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use terminal::Terminal;

/// Pawl itself failed. Like the next two, it is the status that `env` and `timeout` use.
const FAILED: u8 = 125;
const CANNOT_START: u8 = 126;
const NOT_FOUND: u8 = 127;
/// How often the sealed law is looked at, in milliseconds.
const LAW_INTERVAL_MS: u16 = 1000;
/// What a terminal's programs need to know of it.
const TERMINAL_VARIABLES: &[&str] = &["TERM", "COLORTERM", "NO_COLOR"];
#[rustfmt::skip]
const SIGNALS: &[Signal] = &[
    Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT, Signal::SIGUSR1, Signal::SIGUSR2,
    Signal::SIGTSTP, Signal::SIGWINCH,
];

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The arguments are the agent's name, any `NAME=VALUE`, then `--` and the program with its own.
pub(crate) fn main(mut arguments: impl Iterator<Item = OsString>) -> ExitCode {
    let name = arguments.next().unwrap_or_default();
    let variables: Vec<_> = arguments.by_ref().take_while(|word| word != "--").collect();
    let status = match std::env::var_os(Home::VARIABLE).map(Home::new) {
        Some(home) => run(&home, &name.to_string_lossy(), &variables, arguments.collect()),
        None => Err("`pawl run` starts this".into()),
    };
    ExitCode::from(status.unwrap_or_else(|error| {
        eprintln!("pawl: {error}");
        FAILED
    }))
}

fn run(home: &Home, name: &str, variables: &[OsString], argv: Vec<OsString>) -> Result<u8> {
    let brief = brief::load(home, name)?;
    // Root runs an agent of the system deployment as the user that the law gives it.
    let mut login = brief.user.filter(|_| nix::unistd::geteuid().is_root()).map(Login::of).transpose()?;
    let spawner = Spawner::fork(login.as_ref())?;
    let jail = Arc::new(spawner.jail()?);
    let credential = credential::header(home, &brief)?;
    if let Some(login) = &mut login {
        login.groups.push(system::group(system::AGENTS)?);
        login.assume()?;
    }
    shed_privileges()?;
    pawl_stage::start_logging();
    if !home.socket(Socket::Gate).exists() {
        eprintln!("pawl: the gate is not running, so the agent can do nothing through it until you start it");
    }
    let view = &brief.view;
    let writes = view.folders.iter().any(|folder| !folder.changes.is_empty());
    let signals = SigSet::from_iter(SIGNALS.iter().copied());
    signals.thread_block()?;
    let signals = SignalFd::with_flags(&signals, SfdFlags::SFD_CLOEXEC)?;

    if writes {
        scratch::sweep(home);
        pawl_actuator::use_locks(home)?;
    }
    let trees = Trees::new(writes)?;
    let mut site = Site::new(home, name, view, &trees, &jail)?;
    site.keep(home, &Path::new("homes").join(&brief.folder_name), &view.home)?;
    let inherited = TERMINAL_VARIABLES.iter().filter_map(|&name| Some((name.into(), std::env::var_os(name)?)));
    site.plan.env.splice(..0, inherited.chain([("PAWL_SOCKET".into(), GATE_SOCKET.into())]));
    site.plan.env.extend(variables.iter().filter_map(|pair| program::variable(pair)));
    let first = argv.first().cloned().ok_or("name a program to run")?;
    program::bring_in(&mut site, home, &brief, argv)?;

    let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
    let stdio = [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()];
    if stdio
        .iter()
        .any(|stream| rustix::fs::fstat(stream).is_ok_and(|status| status.st_mode & libc::S_IFMT == libc::S_IFDIR))
    {
        return Err("a standard stream is a folder, which would be a way out of the jail; redirect it to a file".into());
    }
    (site.plan.gate, site.plan.terminal) = (true, stdin.is_terminal() && stdout.is_terminal());
    // In the background this waits for the foreground, which must not happen once the jail needs watching.
    site.plan.terminal.then(|| nix::sys::termios::tcdrain(&stdin)).transpose()?;
    jail.start(&site.plan, stdio);
    let handles = match jail.next() {
        Event::Ready(handles) => handles,
        Event::Failed(failure) => return Err(failure.into()),
        other => return Err(format!("the jail did not start: {other:?}").into()),
    };
    let exchange = Exchange::start(site, trees, jail.clone(), handles.overlays.into_iter().map(File::from).collect())?;
    let (gate, port) = handles.gate.zip(handles.port).ok_or("the jail has no gate")?;
    // So a command sees what the agent has just written, and the agent what an action has.
    let (shared, gate) = (exchange.clone(), UnixListener::from(gate));
    let relay = Relay::new(home, name, &credential, move || shared.now());
    relay.start(move || Ok(gate.accept()?.0.into()))?;
    let _port = relay.open(port)?;
    let terminal = handles.terminal.map(Terminal::attach).transpose()?;

    let last_words = attend(&jail, &exchange, &signals, terminal.as_ref(), brief::watch(home, brief));
    drop(terminal);
    if last_words.is_err() {
        jail.stop();
        while !matches!(jail.next(), Event::Ended(_) | Event::Failed(_)) {}
    }
    let discarded = exchange.finish()?;
    if !discarded.is_empty() {
        eprintln!(
            "pawl: these changes were not kept: {discarded:?}. Each is hidden or protected, was changed by someone else too, or could not be written"
        );
    }
    let (last_words, is_outdated) = last_words?;
    match last_words {
        Ok(Ending::Exited(code)) => Ok(code as u8),
        Ok(Ending::Signalled(signal)) => Ok((SIGNAL_STATUS + signal) as u8),
        Ok(Ending::Passed(limit)) => {
            eprintln!(
                "pawl: the agent was killed because {limit}; see `run.memory_mib` and `run.processes` in the law"
            );
            Ok((SIGNAL_STATUS + Signal::SIGKILL as i32) as u8)
        }
        Ok(Ending::Stopped) if is_outdated => {
            Err(format!("a new law gives {name} another jail, or none, so this run was ended").into())
        }
        Ok(Ending::Stopped) => Err("the jail was stopped".into()),
        Err(Failure::Program(errno)) => {
            let fix = if errno == libc::ENOENT {
                "; if it or its interpreter lies outside the system's folders, add its folder to the agent's `run.read`"
            } else {
                ""
            };
            eprintln!("pawl: cannot start {first:?} in the jail: {}{fix}", io::Error::from_raw_os_error(errno));
            Ok(if errno == libc::ENOENT { NOT_FOUND } else { CANNOT_START })
        }
        Err(failure) => Err(failure.into()),
    }
}

/// Passes signals on until the jail's last words, and says whether it was stopped for a new law.
fn attend(
    jail: &Jail,
    exchange: &Exchange,
    signals: &SignalFd,
    terminal: Option<&Terminal>,
    mut law_has_changed: impl FnMut() -> bool,
) -> Result<(std::result::Result<Ending, Failure>, bool)> {
    let mut is_outdated = false;
    loop {
        let mut sources = [jail.as_fd(), signals.as_fd()].map(|source| PollFd::new(source, PollFlags::POLLIN));
        poll(&mut sources, LAW_INTERVAL_MS)?;
        let [has_event, has_signal] = sources.map(|source| source.any() == Some(true));
        match has_event.then(|| jail.next()) {
            Some(Event::Ended(ending)) => return Ok((Ok(ending), is_outdated)),
            Some(Event::Failed(failure)) => return Ok((Err(failure), is_outdated)),
            // The whole jail is stopped by now, and stays so until it is up to date again.
            Some(Event::Suspended) => {
                terminal.iter().for_each(|terminal| terminal.restore());
                stop_as_for_ctrl_z()?;
                terminal.map(Terminal::take_over).transpose()?;
                exchange.catch_up();
                is_outdated |= law_has_changed();
                if is_outdated { jail.stop() } else { jail.resume() }
            }
            Some(Event::Ready(_)) | None => {}
        }
        let signal = has_signal.then(|| signals.read_signal()).transpose()?.flatten();
        match (signal.map(|signal| Signal::try_from(signal.ssi_signo.cast_signed())).transpose()?, terminal) {
            (Some(Signal::SIGWINCH), Some(terminal)) => terminal.resize(),
            (Some(signal), _) => jail.signal(signal),
            (None, _) => {}
        }
        if law_has_changed() {
            is_outdated = true;
            jail.stop();
        }
    }
}

/// By SIGTSTP, which the kernel ignores where no shell is there to continue this process.
fn stop_as_for_ctrl_z() -> nix::Result<()> {
    let stop = SigSet::from(Signal::SIGTSTP);
    raise(Signal::SIGTSTP).and(stop.thread_unblock()).and(stop.thread_block())
}
