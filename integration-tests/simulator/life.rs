//! One start of the five stages, to its stop or crash, with a check at everything that the world could see.

use crate::agents::Call;
use crate::wire::Wire;
use crate::world::World;
use pawl_abi::bounds::BATCH_REQUESTS_MAX;
use pawl_abi::item::items;
use pawl_abi::wire::*;
use pawl_abi::{Frame, digest};
use pawl_actuator::{Job, Performed};
use pawl_gate::Submission;
use pawl_stage::{Fault, Setting, Stage};
use serde_json::{Value, json};
use std::collections::HashMap;

/// A life that takes more steps than this is stuck.
const STEPS_MAX: u32 = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Orderly,
    Crashed,
}

struct Wires {
    gate_shield: Wire,
    shield_composer: Wire,
    composer_shield: Wire,
    composer_membrane: Wire,
    egress: Wire,
    membrane_gate: Wire,
    gate_actuator: Wire,
    actuator_gate: Wire,
}

impl Wires {
    fn sent_by(&mut self, stage: Stage) -> Vec<&mut Wire> {
        match stage {
            Stage::Gate => vec![&mut self.gate_shield, &mut self.gate_actuator],
            Stage::Shield => vec![&mut self.shield_composer],
            Stage::Composer => vec![&mut self.composer_shield, &mut self.composer_membrane],
            Stage::Membrane => vec![&mut self.egress, &mut self.membrane_gate],
            Stage::Actuator => vec![&mut self.actuator_gate],
        }
    }
}

struct Life<'a> {
    world: &'a mut World,
    gate: pawl_gate::Machine<'a, usize>,
    shield: pawl_shield::Machine<'a>,
    composer: pawl_composer::Machine,
    membrane: pawl_membrane::Machine,
    actuator: pawl_actuator::Machine<'a>,
    wires: Wires,
    dead: Vec<Stage>,
    /// By series.
    calls: Vec<Call>,
    answered: usize,
    /// The model's verdict on each ticket that went to the shield.
    expected: HashMap<u64, bool>,
    running: Vec<Job>,
    ended: Vec<(pawl_actuator::Receipt, Performed)>,
}

/// Starts the stages and runs them. Unless `is_hazardous`, nothing crashes, and every call must be answered.
pub fn live(world: &mut World, is_hazardous: bool) -> Ending {
    for disk in &world.disks {
        disk.set_fuse((is_hazardous && world.rng.u8(..4) == 0).then(|| world.rng.u32(1..60)));
    }
    let settings = [Stage::Gate, Stage::Shield, Stage::Actuator].map(|stage| world.setting(stage));
    let ending = match Life::start(world, &settings) {
        Ok(life) => life.run(is_hazardous),
        Err(fault) => {
            assert!(world.disks.iter().any(|disk| disk.has_blown()), "the start was refused: {fault}");
            Ending::Crashed
        }
    };
    world.disks.iter().for_each(|disk| disk.set_fuse(None));
    ending
}

impl<'a> Life<'a> {
    fn start(world: &'a mut World, [gate, shield, actuator]: &'a [Setting; 3]) -> Result<Self, Fault> {
        let mut wires = Wires {
            gate_shield: Wire::new(GATE_TO_SHIELD),
            shield_composer: Wire::new(SHIELD_TO_COMPOSER),
            composer_shield: Wire::new(COMPOSER_TO_SHIELD),
            composer_membrane: Wire::new(COMPOSER_TO_MEMBRANE),
            egress: Wire::new(NOTHING),
            membrane_gate: Wire::new(MEMBRANE_TO_GATE),
            gate_actuator: Wire::new(GATE_TO_ACTUATOR),
            actuator_gate: Wire::new(ACTUATOR_TO_GATE),
        };
        let nonce = digest(&world.rng.u64(..).to_le_bytes());
        Ok(Self {
            actuator: pawl_actuator::Machine::recover(
                actuator,
                world.log(),
                &world.home.retries(),
                nonce,
                &mut wires.actuator_gate.outbox,
            )?,
            membrane: pawl_membrane::Machine::new(world.setting(Stage::Membrane)),
            composer: pawl_composer::Machine::new(world.setting(Stage::Composer)),
            shield: pawl_shield::Machine::recover(shield, world.ledger())?,
            gate: pawl_gate::Machine::new(gate),
            world,
            wires,
            dead: Vec::new(),
            calls: Vec::new(),
            answered: 0,
            expected: HashMap::new(),
            running: Vec::new(),
            ended: Vec::new(),
        })
    }

