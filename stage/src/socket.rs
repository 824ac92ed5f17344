//! Unix sockets by path, however long the path is.

use crate::disk::{Disk, RealDisk};
use crate::{Fault, Home, OrFault, Socket};
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::unistd::geteuid;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::Path;

/// Calls `with` on an address for `path`. An address holds 107 bytes, so a longer path goes by its open folder.
fn with_address<T>(path: &Path, with: impl FnOnce(&SocketAddr) -> io::Result<T>) -> io::Result<T> {
    match (SocketAddr::from_pathname(path), path.parent(), path.file_name()) {
        (Err(_), Some(folder), Some(name)) => {
            let folder = File::options().read(true).custom_flags(libc::O_PATH).open(folder)?;
            with(&SocketAddr::from_pathname(Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name))?)
        }
        (address, ..) => with(&address?),
    }
}

/// Connects to the socket at `path`.
pub fn connect(path: &Path) -> io::Result<UnixStream> {
    with_address(path, UnixStream::connect_addr)
}

/// Listens at `path`, in place of any socket left there, for those whom `mode` lets in.
pub fn listen(path: &Path, mode: u32) -> io::Result<UnixListener> {
    RealDisk.remove(path)?;
    let listener = with_address(path, UnixListener::bind_addr)?;
    fs::set_permissions(path, Permissions::from_mode(mode))?;
    Ok(listener)
}

/// Whether the other end of `stream` runs as this process's user.
pub fn is_own_user(stream: &UnixStream) -> bool {
    getsockopt(stream, PeerCredentials).is_ok_and(|peer| peer.uid() == geteuid().as_raw())
}

/// An internal socket that has yet to take its one connection.
pub struct Awaited(UnixListener);

impl Awaited {
    /// Starts to listen.
    pub fn listen(home: &Home, socket: Socket) -> Result<Self, Fault> {
        let path = home.socket(socket);
        listen(&path, 0o600).map(Self).or_lasting(format!("cannot listen at {path:?}"))
    }

    /// Takes the first connection from the expected user. The socket refuses everyone after that.
    pub fn accept(self) -> Result<UnixStream, Fault> {
        loop {
            let (stream, _) = self.0.accept().or_passing("cannot accept a link")?;
            if is_own_user(&stream) {
                return Ok(stream);
            }
        }
    }
}

/// Connects to another stage, once.
pub fn join(home: &Home, socket: Socket) -> Result<UnixStream, Fault> {
    let path = home.socket(socket);
    let stream = connect(&path).or_passing(format!("cannot connect to {path:?}"))?;
    if !is_own_user(&stream) {
        return Err(Fault::Lasting(format!("another user listens at {path:?}; make the home private to its owner")));
    }
    Ok(stream)
}
