//! The programs that the benchmark starts. None outlives it.

use crate::interrupt;
use crate::process::Process;
use crate::timing::timed;
use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

/// How long a start or a stop may take.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Server {
    child: Child,
    log: PathBuf,
}

fn wait_until(mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
    let give_up = Instant::now() + PATIENCE;
    while !is_done()? {
        ensure!(Instant::now() < give_up, "a server took more than {PATIENCE:?} to start or stop");
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

impl Server {
    /// Runs `command`, with its output in `log`, until it listens at `socket`.
    pub fn start(command: &mut Command, socket: &Path, log: PathBuf) -> Result<Self> {
        let output = File::create(&log)?;
        let child = command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output).spawn()?;
        let mut server = Self { child, log };
        wait_until(|| match server.child.try_wait()? {
            Some(status) => bail!("{command:?} ended with {status}: {}", server.said()),
            None => interrupt::check().map(|()| pawl_stage::socket::connect(socket).is_ok()),
        })?;
        Ok(server)
    }

    /// The start of what it has printed.
    pub fn said(&self) -> String {
        format!("{:.2000}", fs::read_to_string(&self.log).unwrap_or_default())
    }

    /// It, and its descendants.
    pub fn processes(&self) -> Result<Vec<Process>> {
        Process(self.child.id()).family()
    }

    /// Its descendant of that name.
    pub fn process(&self, name: &str) -> Result<Process> {
        let named = self.processes()?.into_iter().find(|process| process.name().is_ok_and(|found| found == name));
        named.with_context(|| format!("{name} is not running"))
    }

    /// Stops it in order.
    pub fn stop(&mut self) -> Result<()> {
        if self.child.try_wait()?.is_none() {
            kill(Pid::from_raw(self.child.id().cast_signed()), Signal::SIGTERM)?;
            wait_until(|| Ok(self.child.try_wait()?.is_some())).with_context(|| self.said())?;
        }
        let status = self.child.wait()?;
        ensure!(status.success(), "a server ended with {status}: {}", self.said());
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.stop().is_err() {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

/// A program that is spoken to in lines, on its standard streams.
pub struct Piped {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    line: Vec<u8>,
}

impl Piped {
    pub fn start(command: &mut Command) -> Result<Self> {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().with_context(|| missing(command))?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).context("a server has no pipes")?;
        Ok(Self { child, input, output: BufReader::with_capacity(1 << 20, output), line: Vec::new() })
    }

    pub fn tell(&mut self, text: &str) -> Result<()> {
        Ok(self.input.write_all(text.as_bytes())?)
    }

    /// The next line, and the microseconds from the first byte of `text` to the line's last.
    pub fn ask(&mut self, text: &str) -> Result<(&str, f64)> {
        self.line.clear();
        let (_, micros) =
            timed(|| self.tell(text).and_then(|()| Ok(self.output.read_until(b'\n', &mut self.line)?)))?;
        Ok((str::from_utf8(&self.line)?, micros))
    }
}

impl Drop for Piped {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn missing(command: &Command) -> String {
    format!("cannot run {:?}; `make bench` installs what it needs", command.get_program())
}

/// What `command` prints, if it succeeds, and the microseconds from its start to its exit.
pub fn timed_output(command: &mut Command) -> Result<(String, f64)> {
    let (output, micros) = timed(|| command.output().with_context(|| missing(command)))?;
    let [printed, complained] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    ensure!(output.status.success(), "{command:?} failed: {printed:.2000}{complained}");
    Ok((printed, micros))
}

pub fn output_of(command: &mut Command) -> Result<String> {
    Ok(timed_output(command)?.0)
}