    fn run(mut self, is_hazardous: bool) -> Ending {
        let rng = &mut self.world.rng;
        let (calls, eagerness) = (rng.usize(..16), rng.u8(2..40));
        let kill_at = (is_hazardous && rng.u8(..3) > 0).then(|| rng.u32(..500));
        // Each stage has its own pace, so that any of them can fall far behind.
        let turns: Vec<_> =
            Stage::START_ORDER.iter().flat_map(|&stage| vec![stage; [1, 3, 3, 9][rng.usize(..4)]]).collect();
        for step in 0..STEPS_MAX {
            self.world.now_us += 1000;
            if self.wires.actuator_gate.inbox.is_closed() {
                assert_eq!(self.answered, self.calls.len(), "an orderly stop answers every call");
                assert!(
                    Stage::START_ORDER.iter().all(|&stage| self
                        .wires
                        .sent_by(stage)
                        .iter()
                        .all(|wire| wire.is_empty()))
                );
                return self.end(Ending::Orderly);
            }
            // The others run on for a while after a death, as they do until they notice.
            if !self.dead.is_empty() && self.world.rng.u8(..25) == 0 {
                return self.end(Ending::Crashed);
            }
            let stage = turns[self.world.rng.usize(..turns.len())];
            if kill_at == Some(step) {
                self.kill(stage);
            } else if self.gate.is_serving() && !self.dead.contains(&Stage::Gate) && self.world.rng.u8(..eagerness) == 0
            {
                if self.calls.len() < calls { self.call() } else { self.at_gate(|gate, _, out| gate.close(out)) }
            } else if !self.dead.contains(&stage)
                && let Err(fault) = self.step(stage)
            {
                let has_blown = self.world.disks.iter().any(|disk| disk.has_blown());
                assert!(
                    has_blown || (fault == Fault::LinkBroken && !self.dead.is_empty()),
                    "the {stage} failed: {fault}"
                );
                self.world.count("deaths within a write or a sync", has_blown.into());
                self.kill(stage);
            }
        }
        panic!("stuck, with {} of {} calls answered", self.answered, self.calls.len());
    }

    fn kill(&mut self, stage: Stage) {
        self.wires.sent_by(stage).into_iter().for_each(|wire| wire.outbox.clear());
        self.dead.push(stage);
    }

    fn end(self, ending: Ending) -> Ending {
        if ending == Ending::Crashed {
            // A killed process tidies nothing up.
            self.world.disks.iter().for_each(|disk| disk.set_fuse(Some(0)));
            self.world.is_exact = false;
        }
        ending
    }

    fn call(&mut self) {
        let call = self.world.agents.next_call(&mut self.world.rng);
        let (law, key, series) = (&self.world.law, call.key(), self.calls.len());
        let submission = Submission::read(
            law,
            &Ok(&law.agents[call.agent]),
            call.body().into(),
            call.is_batch,
            "".into(),
            key.as_deref().map(str::as_bytes),
        );
        self.calls.push(call);
        self.at_gate(|gate, _, out| gate.submit(submission, series, out));
    }

