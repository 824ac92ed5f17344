//! An MCP client on a jailed server's standard streams: one request at a time, each with a deadline.

use pawl_abi::bounds::RESULT_BYTES_MAX;
use pawl_actuator::mcp::{self, Answer, Heard, Listing, Request};
use pawl_law::kinds::mcp::Offer;
use pawl_stage::jail::{Jail, Plan};
use serde_json::value::RawValue;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How often a wait looks at its deadline.
const WAIT: Duration = Duration::from_millis(50);
const COMPLAINT_BYTES_MAX: usize = 1 << 10;

pub(super) type Deadline<'a> = &'a dyn Fn() -> Instant;

pub(super) struct Client {
    input: UnixStream,
    output: BufReader<UnixStream>,
    /// What has arrived of the next message.
    line: Vec<u8>,
    last_id: u64,
    /// The end of its standard error.
    complaint: Arc<Mutex<Vec<u8>>>,
    /// Whether the server has said so since they were listed.
    pub have_tools_changed: bool,
}

fn is_a_wait(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

fn check(deadline: Deadline<'_>) -> io::Result<()> {
    if Instant::now() < deadline() { Ok(()) } else { Err(ErrorKind::TimedOut.into()) }
}

impl Client {
    /// Starts the server of `plan` in `jail`.
    pub fn start(jail: &Jail, plan: &Plan) -> io::Result<Self> {
        let ((input, stdin), (output, stdout), (mut errors, stderr)) =
            (UnixStream::pair()?, UnixStream::pair()?, io::pipe()?);
        input.set_write_timeout(Some(WAIT)).and(output.set_read_timeout(Some(WAIT)))?;
        let complaint = Arc::<Mutex<Vec<u8>>>::default();
        let (kept, mut buffer) = (complaint.clone(), vec![0; 64 << 10]);
        std::thread::Builder::new().spawn(move || {
            while let Ok(bytes @ 1..) = errors.read(&mut buffer) {
                let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
                kept.extend(buffer.split_at(bytes).0);
                let surplus = kept.len().saturating_sub(COMPLAINT_BYTES_MAX);
                kept.drain(..surplus);
            }
        })?;
        jail.start(plan, [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()]);
        Ok(Self {
            input,
            output: BufReader::new(output),
            line: Vec::new(),
            last_id: 0,
            complaint,
            have_tools_changed: true,
        })
    }

    /// Opens the session. An error has the server's last words, which are for the operator alone.
    pub fn greet(&mut self, deadline: Deadline<'_>) -> io::Result<()> {
        self.require(&Request::hello(), deadline).map_err(|error| {
            // Its standard error may close a moment after its output.
            std::thread::sleep(WAIT);
            let complaint = self.complaint.lock().unwrap_or_else(PoisonError::into_inner);
            io::Error::new(
                error.kind(),
                format!("{error}; it last said {:?}", String::from_utf8_lossy(&complaint).trim()),
            )
        })?;
        self.send(mcp::INITIALIZED.into(), deadline)
    }

    /// Tells the server to exit, as the protocol does.
    pub fn hang_up(&self) {
        let _ = self.input.shutdown(Shutdown::Write);
    }

    /// Every tool that the server has now.
    pub fn tools(&mut self, deadline: Deadline<'_>) -> io::Result<Offer> {
        let mut listing = Listing::new(None);
        self.have_tools_changed = false;
        while let Some(request) = listing.request() {
            listing.add(&self.require(&request, deadline)?)?;
        }
        Ok(listing.offer)
    }

    fn require(&mut self, request: &Request, deadline: Deadline<'_>) -> io::Result<Box<RawValue>> {
        request.require(self.request(request, deadline)?)
    }

    pub fn request(&mut self, request: &Request, deadline: Deadline<'_>) -> io::Result<Answer> {
        self.last_id += 1;
        self.send(request.message(self.last_id), deadline)?;
        loop {
            check(deadline)?;
            match self.receive(deadline) {
                Ok(Some(answer)) => return Ok(answer),
                Err(error) if !is_a_wait(&error) => return Err(error),
                _ => {}
            }
        }
    }

    /// Takes in what the server has said since the last answer. It fails if the server has ended.
    pub fn catch_up(&mut self, deadline: Deadline<'_>) -> io::Result<()> {
        self.output.get_ref().set_nonblocking(true)?;
        let error =
            std::iter::repeat_with(|| check(deadline).and_then(|()| self.receive(deadline))).find_map(Result::err);
        error.filter(|error| !is_a_wait(error)).map_or_else(|| self.output.get_ref().set_nonblocking(false), Err)
    }

    /// Reads one line, and gives it if it answers the last request. A line that is no message is passed over.
    fn receive(&mut self, deadline: Deadline<'_>) -> io::Result<Option<Answer>> {
        let arrived = self.output.fill_buf()?;
        if arrived.is_empty() || self.line.len() > RESULT_BYTES_MAX {
            return Err(io::Error::other(if arrived.is_empty() {
                "the server has ended"
            } else {
                "its reply is too large"
            }));
        }
        let bytes = (&mut { arrived }).read_until(b'\n', &mut self.line)?;
        self.output.consume(bytes);
        let line = if self.line.ends_with(b"\n") { std::mem::take(&mut self.line) } else { return Ok(None) };
        match mcp::hear(&line, self.last_id) {
            Heard::Answer(answer) => return Ok(Some(answer)),
            Heard::Question(reply) => self.send(reply, deadline)?,
            Heard::ToolsChanged => self.have_tools_changed = true,
            Heard::Noise => {}
        }
        Ok(None)
    }

    fn send(&mut self, message: String, deadline: Deadline<'_>) -> io::Result<()> {
        let line = message + "\n";
        let mut rest = line.as_bytes();
        while !rest.is_empty() {
            check(deadline)?;
            match self.input.write(rest) {
                Ok(bytes) => rest = rest.split_at(bytes).1,
                Err(error) if is_a_wait(&error) => {}
                Err(_) => return Err(io::Error::other("the server has ended")),
            }
        }
        Ok(())
    }
}
