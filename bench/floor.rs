//! What one action must cost on this machine: a message through five processes and back, and two durable writes.

use crate::timing::{median, timed};
use anyhow::Result;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

const RELAYS: u32 = 5;
pub const HOPS: u32 = 2 * RELAYS;
/// One for the ledger, one for the frame log.
pub const DURABLE_WRITES: u32 = 2;
const MESSAGE_BYTES: usize = 96;
const BLOCK_BYTES: usize = 4096;
const FILE_BLOCKS: u64 = 2048;

fn median_us(length: Duration, mut step: impl FnMut() -> std::io::Result<()>) -> Result<f64> {
    median(length, || Ok(timed(|| Ok(step()?))?.1))
}

/// Into blocks that exist already, so that `fdatasync` has no metadata to write.
pub fn durable_write_us(folder: &Path, length: Duration) -> Result<f64> {
    let mut file: File = tempfile::tempfile_in(folder)?;
    (0..FILE_BLOCKS).try_for_each(|_| file.write_all(&[0; BLOCK_BYTES]))?;
    file.sync_all()?;
    let mut block = 0;
    median_us(length, || {
        block = (block + 1) % FILE_BLOCKS;
        file.write_all_at(&[1; BLOCK_BYTES], block * BLOCK_BYTES as u64)?;
        file.sync_data()
    })
}

pub fn hops_us(length: Duration) -> Result<f64> {
    let (mut chain, mut message) = (Chain::start(RELAYS)?, [1; MESSAGE_BYTES]);
    median_us(length, || {
        chain.link.write_all(&message)?;
        chain.link.read_exact(&mut message)
    })
}

/// Copies of this program, each the child of the one before and linked to it by its standard input.
struct Chain {
    link: UnixStream,
    first: Child,
}

impl Chain {
    fn start(relays: u32) -> Result<Self> {
        let (link, far_end) = UnixStream::pair()?;
        let mut command = Command::new(std::env::current_exe()?);
        Ok(Self { link, first: command.arg(format!("--relay={}", relays - 1)).stdin(OwnedFd::from(far_end)).spawn()? })
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        let _ = self.link.shutdown(std::net::Shutdown::Both);
        let _ = self.first.wait();
    }
}

/// Passes messages both ways until a link closes. The last relay sends them back.
pub fn relay(relays_after: u32) -> Result<()> {
    let up = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    if relays_after == 0 {
        while pass(&up, &up) {}
        return Ok(());
    }
    let rest = Chain::start(relays_after)?;
    let directions = [(&up, &rest.link), (&rest.link, &up)];
    loop {
        let mut sources = directions.map(|(from, _)| PollFd::new(from.as_fd(), PollFlags::POLLIN));
        poll(&mut sources, PollTimeout::NONE)?;
        for (source, (from, to)) in sources.iter().zip(directions) {
            if source.any() == Some(true) && !pass(from, to) {
                return Ok(());
            }
        }
    }
}

fn pass(mut from: &UnixStream, mut to: &UnixStream) -> bool {
    let mut message = [0; MESSAGE_BYTES];
    from.read_exact(&mut message).and_then(|()| to.write_all(&message)).is_ok()
}
