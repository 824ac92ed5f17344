//! The system's name servers and hosts, which change as a machine moves between networks. The outbound process can open
//! no file, so a child reads them. That holds no secret and takes no input.

use hickory_resolver::system_conf::read_system_conf;
use nix::poll::{PollFd, PollFlags, poll};
use serde::{Deserialize, Serialize};
use std::io::{self, ErrorKind, Write};
use std::net::IpAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::net::UnixStream;

pub(crate) const VERB: &str = "names";
const HOSTS: &str = "/etc/hosts";
const FILES: [&str; 2] = ["/etc/resolv.conf", HOSTS];
/// How often they are looked at. They are replaced, relinked and mounted over, which no one watch would see.
const INTERVAL_MS: u16 = 1000;

#[derive(Serialize, Deserialize)]
pub(crate) struct Names {
    pub servers: Vec<IpAddr>,
    /// The text of the hosts file.
    pub hosts: String,
}

/// What the child says.
pub(crate) struct News(Lines<BufReader<UnixStream>>);

impl News {
    /// Starts the child, which exits when this is dropped.
    pub fn start() -> io::Result<Self> {
        let (near, far) = std::os::unix::net::UnixStream::pair()?;
        let mut child = Command::new(std::env::current_exe()?);
        child.arg(VERB).env_clear().stdin(Stdio::null()).stdout(OwnedFd::from(far)).stderr(Stdio::null()).spawn()?;
        near.set_nonblocking(true)?;
        Ok(Self(BufReader::new(UnixStream::from_std(near)?).lines()))
    }

    /// The names as they are, and then after each change.
    pub async fn next(&mut self) -> io::Result<Names> {
        Ok(serde_json::from_str(&self.0.next_line().await?.ok_or(ErrorKind::UnexpectedEof)?)?)
    }
}

/// The child's whole life.
pub(crate) fn tell() -> io::Result<()> {
    let mut told = None;
    loop {
        let version =
            |path| std::fs::metadata(path).ok().map(|file| (file.ino(), file.ctime(), file.ctime_nsec(), file.len()));
        let versions = FILES.map(version);
        if told.replace(versions) != Some(versions) {
            let servers = read_system_conf().map(|(config, _)| config.name_servers).unwrap_or_default();
            let hosts = String::from_utf8_lossy(&std::fs::read(HOSTS).unwrap_or_default()).into_owned();
            let names = Names { servers: servers.iter().map(|server| server.ip).collect(), hosts };
            writeln!(io::stdout(), "{}", serde_json::to_string(&names)?)?;
        }
        // Only a hang-up ends the wait early. Landlock would keep a confined parent's death signal from arriving.
        if poll(&mut [PollFd::new(io::stdout().as_fd(), PollFlags::empty())], INTERVAL_MS)? > 0 {
            return Ok(());
        }
    }
}
