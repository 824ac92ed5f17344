//! Large records cross a link in pieces, so that small ones pass between them. It does no I/O.

use crate::{Fault, drop_elsewhere};
use bytes::{Buf, Bytes};
use pawl_abi::bounds::{INLINE_RESULT_BYTES_MAX, PIECE_BYTES_MAX, PIECED_BYTES_MAX};
use pawl_abi::item::{Fixed, Item, head, put};
use pawl_abi::wire::Piece;
use std::collections::VecDeque;

/// The records that wait to be sent in pieces. They keep their order among themselves.
#[derive(Default)]
pub struct SlowLane(VecDeque<(Piece, Vec<u8>, Bytes)>);

impl SlowLane {
    /// Queues a record. Its tail is not copied.
    pub fn push<T: Fixed>(&mut self, fixed: &T, tail: Bytes) {
        let head = head(fixed, tail.len());
        self.0.push_back((Piece { record_bytes: (head.len() + tail.len()) as u64 }, head, tail));
    }

    /// Whether all has been sent.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Fills `outbox` to the size of one piece.
    pub fn feed(&mut self, outbox: &mut Vec<u8>) {
        while outbox.len() < PIECE_BYTES_MAX
            && let Some((piece, head, tail)) = self.0.front_mut()
        {
            let bytes = tail.len().min(PIECE_BYTES_MAX - head.len());
            put(outbox, piece, &[&std::mem::take(head), tail.split_at(bytes).0]);
            if bytes < tail.len() {
                tail.advance(bytes);
            } else if piece.record_bytes > INLINE_RESULT_BYTES_MAX as u64 {
                drop_elsewhere(self.0.pop_front());
            } else {
                self.0.pop_front();
            }
        }
    }
}

/// The record whose pieces are arriving.
#[derive(Default)]
pub struct Assembly(Vec<u8>);

/// A record that came in pieces.
pub struct Assembled(Bytes);

impl Assembly {
    /// Takes the next piece, and gives the record if that was its last.
    pub fn add(&mut self, Piece { record_bytes }: Piece, bytes: &[u8]) -> Result<Option<Assembled>, Fault> {
        let missing = record_bytes.checked_sub((self.0.len() + bytes.len()) as u64);
        let missing = missing.filter(|_| record_bytes <= PIECED_BYTES_MAX as u64);
        let missing = missing.ok_or_else(|| Fault::protocol("a piece that does not fit its record"))? as usize;
        self.0.reserve_exact(bytes.len() + missing);
        self.0.extend_from_slice(bytes);
        Ok((missing == 0).then(|| Assembled(std::mem::take(&mut self.0).into())))
    }
}

impl Assembled {
    /// The fixed part and the tail, if this is exactly one well-formed `T`.
    pub fn with_tail<T: Fixed>(&self) -> Option<(T, Bytes)> {
        let mut rest = &*self.0;
        let (fixed, tail) = Item::take(&mut rest).filter(|_| rest.is_empty())?.with_tail()?;
        Some((fixed, self.0.slice_ref(tail)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pawl_abi::item::items;
    use pawl_abi::wire::{Ahead, Outcome};

    #[test]
    fn records_arrive_whole_and_in_order_and_no_feed_is_long() {
        let outcome = Outcome { ticket: 7, effect_id: [1; 16] };
        let first = PIECE_BYTES_MAX - head(&outcome, 0).len();
        let tails = [0, 1, first - 1, first, first + 1, INLINE_RESULT_BYTES_MAX]
            .map(|bytes| Bytes::from_iter((0..bytes).map(|at| (at % 251) as u8)));
        let (mut lane, mut assembly, mut arrived) = (SlowLane::default(), Assembly::default(), Vec::new());
        tails.iter().for_each(|tail| lane.push(&outcome, tail.clone()));
        while !lane.is_empty() {
            let mut outbox = Vec::new();
            lane.feed(&mut outbox);
            assert!(outbox.len() < 3 * PIECE_BYTES_MAX);
            let pieces = items(&outbox).map(|item| item.with_tail().unwrap());
            arrived.extend(pieces.filter_map(|(piece, bytes)| assembly.add(piece, bytes).unwrap()));
        }
        assert!(arrived.iter().all(|record| record.with_tail::<Ahead>().is_none()));
        assert!(arrived.iter().map(|record| record.with_tail().unwrap()).eq(tails.map(|tail| (outcome, tail))));
    }

    #[test]
    fn a_piece_past_its_record_or_the_bound_is_fatal() {
        let add = |record_bytes: usize| Assembly::default().add(Piece { record_bytes: record_bytes as u64 }, &[0; 9]);
        let sizes = [8, 9, PIECED_BYTES_MAX, PIECED_BYTES_MAX + 1];
        assert_eq!(sizes.map(|bytes| add(bytes).is_ok()), [false, true, true, false]);
    }
}
