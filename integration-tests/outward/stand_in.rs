//! An HTTPS service and a name server on loopback, which note what reaches them.

use super::remote_server;
use crate::harness::tls::{self, Wire};
use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};

#[derive(Default)]
pub struct Seen {
    pub connections: AtomicUsize,
    /// Each one's head and body.
    pub requests: Mutex<Vec<String>>,
    pub is_down: AtomicBool,
    /// Lets `/events` go past its first event.
    pub may_go_on: AtomicBool,
    /// That of the MCP server at `/mcp`.
    remote: Mutex<remote_server::State>,
}

/// It has a certificate for `api.test`.
pub struct Service {
    pub port: u16,
    pub certificate: String,
    pub seen: Arc<Seen>,
}

impl Service {
    pub fn start() -> Self {
        Self::at(Ipv4Addr::LOCALHOST)
    }

    pub fn at(address: Ipv4Addr) -> Self {
        let seen = Arc::<Seen>::default();
        let noted = seen.clone();
        let (port, certificate) = tls::listen_at(address, &["api.test"], move |wire| serve(wire, &noted)).unwrap();
        Self { port, certificate, seen }
    }

    pub fn requests(&self) -> Vec<String> {
        self.seen.requests.lock().unwrap().clone()
    }

    pub fn remote(&self) -> MutexGuard<'_, remote_server::State> {
        self.seen.remote.lock().unwrap()
    }

    pub fn connections(&self) -> usize {
        self.seen.connections.load(SeqCst)
    }
}

fn serve(stream: &mut Wire, seen: &Seen) -> io::Result<()> {
    seen.connections.fetch_add(1, SeqCst);
    loop {
        let Some(request) = tls::request(stream)? else { return Ok(()) };
        seen.requests.lock().unwrap().push(request.clone());
        let (out, path) = (stream.get_mut(), request.split(' ').nth(1).unwrap());
        let mut reply = |head: &str, body: &[u8]| tls::reply(out, head, body);
        let credential = tls::header(&request, "authorization").unwrap_or("none");
        match path.split_once('?').unwrap_or((path, "")) {
            _ if seen.is_down.load(SeqCst) => reply("503 Down", b"")?,
            ("/mcp", manner) => remote_server::serve(&request, manner, out, &seen.remote)?,
            ("/redirect", to) => reply(&format!("302 Found\r\nlocation: {to}"), b"")?,
            ("/bytes", count) => reply("200 OK", &vec![0xff; count.parse().unwrap()])?,
            ("/packed", _) => reply("200 OK\r\ncontent-encoding: gzip", b"packed")?,
            ("/wide", _) => reply("200 OK\r\ncontent-type: text/plain; charset=UTF-16", b"w\0")?,
            ("/missing", _) => reply("404 Not Found", b"HTTP/1.1 404 too")?,
            ("/hang", _) => return io::copy(out, &mut io::sink()).map(drop),
            ("/drop", _) => return Ok(()),
            ("/events", ending) => {
                out.write_all(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n9\r\ndata: 1\n\n\r\n")?;
                crate::harness::eventually("the stream may go on", || seen.may_go_on.load(SeqCst));
                // A byte at a time, so that no chunk holds the whole credential.
                format!("data: {credential}\n\n").chars().try_for_each(|letter| write!(out, "1\r\n{letter}\r\n"))?;
                if ending == "break" {
                    return Ok(());
                }
                out.write_all(b"0\r\n\r\n")?;
            }
            _ => reply(&format!("200 OK\r\nx-echo: {credential}\r\nset-cookie: session=1"), request.as_bytes())?,
        }
    }
}

/// Answers that every name is at 127.0.0.1, and keeps each question.
pub fn name_server() -> (SocketAddr, Arc<Mutex<Vec<String>>>) {
    name_server_at("127.0.0.1:0", Ipv4Addr::LOCALHOST)
}

pub fn name_server_at(address: &str, answer: Ipv4Addr) -> (SocketAddr, Arc<Mutex<Vec<String>>>) {
    const TYPE_A: [u8; 4] = [0, 1, 0, 1];
    let (socket, questions) = (UdpSocket::bind(address).unwrap(), Arc::new(Mutex::new(Vec::new())));
    let found = (socket.local_addr().unwrap(), questions.clone());
    std::thread::spawn(move || {
        let mut packet = [0; 1024];
        while let Ok((_, asker)) = socket.recv_from(&mut packet) {
            let name_end = 12 + packet[12..].iter().position(|&byte| byte == 0).unwrap();
            let (question, is_a) = (&packet[12..name_end + 5], packet[name_end + 1..name_end + 5] == TYPE_A);
            questions
                .lock()
                .unwrap()
                .push(String::from_utf8_lossy(&packet[12..name_end]).replace(char::is_control, "."));
            let answer = [&[0xc0, 12][..], &TYPE_A, &[0, 0, 0, 0, 0, 4], &answer.octets()].concat();
            let head = [packet[0], packet[1], 0x81, 0x80, 0, 1, 0, is_a.into(), 0, 0, 0, 0];
            socket.send_to(&[&head[..], question, if is_a { &answer } else { &[] }].concat(), asker).unwrap();
        }
    });
    found
}
