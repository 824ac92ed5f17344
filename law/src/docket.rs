//! Whether an operator's ruling is good. The gate asks, the actuator asks again, and `pawl verify` a third time.

use crate::{Law, Operator};
use ed25519_dalek::{Signature, VerifyingKey};
use foldhash::HashSet;
use pawl_abi::bounds::RULING_TIME_MAX;
use pawl_abi::oversight::{Nonce, Ruling};
use pawl_abi::wire::NO_AGENT;
use pawl_abi::{Act, Digest, Rejection};

/// The rulings of one start. Each nonce is ruled on once, and each approval is used once.
#[derive(Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Docket {
    /// Unknown only to a reader whose log begins after the start.
    start: Option<[u8; 32]>,
    ruled: HashSet<Nonce>,
    redeemed: HashSet<Nonce>,
}

impl Law {
    /// The operator at this position.
    pub fn operator(&self, position: u32) -> Option<&Operator> {
        self.operators.get(position as usize)
    }

    /// Whether a request of this magnitude in this domain must wait for an operator.
    pub fn needs_approval(&self, domain_id: u64, magnitude: u64) -> bool {
        self.domain(domain_id).is_some_and(|(_, domain)| domain.needs_approval(magnitude))
    }
}

/// Whether a ruling is good at `now_us`, as far as its expiry goes.
pub fn require_current(ruling: &Ruling, now_us: u64) -> Result<(), Rejection> {
    let left_us = ruling.terms.expires_us.checked_sub(now_us);
    left_us.filter(|&left| u128::from(left) <= RULING_TIME_MAX.as_micros()).map(drop).ok_or(Rejection::Expired)
}

impl Docket {
    /// The docket of the start whose `Hello` has this nonce.
    pub fn new(start: [u8; 32]) -> Self {
        Self { start: Some(start), ..Self::default() }
    }

    /// Takes a ruling that one of the law's operators made for this start, and says what it orders.
    pub fn take(&mut self, law: &Law, ruling: &Ruling) -> Result<Act, Rejection> {
        let act = self.authenticate(law, ruling)?;
        self.ruled.insert(ruling.terms.nonce).then_some(act).ok_or(Rejection::Used)
    }

    /// Uses up an approval of this agent's request.
    pub fn redeem(
        &mut self,
        law: &Law,
        ruling: &Ruling,
        (agent, request): (u32, &Digest),
        now_us: u64,
    ) -> Result<(), Rejection> {
        let terms = &ruling.terms;
        if (self.authenticate(law, ruling)?, terms.agent, &terms.request) != (Act::Approve, agent, request) {
            return Err(Rejection::NotWaiting);
        }
        self.redeemed.insert(terms.nonce).then_some(()).ok_or(Rejection::Used)?;
        require_current(ruling, now_us)
    }

    fn authenticate(&self, law: &Law, Ruling { terms, signature }: &Ruling) -> Result<Act, Rejection> {
        let key = law.operator(terms.operator).and_then(|operator| VerifyingKey::from_bytes(&operator.key).ok());
        key.and_then(|key| key.verify_strict(&terms.message(), &Signature::from_bytes(signature)).ok())
            .ok_or(Rejection::Signature)?;
        let is_here = terms.law == *law.digest() && self.start.is_none_or(|start| start == terms.start);
        let term = |act| match (terms.agent, act) {
            (NO_AGENT, Act::Pause | Act::Resume | Act::CheckIn) => Some(0),
            (agent, _) => law.account(agent).map(|account| account.term),
        };
        terms.act().filter(|&act| is_here && term(act) == Some(terms.term)).ok_or(Rejection::Elsewhere)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{self, sign, terms};
    use pawl_abi::oversight::Terms;
    use zerocopy::IntoBytes;

    const SOURCE: &str = "agent.a.capacity = 1\nagent.b.capacity = 1";
    const START: [u8; 32] = [3; 32];
    const REQUEST: (u32, &Digest) = (0, &[5; 32]);

    fn approval(law: &Law) -> Terms {
        Terms { request: *REQUEST.1, expires_us: 100, ..terms(law, START, Act::Approve, 0) }
    }

    #[test]
    fn an_approval_is_good_once_and_until_it_expires() {
        let law = testing::law(SOURCE);
        let (ruling, mut docket) = (sign(approval(&law)), Docket::new(START));
        assert_eq!([(); 2].map(|()| docket.take(&law, &ruling)), [Ok(Act::Approve), Err(Rejection::Used)]);
        assert_eq!([(); 2].map(|()| docket.redeem(&law, &ruling, REQUEST, 100)), [Ok(()), Err(Rejection::Used)]);
        assert_eq!(Docket::new(START).redeem(&law, &ruling, REQUEST, 101), Err(Rejection::Expired));
        let far = sign(Terms { expires_us: RULING_TIME_MAX.as_micros() as u64 + 1, ..approval(&law) });
        assert_eq!([0, 1].map(|now_us| require_current(&far, now_us)), [Err(Rejection::Expired), Ok(())]);
    }

    #[test]
    fn the_signature_covers_every_byte() {
        let law = testing::law(SOURCE);
        for at in 0..size_of::<Ruling>() {
            let mut bytes = sign(approval(&law)).as_bytes().to_vec();
            bytes[at] ^= 1;
            let forged = zerocopy::FromBytes::read_from_bytes(&bytes).unwrap();
            assert_eq!(Docket::new(START).take(&law, &forged), Err(Rejection::Signature), "byte {at}");
        }
    }

    #[test]
    fn a_true_signature_is_no_good_elsewhere() {
        let law = testing::law(SOURCE);
        let good = approval(&law);
        for (other, rejection) in [
            (Terms { law: [0; 32], ..good }, Rejection::Elsewhere),
            (Terms { start: [0; 32], ..good }, Rejection::Elsewhere),
            (Terms { term: 2, ..good }, Rejection::Elsewhere),
            (Terms { act: 99, ..good }, Rejection::Elsewhere),
            (Terms { agent: NO_AGENT, term: 0, ..good }, Rejection::Elsewhere),
            (Terms { agent: 1, ..good }, Rejection::NotWaiting),
            (Terms { request: [6; 32], ..good }, Rejection::NotWaiting),
            (Terms { act: Act::Deny.code(), ..good }, Rejection::NotWaiting),
        ] {
            assert_eq!(Docket::new(START).redeem(&law, &sign(other), REQUEST, 0), Err(rejection), "{other:?}");
        }
    }
}
