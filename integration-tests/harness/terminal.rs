//! A terminal of the test's own.

use super::{Deployment, PATIENCE};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};
use std::fs;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::process::Command;

/// An interactive shell on a terminal of the test's own, as a person would have.
pub struct Terminal {
    pub master: fs::File,
    pub shell: std::process::Child,
    unread: String,
}

impl Terminal {
    pub fn new(deployment: &Deployment) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = openpt(flags).unwrap();
        unlockpt(&master).unwrap();
        let side = || ioctl_tiocgptpeer(&master, flags).unwrap();
        let mut shell = Command::new("setsid");
        shell.args(["-c", "sh", "-i"]).env_clear().env("PATH", "/usr/bin:/bin").env("PS1", "outside> ");
        shell.env("PAWL", env!("CARGO_BIN_EXE_pawl")).env("PAWL_HOME", deployment.home.path());
        let shell = shell.stdin(side()).stdout(side()).stderr(side()).spawn().unwrap();
        Self { master: master.into(), shell, unread: String::new() }
    }

    pub fn resize(&self, ws_row: u16, ws_col: u16) {
        tcsetwinsize(&self.master, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
    }

    /// Types `keys`, and waits until the screen shows `words`.
    #[track_caller]
    pub fn press(&mut self, keys: &str, words: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
        while !self.unread.contains(words) {
            let ready = poll(
                &mut [PollFd::new(self.master.as_fd(), PollFlags::POLLIN)],
                PollTimeout::try_from(PATIENCE).unwrap(),
            );
            assert_eq!(ready, Ok(1), "{words:?} never showed in {:?}", self.unread);
            let mut bytes = [0; 4096];
            let read = self.master.read(&mut bytes).unwrap();
            self.unread += &String::from_utf8_lossy(&bytes[..read]);
        }
        self.unread = self.unread.split_once(words).unwrap().1.to_owned();
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.shell.kill().and(self.shell.wait());
    }
}
