//! A `pawl up` that a test started, and its five children.

use super::{PATIENCE, eventually};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use pawl_stage::Stage;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};

pub struct Running {
    child: Child,
    lines: Receiver<String>,
    said: String,
}

/// A field of `/proc/PID/status`, while the process exists.
fn status_field(pid: Pid, name: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().to_owned()))
}

/// The child of `parent` that runs the program of `stage`.
pub fn child_of(parent: Pid, stage: &str) -> Option<Pid> {
    let pids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let wanted = (Some(parent.to_string()), Some(format!("pawl-{stage}")));
    pids.map(Pid::from_raw).find(|&pid| (status_field(pid, "PPid"), status_field(pid, "Name")) == wanted)
}

impl Running {
    /// Starts `command`, and gathers its standard output and error.
    pub fn spawn(command: Command) -> Self {
        Self::spawn_with_input(command, Stdio::null())
    }

    pub fn spawn_with_input(mut command: Command, input: Stdio) -> Self {
        let ((output, writer), (sender, lines)) = (std::io::pipe().unwrap(), channel());
        let child = command.stdin(input).stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        std::thread::spawn(move || {
            BufReader::new(output).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { child, lines, said: String::new() }
    }

    fn next_line(&mut self) -> Option<String> {
        match self.lines.recv_timeout(PATIENCE) {
            Err(RecvTimeoutError::Timeout) => panic!("it went quiet without ending, after: {}", self.said),
            line => line.ok().inspect(|line| self.said += &format!("{line}\n")),
        }
    }

    /// Waits for the next line that is `wanted`, or for the end.
    pub fn find_line(&mut self, wanted: impl Fn(&str) -> bool) -> Option<String> {
        std::iter::from_fn(|| self.next_line()).find(|line| wanted(line))
    }

    /// Waits for the next line that holds `words`, and gives it.
    #[track_caller]
    pub fn wait_for(&mut self, words: &str) -> String {
        let found = self.find_line(|line| line.contains(words));
        found.unwrap_or_else(|| panic!("it ended without saying {words:?}: {}", self.said))
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    /// The process of one of its stages.
    pub fn stage(&self, stage: Stage) -> Pid {
        self.find_stage(stage).unwrap()
    }

    pub fn find_stage(&self, stage: Stage) -> Option<Pid> {
        self.find_child(stage.name())
    }

    pub fn find_child(&self, stage: &str) -> Option<Pid> {
        child_of(self.pid(), stage)
    }

    pub fn stage_status(&self, stage: Stage, field: &str) -> String {
        status_field(self.stage(stage), field).unwrap()
    }

    pub fn signal(&self, stage: Stage, signal: Signal) {
        kill(self.stage(stage), signal).unwrap();
        if signal == Signal::SIGSTOP {
            eventually("the stage has stopped", || self.stage_status(stage, "State").starts_with('T'));
        }
    }

    /// Waits until it and its stages have gone, and gives its status and all that it said.
    pub fn end(mut self) -> (ExitStatus, String) {
        while self.next_line().is_some() {}
        (self.child.wait().unwrap(), std::mem::take(&mut self.said))
    }

    /// Stops it in order.
    #[track_caller]
    pub fn stop(self) -> String {
        kill(self.pid(), Signal::SIGTERM).unwrap();
        let (status, said) = self.end();
        assert!(status.success(), "{status}: {said}");
        said
    }

    /// Kills it, which kills the stages.
    pub fn kill(mut self) {
        self.child.kill().unwrap();
        self.end();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("pawl said:\n{}{}", self.said, self.lines.try_iter().collect::<Vec<_>>().join("\n"));
        }
    }
}
