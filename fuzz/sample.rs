//! One honest history, as the batches of a frame log and of a ledger.

use crate::laws::{FIRST, SECOND};
use pawl_abi::disk::*;
use pawl_abi::item::{encode, items, put};
use pawl_abi::wire::Claim;
use pawl_abi::{Frame, Status};
use pawl_law::History;
use zerocopy::FromZeros;

fn debit(engagement: u64, agent: u32, domain: &str, magnitude: u64) -> Debit {
    let domain_id = FIRST.domain_named(domain).unwrap().1.id;
    Debit { engagement, claim: Claim { domain_id, magnitude, digest: [0; 32], agent, denial: 0 } }
}

/// Three frames and a forfeit under the first law, and a frame under the second.
fn debits() -> [Debit; 5] {
    [
        debit(1, 0, "pay", 500),
        debit(2, 0, "docs", 1),
        debit(3, 1, "pay", 500),
        debit(4, 1, "bank", 99),
        debit(5, 0, "files", 5),
    ]
}

fn frame(Debit { engagement, claim }: Debit) -> Vec<u8> {
    let frame = Frame { domain_id: claim.domain_id, magnitude: claim.magnitude, actuation_token: 0 }.encode();
    let logged = LoggedFrame {
        engagement,
        frame,
        digest: claim.digest,
        agent: claim.agent,
        term: 1,
        summary_bytes: 1,
        turn_bytes: 1,
    };
    let mut records = Vec::new();
    put(&mut records, &logged, &[b"stp"]);
    put(&mut records, &Retry { engagement, ..Retry::new_zeroed() }, &[]);
    records
}

fn outcome(engagement: u64) -> Vec<u8> {
    encode(&LoggedOutcome { engagement, digest: [0; 32], status: Status::Done.code(), result_bytes: 2 })
}

/// Its two segments. The checkpoints are yet to be signed.
pub fn frame_log() -> [Vec<Vec<u8>>; 2] {
    let [started, clean, checkpoint] =
        [encode(&Started::new_zeroed()), encode(&Clean {}), encode(&Checkpoint::new_zeroed())];
    let [first, second, third, forfeit, last] = debits();
    let mut history = History::default();
    let before = vec![
        [history.opening(&FIRST), clean.clone()].concat(),
        started.clone(),
        [frame(first), outcome(1), frame(second), frame(third)].concat(),
        [outcome(3), encode(&Mismatch::new_zeroed())].concat(),
        [encode(&SetAside::new_zeroed()), encode(&forfeit)].concat(),
        checkpoint.clone(),
    ];
    items(&before.concat()).for_each(|item| history.replay(&LogEntry::decode(item).unwrap()).unwrap());
    let after = vec![history.opening(&SECOND), started, frame(last), outcome(5), clean, checkpoint];
    [before, after]
}

/// The ledger's one segment under the first law, and under the second.
pub fn ledgers() -> [Vec<Vec<u8>>; 2] {
    let [started, clean] = [encode(&Started::new_zeroed()), encode(&Clean {})];
    let account = |agent: u64, term, units, actions| {
        let terms = &FIRST.accounts[agent as usize];
        let (units_limit, actions_limit) = (terms.capacity, terms.actions.unwrap_or(u64::MAX));
        encode(&LedgerAccount { agent, term, reopened: term, units_limit, actions_limit, units, actions })
    };
    let used = |Debit { claim, .. }| {
        encode(&DomainUse { domain_id: claim.domain_id, units: claim.magnitude, agent: claim.agent, first_law: 1 })
    };
    let debits = debits();
    let first =
        [encode(&Opening { engagement: 0, law_serial: 1 }), account(0, 1, 0, 0), account(1, 1, 0, 0), clean.clone()];
    let second = [
        encode(&Opening { engagement: 4, law_serial: 2 }),
        account(0, 1, 501, 2),
        used(debits[0]),
        used(debits[1]),
        account(1, 2, 0, 0),
        encode(&RecentDebit { debit: debits[3] }),
    ];
    [
        vec![first.concat(), started.clone(), debits[..4].iter().flat_map(encode).collect()],
        vec![second.concat(), started, encode(&debits[4]), clean],
    ]
}
