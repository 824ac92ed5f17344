//! Drops things on a thread of its own. To free 16 MiB, or a replaced file's blocks, takes longer than an action.

use std::sync::LazyLock;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;

/// If that thread is busy or cannot start, `thing` is dropped here.
pub fn drop_elsewhere(thing: impl Send + 'static) {
    static BIN: LazyLock<SyncSender<Box<dyn Send>>> = LazyLock::new(|| {
        let (bin, things) = sync_channel(1);
        thread::Builder::new().spawn(|| things.into_iter().for_each(drop)).ok();
        bin
    });
    BIN.try_send(Box::new(thing)).ok();
}
