//! Sleeping until a deployment's files change.

use crate::Error;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};
use pawl_stage::Home;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Duration;

/// Changes within this time wake the keepers once.
const GATHER_TIME: Duration = Duration::from_millis(100);
/// A stage that dies closes its log before it drops its lock, and that makes no event. So one more look follows.
const LAST_LOOK_MS: u16 = 1000;

pub(super) struct Alarm {
    home: Home,
    inotify: Inotify,
}

impl Alarm {
    pub fn new(home: &Home) -> Result<Self, Error> {
        let inotify = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK)
            .map_err(|why| Error::new(format!("cannot watch the logs with inotify: {why}")))?;
        Ok(Self { home: home.clone(), inotify })
    }

    /// Watches each folder that this user can. It is done again and again, since `pawl repair` replaces folders.
    fn set(&self) {
        let names = AddWatchFlags::IN_CREATE | AddWatchFlags::IN_DELETE | AddWatchFlags::IN_MOVE;
        let writes = AddWatchFlags::IN_MODIFY | AddWatchFlags::IN_CLOSE_WRITE | AddWatchFlags::IN_ATTRIB;
        let logs = [self.home.frames(), self.home.ledger(), self.home.refusals()];
        for folder in logs.iter().map(Path::new).filter_map(Path::parent).chain([self.home.path()]) {
            let _ = self.inotify.add_watch(folder, names);
        }
        for folder in &logs {
            let _ = self.inotify.add_watch(folder, names | writes);
        }
    }

    pub fn run(self, ring: impl Fn()) -> ! {
        let mut patience = PollTimeout::NONE;
        loop {
            self.set();
            ring();
            let is_quiet = poll(&mut [PollFd::new(self.inotify.as_fd(), PollFlags::POLLIN)], patience) == Ok(0);
            patience = if is_quiet { PollTimeout::NONE } else { LAST_LOOK_MS.into() };
            std::thread::sleep(GATHER_TIME);
            while self.inotify.read_events().is_ok_and(|events| !events.is_empty()) {}
        }
    }
}
