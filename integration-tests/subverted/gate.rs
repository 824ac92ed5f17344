//! A subverted gate cannot pass a budget or leave a scope.

use super::wire::Wire;
use super::*;
use pawl_abi::item::{encode, head};
use pawl_abi::oversight::{NO_QUESTION, Nonce};
use pawl_abi::stamp::BLANK;
use pawl_abi::wire::*;
use pawl_stage::Socket;
use zerocopy::FromZeros;

pub struct Gate {
    pub start: [u8; 32],
    /// What its parcels name.
    pub question: Nonce,
    ahead: u64,
    stamper: Stamper,
    shield: Wire,
    membrane: Wire,
    pub actuator: Wire,
    tickets: u64,
}

impl Gate {
    pub fn start(deployment: &Deployment) -> (Stages, Self) {
        let links =
            [(Socket::Shield, NOTHING), (Socket::Verdict, MEMBRANE_TO_GATE), (Socket::Parcel, ACTUATOR_TO_GATE)];
        let join = || links.map(|(socket, protocol)| Wire::join(deployment, socket, protocol));
        let (stages, [mut shield, mut membrane, mut actuator]) = start_around(deployment, Stage::Gate, join);
        let hello = actuator.hello(|item| item.get::<Balance>().iter().for_each(|balance| shield.send(balance)));
        let stamper = stamper(deployment, Stage::Gate, &hello);
        shield.send(&stamper.hello(hello));
        actuator.send(&membrane.hello(|_first_signal| ()));
        shield.send(&actuator.receive::<Begin>());
        let (start, question, ahead) = (hello.nonce, NO_QUESTION, NOT_AHEAD);
        (stages, Self { start, question, ahead, stamper, shield, membrane, actuator, tickets: 0 })
    }

    /// Shows the shield one claim with the stamp of another, and gives the verdict's engagement number.
    fn show(&mut self, shown: Claim, stamped: Claim) -> u64 {
        self.tickets += 1;
        let record = Record { ticket: self.tickets, claim: shown, label: Label::new("") };
        self.shield.send(&Request { record, stamp: self.stamper.action(&stamped, BLANK, 0) });
        self.membrane.receive::<Verdict>().engagement
    }

    fn admit(&mut self, claim: Claim) -> u64 {
        self.show(claim, claim)
    }

    /// Sends a parcel, and says whether an outcome came.
    fn deliver(&mut self, engagement: u64, claim: Claim, request: &Value) -> bool {
        let (ticket, series, question) = (self.tickets, self.tickets, self.question);
        let parcel = Parcel { ticket, engagement, claim, series, series_requests: 1, question, ..Parcel::new_zeroed() };
        self.actuator.send_with_tail(&Parcel { ahead: self.ahead, ..parcel }, request.to_string().as_bytes());
        self.actuator.receive_with(|item| item.get::<Outcome>().unwrap()).is_some()
    }

    /// Sends `request` ahead as `agent`'s. Later parcels name it.
    fn send_ahead(&mut self, agent: u64, request: &Value) {
        self.ahead += 1;
        let record =
            [head(&Ahead { number: self.ahead, agent }, request.to_string().len()), request.to_string().into()];
        let record = record.concat();
        self.actuator.send_with_tail(&Piece { record_bytes: record.len() as u64 }, &record);
        assert_eq!(self.actuator.receive::<WasRead>().number, self.ahead);
    }

    /// An honest gate's whole part in an action. Says whether it was performed.
    pub fn act(&mut self, claim: Claim, request: &Value) -> bool {
        let engagement = self.admit(claim);
        engagement != 0 && self.deliver(engagement, claim, request)
    }
}

#[test]
fn the_honest_stand_in_works() {
    let deployment = deployment();
    let (stages, mut gate) = Gate::start(&deployment);
    assert_eq!([(); 3].map(|()| gate.act(claim(&deployment, &mark()), &mark())), [true, true, false]);
    drop(gate);
    stages.end();
    assert_world(&deployment, 2, 2);
    deployment.succeeds(&["verify"]);
    assert_spent(&deployment, 2 * FILE_COST);
}

#[test]
fn a_mismatch_keeps_verify_from_passing_until_it_is_archived() {
    let deployment = deployment();
    let (stages, mut gate) = Gate::start(&deployment);
    assert!(!gate.deliver(1, claim(&deployment, &mark()), &mark()));
    assert_mismatch(&deployment, stages, "no frame came");
    deployment.seal(&format!("{LAW}# Dealt with."));
    deployment.up().stop();
    assert!(deployment.exits(3, &["verify"]).contains("archive the segments before the last"));
    assert!(deployment.fails(&["doctor"]).contains("the log has a mismatch"));
    std::fs::remove_file(deployment.home.frames().join("0000000001.log")).unwrap();
    deployment.succeeds(&["verify", "--archived"]);
}

#[test]
fn cannot_pass_a_budget_by_sending_a_parcel_for_a_refusal() {
    let deployment = deployment();
    let (stages, mut gate) = Gate::start(&deployment);
    let marking = claim(&deployment, &mark());
    assert!(gate.act(claim(&deployment, &pay(7)), &pay(7)));
    assert_eq!(gate.admit(marking), 0);
    assert!(!gate.deliver(2, marking, &mark()));
    assert_mismatch(&deployment, stages, "no frame came");
    assert_world(&deployment, 0, 1);
    assert_spent(&deployment, 7);
}

