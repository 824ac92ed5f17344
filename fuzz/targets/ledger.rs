//! A ledger, as the shield starts from it and as the auditor holds it against an honest frame log.

use crate::journals::{self, HOME};
use crate::laws::{FIRST, SECOND};
use crate::sample;
use pawl_abi::End;
use pawl_abi::disk::LedgerEntry;
use pawl_abi::item::{encode, items};
use pawl_abi::stamp::Key;
use pawl_abi::wire::{Balance, Begin, COMPOSER_TO_SHIELD, Close, GATE_TO_SHIELD, Hello, VERSION};
use pawl_audit::verify::{Evidence, verify};
use pawl_law::Law;
use pawl_shield::Machine;
use pawl_stage::journal::Store;
use pawl_stage::{Inbox, Setting};
use std::sync::{LazyLock, Once};
use zerocopy::FromZeros;

static SETTING: LazyLock<Setting> =
    LazyLock::new(|| Setting { law: Law::decode(SECOND.file().to_vec()).unwrap(), key: Key::new([1; 32]) });

/// What a plain sum of a ledger's records gives.
#[derive(Default)]
struct Sums {
    engagement: u64,
    /// The term and the units spent in it, by agent.
    accounts: Vec<(u32, u128)>,
}

pub fn seeds() -> Vec<Vec<u8>> {
    let [first, second] = sample::ledgers();
    let seeds = [journals::input(1, &[&first]), journals::input(1, &[&first, &second]), journals::input(2, &[&second])];
    for seed in &seeds {
        journals::write(&Store::ledger(&HOME, &FIRST), seed);
        assert!(start_and_stop(sum(&journals::recover(&Store::ledger(&HOME, &FIRST)).unwrap().0).engagement).is_some());
    }
    seeds.into_iter().flat_map(|seed| [seed.clone(), journals::torn(seed)]).collect()
}

pub fn check(input: &[u8]) {
    let store = Store::ledger(&HOME, &FIRST);
    journals::write(&store, input);
    let agrees = agrees_with_the_sample_log();
    let Some((records, is_torn)) = journals::recover(&store) else {
        return assert!(!agrees && start_and_stop(0).is_none());
    };
    let sums = sum(&records);
    if agrees {
        assert!(!is_torn && sums.engagement == 5 && sums.accounts[0] == (1, 506));
    }
    let Some(units_left) = start_and_stop(sums.engagement) else { return };
    for ((terms, &left), &(term, spent)) in SECOND.accounts.iter().zip(&units_left).zip(&sums.accounts) {
        let spent = if term < terms.term { 0 } else { spent };
        assert!(u128::from(left) <= u128::from(terms.capacity).saturating_sub(spent), "a start gave units back");
    }
    assert!(!journals::recover(&store).expect("the shield wrote a ledger that it cannot read").1);
    assert_eq!(start_and_stop(sums.engagement), Some(units_left), "a restart changed the accounts");
}

fn agrees_with_the_sample_log() -> bool {
    static WRITE_LOG: Once = Once::new();
    WRITE_LOG.call_once(|| {
        // It ends before the checkpoint, which would be most of each run's work.
        let [_, second] = sample::frame_log();
        journals::write(&Store::frame_log(&HOME, &FIRST), &journals::input(2, &[&second[..5]]));
    });
    verify(Evidence { frames: &HOME.frames(), ledger: Some(&HOME.ledger()), checkpoint: None }, |_, _| ()).is_ok()
}

fn sum(records: &[u8]) -> Sums {
    let mut sums = Sums::default();
    for entry in items(records).filter_map(LedgerEntry::decode) {
        match entry {
            LedgerEntry::Opening(opening) => sums = Sums { engagement: opening.engagement, accounts: Vec::new() },
            LedgerEntry::Account(account) => sums.accounts.push((account.term, account.units.into())),
            LedgerEntry::Debit(debit) => {
                sums.engagement = debit.engagement;
                if let Some((_, spent)) = sums.accounts.get_mut(debit.claim.agent as usize) {
                    *spent += u128::from(debit.claim.magnitude);
                }
            }
            _ => {}
        }
    }
    sums
}

/// Runs the shield beside a frame log that ends at `engagement`. Gives what each agent has left, unless it is refused.
fn start_and_stop(engagement: u64) -> Option<Vec<u64>> {
    let mut shield = Machine::recover(&SETTING, Store::ledger(&HOME, &FIRST)).ok()?;
    let hello =
        Hello { version: VERSION, law: *SECOND.digest(), log: End::new(engagement, false), ..Hello::new_zeroed() };
    let [first, second] = [0, 1].map(|agent| encode(&Balance { agent, flow: 0, units_left: 0 }));
    let from_gate = [first, second, encode(&hello), encode(&Begin {}), encode(&Close {})].concat();
    let (mut gate, mut to_composer) = (Inbox::new(GATE_TO_SHIELD), Vec::new());
    gate.space()[..from_gate.len()].copy_from_slice(&from_gate);
    gate.filled(Ok(from_gate.len())).unwrap();
    shield.take(0, &mut gate, &mut Inbox::new(COMPOSER_TO_SHIELD), &mut to_composer).ok()?;
    Some(items(&to_composer).filter_map(|item| item.get()).map(|Balance { units_left, .. }| units_left).collect())
}
