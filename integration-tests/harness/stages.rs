//! The real stages, started one by one as `pawl up` starts them, so that a test can act in between or leave one out.

use super::{Deployment, Running};
use command_fds::{CommandFdExt, FdMapping};
use pawl_stage::{Home, Socket, Stage, socket};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::Command;

/// Dropping it kills them.
pub struct Stages {
    home: Home,
    running: Vec<(Stage, Running)>,
}

impl Stages {
    /// With none started yet.
    pub fn new(deployment: &Deployment) -> Self {
        std::fs::create_dir_all(deployment.home.run()).unwrap();
        Self { home: deployment.home.clone(), running: Vec::new() }
    }

    /// Starts `stage`, without waiting for it.
    pub fn spawn(&mut self, stage: Stage) {
        let sockets = [Socket::Gate, Socket::Operator].into_iter().filter(|_| stage == Stage::Gate);
        let listen = |which| socket::listen(&self.home.socket(which), 0o600).unwrap().into();
        self.spawn_with(stage, sockets.map(listen).collect());
    }

    /// The same, with the `sockets` that it inherits.
    pub fn spawn_with(&mut self, stage: Stage, sockets: Vec<OwnedFd>) {
        let mut command = Command::new(Path::new(env!("CARGO_BIN_EXE_pawl")).with_file_name(format!("pawl-{stage}")));
        command.env_clear().env(Home::VARIABLE, self.home.path()).current_dir("/");
        command.env("LISTEN_FDS", sockets.len().to_string());
        let mappings = sockets.into_iter().zip(3..).map(|(parent_fd, child_fd)| FdMapping { parent_fd, child_fd });
        command.fd_mappings(mappings.collect()).unwrap();
        self.running.push((stage, Running::spawn(command)));
    }

    /// Starts `stage`, and says whether it became ready.
    #[must_use]
    pub fn start(&mut self, stage: Stage) -> bool {
        self.spawn(stage);
        self.running.last_mut().unwrap().1.find_line(|line| line == "ready").is_some()
    }

    /// Waits for `stage` to exit, and gives its exit status and all that it said.
    pub fn end_of(&mut self, stage: Stage) -> (Option<i32>, String) {
        let position = self.running.iter().position(|(running, _)| *running == stage).unwrap();
        let (status, said) = self.running.remove(position).1.end();
        (status.code(), said)
    }

    /// Waits for all that are left to exit by themselves, and gives their exit statuses.
    pub fn end(self) -> Vec<Option<i32>> {
        self.running.into_iter().map(|(_, running)| running.end().0.code()).collect()
    }
}
