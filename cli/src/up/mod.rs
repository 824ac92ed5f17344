//! `pawl up`: holds the gate's sockets, and keeps the five stages running under the sealed law.

mod listeners;
mod refusals;
mod set;

use anyhow::{Context, Result, bail};
use listeners::Listeners;
use pawl_abi::Digest;
use pawl_law::Law;
use pawl_stage::{Fault, Home, OrFault, Socket, socket};
use set::{Ending, Set};
use std::fs::{self, File, TryLockError};
use std::future::poll_fn;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixListener;
use std::process::{ExitCode, Stdio};
use std::task::Poll;
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Starts that may fail in a row before `pawl up` gives up.
const FAILED_STARTS_MAX: u32 = 10;
/// The pause after a crash, and again for each start that has failed in a row.
const RESTART_PAUSE: Duration = Duration::from_millis(50);
/// What `pawl up` answers on its own socket once the sealed law is the one that runs.
const IN_FORCE: &[u8] = b"in force\n";

/// Prints a line for the operator. A closed terminal or pipe must not stop the guard.
macro_rules! say {
    ($($words:tt)*) => {{
        use std::io::Write;
        let _ = writeln!(std::io::stderr(), $($words)*);
    }};
}

/// Has a running `pawl up` restart the stages if the sealed law is new, and waits for that. False if none runs.
pub fn ask_for_restart(home: &Home) -> Result<bool> {
    let mut up = match socket::connect(&home.socket(Socket::Up)) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => return Ok(false),
        other => other.context("the law is sealed, but `pawl up` cannot be told; restart it")?,
    };
    let mut answer = Vec::new();
    if up.read_to_end(&mut answer).is_err() || answer != IN_FORCE {
        bail!("the law is sealed, but the pipeline stopped instead of restarting; `pawl up` has said why");
    }
    Ok(true)
}

pub fn run(home: &Home) -> Result<ExitCode> {
    if home.is_system() {
        bail!(
            "systemd runs the system deployment: use `systemctl start pawl.target`, or `pawl init` for one of your own"
        );
    }
    if let Err(fault) = home.load_law().and_then(|law| programs_are_out_of_reach(&law)) {
        say!("pawl: {fault}");
        return Ok(fault.status().into());
    }
    crate::seal::folders::create_run(home)?;
    let _lock = lock(home)?;
    let listen = |which, mode| {
        socket::listen(&home.socket(which), mode).with_context(|| format!("cannot listen in {:?}", home.run()))
    };
    // Anyone may connect to the gate: only the law grants.
    let gate = Listeners::new([listen(Socket::Gate, 0o666)?, listen(Socket::Operator, 0o600)?]);
    let sealers = listen(Socket::Up, 0o600)?;
    if let Err(error) = refusals::watch(home) {
        say!("pawl: refusals will not be shown here, only by `pawl explain`: {error}");
    }
    let ended =
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(supervise(home, gate, sealers));
    for which in [Socket::Gate, Socket::Operator, Socket::Up] {
        let _ = fs::remove_file(home.socket(which));
    }
    ended
}

/// `seal` checks this too, but may have been run from another copy of the programs.
fn programs_are_out_of_reach(law: &Law) -> Result<(), Fault> {
    let programs = crate::programs::folder().or_lasting("cannot find Pawl's own programs")?;
    match law.ways().filter(|way| way.writes).map(|way| way.root).find(|root| programs.starts_with(&root.path)) {
        Some(root) => Err(Fault::Lasting(format!(
            "an agent can change Pawl's own programs, in {:?}; install them outside it",
            root.path
        ))),
        None => Ok(()),
    }
}

/// If the law has a program to tell of questions. It ends when this is dropped.
fn start_notifier(home: &Home) -> Result<Option<tokio::process::Child>> {
    let mut command = tokio::process::Command::new(crate::programs::folder()?.join("pawl"));
    command.arg("notify").env(Home::VARIABLE, home.path()).stdin(Stdio::null()).process_group(0).kill_on_drop(true);
    Ok(home.load_law()?.approval.notify.first().map(|_| command.spawn()).transpose()?)
}

/// Keeps any other `pawl up` or `pawl repair` away from the home.
pub fn lock(home: &Home) -> Result<File> {
    let path = home.run().join("up.lock");
    let file = File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(&path)
        .with_context(|| format!("cannot open {path:?}"))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            bail!("another `pawl up` is running for {:?}; stop it first, or use another --home", home.path())
        }
        locked => locked.map(|()| file).with_context(|| format!("cannot lock {path:?}")),
    }
}

