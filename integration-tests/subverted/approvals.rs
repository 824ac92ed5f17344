//! A subverted gate cannot skip, forge, reuse or move an approval, or serve a revoked account.

use super::gate::Gate;
use super::*;
use pawl_abi::Act;
use pawl_abi::oversight::{Ask, Lapse, NO_QUESTION, Ruled, Ruling, Terms};

const NO_APPROVAL: &str = "needs an approval, and has none";

/// Two agents share the workspace, and each change to it needs an approval.
fn guarded() -> Deployment {
    let deployment = deployment();
    let twin = r#"agent.twin = { workspace = "{dir}/ws", capacity = 10, domains = ["files"] }"#;
    deployment
        .seal(&format!("{}{twin}", LAW.replace("\"files\", write = true", "\"files\", approval = true, write = true")));
    deployment
}

impl Gate {
    /// Asks about `request`, and gives the terms on which an operator would approve it.
    fn ask(&mut self, deployment: &Deployment, request: &Value) -> Terms {
        let terms = deployment.terms(self.start, Act::Approve);
        let ask = Ask::new(&terms.law, &self.start, claim(deployment, request), 1, b"");
        self.actuator.send_with_tail(&ask, request.to_string().as_bytes());
        Terms { nonce: ask.id, request: ask.claim.digest, ..terms }
    }

    /// Says whether the actuator took it.
    fn rule(&mut self, ruling: Ruling) -> bool {
        self.actuator.send(&ruling);
        self.actuator.receive_with(|item| item.get::<Ruled>().unwrap()).is_some()
    }

    /// Gets [`mark`] approved, so that its later parcels name that question.
    fn get_approved(&mut self, deployment: &Deployment) -> Ruling {
        let ruling = deployment.sign(self.ask(deployment, &mark()));
        assert!(self.rule(ruling));
        self.question = ruling.terms.nonce;
        ruling
    }
}

#[test]
fn cannot_skip_an_approval_or_take_a_question_or_a_denial_for_one() {
    for steps in 0..3 {
        let deployment = guarded();
        let (stages, mut gate) = Gate::start(&deployment);
        let terms = (steps > 0).then(|| gate.ask(&deployment, &mark()));
        if let (Some(terms), 2) = (terms, steps) {
            assert!(gate.rule(deployment.sign(Terms { act: Act::Deny.code(), ..terms })));
        }
        gate.question = terms.map_or(NO_QUESTION, |terms| terms.nonce);
        assert!(!gate.act(claim(&deployment, &mark()), &mark()));
        assert_mismatch(&deployment, stages, NO_APPROVAL);
        assert_world(&deployment, 0, 0);
    }
}

#[test]
fn cannot_forge_an_approval_with_another_key_or_from_a_denial() {
    for is_from_a_denial in [false, true] {
        let deployment = guarded();
        let (stages, mut gate) = Gate::start(&deployment);
        let terms = gate.ask(&deployment, &mark());
        let denial = deployment.sign(Terms { act: Act::Deny.code(), ..terms });
        assert!(!gate.rule(if is_from_a_denial { Ruling { terms, ..denial } } else { pawl_law::testing::sign(terms) }));
        assert_mismatch(&deployment, stages, "not signed by one of the law's operators");
    }
}

#[test]
fn cannot_use_an_approval_twice() {
    for is_sent_again in [false, true] {
        let deployment = guarded();
        let (stages, mut gate) = Gate::start(&deployment);
        let ruling = gate.get_approved(&deployment);
        assert!(gate.act(claim(&deployment, &mark()), &mark()));
        if is_sent_again {
            assert!(gate.ask(&deployment, &mark()).nonce == ruling.terms.nonce && !gate.rule(ruling));
        } else {
            assert!(!gate.act(claim(&deployment, &mark()), &mark()));
        }
        assert_mismatch(&deployment, stages, if is_sent_again { "used already" } else { NO_APPROVAL });
        assert_world(&deployment, 1, 1);
    }
}

#[test]
fn cannot_keep_an_approval_for_the_next_start() {
    let deployment = guarded();
    let (stages, mut gate) = Gate::start(&deployment);
    let ruling = gate.get_approved(&deployment);
    drop(gate);
    stages.end();
    let (stages, mut gate) = Gate::start(&deployment);
    gate.ask(&deployment, &mark());
    assert!(!gate.rule(ruling));
    assert_mismatch(&deployment, stages, "another law, start, agent or term");
}

#[test]
fn cannot_move_an_approval_to_another_request_or_agent() {
    for (request, agent) in [(files("delete", json!({ "path": "marks" })), 0), (mark(), 1)] {
        let deployment = guarded();
        let (stages, mut gate) = Gate::start(&deployment);
        gate.get_approved(&deployment);
        assert!(!gate.act(Claim { agent, ..claim(&deployment, &request) }, &request));
        assert_mismatch(&deployment, stages, "for another request");
        assert_world(&deployment, 0, 0);
    }
}

#[test]
fn cannot_use_an_approval_after_its_expiry() {
    let deployment = guarded();
    let (stages, mut gate) = Gate::start(&deployment);
    let terms = Terms { expires_us: pawl_stage::now_us() - 1, ..gate.ask(&deployment, &mark()) };
    gate.question = terms.nonce;
    assert!(gate.rule(deployment.sign(terms)) && !gate.act(claim(&deployment, &mark()), &mark()));
    assert_stopped(stages, Stage::Actuator, 1, "the approval expired");
    assert_world(&deployment, 0, 0);
}

#[test]
fn cannot_log_a_question_that_hides_its_request() {
    let deployment = guarded();
    let (stages, mut gate) = Gate::start(&deployment);
    let law = *deployment.home.load_law().unwrap().digest();
    let [harmless, harmful] = [files("stat", json!({ "path": "marks" })), mark()];
    let [shown, meant] =
        [&harmless, &harmful].map(|request| Ask::new(&law, &gate.start, claim(&deployment, request), 1, b""));
    gate.actuator.send_with_tail(&Ask { id: meant.id, ..shown }, harmless.to_string().as_bytes());
    assert_protocol_broken(stages, Stage::Actuator);
}

#[test]
fn cannot_log_the_lapse_of_no_question() {
    let deployment = guarded();
    let (stages, mut gate) = Gate::start(&deployment);
    gate.actuator.send(&Lapse { id: [1; 16], agent: 0, cause: 1 });
    assert_protocol_broken(stages, Stage::Actuator);
}

#[test]
fn cannot_serve_an_account_whose_revocation_is_logged() {
    for restarts in [false, true] {
        let deployment = deployment();
        let (mut stages, mut gate) = Gate::start(&deployment);
        assert!(gate.rule(deployment.sign(deployment.terms(gate.start, Act::Revoke))));
        if restarts {
            drop(gate);
            stages.end();
            (stages, gate) = Gate::start(&deployment);
        }
        assert!(!gate.act(claim(&deployment, &mark()), &mark()));
        assert_mismatch(&deployment, stages, "revoked");
        assert_world(&deployment, 0, 0);
    }
}
