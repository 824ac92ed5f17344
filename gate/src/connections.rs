//! The open connections: how many each owner may have, and how long each may take over each step.
//!
//! A connection that passes a bound is closed in silence. Unless it was in flight, nothing has been debited.

use foldhash::HashMap;
use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::net::{IpAddr, Ipv6Addr};
use std::rc::Rc;
use std::time::Duration;
use tokio::sync::Notify;
use tokio::task::AbortHandle;

/// Connections in all, if the limit on open files allows.
pub(crate) const CONNECTIONS_MAX: usize = 8192;
/// Connections of one agent, or of one user before they name an agent.
const OWNER_CONNECTIONS_MAX: usize = 1024;
/// Under a law with `listen`, one place in this many is for strangers, who can have no other.
const PLACES_PER_STRANGER: usize = 8;
/// To shake hands, to send a request's head, and again to send its body.
const READ_SECONDS_MAX: u64 = 10;
/// To wait for the agent's share of the gate.
const HOLD_SECONDS_MAX: u64 = pawl_abi::bounds::HOLD_TIME_MAX.as_secs();
/// To take a reply.
const WRITE_SECONDS_MAX: u64 = 30;

/// What a connection is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// Accepted, and it has sent nothing yet.
    New,
    /// Between requests. It may stay so until its place is needed.
    Idle,
    Reading,
    Held,
    /// For an operator. Its own task times that.
    Waiting,
    InFlight,
    /// A tunnel, or a reply that is passed on as it comes. The outbound process times it.
    Streaming,
    Writing,
}

impl Step {
    fn seconds_max(self) -> Option<u64> {
        match self {
            Self::New | Self::Idle | Self::Waiting | Self::InFlight | Self::Streaming => None,
            Self::Reading => Some(READ_SECONDS_MAX),
            Self::Held => Some(HOLD_SECONDS_MAX),
            Self::Writing => Some(WRITE_SECONDS_MAX),
        }
    }
}

/// Whom a connection counts against.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Owner {
    User(u32),
    Agent(u32),
    /// Someone at this network address, who has yet to name an agent.
    Stranger(IpAddr),
}

impl Owner {
    /// One IPv6 host commonly has a whole /64.
    pub(crate) fn stranger(address: IpAddr) -> Self {
        Self::Stranger(match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        })
    }

    fn is_stranger(self) -> bool {
        matches!(self, Self::Stranger(_))
    }
}

pub(crate) struct Entry {
    id: u64,
    owner: Cell<Owner>,
    step: Cell<Step>,
    /// The tick at which the step began.
    since: Cell<u64>,
    /// Rises with every step of any connection, so the least is the longest unused.
    order: Cell<u64>,
}

impl Entry {
    pub(crate) fn step(&self) -> Step {
        self.step.get()
    }
}

#[derive(Default)]
struct Table {
    open: HashMap<u64, (Rc<Entry>, AbortHandle)>,
    counts: HashMap<Owner, usize>,
    strangers: usize,
}

pub(crate) struct Connections {
    table: RefCell<Table>,
    /// Places for users and agents.
    most: usize,
    strangers_most: usize,
    order: Cell<u64>,
    /// Seconds, counted only while some step is being timed.
    tick: Cell<u64>,
    is_timing: Cell<bool>,
    timing_starts: Notify,
}

impl Table {
    fn count(&mut self, owner: Owner, change: isize) -> usize {
        if owner.is_stranger() {
            self.strangers = self.strangers.saturating_add_signed(change);
        }
        let count = self.counts.remove(&owner).unwrap_or(0).saturating_add_signed(change);
        self.counts.extend((count > 0).then_some((owner, count)));
        count
    }

    fn close(&mut self, id: u64) {
        if let Some((entry, task)) = self.open.remove(&id) {
            self.count(entry.owner.get(), -1);
            task.abort();
        }
    }

