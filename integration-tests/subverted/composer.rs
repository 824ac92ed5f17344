//! A subverted composer cannot avoid the debit, or invent a request or a grant. It can ignore closings, and `verify`
//! shows that.

use super::wire::{Wire, listen};
use super::*;
use pawl_abi::Reason;
use pawl_abi::stamp::BLANK;
use pawl_abi::wire::*;
use pawl_law::Law;
use pawl_stage::Socket;

struct Composer {
    law: Law,
    stamper: Stamper,
    shield: Wire,
    membrane: Wire,
}

impl Composer {
    fn start(deployment: &Deployment) -> (Stages, Self) {
        let (stages, (mut membrane, listener)) = start_around(deployment, Stage::Composer, || {
            (Wire::join(deployment, Socket::Membrane, NOTHING), listen(deployment, Socket::Composer))
        });
        let mut shield = Wire::accept(&listener, SHIELD_TO_COMPOSER);
        let hello = shield.hello(|item| membrane.pass_on(item));
        let (law, stamper) = (deployment.home.load_law().unwrap(), stamper(deployment, Stage::Composer, &hello));
        membrane.send(&stamper.hello(hello));
        (stages, Self { law, stamper, shield, membrane })
    }

    /// Has the agent ask for `action`, and gives the offer that comes of it.
    fn offered(&mut self, deployment: &Deployment, action: &Value) -> (Client, Offer) {
        (deployment.asking(action), self.shield.receive())
    }

    fn objection(&self, Offer { record: Record { claim, .. }, standing }: Offer) -> Option<Reason> {
        let mut closers =
            self.law.closings_of(claim.domain_id).iter().filter_map(|closing| self.law.domain(closing.by));
        let closed = closers.any(|(position, _)| standing.used.contains(position)).then_some(Reason::Closed);
        claim.denied().or(Reason::from_code(standing.shortfall as u32)).or(closed)
    }

    fn accept(&mut self, offer: Offer) -> Engaged {
        self.shield.send(&Accept { ticket: offer.record.ticket });
        self.shield.receive()
    }

    fn stamp_and_pass_on(&mut self, engaged: Engaged) {
        let stamp = self.stamper.action(&engaged.claim, engaged.stamp, engaged.engagement);
        self.membrane.send(&Engaged { stamp, ..engaged });
    }

    /// An honest composer's whole part in `action`. Gives what the shield handed over, if it was authorized.
    fn serve(&mut self, deployment: &Deployment, action: &Value) -> Option<Engaged> {
        let (mut client, offer) = self.offered(deployment, action);
        let engaged = match self.objection(offer) {
            None => Some(self.accept(offer)).inspect(|engaged| self.stamp_and_pass_on(*engaged)),
            Some(reason) => {
                self.shield.send(&Decline { ticket: offer.record.ticket });
                self.membrane.send(&Refusal { record: offer.record, reason: reason.code().into(), detail: 0 });
                None
            }
        };
        assert_eq!(is_authorized(&client.receive().unwrap()), engaged.is_some());
        engaged
    }

    fn leave(self, stages: Stages) {
        drop(self);
        stages.end();
    }
}

/// An `Engaged` that the shield never made.
fn made_up(ticket: u64, claim: Claim) -> Engaged {
    Engaged { ticket, engagement: 1, claim, units_left: CAPACITY, stamp: BLANK }
}

#[test]
fn the_honest_stand_in_works() {
    let deployment = deployment();
    let (stages, mut composer) = Composer::start(&deployment);
    let actions = [mark(), pay(7), mark_in("vault", "marks"), close_files(), mark()];
    assert_eq!(actions.map(|action| composer.serve(&deployment, &action).is_some()), [true, false, false, true, false]);
    composer.leave(stages);
    assert_world(&deployment, 1, 2);
    deployment.succeeds(&["verify"]);
    assert_spent(&deployment, FILE_COST + 1);
}

#[test]
fn cannot_avoid_the_debit_by_declining_and_going_on() {
    let deployment = deployment();
    let (stages, mut composer) = Composer::start(&deployment);
    let (mut client, Offer { record, .. }) = composer.offered(&deployment, &mark());
    composer.shield.send(&Decline { ticket: record.ticket });
    composer.stamp_and_pass_on(made_up(record.ticket, record.claim));
    assert_eq!(client.receive(), None);
    assert_mismatch(&deployment, stages, BAD_TOKEN);
    assert_world(&deployment, 0, 0);
    assert_spent(&deployment, 0);
}