    /// One stage sends, or reads and works.
    fn step(&mut self, stage: Stage) -> Result<(), Fault> {
        let (wires, rng, now_us) = (&mut self.wires, &mut self.world.rng, self.world.now_us);
        match (stage, rng.u8(..10)) {
            (_, ..4) => wires.sent_by(stage).into_iter().for_each(|wire| wire.send(rng)),
            (Stage::Gate, _) => {
                [&mut wires.membrane_gate, &mut wires.actuator_gate].into_iter().for_each(|wire| wire.receive(rng));
                let was_serving = self.gate.is_serving();
                self.at_gate(|gate, [membrane, actuator], out| gate.take(membrane, actuator, out))?;
                if self.gate.is_serving() && !was_serving {
                    self.world.settle();
                }
            }
            (Stage::Shield, _) => {
                [&mut wires.gate_shield, &mut wires.composer_shield].into_iter().for_each(|wire| wire.receive(rng));
                self.shield.take(
                    now_us,
                    &mut wires.gate_shield.inbox,
                    &mut wires.composer_shield.inbox,
                    &mut wires.shield_composer.outbox,
                )?;
                wires.shield_composer.send(rng);
                self.shield.commit(now_us, &mut wires.shield_composer.outbox)?;
            }
            (Stage::Composer, _) => {
                wires.shield_composer.receive(rng);
                while let Some(item) = wires.shield_composer.inbox.take()? {
                    if let Some(Engaged { claim, .. }) = item.get() {
                        assert!(
                            self.world.disks[0].holds_durably(&self.world.home.ledger(), &claim.digest),
                            "a debit is handed over unsynced"
                        );
                    }
                    self.composer.take(item, &mut wires.composer_shield.outbox, &mut wires.composer_membrane.outbox)?;
                }
            }
            (Stage::Membrane, _) => {
                wires.composer_membrane.receive(rng);
                let mut frames = Vec::new();
                let mut out = pawl_membrane::Outputs {
                    egress: &mut frames,
                    gate: &mut wires.membrane_gate.outbox,
                    refusals: &mut Vec::new(),
                };
                while let Some(item) = wires.composer_membrane.inbox.take()? {
                    self.membrane.take(item, now_us, &mut out)?;
                }
                self.world.frames.extend(
                    frames.as_chunks().0.iter().map(|&frame| (Frame::decode(frame).effect_id().to_string(), frame)),
                );
                wires.egress.outbox.extend(frames);
            }
            (Stage::Actuator, 4..6) if !self.running.is_empty() => self.perform(),
            (Stage::Actuator, 6) if !self.ended.is_empty() => {
                self.running.extend(self.actuator.finish(
                    now_us,
                    self.ended.drain(..),
                    &mut wires.actuator_gate.outbox,
                )?);
            }
            (Stage::Actuator, 7) if self.actuator.needs_checkpoint() && rng.u8(..4) == 0 => {
                self.actuator.checkpoint(now_us)?
            }
            (Stage::Actuator, _) => {
                wires.gate_actuator.receive(rng);
                self.running.extend(self.actuator.take(
                    now_us,
                    &mut wires.gate_actuator.inbox,
                    &mut wires.egress,
                    &mut wires.actuator_gate.outbox,
                )?);
            }
        }
        Ok(())
    }

    fn perform(&mut self) {
        let world = &mut *self.world;
        let job = self.running.swap_remove(world.rng.usize(..self.running.len()));
        let id = u32::from_le_bytes(job.action.effect.payload().try_into().unwrap());
        assert!(
            world.disks[1].holds_durably(&world.home.frames(), &job.frame.encode()),
            "wish {id} runs before its record is on disk"
        );
        assert!(world.performed.insert(id), "wish {id} runs twice");
        let tickets = self
            .calls
            .iter()
            .zip((0..).step_by(BATCH_REQUESTS_MAX))
            .flat_map(|(call, first)| call.wishes.iter().zip(first..));
        let sent: Vec<_> =
            tickets.filter(|(wish, ticket)| wish.has_effect() && self.expected.get(ticket) == Some(&true)).collect();
        let (_, own) =
            sent.iter().find(|(wish, _)| wish.id == id).unwrap_or_else(|| panic!("wish {id} runs, and should not"));
        let mut earlier =
            sent.iter().filter(|(_, ticket)| (own - own % BATCH_REQUESTS_MAX as u64..*own).contains(ticket));
        assert!(earlier.all(|(wish, _)| world.performed.contains(&wish.id)), "wish {id} overtakes its batch");
        world.accounts[job.agent as usize].witness(id);
        world.count("effects", 1);
        self.ended.push((job.receipt, Performed::done(&json!({ "id": id }))));
    }