struct StopSignals(Vec<Signal>);

impl StopSignals {
    /// A closed terminal stops it in order too, unless it was started under `nohup`.
    fn new() -> Result<Self> {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let ignored =
            status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
        let hangup =
            Some(SignalKind::hangup()).filter(|hangup| ignored.unwrap_or(0) & 1 << (hangup.as_raw_value() - 1) == 0);
        let kinds = [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup);
        Ok(Self(kinds.map(signal).collect::<Result<_, _>>()?))
    }

    async fn next(&mut self) {
        poll_fn(|context| {
            if self.0.iter_mut().any(|signal| signal.poll_recv(context).is_ready()) {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
        .await;
    }
}

/// Of what the stages read once, at their start.
fn sealed_digest(home: &Home) -> [Option<Digest>; 3] {
    let [law, vault] =
        [home.sealed_law(), home.vault()].map(|path| fs::read(path).ok().map(|file| pawl_abi::digest(&file)));
    [law, vault, crate::plugin::digest(home)]
}

async fn supervise(home: &Home, mut gate: Listeners, sealers: UnixListener) -> Result<ExitCode> {
    let mut stop = StopSignals::new()?;
    sealers.set_nonblocking(true)?;
    let sealers = tokio::net::UnixListener::from_std(sealers)?;
    let (mut waiting_sealer, mut failed_starts) = (None, 0);
    loop {
        let law = sealed_digest(home);
        if let Err(fault) = home.load_law().and_then(|law| gate.follow(&law.listen)) {
            say!("pawl: {fault}");
            return Ok(fault.status().into());
        }
        // A start that is given up kills its stages. It has served nobody, so nothing is forfeited.
        let started = tokio::select! {
            biased;
            () = stop.next() => return Ok(ExitCode::SUCCESS),
            started = Set::start(home, &gate) => started?,
        };
        let (ending, is_last) = match started {
            Err(ending) => {
                failed_starts += 1;
                (ending, failed_starts == FAILED_STARTS_MAX)
            }
            Ok(mut set) => {
                failed_starts = 0;
                let _notifier =
                    start_notifier(home).inspect_err(|error| say!("pawl: cannot start `pawl notify`: {error}"));
                say!("pawl: ready. Agents connect to {}", home.socket(Socket::Gate).display());
                loop {
                    if waiting_sealer.is_some() && law != sealed_digest(home) {
                        let news = match law.iter().zip(sealed_digest(home)).position(|(old, new)| *old != new) {
                            Some(0) => "a new law is sealed",
                            Some(1) => "a secret has changed",
                            _ => "a plugin has changed",
                        };
                        say!("pawl: {news}; draining and restarting");
                        let mut is_last = false;
                        let two_signals = async {
                            stop.next().await;
                            is_last = true;
                            stop.next().await;
                        };
                        break (set.drain(two_signals).await, is_last);
                    }
                    if let Some(mut sealer) = waiting_sealer.take() {
                        let _ = tokio::net::UnixStream::write_all(&mut sealer, IN_FORCE).await;
                    }
                    tokio::select! {
                        biased;
                        () = stop.next() => break (set.drain(stop.next()).await, true),
                        () = set.any_exit() => break (set.wind_up().await, false),
                        accepted = sealers.accept() => waiting_sealer = Some(accepted?.0),
                    }
                }
            }
        };
        match (ending, is_last) {
            // The gate may have read a newer law than the one whose sockets it was given.
            (Ending::Lasting, false) if failed_starts > 0 && law != sealed_digest(home) => {}
            (Ending::Lasting, _) => {
                say!("pawl: stopped, until the fault above is mended");
                return Ok(Fault::LASTING_STATUS.into());
            }
            (Ending::Orderly, true) => {
                say!("pawl: stopped");
                return Ok(ExitCode::SUCCESS);
            }
            (Ending::Crashed(how), true) => bail!("stopped: {how}"),
            (Ending::Crashed(how), false) => {
                say!("pawl: {how}; restarting all five stages");
                tokio::time::sleep(RESTART_PAUSE * (failed_starts + 1)).await;
            }
            (Ending::Orderly, false) => {}
        }
    }
}
