//! Room on the disks of the ledger and the frame log. Without it, admission pauses: nothing is debited or refused.

use pawl_abi::bounds::DISK_RESERVE_BYTES;
use pawl_law::Law;
use pawl_stage::disk::DiskFile;
use pawl_stage::{Fault, Home, OrFault};
use std::cell::Cell;
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::time::{Duration, Instant};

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
            reserve_bytes: DISK_RESERVE_BYTES + 2 * law.file().len() as u64,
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
        let free = self.folders.iter().map(File::free_bytes).min().unwrap_or(0);
        self.last_look.set((now, free));
        free
    }
}
