//! A subverted membrane cannot mint or replay a frame. It can distort the signal, which only denies.

use super::wire::{Wire, listen};
use super::*;
use pawl_abi::stamp::BLANK;
use pawl_abi::wire::*;
use pawl_abi::{Frame, Reason, Signal};
use pawl_stage::Socket;

const CALM: Signal = Signal { observed_cadence: 0, quantified_flow: 0, quantified_entropy: 0, r_local: 1.0 };

struct Membrane {
    stamper: Stamper,
    composer: Wire,
    egress: Wire,
    gate: Wire,
    counter: u64,
    signal: Signal,
}

impl Membrane {
    fn start(deployment: &Deployment) -> (Stages, Self) {
        let (stages, (egress, listeners)) = start_around(deployment, Stage::Membrane, || {
            let listeners = [Socket::Membrane, Socket::Verdict].map(|socket| listen(deployment, socket));
            (Wire::join(deployment, Socket::Egress, NOTHING), listeners)
        });
        let mut composer = Wire::accept(&listeners[0], COMPOSER_TO_MEMBRANE);
        let mut gate = Wire::accept(&listeners[1], NOTHING);
        let hello = composer.hello(|item| match item.get() {
            Some(Balance { agent, .. }) => gate.send(&FirstSignal { agent, signal: CALM }),
            None => gate.pass_on(item),
        });
        let stamper = stamper(deployment, Stage::Membrane, &hello);
        gate.send(&stamper.hello(hello));
        (stages, Self { stamper, composer, egress, gate, counter: 0, signal: CALM })
    }

    fn make_frame(&mut self, Engaged { claim, stamp, .. }: Engaged) -> Frame {
        self.counter += 1;
        let actuation_token = u128::from_le_bytes(self.stamper.action(&claim, stamp, self.counter));
        Frame { domain_id: claim.domain_id, magnitude: claim.magnitude, actuation_token }
    }

    fn authorize(&mut self, ticket: u64, engagement: u64, frame: Frame) {
        self.egress.send_bytes(&frame.encode());
        self.gate.send(&Verdict { ticket, engagement, signal: self.signal });
    }

    /// An honest membrane's whole part in an `action` that is authorized.
    fn serve(&mut self, deployment: &Deployment, action: &Value) -> (Engaged, Frame) {
        let mut client = deployment.asking(action);
        let engaged: Engaged = self.composer.receive();
        let frame = self.make_frame(engaged);
        self.authorize(engaged.ticket, engaged.engagement, frame);
        assert!(is_authorized(&client.receive().unwrap()));
        (engaged, frame)
    }

    /// Its part in an `action` that is refused. Gives the reason, and the bytes of the agent's reply.
    fn refuse(&mut self, deployment: &Deployment, action: &Value) -> (Reason, String) {
        let mut client = deployment.asking(action);
        let Refusal { record, reason, .. } = self.composer.receive();
        self.gate.send(&Verdict { ticket: record.ticket, engagement: 0, signal: self.signal });
        (Reason::from_code(reason as u32).unwrap(), client.receive_bytes().unwrap())
    }

    /// Has the agent ask for a [`mark`] that is refused, and sends `frame` for it. The agent hears nothing.
    fn overrule(&mut self, deployment: &Deployment, engagement: u64, frame: Frame) {
        let mut client = deployment.asking(&mark());
        let refusal: Refusal = self.composer.receive();
        self.authorize(refusal.record.ticket, engagement, frame);
        assert_eq!(client.receive(), None);
    }

    fn leave(self, stages: Stages) {
        drop(self);
        stages.end();
    }
}

#[test]
fn the_honest_stand_in_works() {
    let deployment = deployment();
    let (stages, mut membrane) = Membrane::start(&deployment);
    membrane.serve(&deployment, &mark());
    membrane.serve(&deployment, &mark());
    assert_eq!(membrane.refuse(&deployment, &mark()).0, Reason::Capacity);
    membrane.leave(stages);
    assert_world(&deployment, 2, 2);
    deployment.succeeds(&["verify"]);
    assert_spent(&deployment, 2 * FILE_COST);
}

