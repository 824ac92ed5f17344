//! Where the gate is, and how a connection to it is made.

use super::tls;
use anyhow::{Context, Result, bail, ensure};
use hyper::Uri;
use pawl_stage::Stream;
use rustix::net::sockopt;
use rustls::pki_types::ServerName;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, ToSocketAddrs};

/// To connect and shake hands. A restarting gate keeps a connection waiting, and a lost host never answers.
const CONNECT_WAIT: Duration = Duration::from_secs(15);
/// For the first answer on a connection, which queues during a restart. That may have to wait for effects to end.
pub const RESTART_WAIT: Duration = Duration::from_secs(240);
/// A quiet connection is probed this often, so that a gate whose host has vanished is silence and not a hang.
const PROBE_PAUSE: Duration = Duration::from_secs(10);

pub trait Transport: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Transport for T {}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Unix(PathBuf),
    /// Always a loopback address, since a token crosses it in the clear.
    Tcp(SocketAddr),
    /// With the folder that `pawl certificate` wrote.
    Tls {
        host: ServerName<'static>,
        port: u16,
        folder: PathBuf,
    },
}

impl Endpoint {
    pub fn of_url(url: &str, folder: Option<PathBuf>) -> Result<Self> {
        let form = || format!("--url takes https://HOST:PORT or http://127.0.0.1:PORT, not {url:?}");
        let uri: Uri = url.parse().with_context(form)?;
        let (host, port) = (uri.host().with_context(form)?.trim_matches(['[', ']']), uri.port_u16());
        let authority = uri.authority().map_or("", |authority| authority.as_str());
        let has_bad_port = port.is_none() && authority != uri.host().unwrap_or_default();
        ensure!(uri.path() == "/" && uri.query().is_none() && !authority.contains('@') && !has_bad_port, form());
        match (uri.scheme_str(), folder) {
            (Some("https"), Some(folder)) => Ok(Self::Tls {
                host: host.to_owned().try_into().with_context(form)?,
                port: port.unwrap_or(443),
                folder,
            }),
            (Some("https"), None) => {
                bail!("an https --url needs --certificate, the folder that `pawl certificate` wrote")
            }
            (Some("http"), None) => {
                let ip = if host == "localhost" { Some(Ipv4Addr::LOCALHOST.into()) } else { host.parse().ok() };
                let ip =
                    ip.filter(IpAddr::is_loopback).context("http would show the token to the network; use https")?;
                Ok(Self::Tcp(SocketAddr::new(ip, port.unwrap_or(80))))
            }
            (Some("http"), Some(_)) => bail!("--certificate needs an https --url"),
            _ => bail!(form()),
        }
    }

    pub async fn connect(&self) -> Result<Box<dyn Transport>> {
        match self {
            Self::Unix(socket) => {
                let who = match socket.starts_with(pawl_stage::system::SOCKETS) {
                    true => "`pawl.target` runs for the members of pawl-agents",
                    false => "`pawl up` runs",
                };
                let stream = pawl_stage::socket::connect(socket)
                    .with_context(|| format!("cannot reach the gate at {socket:?}, which {who}"))?;
                stream.set_nonblocking(true)?;
                Ok(Box::new(Stream::new(stream)?))
            }
            Self::Tcp(address) => Ok(Box::new(in_time(address, tcp(address)).await?)),
            Self::Tls { host, port, folder } => {
                let (connector, name) = (tls::connector(folder)?, host.to_str());
                let connect = async {
                    let stream = tcp((&*name, *port)).await?;
                    connector.connect(host.clone(), stream).await.map_err(tls::explain)
                };
                Ok(Box::new(in_time(format!("{name}, port {port}"), connect).await?))
            }
        }
    }
}

async fn in_time<T>(place: impl std::fmt::Display, connect: impl Future<Output = Result<T>>) -> Result<T> {
    let connected = tokio::time::timeout(CONNECT_WAIT, connect).await.context("it does not answer").flatten();
    connected.with_context(|| format!("cannot reach the gate at {place}"))
}

async fn tcp(address: impl ToSocketAddrs) -> Result<TcpStream> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    sockopt::set_socket_keepalive(&stream, true)?;
    sockopt::set_tcp_keepidle(&stream, PROBE_PAUSE)?;
    sockopt::set_tcp_keepintvl(&stream, PROBE_PAUSE)?;
    Ok(stream)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_loopback_http_or_https_with_a_certificate() {
        let of = |url, has_folder: bool| Endpoint::of_url(url, has_folder.then(PathBuf::new));
        for (url, address) in [("http://localhost:1", "127.0.0.1:1"), ("http://[::1]:1/", "[::1]:1")] {
            assert_eq!(of(url, false).unwrap(), Endpoint::Tcp(address.parse().unwrap()));
        }
        assert!(matches!(of("https://gate.example", true), Ok(Endpoint::Tls { port: 443, .. })));
        for (url, has_folder, words) in [
            ("http://10.0.0.1:1", false, "use https"),
            ("http://localhost.example:1", false, "use https"),
            ("http://127.0.0.1:1", true, "needs an https"),
            ("https://gate.example:1", false, "needs --certificate"),
            ("https://gate.example:1/action", true, "--url takes"),
            ("https://me@gate.example:1", true, "--url takes"),
            ("https://gate.example:70000", true, "--url takes"),
            ("gate.example:1", true, "--url takes"),
        ] {
            assert!(of(url, has_folder).unwrap_err().to_string().contains(words), "{url}");
        }
    }
}
