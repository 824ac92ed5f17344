//! Performs the actions of `mcp` domains that have an `argv`. Each agent has its own server of each, which starts at its first call.

mod client;
pub(crate) mod listing;

use crate::command::Commands;
use crate::relay::{Port, Relay};
use crate::site::{Site, Trees};
use client::{Client, Deadline};
use foldhash::HashMap;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use pawl_abi::bounds::APPLY_TIME_MAX;
use pawl_actuator::Performed;
use pawl_actuator::mcp::{self, Request};
use pawl_law::kinds::command::CommandDomain;
use pawl_law::kinds::mcp::{Offer, SERVER_HEADER, ToolCall};
use pawl_law::{Agent, Domain};
use pawl_stage::jail::{Ending, Event, Failure, Jail};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// For a server to save what it has, once its input has ended.
const EXIT_TIME_MAX: Duration = Duration::from_secs(1);

pub(crate) struct Servers {
    /// By agent and domain.
    places: Mutex<HashMap<(u32, u64), SharedPlace>>,
    /// This worker's, for the gate. No jail sees it.
    pass: [u8; 32],
}

type SharedPlace = Arc<Mutex<Place>>;

/// Calls take turns at it.
#[derive(Default)]
struct Place {
    server: Option<Server>,
    /// A server that writes must hear of each change that others make, so it has a watcher of its own.
    trees: Option<Trees>,
}

struct Server {
    jail: Arc<Jail>,
    site: Site,
    overlays: Vec<File>,
    client: Client,
    offer: Offer,
    /// Its way to the hosts that it reaches.
    _port: Option<Port>,
}

/// Stops `jail`, and waits until nothing runs there.
fn end(jail: &Jail) -> Result<Ending, Failure> {
    jail.stop();
    loop {
        match jail.next() {
            Event::Ended(ending) => return Ok(ending),
            Event::Failed(failure) => return Err(failure),
            _ => {}
        }
    }
}

/// Ends `jail`, and gives why it failed if it did, or else `error`.
fn cause(jail: &Jail, error: io::Error) -> io::Error {
    end(jail).map_or_else(io::Error::other, |_| error)
}

impl Commands {
    /// Why a server did not start goes to the operator alone.
    pub fn call(&self, agent: &Agent, domain: &Domain, program: &CommandDomain, call: &ToolCall) -> Option<Performed> {
        let from_now = || {
            let timeout = Instant::now() + Duration::from_secs(program.timeout_seconds);
            move || self.deadline(timeout)
        };
        let deadline = &from_now();
        let places = &self.servers.places;
        let place =
            places.lock().unwrap_or_else(PoisonError::into_inner).entry((agent.number, domain.id)).or_default().clone();
        let Place { server: kept, trees } = &mut *place.lock().unwrap_or_else(PoisonError::into_inner);
        let turn = (!program.is_read_only()).then(|| self.take_turn(&self.law.command_view(agent, program), deadline));
        if matches!(turn, Some(None)) || Instant::now() >= deadline() {
            return Some(Performed::failed("not performed: it waited too long for an earlier action"));
        }
        let deadline = &from_now();
        let trees = match trees {
            _ if program.is_read_only() => Ok(&self.trees),
            Some(trees) => Ok(&*trees),
            None => Trees::new(true).map(|own| &*trees.insert(own)),
        };
        let ready = trees.and_then(|trees| {
            if let Some(ended) = kept.take_if(|server| server.client.catch_up(deadline).is_err()) {
                ended.finish(Instant::now() + EXIT_TIME_MAX);
            }
            let running = kept.take().map_or_else(|| self.start(agent, domain, program, trees, deadline), Ok)?;
            let server = kept.insert(running);
            if server.client.have_tools_changed {
                server.offer = server.client.tools(deadline)?;
            }
            server.site.await_masks(&server.jail)?;
            server.exchange(trees).map(|()| trees)
        });
        let (name, for_agent) = (&domain.name, self.law.agent_name(agent.number));
        let trees = match ready {
            Ok(ready) => ready,
            Err(error) => {
                kept.take().into_iter().for_each(Server::kill);
                tracing::error!("the domain {name} cannot run for {for_agent}: {error}");
                return Some(Performed::failed("not performed: the server did not start"));
            }
        };
        let server = kept.as_mut()?;
        if !mcp::is_as_pinned(domain, &call.tool, &server.offer) {
            return None;
        }
        Some(match server.call(call, trees, deadline).inspect_err(|_| kept.take().into_iter().for_each(Server::kill)) {
            Ok(performed) => performed,
            Err(error) if error.kind() == ErrorKind::TimedOut => Performed::timed_out(),
            Err(error) => {
                tracing::warn!("the domain {name} failed for {for_agent}: {error}");
                mcp::unanswered()
            }
        })
    }