    /// Closes the connection that `owner` will miss least.
    fn evict(&mut self, owner: Owner) {
        let own = self.open.values().map(|(entry, _)| entry).filter(|entry| entry.owner.get() == owner);
        let worth = |entry: &&Rc<Entry>| {
            (
                matches!(entry.step(), Step::InFlight | Step::Streaming),
                !matches!(entry.step(), Step::New | Step::Idle),
                entry.order.get(),
            )
        };
        if let Some(id) = own.min_by_key(worth).map(|entry| entry.id) {
            self.close(id);
        }
    }

    /// If users and agents hold `most` places, the one with the most loses one.
    fn make_room(&mut self, most: usize) {
        let known = self.counts.iter().filter(|(owner, _)| !owner.is_stranger());
        if self.open.len() - self.strangers >= most
            && let Some((&greediest, _)) = known.max_by_key(|(_, count)| **count)
        {
            self.evict(greediest);
        }
    }

    /// If strangers hold `most` places, the oldest goes among those whose address has the most.
    fn make_room_for_stranger(&mut self, most: usize) {
        let strangers = self.open.values().map(|(entry, _)| entry).filter(|entry| entry.owner.get().is_stranger());
        if self.strangers >= most
            && let Some(entry) = strangers.max_by_key(|entry| (self.counts.get(&entry.owner.get()), Reverse(entry.id)))
        {
            self.close(entry.id);
        }
    }

    fn count_against(&mut self, owner: Owner) {
        if self.count(owner, 1) > OWNER_CONNECTIONS_MAX {
            self.evict(owner);
        }
    }
}

impl Connections {
    pub(crate) fn new(places: usize, takes_strangers: bool) -> Self {
        let (table, order, tick, is_timing, timing_starts) = Default::default();
        let strangers_most = if takes_strangers { places.div_ceil(PLACES_PER_STRANGER) } else { 0 };
        Self { table, most: places - strangers_most, strangers_most, order, tick, is_timing, timing_starts }
    }

    /// Adds a connection, for which `spawn` starts the task. At the bound, the owner with the most loses one.
    pub(crate) fn open(&self, owner: Owner, spawn: impl FnOnce(Rc<Entry>) -> AbortHandle) {
        let (mut table, id) = (self.table.borrow_mut(), self.next_order());
        match owner {
            Owner::Stranger(_) => table.make_room_for_stranger(self.strangers_most),
            _ => table.make_room(self.most),
        }
        table.count_against(owner);
        let entry =
            Rc::new(Entry { id, owner: owner.into(), step: Step::New.into(), since: 0.into(), order: id.into() });
        table.open.insert(id, (entry.clone(), spawn(entry)));
    }

    pub(crate) fn close(&self, entry: &Entry) {
        self.table.borrow_mut().close(entry.id);
    }

    /// Counts the connection against the agent that it has turned out to be.
    pub(crate) fn assign(&self, entry: &Entry, agent: u32) {
        let (mut table, owner) = (self.table.borrow_mut(), Owner::Agent(agent));
        if entry.owner.get() != owner && table.open.contains_key(&entry.id) {
            if entry.owner.get().is_stranger() {
                table.make_room(self.most);
            }
            table.count_against(owner);
            table.count(entry.owner.replace(owner), -1);
        }
    }

    pub(crate) fn enter(&self, entry: &Entry, step: Step) {
        entry.step.set(step);
        entry.since.set(self.tick.get());
        entry.order.set(self.next_order());
        if step.seconds_max().is_some() && !self.is_timing.replace(true) {
            self.timing_starts.notify_one();
        }
    }

    fn next_order(&self) -> u64 {
        self.order.replace(self.order.get() + 1)
    }

    pub(crate) fn any(&self, test: impl Fn(Step) -> bool) -> bool {
        self.table.borrow().open.values().any(|(entry, _)| test(entry.step()))
    }

    /// Closes connections that overstay a step. It sleeps while no step is timed.
    pub(crate) async fn enforce_deadlines(&self) {
        loop {
            self.timing_starts.notified().await;
            while self.is_timing.get() {
                tokio::time::sleep(Duration::from_secs(1)).await;
                self.advance_a_second();
            }
        }
    }

