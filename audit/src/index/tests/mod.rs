//! The index of forged logs. `integration-tests/index/` has those of real ones.

mod following;
mod judging;
mod queries;
mod ring;

use super::*;
use crate::testing::*;
use pawl_abi::Act;
use pawl_abi::item::{encode, put};
use pawl_abi::oversight::{Approval, Ask, Question, Ruling, Terms};
use pawl_law::testing::{sign, terms};

/// A payment of more than 2 needs an approval.
fn overseen() -> Forge {
    let source =
        "[agent.a]\ncapacity = 1000\ndomains = ['pay']\n[domain.pay]\nkind = 'frame'\nid = '0x1'\napproval_above = 2";
    Forge::new(source)
}

/// Catches up, and gives the notes.
fn update(index: &mut Index) -> Vec<String> {
    let mut notes = Vec::new();
    let mut watcher = |progress: Progress<'_>| {
        if let Progress::Note(note) = progress {
            notes.push(note.to_owned());
        }
    };
    index.catch_up(&mut watcher).unwrap();
    notes
}

/// As a new process would have it, which finds no reason to index anything anew.
#[track_caller]
fn caught_up(forge: &Forge) -> Index {
    let mut index = Index::open(&forge.home, None).unwrap();
    assert_eq!(update(&mut index), [""; 0]);
    index
}

fn rows(index: &Index) -> Vec<Row> {
    Row::select(&index.read().unwrap(), "true ORDER BY entry.id", []).unwrap()
}

fn verified(index: &Index) -> Vec<bool> {
    rows(index).iter().map(|row| row.verified).collect()
}

fn warned(index: &Index) -> String {
    warnings(&index.read().unwrap()).unwrap().join("\n")
}

fn count(index: &Index, from: &str) -> u64 {
    index.read().unwrap().query_row(&format!("SELECT count(*) FROM {from}"), [], |row| row.get(0)).unwrap()
}

/// Ingests rows with these ledger ids, all of one action.
fn ingest(index: &mut Index, ids: std::ops::Range<u32>, action: &str) {
    let line = |id: u32| {
        let row = serde_json::json!({
            "ledger_id": id, "turn_id": "other", "action_id": action, "capability_id": "c",
            "authorization_decision_id": "d", "surface": "s",
        });
        format!("{row}\n")
    };
    let lines = String::from_iter(ids.map(line));
    index.ingest::<Box<dyn std::error::Error>>(lines.as_bytes(), &mut |_| {}, |_, why| panic!("{why}")).unwrap();
}

/// Asks about a payment of 3.
fn ask(forge: &mut Forge, id: u8, expires_us: u64) -> &mut Forge {
    let (ask, mut record) = (Ask { id: [id; 16], claim: claim(PAY, 3), expires_us, turn_bytes: 1 }, Vec::new());
    put(&mut record, &Question { ask }, &[b"t", b"frame"]);
    forge.batch(&record)
}

fn ruling(forge: &Forge, act: Act, id: u8) -> Ruling {
    sign(Terms { nonce: [id; 16], expires_us: 1000, ..terms(forge.law(), [0; 32], act, 0) })
}

/// Pays 3, with the approval of that question.
fn redeem(forge: &mut Forge, id: u8) -> &mut Forge {
    let (frame, ruling) = (forge.next_frame(PAY, 3), ruling(forge, Act::Approve, id));
    forge.batch(&[encode(&Approval { engagement: frame.engagement, ruling }), encode(&frame)].concat())
}