    /// Lets the gate act, has the model decide each request that it sends, and checks each reply.
    fn at_gate<T>(
        &mut self,
        act: impl FnOnce(
            &mut pawl_gate::Machine<'a, usize>,
            [&mut pawl_stage::Inbox; 2],
            &mut pawl_gate::Outputs<'_, usize>,
        ) -> T,
    ) -> T {
        let (wires, mut records, mut replies) = (&mut self.wires, Vec::new(), Vec::new());
        let reply = &mut |series, answer: pawl_gate::Answer| replies.push((series, answer.body()));
        let mut out =
            pawl_gate::Outputs { shield: &mut records, actuator: &mut wires.gate_actuator.outbox, reply, now_us: 0 };
        let acted = act(&mut self.gate, [&mut wires.membrane_gate.inbox, &mut wires.actuator_gate.inbox], &mut out);
        let mut requests = Requests::default();
        for Request { record: Record { ticket, .. }, .. } in items(&records).filter_map(|item| requests.read(item)) {
            let call = &self.calls[ticket as usize / BATCH_REQUESTS_MAX];
            self.expected.insert(
                ticket,
                self.world.accounts[call.agent].decide(call.wishes[ticket as usize % BATCH_REQUESTS_MAX]),
            );
        }
        wires.gate_shield.outbox.extend(records);
        replies.into_iter().for_each(|(series, body)| self.check_reply(series, serde_json::from_slice(&body).unwrap()));
        acted
    }

    fn check_reply(&mut self, series: usize, body: Value) {
        let (world, call) = (&mut *self.world, &self.calls[series]);
        let replies = if call.is_batch { body.as_array().unwrap().clone() } else { vec![body] };
        assert_eq!(replies.len(), call.wishes.len());
        self.answered += 1;
        for ((wish, reply), ticket) in call.wishes.iter().zip(replies).zip((series * BATCH_REQUESTS_MAX) as u64..) {
            let expected = self.expected.get(&ticket);
            if expected == Some(&false) {
                assert_eq!(reply, json!({ "status": "IMPOSSIBLE" }), "{wish:?}");
                world.count("impossible", 1);
                continue;
            }
            assert_eq!(reply["status"], "AUTHORIZED", "{wish:?}");
            let effect_id = reply["effect_id"].as_str().unwrap();
            assert!(
                world.disks[1].holds_durably(&world.home.frames(), &world.frames[effect_id]),
                "{wish:?} is answered before its record is on disk"
            );
            assert_eq!(
                world.effect_ids.entry(wish.id).or_insert_with(|| effect_id.into()),
                effect_id,
                "{wish:?} has two frames"
            );
            world.accounts[call.agent].witness(wish.id);
            let was_performed = world.performed.contains(&wish.id);
            match (reply["result"]["error"].as_str(), expected, wish.has_effect()) {
                (None, _, false) => assert_eq!(reply["result"], json!({})),
                (None, _, true) => assert!(
                    was_performed && reply["result"] == json!({ "id": wish.id }),
                    "{wish:?} is answered early: {reply}"
                ),
                (Some(error), None, true) if error.starts_with("outcome unknown") => world.count("unknown outcomes", 1),
                (Some(error), None, true) if error.starts_with("result expired") && was_performed => {
                    world.count("expired results", 1)
                }
                _ => panic!("{wish:?}: {reply}"),
            }
            world.count(if expected.is_some() { "authorized" } else { "replayed replies" }, 1);
        }
    }
}
