//! The composer's part in the protocol. No I/O.

use crate::{Effect, resolve_action};
use pawl_abi::bounds::IN_FLIGHT_MAX;
use pawl_abi::item::{Item, put};
use pawl_abi::stamp::Stamper;
use pawl_abi::wire::{Accept, Decline, Engaged, Hello, Offer, Refusal};
use pawl_stage::{Fault, Setting};
use std::collections::VecDeque;

/// The composer, less its sockets.
pub struct Machine {
    setting: Setting,
    stamper: Option<Stamper>,
    /// What it has accepted and the shield has yet to hand back, oldest first.
    accepted: VecDeque<Effect>,
}

impl Machine {
    /// A composer that awaits the `Hello`.
    pub fn new(setting: Setting) -> Self {
        Self { setting, stamper: None, accepted: VecDeque::new() }
    }

    /// Takes one record from the shield.
    pub fn take(&mut self, item: Item<'_>, to_shield: &mut Vec<u8>, to_membrane: &mut Vec<u8>) -> Result<(), Fault> {
        if let Some(offer) = item.get::<Offer>() {
            let ticket = offer.record.ticket;
            match resolve_action(&self.setting.law, &offer) {
                Ok(_) if self.accepted.len() == IN_FLIGHT_MAX => {
                    return Err(Fault::protocol("more offers than the bound"));
                }
                Ok(effect) => {
                    self.accepted.push_back(effect);
                    put(to_shield, &Accept { ticket }, &[]);
                }
                Err(why) => {
                    put(to_shield, &Decline { ticket }, &[]);
                    put(
                        to_membrane,
                        &Refusal { record: offer.record, reason: why.reason.code().into(), detail: why.detail },
                        &[],
                    );
                }
            }
        } else if let Some(engaged) = item.get::<Engaged>() {
            let was_accepted =
                self.accepted.pop_front() == Some(Effect { ticket: engaged.ticket, claim: engaged.claim });
            let stamper = self.stamper.as_ref().filter(|_| was_accepted);
            let stamper = stamper.ok_or_else(|| Fault::protocol("an Engaged for what was not accepted"))?;
            let stamp = stamper.action(&engaged.claim, engaged.stamp, engaged.engagement);
            put(to_membrane, &Engaged { stamp, ..engaged }, &[]);
        } else if let Some(hello) = item.get::<Hello>() {
            put(to_membrane, &self.stamper.insert(self.setting.greet(&hello)?).hello(hello), &[]);
        } else {
            item.pass_on(to_membrane);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resolve::tests::{law, offer};
    use pawl_abi::item::{Fixed, encode};
    use pawl_abi::stamp::{BLANK, Key};
    use pawl_abi::wire::Claim;

    fn take<T: Fixed>(machine: &mut Machine, record: T) -> Result<(), Fault> {
        machine.take(Item { kind: T::SHAPE.kind, body: record.as_bytes() }, &mut Vec::new(), &mut Vec::new())
    }

    #[test]
    fn it_stamps_only_what_it_accepted_and_only_once() {
        let accepted = Engaged { ticket: 7, engagement: 1, claim: offer().record.claim, units_left: 0, stamp: BLANK };
        let swapped = Engaged { claim: Claim { domain_id: 3, ..accepted.claim }, ..accepted };
        for (handed_over, stamped) in [([accepted, accepted], 1), ([swapped, accepted], 0)] {
            let stamper = Some(Key::new([1; 32]).stamper(&[0; 32], &[0; 32]));
            let mut machine = Machine { stamper, ..Machine::new(Setting { law: law(), key: Key::new([1; 32]) }) };
            take(&mut machine, offer()).unwrap();
            assert_eq!(
                handed_over.into_iter().take_while(|&engaged| take(&mut machine, engaged).is_ok()).count(),
                stamped
            );
        }
    }

    #[test]
    fn it_adds_its_stamp_and_holds_no_more_than_can_be_in_flight() {
        let stamper = || Key::new([1; 32]).stamper(&[0; 32], &[0; 32]);
        let mut machine =
            Machine { stamper: Some(stamper()), ..Machine::new(Setting { law: law(), key: Key::new([1; 32]) }) };
        assert_eq!((0..=IN_FLIGHT_MAX).take_while(|_| take(&mut machine, offer()).is_ok()).count(), IN_FLIGHT_MAX);

        let (engaged, mut sent) = (
            Engaged { ticket: 7, engagement: 4, claim: offer().record.claim, units_left: 0, stamp: [9; 16] },
            Vec::new(),
        );
        machine.take(Item::take(&mut &encode(&engaged)[..]).unwrap(), &mut Vec::new(), &mut sent).unwrap();
        assert_eq!(sent, encode(&Engaged { stamp: stamper().action(&engaged.claim, [9; 16], 4), ..engaged }));
    }
}