    fn advance_a_second(&self) {
        let now = self.tick.get() + 1;
        self.tick.set(now);
        let is_late = |entry: &Entry| entry.step().seconds_max().is_some_and(|most| now - entry.since.get() > most);
        let late: Vec<_> =
            self.table.borrow().open.values().filter(|(entry, _)| is_late(entry)).map(|(entry, _)| entry.id).collect();
        late.into_iter().for_each(|id| self.table.borrow_mut().close(id));
        self.is_timing.set(self.any(|step| step.seconds_max().is_some()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(connections: &Connections, uid: u32, step: Step) -> Rc<Entry> {
        open_as(connections, Owner::User(uid), step)
    }

    fn stranger(connections: &Connections, address: &str) -> Rc<Entry> {
        open_as(connections, Owner::stranger(address.parse().unwrap()), Step::Reading)
    }

    fn open_as(connections: &Connections, owner: Owner, step: Step) -> Rc<Entry> {
        let mut opened = None;
        connections.open(owner, |entry| {
            opened = Some(entry);
            tokio::spawn(std::future::pending::<()>()).abort_handle()
        });
        connections.enter(opened.as_ref().unwrap(), step);
        opened.unwrap()
    }

    fn is_open(connections: &Connections, entry: &Entry) -> bool {
        connections.table.borrow().open.contains_key(&entry.id)
    }

    #[tokio::test]
    async fn each_step_has_its_bound_and_idling_has_none() {
        let connections = Connections::new(10, false);
        let steps = [Step::Reading, Step::Writing, Step::Held, Step::InFlight, Step::Idle];
        let entries = steps.map(|step| open(&connections, 1, step));
        let mut seconds_open = [0; 5];
        for _ in 0..100 {
            connections.advance_a_second();
            entries
                .iter()
                .zip(&mut seconds_open)
                .for_each(|(entry, seconds)| *seconds += u64::from(is_open(&connections, entry)));
        }
        assert_eq!(seconds_open, [10, 30, 60, 100, 100]);
        assert!(!connections.is_timing.get());
    }

    #[tokio::test]
    async fn when_the_gate_is_full_the_greediest_loses_its_idlest() {
        let connections = Connections::new(4, false);
        let entries = [(1, Step::Idle), (2, Step::InFlight), (2, Step::Idle), (2, Step::Idle), (1, Step::New)];
        let entries = entries.map(|(uid, step)| open(&connections, uid, step));
        assert_eq!(entries.map(|entry| is_open(&connections, &entry)), [true, true, false, true, true]);
    }

    #[tokio::test]
    async fn strangers_evict_only_strangers_and_an_agent_among_them_gets_a_place() {
        let connections = Connections::new(16, true);
        let known: Vec<_> = (0..14).map(|_| open(&connections, 1, Step::Idle)).collect();
        let strangers: Vec<_> = (0..100).map(|host| stranger(&connections, &format!("10.0.0.{host}"))).collect();
        let still_open = |entries: &[Rc<Entry>]| entries.iter().filter(|entry| is_open(&connections, entry)).count();
        assert_eq!((still_open(&known), still_open(&strangers[..98]), still_open(&strangers[98..])), (14, 0, 2));
        connections.assign(&strangers[99], 0);
        assert_eq!((still_open(&known), still_open(&strangers)), (13, 2));
    }

    #[tokio::test]
    async fn a_flood_from_one_network_spares_a_handshake_from_another() {
        let connections = Connections::new(32, true);
        let modest = stranger(&connections, "2001:db8:0:1::1");
        (0..100).for_each(|host| drop(stranger(&connections, &format!("2001:db8::{host}"))));
        assert!(is_open(&connections, &modest));
    }

    #[tokio::test]
    async fn an_agent_past_its_bound_loses_only_its_own_even_on_a_shared_user() {
        let connections = Connections::new(CONNECTIONS_MAX, false);
        let of_agent = |agent| {
            let entry = open(&connections, 1, Step::Idle);
            connections.assign(&entry, agent);
            entry
        };
        let (modest, greedy): (_, Vec<_>) = (of_agent(0), (0..=OWNER_CONNECTIONS_MAX).map(|_| of_agent(1)).collect());
        assert_eq!([&modest, &greedy[0], &greedy[1]].map(|entry| is_open(&connections, entry)), [true, false, true]);
    }
}
