//! The one load generator: a single thread, and a closed loop on each keep-alive connection.
//!
//! It shares its cores with the server, so a request costs it one write, one read and no allocation.

use crate::interrupt;
use crate::timing::percentile;
use anyhow::{Context, Result, ensure};
use memchr::memmem::Finder;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// How long a server may be silent before the run fails.
const PATIENCE_MILLIS: u16 = 20_000;
/// Room for a reply's head, and for enough of a wrong reply to show.
const HEAD_BYTES_MAX: usize = 4 << 10;

/// What to send, and what must come back.
#[derive(Clone)]
pub struct Load {
    pub socket: PathBuf,
    /// Whole HTTP requests, sent in turn.
    pub requests: Vec<Vec<u8>>,
    pub actions_per_request: u64,
    /// The body of every reply. A `?` stands for any one byte.
    pub reply: String,
}

/// What one measurement saw.
pub struct Sample {
    pub actions: u64,
    pub per_second: f64,
    pub median_us: f64,
    pub p99_us: f64,
    pub longest_us: f64,
}

pub fn post(path: &str, body: &str) -> Vec<u8> {
    post_with("", path, body)
}

pub fn post_as(token: &str, path: &str, body: &str) -> Vec<u8> {
    post_with(&format!("Authorization: Bearer {token}\r\n"), path, body)
}

pub fn post_with(headers: &str, path: &str, body: &str) -> Vec<u8> {
    let head = format!("POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n{headers}");
    format!("{head}Content-Length: {}\r\n\r\n{body}", body.len()).into()
}

struct Connection {
    stream: UnixStream,
    reply: Vec<u8>,
    received: usize,
    sent_at: Instant,
}

impl Connection {
    fn open(socket: &Path, body_bytes: usize) -> Result<Self> {
        let stream = pawl_stage::socket::connect(socket).with_context(|| format!("cannot connect to {socket:?}"))?;
        stream.set_write_timeout(Some(Duration::from_millis(PATIENCE_MILLIS.into())))?;
        Ok(Self { stream, reply: vec![0; HEAD_BYTES_MAX + body_bytes], received: 0, sent_at: Instant::now() })
    }

    fn send(&mut self, request: &[u8]) -> Result<()> {
        (self.received, self.sent_at) = (0, Instant::now());
        Ok(self.stream.write_all(request)?)
    }

    /// Reads what has arrived. True once that is the whole of the expected reply.
    fn receive(&mut self, expected: &[u8]) -> Result<bool> {
        static HEAD_END: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("\r\n\r\n"));
        let count = self.stream.read(self.reply.split_at_mut(self.received).1)?;
        ensure!(count > 0, "the server closed a connection, or its reply is too long");
        self.received += count;
        let reply = self.reply.split_at(self.received).0;
        let Some(head_end) = HEAD_END.find(reply) else { return Ok(false) };
        let (head, body) = reply.split_at(head_end + HEAD_END.needle().len());
        let is_whole = body.len() >= expected.len();
        ensure!(
            head.starts_with(b"HTTP/1.1 200 ")
                && content_length(head) == Some(expected.len())
                && (!is_whole || matches(body, expected)),
            "wrong reply: {:.600}",
            String::from_utf8_lossy(reply)
        );
        Ok(is_whole)
    }
}

fn content_length(head: &[u8]) -> Option<usize> {
    const NAME: &[u8] = b"content-length:";
    memchr::memchr_iter(b'\n', head).find_map(|line_end| {
        let (name, rest) = head.get(line_end + 1..)?.split_at_checked(NAME.len())?;
        let value = name.eq_ignore_ascii_case(NAME).then(|| rest.split(|&byte| byte == b'\r').next())??;
        str::from_utf8(value.trim_ascii()).ok()?.parse().ok()
    })
}

/// It never stops early, which lets the compiler vectorise it.
fn matches(body: &[u8], pattern: &[u8]) -> bool {
    body.len() == pattern.len()
        && body.iter().zip(pattern).fold(true, |is_same, (&got, &want)| is_same & ((got == want) | (want == b'?')))
}

impl Load {
    /// Sends one request, and checks its reply.
    pub fn run_once(&self) -> Result<()> {
        self.run(1, Duration::ZERO).map(drop)
    }

    /// Keeps one request outstanding on each connection for `length`, then waits for the last replies.
    pub fn run(&self, connection_count: usize, length: Duration) -> Result<Sample> {
        self.run_while(connection_count, |_, elapsed| elapsed < length)
    }

    /// Sends so many requests, on no more than so many connections.
    pub fn send(&self, connection_count: usize, requests: usize) -> Result<Sample> {
        self.run_while(connection_count.min(requests), |sent, _| sent < requests)
    }

    /// `goes_on` is given the requests sent and the time taken so far.
    fn run_while(&self, connection_count: usize, goes_on: impl Fn(usize, Duration) -> bool) -> Result<Sample> {
        let mut connections = (0..connection_count)
            .map(|_| Connection::open(&self.socket, self.reply.len()))
            .collect::<Result<Vec<_>>>()?;
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        let mut events = vec![EpollEvent::empty(); connection_count];
        let mut requests = self.requests.iter().cycle();
        let mut latencies_us = Vec::with_capacity(if goes_on(connection_count, Duration::ZERO) { 1 << 20 } else { 1 });

        let start = Instant::now();
        for (number, connection) in (0..).zip(&mut connections) {
            epoll.add(&connection.stream, EpollEvent::new(EpollFlags::EPOLLIN, number))?;
            connection.send(requests.next().context("no request")?)?;
        }
        let mut outstanding = connection_count;
        while outstanding > 0 {
            interrupt::check()?;
            let ready = match epoll.wait(&mut events, PATIENCE_MILLIS) {
                Err(nix::Error::EINTR) => continue,
                ready => ready?,
            };
            ensure!(ready > 0, "no reply from {:?} in {PATIENCE_MILLIS} ms", self.socket);
            for event in events.iter().take(ready) {
                let connection = connections.get_mut(event.data() as usize).context("no such connection")?;
                if !connection.receive(self.reply.as_bytes())? {
                    continue;
                }
                let now = Instant::now();
                latencies_us.push((now - connection.sent_at).as_secs_f64() * 1e6);
                if goes_on(latencies_us.len() + outstanding - 1, now - start) {
                    connection.send(requests.next().context("no request")?)?;
                } else {
                    epoll.delete(&connection.stream)?;
                    outstanding -= 1;
                }
            }
        }
        let actions = latencies_us.len() as u64 * self.actions_per_request;
        Ok(Sample {
            actions,
            per_second: actions as f64 / start.elapsed().as_secs_f64(),
            median_us: percentile(&mut latencies_us, 50)?,
            longest_us: percentile(&mut latencies_us, 100)?,
            p99_us: percentile(&mut latencies_us, 99)?,
        })
    }
}
