//! Records for the gate, held until the frames before them have left. No I/O.
//!
//! The actuator takes a parcel with no frame for a mismatch, so a verdict must not overtake its frame even when
//! `egress.sock` is full. Nor may it wait for later frames, since the actuator reads one only when its parcel comes.

use pawl_abi::Frame;
use pawl_abi::bounds::IN_FLIGHT_MAX;
use pawl_abi::item::{Item, PREFIX_BYTES, items};
use pawl_abi::wire::Verdict;
use pawl_stage::Fault;

/// Moves to `to_gate` all of `held` that precedes the verdict of the first frame in `unsent`. A frame that has partly
/// left counts as gone, so that the actuator has cause to read all that is in the socket.
pub(crate) fn release(held: &mut Vec<u8>, unsent: &[u8], to_gate: &mut Vec<u8>) -> Result<(), Fault> {
    if unsent.is_empty() {
        to_gate.append(held);
        return Ok(());
    }
    if items(held).count() > IN_FLIGHT_MAX {
        return Err(Fault::protocol("more records in flight than the bound"));
    }
    let has_frame = |item: &Item<'_>| item.get::<Verdict>().is_some_and(|verdict| verdict.engagement != 0);
    let frames_gone = items(held).filter(has_frame).count().saturating_sub(unsent.len() / Frame::BYTES);
    let mut frames = 0;
    let free = items(held).take_while(|item| {
        frames += usize::from(has_frame(item));
        frames <= frames_gone
    });
    let free_bytes: usize = free.map(|item| PREFIX_BYTES + item.body.len()).sum();
    to_gate.extend(held.drain(..free_bytes));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use pawl_abi::Signal;
    use pawl_abi::item::encode;

    fn verdicts(engagements: &[u64]) -> Vec<u8> {
        let verdict = |&engagement| encode(&Verdict { ticket: 0, engagement, signal: Signal::ABSENT });
        engagements.iter().flat_map(verdict).collect()
    }

    #[test]
    fn a_verdict_waits_for_its_own_frame_and_no_later_one() {
        let engagements = [0, 1, 0, 2, 3, 0];
        for (unsent_bytes, released) in [(96, 1), (95, 3), (64, 3), (32, 4), (31, 6), (0, 6)] {
            let (mut held, mut to_gate) = (verdicts(&engagements), Vec::new());
            release(&mut held, &vec![0; unsent_bytes], &mut to_gate).unwrap();
            let (free, kept) = engagements.split_at(released);
            assert_eq!((to_gate, held), (verdicts(free), verdicts(kept)), "{unsent_bytes} bytes unsent");
        }
    }

    #[test]
    fn no_more_are_held_than_can_be_in_flight() {
        for (count, is_allowed) in [(IN_FLIGHT_MAX, true), (IN_FLIGHT_MAX + 1, false)] {
            assert_eq!(release(&mut verdicts(&vec![1; count]), &[0; 32], &mut Vec::new()).is_ok(), is_allowed);
        }
    }
}
