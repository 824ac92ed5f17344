//! The membrane's part in the protocol. No I/O.

use crate::conduct::Conduct;
use foldhash::HashMap;
use pawl_abi::disk::RefusalSlot;
use pawl_abi::item::{Item, put};
use pawl_abi::stamp::Stamper;
use pawl_abi::wire::{Balance, Engaged, FirstSignal, Hello, Refusal, Verdict};
use pawl_abi::{Frame, Signal};
use pawl_stage::{Fault, Setting};

/// The three ways out. A reason can take only the last.
pub struct Outputs<'a> {
    /// Frames.
    pub egress: &'a mut Vec<u8>,
    /// Verdicts.
    pub gate: &'a mut Vec<u8>,
    /// For the refusal log.
    pub refusals: &'a mut Vec<RefusalSlot>,
}

/// The membrane, less its sockets.
pub struct Machine {
    setting: Setting,
    stamper: Option<Stamper>,
    /// Frames emitted since the start. It is made here, and no record carries it.
    context_min: u64,
    conduct: HashMap<u32, Conduct>,
}

impl Machine {
    /// A membrane that awaits the `Hello`.
    pub fn new(setting: Setting) -> Self {
        Self { setting, stamper: None, context_min: 0, conduct: HashMap::default() }
    }

    /// Takes one record from the composer.
    pub fn take(&mut self, item: Item<'_>, now_us: u64, out: &mut Outputs<'_>) -> Result<(), Fault> {
        let second = now_us / 1_000_000;
        if let Some(Engaged { ticket, engagement, claim, units_left, stamp }) = item.get() {
            let (Some(stamper), Some(conduct), 1..) = (&self.stamper, self.conduct.get_mut(&claim.agent), engagement)
            else {
                return Err(Fault::protocol("an Engaged for no agent, or with no number"));
            };
            self.context_min += 1;
            let actuation_token = u128::from_le_bytes(stamper.action(&claim, stamp, self.context_min));
            out.egress
                .extend(Frame { domain_id: claim.domain_id, magnitude: claim.magnitude, actuation_token }.encode());
            conduct.count(&claim, units_left, second);
            put(out.gate, &Verdict { ticket, engagement, signal: conduct.signal(second) }, &[]);
        } else if let Some(Refusal { record, reason, detail }) = item.get() {
            let (claim, label, law_serial) = (record.claim, record.label, self.setting.law.serial);
            out.refusals.push(RefusalSlot {
                sequence: 0,
                time_us: now_us,
                law_serial,
                reason: reason as u32,
                detail,
                claim,
                label,
            });
            let signal = self.conduct.get(&claim.agent).map_or(Signal::ABSENT, |conduct| conduct.signal(second));
            put(out.gate, &Verdict { ticket: record.ticket, engagement: 0, signal }, &[]);
        } else if let Some(Balance { agent, flow, units_left }) = item.get() {
            if let Some(account) = self.setting.law.account(agent as u32) {
                let conduct = Conduct::new(account.capacity, units_left, flow);
                put(out.gate, &FirstSignal { agent, signal: conduct.signal(second) }, &[]);
                self.conduct.insert(agent as u32, conduct);
            }
        } else if let Some(hello) = item.get::<Hello>() {
            put(out.gate, &self.stamper.insert(self.setting.greet(&hello)?).hello(hello), &[]);
        } else {
            item.pass_on(out.gate);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pawl_abi::Reason;
    use pawl_abi::item::Fixed;
    use pawl_abi::stamp::{BLANK, Key};
    use pawl_abi::wire::{Claim, Label, Record};

    const CLAIM: Claim = Claim { domain_id: 3, magnitude: 2, digest: [0; 32], agent: 0, denial: 0 };

    fn machine() -> Machine {
        let setting = Setting { law: pawl_law::testing::law("[agent.a]\ncapacity = 8"), key: Key::new([1; 32]) };
        let mut machine = Machine { stamper: Some(setting.key.stamper(&[0; 32], &[0; 32])), ..Machine::new(setting) };
        take(&mut machine, Balance { agent: 0, flow: 0, units_left: 8 });
        machine
    }

    /// What goes to the actuator, the gate and the refusal log.
    fn take<T: Fixed>(machine: &mut Machine, record: T) -> (Vec<u8>, Vec<u8>, Vec<RefusalSlot>) {
        let (mut egress, mut gate, mut refusals) = Default::default();
        let item = Item { kind: T::SHAPE.kind, body: record.as_bytes() };
        machine.take(item, 0, &mut Outputs { egress: &mut egress, gate: &mut gate, refusals: &mut refusals }).unwrap();
        (egress, gate, refusals)
    }

    #[test]
    fn a_refusal_emits_no_frame_moves_no_signal_and_shows_the_gate_no_reason() {
        let mut machine = machine();
        let unmoved = Signal { observed_cadence: 0, quantified_flow: 0, quantified_entropy: 0, r_local: 1.0 };
        let verdict = pawl_abi::item::encode(&Verdict { ticket: 1, engagement: 0, signal: unmoved });
        for reason in Reason::ALL {
            let record = Record { ticket: 1, claim: CLAIM, label: Label::new(reason.name()) };
            let (egress, gate, refusals) =
                take(&mut machine, Refusal { record, reason: reason.code().into(), detail: 4 });
            assert_eq!((egress, &gate, refusals[0].reason), (vec![], &verdict, reason.code()));
        }
        assert_eq!(machine.context_min, 0);
    }

    #[test]
    fn each_engagement_is_one_frame_under_the_membranes_own_counter() {
        let mut machine = machine();
        for counter in 1..=2 {
            let (egress, ..) =
                take(&mut machine, Engaged { ticket: 1, engagement: 9, claim: CLAIM, units_left: 6, stamp: BLANK });
            let actuation_token = u128::from_le_bytes(machine.stamper.as_ref().unwrap().action(&CLAIM, BLANK, counter));
            assert_eq!(egress, Frame { domain_id: 3, magnitude: 2, actuation_token }.encode());
        }
    }

    #[test]
    fn cadence_counts_by_the_second() {
        let (mut machine, mut gate) = (machine(), Vec::new());
        let engaged =
            pawl_abi::item::encode(&Engaged { ticket: 1, engagement: 9, claim: CLAIM, units_left: 6, stamp: BLANK });
        for now_us in [1_000_000, 1_999_999, 2_000_000] {
            let mut out = Outputs { egress: &mut Vec::new(), gate: &mut gate, refusals: &mut Vec::new() };
            machine.take(Item::take(&mut &engaged[..]).unwrap(), now_us, &mut out).unwrap();
        }
        let verdicts = pawl_abi::item::items(&gate).filter_map(|item| item.get::<Verdict>());
        assert!(verdicts.map(|verdict| verdict.signal.observed_cadence).eq([1, 2, 1]));
    }
}
