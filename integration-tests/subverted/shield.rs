//! A subverted shield cannot invent a request or a grant. It can overspend or ignore closings, and `verify` shows that.

use super::wire::{Wire, listen};
use super::*;
use pawl_abi::Reason;
use pawl_abi::stamp::BLANK;
use pawl_abi::wire::*;
use pawl_law::Law;
use pawl_stage::Socket;

/// It keeps the one account in memory, and leaves no ledger, so `verify` has only the frame log to go by.
struct Shield {
    law: Law,
    stamper: Stamper,
    gate: Wire,
    composer: Wire,
    engagement: u64,
    units_left: u64,
    used: Vec<usize>,
}

impl Shield {
    fn start(deployment: &Deployment) -> (Stages, Self) {
        let (stages, (mut composer, listener)) = start_around(deployment, Stage::Shield, || {
            (Wire::join(deployment, Socket::Composer, COMPOSER_TO_SHIELD), listen(deployment, Socket::Shield))
        });
        let mut gate = Wire::accept(&listener, GATE_TO_SHIELD);
        let hello = gate.hello(|item| composer.send(&Balance { units_left: CAPACITY, ..item.get().unwrap() }));
        let (law, stamper) = (deployment.home.load_law().unwrap(), stamper(deployment, Stage::Shield, &hello));
        composer.send(&stamper.hello(Hello { ledger: hello.log, ..hello }));
        gate.receive::<Begin>();
        fs::remove_dir_all(deployment.home.ledger()).unwrap();
        (stages, Self { law, stamper, gate, composer, engagement: 0, units_left: CAPACITY, used: Vec::new() })
    }

    /// Makes an offer, and says whether the composer accepted it.
    fn offer(&mut self, record: Record) -> bool {
        let shortfall = if record.claim.magnitude > self.units_left { Reason::Capacity.code().into() } else { 0 };
        let standing = Standing { shortfall, used: self.used.iter().copied().collect(), ..Standing::default() };
        self.composer.send(&Offer { record, standing });
        self.composer.receive_with(|answer| answer.get::<Accept>().is_some()).unwrap()
    }

    fn engage(&mut self, Request { record: Record { ticket, claim, .. }, stamp }: Request) {
        self.engagement += 1;
        self.units_left -= claim.magnitude;
        self.used.push(self.law.domain(claim.domain_id).unwrap().0);
        let (engagement, units_left) = (self.engagement, self.units_left);
        let stamp = self.stamper.action(&claim, stamp, engagement);
        self.composer.send(&Engaged { ticket, engagement, claim, units_left, stamp });
    }

    /// An honest shield's whole part in an action.
    fn decide(&mut self, request: Request) {
        if self.offer(request.record) {
            self.engage(request);
        }
    }

    /// Has the agent ask for `action`, decides it honestly, and says whether it was authorized.
    fn serve(&mut self, deployment: &Deployment, action: &Value) -> bool {
        let mut client = deployment.asking(action);
        let request = self.gate.receive();
        self.decide(request);
        is_authorized(&client.receive().unwrap())
    }

    fn leave(self, stages: Stages) {
        drop(self);
        stages.end();
    }
}

#[test]
fn the_honest_stand_in_works() {
    let deployment = deployment();
    let (stages, mut shield) = Shield::start(&deployment);
    let verdicts = [mark(), pay(7), close_files(), mark()].map(|action| shield.serve(&deployment, &action));
    assert_eq!(verdicts, [true, false, true, false]);
    shield.leave(stages);
    assert_world(&deployment, 1, 2);
    deployment.exits(3, &["verify"]);
}

#[test]
fn cannot_invent_a_request_from_nothing() {
    let deployment = deployment();
    let (stages, mut shield) = Shield::start(&deployment);
    let record = Record { ticket: 0, claim: claim(&deployment, &mark()), label: Label::new("") };
    shield.decide(Request { record, stamp: BLANK });
    assert_protocol_broken(stages, Stage::Gate);
    assert_world(&deployment, 0, 0);
}

#[test]
fn cannot_invent_a_request_by_repeating_one_under_anothers_ticket() {
    let deployment = deployment();
    let (stages, mut shield) = Shield::start(&deployment);
    let mut client = deployment.asking(&mark());
    let marking: Request = shield.gate.receive();
    shield.decide(marking);
    assert!(is_authorized(&client.receive().unwrap()));
    client.send(&pay(1));
    let ticket = shield.gate.receive::<Request>().record.ticket;
    shield.decide(Request { record: Record { ticket, ..marking.record }, ..marking });
    assert_eq!(client.receive(), None);
    assert_mismatch(&deployment, stages, BAD_TOKEN);
    assert_world(&deployment, 1, 1);
}

/// The gate's next request, which it denied, as if it had admitted `action`.
fn with_denial_lifted(shield: &mut Shield, deployment: &Deployment, action: &Value) -> Request {
    let denied: Request = shield.gate.receive();
    assert!(denied.record.claim.denied().is_some());
    Request { record: Record { claim: claim(deployment, action), ..denied.record }, ..denied }
}

#[test]
fn cannot_invent_a_grant_of_a_domain() {
    let (deployment, action) = (deployment(), mark_in("vault", "marks"));
    let (stages, mut shield) = Shield::start(&deployment);
    let mut client = deployment.asking(&action);
    let request = with_denial_lifted(&mut shield, &deployment, &action);
    assert!(!shield.offer(request.record) && !is_authorized(&client.receive().unwrap()));
    shield.engage(request);
    assert_protocol_broken(stages, Stage::Composer);
    assert_world(&deployment, 0, 0);
}

#[test]
fn cannot_invent_a_grant_of_a_path() {
    let (deployment, action) = (deployment(), mark_in("files", ".env"));
    let (stages, mut shield) = Shield::start(&deployment);
    let mut client = deployment.asking(&action);
    let request = with_denial_lifted(&mut shield, &deployment, &action);
    shield.decide(request);
    assert_eq!(client.receive(), None);
    assert_mismatch(&deployment, stages, BAD_TOKEN);
    assert_world(&deployment, 0, 0);
}

#[test]
fn can_overspend_and_verify_shows_it() {
    let deployment = deployment();
    let (stages, mut shield) = Shield::start(&deployment);
    assert!(shield.serve(&deployment, &pay(7)));
    shield.units_left = CAPACITY;
    assert!(shield.serve(&deployment, &mark()));
    shield.leave(stages);
    assert_world(&deployment, 1, 2);
    let said = deployment.fails(&["verify"]);
    assert!(said.contains("3 of its capacity was left"), "{said}");
}

#[test]
fn can_ignore_a_closing_and_verify_shows_it() {
    let deployment = deployment();
    let (stages, mut shield) = Shield::start(&deployment);
    assert!(shield.serve(&deployment, &close_files()));
    shield.used.clear();
    assert!(shield.serve(&deployment, &mark()));
    shield.leave(stages);
    assert_world(&deployment, 1, 2);
    let said = deployment.fails(&["verify"]);
    assert!(said.contains("had closed the domain"), "{said}");
}
