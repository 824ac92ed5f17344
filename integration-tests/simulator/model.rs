//! What should happen, worked out one request at a time. It shares no code with the stages.

use fastrand::Rng;

pub const AGENTS: usize = 2;
/// `secret` closes `outward`, and `capped` has a capacity of its own. Only `outward` and `capped` have effects to run.
pub const DOMAINS: [&str; 5] = ["plain", "secret", "outward", "capped", "ungranted"];
const SECRET: usize = 1;
const OUTWARD: usize = 2;
const CAPPED: usize = 3;
const UNGRANTED: usize = 4;
const CAPPED_UNITS: u64 = 12;
pub const MAGNITUDE_MAX: u64 = 6;

/// One action that an agent wants. However often it is sent, it has one `id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wish {
    pub id: u32,
    pub domain: usize,
    pub magnitude: u64,
    /// Its retry key, and the id of the first wish in the body that it came in.
    pub key: Option<(u32, u32)>,
}

impl Wish {
    pub fn has_effect(&self) -> bool {
        matches!(self.domain, OUTWARD | CAPPED)
    }
}

#[derive(Debug)]
struct Spend {
    wish: Wish,
    term: u32,
    reopened: u32,
    is_forfeited: bool,
}

#[derive(Debug, Default)]
pub struct Account {
    capacity: u64,
    actions: usize,
    term: u32,
    reopened: u32,
    /// Every debit so far, and those that are on their way.
    spends: Vec<Spend>,
    /// How many of them are beyond doubt.
    certain: usize,
}

impl Account {
    pub fn renew(&mut self, reopen: bool, rng: &mut Rng) {
        (self.capacity, self.actions, self.term) = (rng.u64(5..150), rng.usize(3..60), self.term + 1);
        self.reopened += u32::from(reopen);
    }

    pub fn lower(&mut self, rng: &mut Rng) {
        self.capacity = rng.u64(self.capacity / 2..=self.capacity);
    }

    fn framed(&self) -> impl Iterator<Item = &Wish> {
        self.spends.iter().filter(|spend| !spend.is_forfeited).map(|spend| &spend.wish)
    }

    /// Whether `wish`, which the gate now sends to the shield, is to be authorized.
    pub fn decide(&mut self, wish: Wish) -> bool {
        assert!(self.framed().all(|framed| framed.id != wish.id), "{wish:?} has a frame, and goes to be charged again");
        let key_is_taken = wish.key.is_some_and(|(key, body)| {
            self.framed().any(|other| other.key.is_some_and(|(k, b)| k == key && b != body))
        });
        let in_term = || self.spends.iter().filter(|spend| spend.term == self.term).map(|spend| spend.wish);
        let units = |domain: Option<usize>| {
            in_term().filter(|w| domain.is_none_or(|d| d == w.domain)).map(|w| w.magnitude).sum::<u64>()
        };
        let knows_secret =
            self.spends.iter().any(|spend| spend.reopened == self.reopened && spend.wish.domain == SECRET);
        let is_refused = key_is_taken
            || !(1..=MAGNITUDE_MAX).contains(&wish.magnitude)
            || wish.domain == UNGRANTED
            || (wish.domain == OUTWARD && knows_secret)
            || (wish.domain == CAPPED && units(Some(CAPPED)) + wish.magnitude > CAPPED_UNITS)
            || units(None) + wish.magnitude > self.capacity
            || in_term().count() >= self.actions;
        if !is_refused {
            self.spends.push(Spend { wish, term: self.term, reopened: self.reopened, is_forfeited: false });
        }
        !is_refused
    }

    /// The world has seen `id` happen, so its debit and all before it must last.
    pub fn witness(&mut self, id: u32) {
        let place = self.spends.iter().rposition(|spend| spend.wish.id == id && !spend.is_forfeited);
        self.certain = self.certain.max(place.unwrap_or_else(|| panic!("wish {id} happened, and should not have")) + 1);
    }

    /// Takes the log after a start, as ids that are forfeited or not. A crash may lose only debits that were in doubt.
    pub fn settle(&mut self, logged: &[(u32, bool)], was_orderly: bool) {
        let least = if was_orderly { self.spends.len() } else { self.certain };
        assert!((least..=self.spends.len()).contains(&logged.len()), "the log has {logged:?}, and the model {self:?}");
        self.spends.truncate(logged.len());
        for (place, (spend, &(id, is_forfeited))) in self.spends.iter_mut().zip(logged).enumerate() {
            assert!(
                spend.wish.id == id && (place >= least || spend.is_forfeited == is_forfeited),
                "{spend:?} is logged as {id}, {is_forfeited}"
            );
            spend.is_forfeited = is_forfeited;
        }
        self.certain = logged.len();
    }
}

/// The law that the model follows.
pub fn law_source(accounts: &[Account]) -> String {
    let mut source = format!(
        "[domain]\nplain = {{ kind = 'frame', max_magnitude = {MAGNITUDE_MAX} }}\nungranted = {{ kind = 'frame' }}\n\
         secret = {{ kind = 'frame', max_magnitude = {MAGNITUDE_MAX}, closes = ['outward'] }}\n\
         outward = {{ kind = 'frame', max_magnitude = {MAGNITUDE_MAX}, forward = '/s' }}\n\
         capped = {{ kind = 'frame', max_magnitude = {MAGNITUDE_MAX}, forward = '/s', capacity = {CAPPED_UNITS} }}\n"
    );
    for (number, Account { capacity, actions, .. }) in accounts.iter().enumerate() {
        source += &format!(
            "[agent.a{number}]\ncapacity = {capacity}\nactions = {actions}\ndomains = {:?}\n",
            &DOMAINS[..UNGRANTED]
        );
    }
    source
}