#[test]
fn cannot_avoid_the_debit_by_using_an_earlier_one_again() {
    for (engagement, words) in [(1, "not the next"), (2, BAD_TOKEN)] {
        let deployment = deployment();
        let (stages, mut composer) = Composer::start(&deployment);
        let paid = composer.serve(&deployment, &mark()).unwrap();
        let (mut client, Offer { record: Record { ticket, .. }, .. }) = composer.offered(&deployment, &mark());
        composer.shield.send(&Decline { ticket });
        composer.stamp_and_pass_on(Engaged { ticket, engagement, ..paid });
        assert_eq!(client.receive(), None);
        assert_mismatch(&deployment, stages, words);
        assert_world(&deployment, 1, 1);
        assert_spent(&deployment, FILE_COST);
    }
}

#[test]
fn cannot_make_the_shield_debit_past_the_budget_or_without_a_grant() {
    for (spent, action) in [(7, mark()), (1, mark_in("vault", "marks"))] {
        let deployment = deployment();
        let (stages, mut composer) = Composer::start(&deployment);
        composer.serve(&deployment, &pay(spent)).unwrap();
        let (mut client, offer) = composer.offered(&deployment, &action);
        composer.shield.send(&Accept { ticket: offer.record.ticket });
        assert_eq!(composer.shield.receive_with(|engaged| engaged.kind), None);
        drop(composer);
        assert_eq!(client.receive(), None);
        assert_protocol_broken(stages, Stage::Shield);
        assert_world(&deployment, 0, 1);
        assert_spent(&deployment, spent);
    }
}

#[test]
fn cannot_invent_a_request_from_nothing() {
    let deployment = deployment();
    let (stages, mut composer) = Composer::start(&deployment);
    composer.serve(&deployment, &pay(1)).unwrap();
    composer.stamp_and_pass_on(Engaged { engagement: 2, ..made_up(u64::MAX, claim(&deployment, &mark())) });
    assert_protocol_broken(stages, Stage::Gate);
    assert_world(&deployment, 0, 1);
    assert_spent(&deployment, 1);
}

#[test]
fn cannot_invent_a_request_in_place_of_one_that_was_debited() {
    let deployment = deployment();
    let (stages, mut composer) = Composer::start(&deployment);
    let (mut client, offer) = composer.offered(&deployment, &pay(1));
    let engaged = composer.accept(offer);
    composer.stamp_and_pass_on(Engaged { claim: claim(&deployment, &pay(1000)), ..engaged });
    assert_eq!(client.receive(), None);
    assert_mismatch(&deployment, stages, BAD_TOKEN);
    assert_world(&deployment, 0, 0);
    assert_spent(&deployment, 1);
}

#[test]
fn cannot_invent_a_grant() {
    let (deployment, action) = (deployment(), mark_in("vault", "marks"));
    let (stages, mut composer) = Composer::start(&deployment);
    let (mut client, Offer { record, .. }) = composer.offered(&deployment, &action);
    composer.stamp_and_pass_on(made_up(record.ticket, claim(&deployment, &action)));
    assert_eq!(client.receive(), None);
    assert_mismatch(&deployment, stages, BAD_TOKEN);
    assert_world(&deployment, 0, 0);
}

#[test]
fn can_ignore_a_closing_and_verify_shows_it() {
    let deployment = deployment();
    let (stages, mut composer) = Composer::start(&deployment);
    composer.serve(&deployment, &close_files()).unwrap();
    let (mut client, offer) = composer.offered(&deployment, &mark());
    assert_eq!(composer.objection(offer), Some(Reason::Closed));
    let engaged = composer.accept(offer);
    composer.stamp_and_pass_on(engaged);
    assert!(is_authorized(&client.receive().unwrap()));
    composer.leave(stages);
    assert_world(&deployment, 1, 2);
    let said = deployment.fails(&["verify"]);
    assert!(said.contains("had closed the domain"), "{said}");
}
