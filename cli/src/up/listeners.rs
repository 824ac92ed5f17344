//! The gate's listening sockets. `pawl up` holds them across restarts, so that connections queue.

use anyhow::{Context, Result};
use command_fds::{CommandFdExt, FdMapping};
use nix::sys::socket::{Backlog, listen};
use pawl_law::Listen;
use pawl_stage::{Fault, OrFault};
use std::collections::btree_map::{BTreeMap, Entry};
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::os::fd::{AsFd, RawFd};
use std::os::unix::net::UnixListener;
use std::process::Command;

/// Where systemd's protocol puts the first socket.
const FIRST_DESCRIPTOR: RawFd = 3;

pub struct Listeners {
    /// The agents' and the operators'.
    unix: [UnixListener; 2],
    network: BTreeMap<SocketAddr, TcpListener>,
}

impl Listeners {
    pub fn new(unix: [UnixListener; 2]) -> Self {
        Self { unix, network: BTreeMap::new() }
    }

    /// Closes what the law no longer names, and then binds what is new in it.
    pub fn follow(&mut self, law: &Listen) -> Result<(), Fault> {
        self.network.retain(|held, _| law.addresses().any(|named| named == *held));
        for address in law.addresses() {
            if let Entry::Vacant(place) = self.network.entry(address) {
                let context = format!("cannot listen at {address} (free it, or change `listen` in the law and seal)");
                place.insert(bind(address).or_lasting(context)?);
            }
        }
        Ok(())
    }

    /// Has the gate that `command` starts inherit them all.
    pub fn hand_to(&self, command: &mut Command) -> Result<()> {
        let sockets = self.unix.iter().map(AsFd::as_fd).chain(self.network.values().map(AsFd::as_fd));
        let mappings = sockets
            .zip(FIRST_DESCRIPTOR..)
            .map(|(socket, child_fd)| Ok(FdMapping { parent_fd: socket.try_clone_to_owned()?, child_fd }))
            .collect::<io::Result<Vec<_>>>()?;
        command.env("LISTEN_FDS", mappings.len().to_string());
        command.fd_mappings(mappings).map(drop).context("cannot hand the gate its sockets")
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let listener = TcpListener::bind(address)?;
    // The default queue of 128 would turn agents away during a restart.
    listen(&listener, Backlog::MAXCONN)?;
    Ok(listener)
}
