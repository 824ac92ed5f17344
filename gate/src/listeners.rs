//! The listening sockets, which the gate inherits by systemd's protocol. It makes none itself.

use listenfd::ListenFd;
use nix::sys::socket::{getsockopt, setsockopt, sockopt};
use pawl_law::Listen;
use pawl_stage::{Fault, Home, OrFault, Socket};
use std::io;
use std::net::TcpListener;
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;

const FIX: &str = "start it with `pawl up`, or have `pawl seal` bring the socket unit in line with the law";

/// Exactly the listeners that the law names. None blocks.
pub(crate) struct Listeners {
    pub unix: UnixListener,
    pub operator: UnixListener,
    pub tls: Option<TcpListener>,
    pub tcp: Option<TcpListener>,
}

impl Listeners {
    /// Takes the descriptors from 3 on, in any order, and tells them apart by their addresses.
    pub(crate) fn inherit(home: &Home, listen: &Listen) -> Result<Self, Fault> {
        Self::sort(ListenFd::from_env(), home, listen).or_lasting(format!("cannot use its sockets ({FIX})"))
    }

    fn sort(mut inherited: ListenFd, home: &Home, listen: &Listen) -> io::Result<Self> {
        let mut local = [Socket::Gate, Socket::Operator].map(|socket| (home.socket(socket), None));
        let (mut tls, mut tcp) = (None, None);
        let unnamed = |address| io::Error::other(format!("it was given {address}, which the law does not name"));
        for index in 0..inherited.len() {
            if let Ok(Some(listener)) = inherited.take_unix_listener(index) {
                let address = listener.local_addr()?;
                // A long path is bound through its open folder, so only the last part can be compared.
                let name = address.as_pathname().and_then(|bound| bound.file_name());
                let place = local.iter_mut().find(|(path, place)| path.file_name() == name && place.is_none());
                let (_, place) = place.ok_or_else(|| unnamed(format!("{address:?}")))?;
                require_listening(&listener)?;
                listener.set_nonblocking(true)?;
                *place = Some(listener);
            } else if let Some(listener) = inherited.take_tcp_listener(index)? {
                let address = listener.local_addr()?;
                let mut places = [(listen.tls, &mut tls), (listen.tcp, &mut tcp)].into_iter();
                let place = places.find(|(named, place)| *named == Some(address) && place.is_none());
                *place.ok_or_else(|| unnamed(address.to_string()))?.1 = Some(prepared(listener)?);
            }
        }
        let missing = |address| io::Error::other(format!("it was not given {address}"));
        for (named, listener) in [(listen.tls, &tls), (listen.tcp, &tcp)] {
            if let (Some(address), None) = (named, listener) {
                return Err(missing(address.to_string()));
            }
        }
        let [unix, operator] =
            local.map(|(path, listener)| listener.ok_or_else(|| missing(path.display().to_string())));
        Ok(Self { unix: unix?, operator: operator?, tls, tcp })
    }
}

fn require_listening(socket: &impl AsFd) -> io::Result<()> {
    let is_listening = getsockopt(socket, sockopt::AcceptConn)?;
    is_listening.then_some(()).ok_or_else(|| io::Error::other("it was given a socket that does not listen"))
}

/// Connections take their options from the listener, so the confined gate needs no `setsockopt`.
fn prepared(listener: TcpListener) -> io::Result<TcpListener> {
    require_listening(&listener)?;
    listener.set_nonblocking(true)?;
    setsockopt(&listener, sockopt::TcpNoDelay, &true)?;
    setsockopt(&listener, sockopt::KeepAlive, &true)?;
    Ok(listener)
}
