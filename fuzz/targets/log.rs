//! A frame log, as a start recovers it and as the auditor verifies and narrates it.

use crate::journals::{self, HOME};
use crate::laws::{FIRST, SECOND, assert_gives_nothing_back, short_json};
use crate::sample;
use pawl_abi::Frame;
use pawl_abi::disk::{Clean, Gap, LogEntry, LoggedLaw};
use pawl_abi::item::{encode, items, put};
use pawl_audit::log::{Events, Filter};
use pawl_audit::verify::{Evidence, Report, verify};
use pawl_law::{History, Law};
use pawl_stage::journal::Store;
use std::collections::{HashMap, HashSet};
use zerocopy::FromZeros;

pub fn seeds() -> Vec<Vec<u8>> {
    let [first, second] = sample::frame_log();
    let mut repaired = second.clone();
    repaired[0].extend([encode(&Gap::new_zeroed()), encode(&Clean {})].concat());
    let mut spelt_out = second.clone();
    spelt_out[0].clear();
    for item in items(&second[0]) {
        match item.with_tail() {
            Some((LoggedLaw {}, _)) => put(&mut spelt_out[0], &LoggedLaw {}, &[&short_json(&SECOND)]),
            None => item.pass_on(&mut spelt_out[0]),
        }
    }
    let mut seeds = vec![
        journals::input(1, &[&first, &second]),
        journals::input(1, &[&first, &spelt_out]),
        journals::input(1, &[&first[..4]]),
        journals::input(1, &[&repaired]),
        journals::input(2, &[&second]),
    ];
    for seed in &seeds {
        journals::write(&Store::frame_log(&HOME, &FIRST), seed);
        verified().expect("an honest log is valid");
    }
    seeds.push(journals::torn(seeds[2].clone()));
    seeds
}

pub fn check(input: &[u8]) {
    let store = Store::frame_log(&HOME, &FIRST);
    journals::write(&store, input);
    let (narration, recovery) = (narrate(), journals::recover(&store));
    let history = recovery.as_ref().and_then(|(records, _)| replay(records));
    if let Ok(report) = verified() {
        narration.expect("a valid log can be shown");
        assert!(recovery.as_ref().is_some_and(|(_, is_torn)| !is_torn), "a valid log is whole");
        assert_eq!(history.as_ref().expect("a valid log can be replayed").is_clean, report.clean);
        check_spending(&store, &report);
    }
    if let Some((history, law)) = history.as_ref().and_then(|history| Some((history, history.law.as_ref()?))) {
        let opening = history.opening(law);
        assert_eq!(replay(&opening).expect("a snapshot can be replayed").opening(law), opening);
    }
    if let Some((records, is_torn)) = recovery {
        let (journal, set_aside) = store.clone().recover(|_| Ok(())).unwrap().resume().unwrap();
        drop(journal);
        assert_eq!(set_aside.is_some(), is_torn);
        assert_eq!(journals::recover(&store), Some((records, false)), "a start changed the records");
    }
}

fn verified() -> Result<Report, pawl_audit::Error> {
    verify(Evidence { frames: &HOME.frames(), ledger: None, checkpoint: None }, |_, _| ()).map(|passed| passed.report)
}

fn narrate() -> Result<(), pawl_audit::Error> {
    Events::new(&HOME.frames(), Filter::default())?.read(|event| {
        serde_json::to_string(&event).expect("an event is JSON");
        Ok(())
    })
}

fn replay(records: &[u8]) -> Option<History> {
    let mut history = History::default();
    items(records).try_for_each(|item| history.replay(&LogEntry::decode(item)?).ok())?;
    Some(history)
}

/// Sums a valid log with none of the auditor's code, and never takes a later snapshot's word for a lower figure.
fn check_spending(store: &Store, report: &Report) {
    let mut records = Vec::new();
    for segment in store.segments().unwrap() {
        let mut reader = store.read(&segment).unwrap();
        while let Some(batch) = reader.next_batch().unwrap() {
            batch.items().for_each(|item| item.pass_on(&mut records));
        }
    }
    let (mut law, mut spent) = (None::<Law>, HashMap::<(u64, u32), u64>::new());
    let (mut engagements, mut ended) = (HashSet::new(), HashSet::new());
    for entry in items(&records).map(|item| LogEntry::decode(item).unwrap()) {
        let (engagement, agent, magnitude) = match entry {
            LogEntry::Frame(logged, _) => (logged.engagement, logged.agent, Frame::decode(logged.frame).magnitude),
            LogEntry::Forfeit(debit) => (debit.engagement, debit.claim.agent, debit.claim.magnitude),
            LogEntry::Law(file) => {
                let next = Law::decode(file.to_vec()).unwrap();
                law.iter().for_each(|earlier| assert_gives_nothing_back(&next, earlier));
                law = Some(next);
                continue;
            }
            LogEntry::Account(account) => {
                assert_eq!(*spent.entry((account.agent, account.term)).or_insert(account.units), account.units);
                continue;
            }
            LogEntry::Outcome(outcome, _) => {
                assert!(ended.insert(outcome.engagement), "an action ended twice");
                continue;
            }
            _ => continue,
        };
        let account = law.as_ref().unwrap().account(agent).unwrap();
        let spent = spent.entry((agent.into(), account.term)).or_default();
        *spent += magnitude;
        assert!(magnitude > 0 && *spent <= account.capacity, "a valid log overspends");
        assert!(engagements.insert(engagement), "an engagement number is repeated");
    }
    assert_eq!(engagements.len() as u64, report.findings.frames + report.findings.forfeits);
}