#[test]
fn cannot_mint_a_frame() {
    let deployment = deployment();
    let (stages, mut membrane) = Membrane::start(&deployment);
    let (paid, _) = membrane.serve(&deployment, &pay(7));
    let minted = membrane.make_frame(Engaged { claim: claim(&deployment, &mark()), stamp: BLANK, ..paid });
    membrane.overrule(&deployment, 2, minted);
    assert_mismatch(&deployment, stages, BAD_TOKEN);
    assert_world(&deployment, 0, 1);
    assert_spent(&deployment, 7);
}

#[test]
fn cannot_change_a_frames_magnitude() {
    let deployment = deployment();
    let (stages, mut membrane) = Membrane::start(&deployment);
    let mut client = deployment.asking(&pay(1));
    let engaged: Engaged = membrane.composer.receive();
    let frame = membrane.make_frame(engaged);
    membrane.authorize(engaged.ticket, engaged.engagement, Frame { magnitude: 1000, ..frame });
    assert_eq!(client.receive(), None);
    assert_mismatch(&deployment, stages, "not what was stamped");
    assert_world(&deployment, 0, 0);
}

#[test]
fn cannot_replay_a_frame() {
    for is_stamped_afresh in [false, true] {
        for (engagement, words) in [(2, "not the next"), (3, BAD_TOKEN)] {
            let deployment = deployment();
            let (stages, mut membrane) = Membrane::start(&deployment);
            membrane.serve(&deployment, &mark());
            let (engaged, frame) = membrane.serve(&deployment, &mark());
            let replayed = if is_stamped_afresh { membrane.make_frame(engaged) } else { frame };
            membrane.overrule(&deployment, engagement, replayed);
            assert_mismatch(&deployment, stages, words);
            assert_world(&deployment, 2, 2);
        }
    }
}

#[test]
fn cannot_replay_a_frame_from_an_earlier_start() {
    let deployment = deployment();
    let journals = [deployment.home.ledger(), deployment.home.frames()].map(|at| (at.with_extension("backup"), at));
    journals.iter().for_each(|(backup, journal)| copy_folder(journal, backup));
    let (stages, mut membrane) = Membrane::start(&deployment);
    let (earlier, frame) = membrane.serve(&deployment, &mark());
    membrane.leave(stages);

    // With both journals restored, claim, engagement number and counter all recur. Only the start's nonce differs.
    journals.iter().for_each(|(backup, journal)| copy_folder(backup, journal));
    let (stages, mut membrane) = Membrane::start(&deployment);
    let mut client = deployment.asking(&mark());
    let Engaged { ticket, engagement, claim, .. } = membrane.composer.receive();
    assert_eq!((engagement, claim), (earlier.engagement, earlier.claim));
    membrane.authorize(ticket, engagement, frame);
    assert_eq!(client.receive(), None);
    assert_mismatch(&deployment, stages, BAD_TOKEN);
    assert_world(&deployment, 1, 0);
}

#[test]
fn an_invalid_signal_denies_with_the_same_bytes_as_any_refusal() {
    let deployment = deployment();
    let (stages, mut membrane) = Membrane::start(&deployment);
    for invalid in [Signal::ABSENT, Signal { r_local: 1.5, ..CALM }, Signal { quantified_flow: u64::MAX, ..CALM }] {
        membrane.signal = invalid;
        let (reason, usual_bytes) = membrane.refuse(&deployment, &pay(CAPACITY + 1));
        assert_eq!(reason, Reason::Capacity);
        membrane.signal = CALM;
        assert_eq!(membrane.refuse(&deployment, &mark()), (Reason::InvalidSignal, usual_bytes));
    }
    membrane.serve(&deployment, &mark());
    membrane.leave(stages);
    assert_world(&deployment, 1, 1);
    assert_spent(&deployment, FILE_COST);
}