    fn start(
        &self,
        agent: &Agent,
        domain: &Domain,
        program: &CommandDomain,
        trees: &Trees,
        deadline: Deadline<'_>,
    ) -> io::Result<Server> {
        let (jail, mut site) =
            self.prepare(agent, domain, program, &self.law.server_view(agent, domain, program), trees)?;
        site.plan.argv = program.words(agent, |_| None).into_iter().map(Into::into).collect();
        (site.plan.lasts, site.plan.gate) = (true, domain.reaches().next().is_some());
        let mut client = Client::start(&jail, &site.plan)?;
        let handles = match jail.next() {
            Event::Ready(handles) => handles,
            Event::Failed(failure) => return Err(io::Error::other(failure)),
            other => return Err(io::Error::other(format!("the jail did not start: {other:?}"))),
        };
        let relay = |port| {
            let credential = self.law.server_credential(agent, domain, &self.servers.pass);
            let header = format!("{SERVER_HEADER}: {credential}\r\n");
            Relay::new(&self.home, self.law.agent_name(agent.number), &header, || ()).open(port)
        };
        let port = handles.port.map(relay).transpose().map_err(|error| cause(&jail, error))?;
        let overlays = handles.overlays.into_iter().map(File::from).collect();
        client.greet(deadline).map_err(|error| cause(&jail, error))?;
        Ok(Server { jail, site, overlays, client, offer: Offer::new(), _port: port })
    }
}

impl Servers {
    pub fn new(pass: [u8; 32]) -> Self {
        Self { places: Mutex::default(), pass }
    }

    /// At an orderly stop, gives each server a moment to exit, and keeps what it has written since its last answer.
    pub fn close(&self) {
        let places = std::mem::take(&mut *self.places.lock().unwrap_or_else(PoisonError::into_inner));
        let servers: Vec<_> = places.values().filter_map(|place| place.try_lock().ok()?.server.take()).collect();
        servers.iter().for_each(|server| server.client.hang_up());
        let deadline = Instant::now() + EXIT_TIME_MAX;
        servers.into_iter().for_each(|server| server.finish(deadline));
    }
}

impl Server {
    /// Waits until `deadline` for it to exit. Unless a signal or a limit has ended it, its last changes arrive.
    fn finish(mut self, deadline: Instant) {
        let patience =
            PollTimeout::try_from(deadline.saturating_duration_since(Instant::now())).unwrap_or(PollTimeout::ZERO);
        let _ = poll(&mut [PollFd::new(self.jail.as_fd(), PollFlags::POLLIN)], patience);
        let kept = match end(&self.jail) {
            Ok(Ending::Exited(_) | Ending::Stopped) => self.site.finish(Instant::now() + APPLY_TIME_MAX).map(drop),
            _ => self.site.keep_leftovers(),
        };
        kept.unwrap_or_else(|error| tracing::error!("not all of a server's last changes could be kept: {error}"));
    }

    /// What it has written since its last answer may be half done, and is dropped.
    fn kill(self) {
        let _ = end(&self.jail);
        self.site
            .keep_leftovers()
            .unwrap_or_else(|error| tracing::error!("cannot keep a server's discarded files: {error}"));
    }

    fn exchange(&mut self, trees: &Trees) -> io::Result<()> {
        self.site.exchange(trees, &self.jail, &self.overlays, Instant::now() + APPLY_TIME_MAX)
    }

    fn call(&mut self, call: &ToolCall, trees: &Trees, deadline: Deadline<'_>) -> io::Result<Performed> {
        let answer = self.client.request(&Request::call(call), deadline)?;
        self.exchange(trees)?;
        mcp::result(&answer, self.site.take_discarded())
    }
}
