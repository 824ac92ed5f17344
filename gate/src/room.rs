//! Room on the disks of the ledger and the frame log. Without it, admission pauses: nothing is debited or refused.

use nix::sys::statvfs::fstatvfs;
use pawl_law::Law;
use pawl_stage::{Fault, Home, OrFault};
use std::cell::Cell;
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::time::{Duration, Instant};

/// Kept free for zeros written ahead, snapshots, the index of retry keys and an orderly stop.
const RESERVE_BYTES: u64 = 8 << 20;
/// Kept free for new segments.
const RESERVE_INODES: u64 = 16;
/// With this much to spare, a look at the disks holds for a while.
const PLENTY_BYTES: u64 = 1 << 30;
/// How long such a look holds, and how often a paused request looks again.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);

pub(crate) struct Room {
    /// Opened with `O_PATH`, which is good for asking about the disk and for reading nothing.
    folders: [File; 2],
    reserve_bytes: u64,
    last_look: Cell<(Instant, u64)>,
    is_paused: Cell<bool>,
}

impl Room {
    pub(crate) fn open(home: &Home, law: &Law) -> Result<Self, Fault> {
        let open = |path| {
            File::options()
                .read(true)
                .custom_flags(libc::O_PATH)
                .open(&path)
                .or_lasting(format!("cannot find {path:?}"))
        };
        Ok(Self {
            folders: [open(home.ledger())?, open(home.frames())?],
            reserve_bytes: RESERVE_BYTES + 2 * law.file().len() as u64,
            last_look: Cell::new((Instant::now(), 0)),
            is_paused: Cell::new(false),
        })
    }

    /// Waits until both disks can take what `bytes` says is about to be written.
    pub(crate) async fn wait_for(&self, bytes: impl Fn() -> u64) {
        loop {
            let needed = self.reserve_bytes + bytes();
            let has_room = self.free_bytes(needed) >= needed;
            // The pause is announced as over only with room to spare, so that its edge makes no flood of lines.
            let is_low = !has_room || (self.is_paused.get() && self.free_bytes(needed) < 2 * needed);
            match (self.is_paused.replace(is_low), is_low) {
                (false, true) => tracing::warn!(
                    "the disk of the ledger or the frame log is nearly full; requests wait until there is room"
                ),
                (true, false) => tracing::info!("the disk has room again"),
                _ => {}
            }
            if has_room {
                return;
            }
            tokio::time::sleep(LOOK_INTERVAL).await;
        }
    }

    fn free_bytes(&self, needed: u64) -> u64 {
        let (now, (looked, free)) = (Instant::now(), self.last_look.get());
        if free >= needed + PLENTY_BYTES && now < looked + LOOK_INTERVAL {
            return free;
        }
        let free = self.folders.iter().map(free_bytes).min().unwrap_or(0);
        self.last_look.set((now, free));
        free
    }
}

fn free_bytes(folder: &File) -> u64 {
    // A file system that makes inodes as it goes reports none in all.
    let usable = fstatvfs(folder).ok().filter(|disk| disk.files() == 0 || disk.files_available() >= RESERVE_INODES);
    usable.map_or(0, |disk| disk.blocks_available().saturating_mul(disk.fragment_size()))
}