#[test]
fn cannot_pass_a_budget_by_showing_the_shield_one_claim_and_the_actuator_another() {
    for stamps_the_dear_one in [false, true] {
        let deployment = deployment();
        let (stages, mut gate) = Gate::start(&deployment);
        let dear = claim(&deployment, &mark());
        let cheap = Claim { magnitude: 1, ..dear };
        let engagement = gate.show(cheap, if stamps_the_dear_one { dear } else { cheap });
        assert!(!gate.deliver(engagement, dear, &mark()));
        assert_mismatch(&deployment, stages, BAD_TOKEN);
        assert_world(&deployment, 0, 0);
        assert_spent(&deployment, 1);
    }
}

#[test]
fn cannot_pass_a_budget_by_underpricing() {
    for request in [mark(), pay(1000)] {
        let deployment = deployment();
        let (stages, mut gate) = Gate::start(&deployment);
        assert!(!gate.act(Claim { magnitude: 1, ..claim(&deployment, &request) }, &request));
        assert_mismatch(&deployment, stages, "another domain or price");
        assert_world(&deployment, 0, 0);
        assert_spent(&deployment, 1);
    }
}

#[test]
fn cannot_pass_a_budget_by_sending_a_parcel_twice() {
    for (renumbered, words) in [(1, "not the next"), (2, BAD_TOKEN)] {
        let deployment = deployment();
        let (stages, mut gate) = Gate::start(&deployment);
        let marking = claim(&deployment, &mark());
        assert!(gate.act(marking, &mark()));
        // A cheap action supplies the frame that the second parcel is paired with.
        assert_eq!(gate.admit(claim(&deployment, &pay(1))), 2);
        assert!(!gate.deliver(renumbered, marking, &mark()));
        assert_mismatch(&deployment, stages, words);
        assert_world(&deployment, 1, 1);
        assert_spent(&deployment, FILE_COST + 1);
    }
}

#[test]
fn cannot_swap_a_requests_bytes_after_its_verdict() {
    let deployment = deployment();
    let (stages, mut gate) = Gate::start(&deployment);
    assert!(!gate.act(claim(&deployment, &files("read", json!({ "path": "marks" }))), &mark()));
    assert_mismatch(&deployment, stages, "not the one that was stamped");
    assert_world(&deployment, 0, 0);
    assert_spent(&deployment, FILE_COST);
}

#[test]
fn cannot_swap_a_request_or_leave_a_scope_by_sending_it_ahead() {
    let (read, outside) = (files("read", json!({ "path": "marks" })), mark_in("files", "../outside"));
    for (agent, ahead, stamped, words) in [
        (0, mark(), read, "not the one that was stamped"),
        (1, mark(), mark(), "not the one that was stamped"),
        (0, outside.clone(), outside, "does not allow"),
    ] {
        let deployment = deployment();
        let (stages, mut gate) = Gate::start(&deployment);
        gate.send_ahead(agent, &ahead);
        assert!(!gate.act(claim(&deployment, &stamped), &stamped));
        assert_mismatch(&deployment, stages, words);
        assert_world(&deployment, 0, 0);
    }
}

#[test]
fn a_request_that_came_ahead_is_performed_only_for_a_frame_and_only_once() {
    let deployment = deployment();
    let (stages, mut gate) = Gate::start(&deployment);
    gate.send_ahead(0, &mark());
    assert_world(&deployment, 0, 0);
    assert_eq!([(); 2].map(|()| gate.act(claim(&deployment, &mark()), &mark())), [true, false]);
    assert_mismatch(&deployment, stages, "did not come ahead");
    assert_world(&deployment, 1, 1);
}

#[test]
fn cannot_leave_a_scope_for_a_path_outside_the_root_or_hidden() {
    for path in ["../outside", ".env"] {
        let (deployment, request) = (deployment(), mark_in("files", path));
        let (stages, mut gate) = Gate::start(&deployment);
        assert!(!gate.act(claim(&deployment, &request), &request));
        assert_mismatch(&deployment, stages, "does not allow");
        assert_world(&deployment, 0, 0);
    }
}

#[test]
fn cannot_leave_a_scope_for_an_ungranted_domain() {
    let (deployment, request) = (deployment(), mark_in("vault", "marks"));
    let (stages, mut gate) = Gate::start(&deployment);
    let ungranted = claim(&deployment, &request);
    assert_eq!((gate.admit(ungranted), deployment.debits()), (0, 0));
    let disguised = Claim { domain_id: claim(&deployment, &mark()).domain_id, ..ungranted };
    assert!(!gate.act(disguised, &request));
    assert_mismatch(&deployment, stages, "does not allow");
    assert_world(&deployment, 0, 0);
}

/// An honest gate does this too: a refusal's verdict can reach it before the `Decline` reaches the shield.
#[test]
fn a_close_that_overtakes_a_decline_is_an_orderly_stop() {
    let deployment = deployment();
    let (stages, mut gate) = Gate::start(&deployment);
    let record = Record { ticket: 1, claim: claim(&deployment, &pay(CAPACITY + 1)), label: Label::new("") };
    gate.shield.send_bytes(&[encode(&Request { record, stamp: BLANK }), encode(&Close {})].concat());
    assert_eq!(gate.membrane.receive::<Verdict>().engagement, 0);
    gate.actuator.send(&gate.membrane.receive::<Close>());
    gate.actuator.receive::<Close>();
    drop(gate);
    assert_eq!(stages.end(), [Some(0); 4]);
}
