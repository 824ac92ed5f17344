//! Indexing a frame log from a known place on, and judging it as `pawl verify` does.

use super::fault::Fault;
use super::row::fitting;
use super::scribe::Scribe;
use super::store::Store;
use super::writer::Writer;
use crate::Error;
use crate::reader::{Ending, JournalReader, Located};
use crate::verify::Judge;
use pawl_abi::Digest;
use pawl_law::Law;
use rusqlite::params;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Changes in one transaction. It bounds memory, and how much a killed run loses.
const TRANSACTION_CHANGES_MAX: usize = 32_768;

/// What the column `logs.memory` holds, so that another process can go on.
#[derive(Serialize, Deserialize)]
struct Memory {
    /// The judge, or what it found.
    judge: Result<Vec<u8>, String>,
    spent: BTreeMap<u32, u64>,
    records: u64,
    signed_records: u64,
    last_id: i64,
}

pub(super) struct Follower {
    pub reader: JournalReader,
    pass: Pass,
}

struct Pass {
    log: i64,
    /// Once it has found something, the rest is indexed unjudged: an auditor will want to see it.
    judge: Result<Judge, String>,
    scribe: Scribe,
    records: u64,
    signed_records: u64,
    last_id: i64,
    /// The last hash of each segment that was read since the last transaction.
    ends: BTreeMap<u64, Digest>,
}

/// Where a read stopped.
pub(super) struct Stop {
    /// What the judge has found, in this read or an earlier one.
    pub breach: Option<String>,
    pub ending: Result<Ending, Error>,
}

impl Follower {
    pub fn begin(log: i64, reader: JournalReader) -> Self {
        let (judge, scribe, ends) = (Ok(Judge::default()), Scribe::default(), BTreeMap::new());
        Self { reader, pass: Pass { log, judge, scribe, records: 0, signed_records: 0, last_id: 0, ends } }
    }

    /// `reader` stands where the index stopped, in a segment under `law`.
    pub fn resume(store: &Store, log: i64, reader: JournalReader, law: Law) -> Result<Self, Fault> {
        let saved: Vec<u8> =
            store.connection.query_row("SELECT memory FROM logs WHERE id = ?", [log], |row| row.get(0))?;
        let restore = || {
            let (digest, memory) = saved.split_first_chunk()?;
            let Memory { judge, spent, records, signed_records, last_id } =
                postcard::from_bytes(memory).ok().filter(|_| pawl_abi::digest(memory) == *digest)?;
            let judge = judge.map_or_else(|breach| Some(Err(breach)), |judge| Judge::restore(&judge).map(Ok))?;
            let (scribe, ends) = (Scribe::resume(law, spent), BTreeMap::new());
            Some(Pass { log, judge, scribe, records, signed_records, last_id, ends })
        };
        let pass = restore().ok_or_else(|| Fault::Damaged("its note of where it stopped cannot be read".into()))?;
        Ok(Self { reader, pass })
    }

    /// Indexes all that can be read. `entering` hears the number of each new segment.
    pub fn read(&mut self, store: &Store, mut entering: impl FnMut(u64)) -> Result<Stop, Fault> {
        let pass = &mut self.pass;
        let read = self.reader.read(|located| {
            if located.opens_segment {
                entering(located.segment.number);
            }
            pass.take(located)?;
            if pass.scribe.pending() >= TRANSACTION_CHANGES_MAX { pass.commit(store) } else { Ok(()) }
        });
        let ending = match read {
            Ok(ending) => Ok(ending),
            Err(Fault::Other(error)) => Err(error),
            Err(fault) => return Err(fault),
        };
        pass.commit(store)?;
        Ok(Stop { breach: pass.judge.as_ref().err().cloned(), ending })
    }
}

impl Pass {
    fn take(&mut self, located: &Located<'_>) -> Result<(), Error> {
        self.scribe.take(located)?;
        self.records = located.batch.after().records;
        self.ends.insert(located.segment.number, located.batch.hash);
        if let Ok(judge) = &mut self.judge {
            match judge.take(located) {
                Ok(()) if judge.unsigned_records == 0 => self.signed_records = self.records,
                Ok(()) => {}
                Err(breach) => self.judge = Err(breach.to_string()),
            }
        }
        Ok(())
    }

    fn commit(&mut self, store: &Store) -> Result<(), Fault> {
        if self.ends.is_empty() {
            return Ok(());
        }
        store.write(|connection| {
            let (log, records, signed_records) = (self.log, self.records, self.signed_records);
            let breach = self.judge.as_ref().err();
            let verified_to = if breach.is_none() { signed_records } else { 0 };
            let mut writer = Writer::new(connection, Some(log), verified_to, self.last_id);
            self.scribe.drain().into_iter().try_for_each(|change| writer.apply(change))?;
            self.last_id = writer.finish()?;
            for (number, hash) in std::mem::take(&mut self.ends) {
                connection
                    .execute("INSERT OR REPLACE INTO segments VALUES (?, ?, ?, NULL)", params![log, number, hash])?;
            }
            let judge = self.judge.as_ref().map(|judge| judge.save().unwrap_or_default()).map_err(String::clone);
            let memory =
                Memory { judge, spent: self.scribe.spent.clone(), records, signed_records, last_id: self.last_id };
            let memory = postcard::to_stdvec(&memory).map_err(Error::new)?;
            let [records, signed_records] = [records, signed_records].map(|count| fitting(count).unwrap_or(0));
            connection.execute(
                "UPDATE logs SET records = ?, signed_records = ?, memory = ? WHERE id = ?",
                params![records, signed_records, [&pawl_abi::digest(&memory), memory.as_slice()].concat(), log],
            )?;
            Ok(set_fault(connection, log, breach.map(String::as_str))?)
        })
    }
}

/// Says whether a log verifies, and brings `verified` into line with that and with its last good signature.
pub(super) fn set_fault(connection: &rusqlite::Connection, log: i64, fault: Option<&str>) -> rusqlite::Result<()> {
    let was_sound: bool =
        connection.query_row("SELECT fault IS NULL FROM logs WHERE id = ?", [log], |row| row.get(0))?;
    connection.execute("UPDATE logs SET fault = ? WHERE id = ?", params![fault, log])?;
    let sql = match fault {
        None => {
            "UPDATE tool_call_ledger SET verified = 1 WHERE verified = 0 AND kind <> 'refusal' AND log = ?1
             AND record <= (SELECT signed_records FROM logs WHERE id = ?1)"
        }
        Some(_) if was_sound => "UPDATE tool_call_ledger SET verified = 0 WHERE log = ? AND verified = 1",
        Some(_) => return Ok(()),
    };
    connection.execute(sql, [log]).map(drop)
}
