//! Sleeping until a log changes.

use crate::Error;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};
use std::io;
use std::os::fd::AsFd;
use std::path::Path;

/// A watch on the files of one folder. Set it before reading them, and no change is missed.
pub struct Watch(Inotify);

impl Watch {
    /// Starts to watch `folder`.
    pub fn new(folder: &Path) -> Result<Self, Error> {
        let changes = AddWatchFlags::IN_MODIFY | AddWatchFlags::IN_MOVED_TO;
        let watch = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK)
            .and_then(|inotify| inotify.add_watch(folder, changes).map(|_| Self(inotify)));
        watch.map_err(|error| Error::new(format!("cannot watch {folder:?} with inotify: {error}")))
    }

    /// Waits for a change since the last call. It fails with `BrokenPipe` once nobody reads `output`.
    pub fn wait(&self, output: impl AsFd) -> io::Result<()> {
        let mut both =
            [PollFd::new(self.0.as_fd(), PollFlags::POLLIN), PollFd::new(output.as_fd(), PollFlags::empty())];
        while let Err(error) = poll(&mut both, PollTimeout::NONE) {
            if error != Errno::EINTR {
                return Err(error.into());
            }
        }
        if both[1].any() == Some(true) {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        self.0.read_events()?;
        Ok(())
    }
}
