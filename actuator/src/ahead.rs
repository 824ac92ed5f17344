//! The large requests that the gate has sent ahead of their frames. Nothing comes of one until a frame matches it. No I/O.

use crate::core::Reading;
use bytes::Bytes;
use pawl_abi::bounds::{AHEAD_BYTES_MAX, AHEAD_REQUEST_BYTES_MIN};
use pawl_abi::wire::{Ahead, Discard, NO_AGENT};
use pawl_law::Law;
use pawl_stage::Fault;
use std::collections::BTreeMap;

/// A request that takes too long to read on the thread that serves every agent.
pub(crate) struct Unread(Ahead, Bytes);

impl Unread {
    pub fn read(self, law: &Law) -> (u64, Reading) {
        let Self(Ahead { number, agent }, request) = self;
        (number, Reading::of(law, agent.try_into().unwrap_or(NO_AGENT), &request, || request.clone()))
    }
}

#[derive(Default)]
pub(crate) struct Readings {
    /// By number: its size and, from its reading until its parcel, what it means.
    requests: BTreeMap<u64, (usize, Option<Reading>)>,
    bytes: usize,
}

impl Readings {
    pub fn add(&mut self, ahead: Ahead, request: Bytes) -> Result<Unread, Fault> {
        let bytes = request.len().max(AHEAD_REQUEST_BYTES_MIN);
        self.bytes += bytes;
        if self.bytes > AHEAD_BYTES_MAX || self.requests.contains_key(&ahead.number) {
            return Err(Fault::protocol("a request sent ahead twice, or past the bound"));
        }
        self.requests.insert(ahead.number, (bytes, None));
        Ok(Unread(ahead, request))
    }

    /// It may have been discarded meanwhile.
    pub fn keep(&mut self, number: u64, reading: Reading) {
        self.requests.entry(number).and_modify(|(_, kept)| *kept = Some(reading));
    }

    pub fn take(&mut self, number: u64) -> Option<Reading> {
        self.requests.get_mut(&number)?.1.take()
    }

    pub fn discard(&mut self, Discard { first, count }: Discard) {
        let discarded = self.requests.extract_if(first..first.saturating_add(count), |_, _| true);
        self.bytes -= discarded.map(|(_, (bytes, _))| bytes).sum::<usize>();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pawl_abi::bounds::REQUEST_BYTES_MAX;

    #[test]
    fn it_keeps_no_more_than_the_bound_and_a_discard_frees_it() {
        let (mut kept, request) = (Readings::default(), Bytes::from(vec![0; REQUEST_BYTES_MAX]));
        let add = |kept: &mut Readings, number| kept.add(Ahead { number, agent: 0 }, request.clone()).is_ok();
        let most = (AHEAD_BYTES_MAX / REQUEST_BYTES_MAX) as u64;
        assert!((1..=most).all(|number| add(&mut kept, number)));
        kept.discard(Discard { first: 2, count: 2 });
        assert_eq!([2, 3, most + 1].map(|number| add(&mut kept, number)), [true, true, false]);
    }
}
