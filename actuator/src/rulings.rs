//! The actuator's own view of questions and rulings, so that a subverted gate can forge, move or reuse none. No I/O.

use foldhash::{HashMap, HashSet};
use pawl_abi::item::put;
use pawl_abi::oversight::{Approval, Ask, Lapse, Nonce, Ruling};
use pawl_abi::wire::Parcel;
use pawl_abi::{Act, Cause, Rejection};
use pawl_law::{Docket, Law, Restraints};

/// Why a frame that is otherwise good stops the pipeline, though no stage need be at fault.
pub(crate) const EXPIRED: &str = "the approval expired on its way";

pub(crate) struct Rulings<'a> {
    law: &'a Law,
    start: [u8; 32],
    docket: Docket,
    open: HashMap<Nonce, Ask>,
    /// Approvals that no frame has used.
    granted: HashMap<Nonce, Ruling>,
    revoked: HashSet<u32>,
}

impl<'a> Rulings<'a> {
    pub fn new(law: &'a Law, start: [u8; 32], restraints: &Restraints) -> Self {
        let revoked = restraints.all().filter(|own| own.is_revoked != 0).map(|own| own.agent).collect();
        Self { law, start, docket: Docket::new(start), open: HashMap::default(), granted: HashMap::default(), revoked }
    }

    /// Opens a question whose request has been checked against its claim.
    pub fn open(&mut self, ask: Ask, turn: &[u8]) -> Result<(), &'static str> {
        let is_true = ask == Ask::new(self.law.digest(), &self.start, ask.claim, ask.expires_us, turn)
            && self.law.needs_approval(ask.claim.domain_id, ask.claim.magnitude);
        (is_true && self.open.insert(ask.id, ask).is_none()).then_some(()).ok_or("a question that is false or needless")
    }

    /// Ends a question with no answer, and appends the record.
    pub fn lapse(&mut self, lapse: Lapse, records: &mut Vec<u8>) -> Result<(), &'static str> {
        let asked = self.open.remove(&lapse.id).filter(|ask| ask.claim.agent == lapse.agent);
        asked.and(Cause::from_code(lapse.cause)).map(|_| put(records, &lapse, &[])).ok_or("a lapse of no question")
    }

    /// Takes a ruling, and appends its record.
    pub fn take(&mut self, ruling: Ruling, records: &mut Vec<u8>) -> Result<(), Rejection> {
        let (terms, act) = (&ruling.terms, self.docket.take(self.law, &ruling)?);
        if act.is_answer() {
            self.open.remove(&terms.nonce).filter(|ask| terms.answers(ask)).ok_or(Rejection::NotWaiting)?;
        }
        self.granted.extend((act == Act::Approve).then_some((terms.nonce, ruling)));
        self.revoked.extend((act == Act::Revoke).then_some(terms.agent));
        put(records, &ruling, &[]);
        Ok(())
    }

    /// Checks that the operators allow a frame. If it needs an approval, uses that up and appends its record.
    pub fn permit(
        &mut self,
        Parcel { engagement, claim, question, .. }: &Parcel,
        needs_approval: bool,
        now_us: u64,
        records: &mut Vec<u8>,
    ) -> Result<(), &'static str> {
        if self.revoked.contains(&claim.agent) {
            return Err("an operator has revoked the account");
        }
        if !needs_approval {
            return Ok(());
        }
        let ruling =
            self.granted.remove(question).ok_or("the request needs an approval, and has none that is unused")?;
        match self.docket.redeem(self.law, &ruling, (claim.agent, &claim.digest), now_us) {
            Ok(()) => put(records, &Approval { engagement: *engagement, ruling }, &[]),
            Err(Rejection::Expired) => return Err(EXPIRED),
            Err(_) => return Err("the approval is for another request"),
        }
        Ok(())
    }
}
