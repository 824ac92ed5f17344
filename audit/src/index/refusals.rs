//! Mirroring a refusal log. The index keeps no more than the ring does, so a flood of refusals cannot fill a disk.

use super::fault::Fault;
use super::logs::Log;
use super::row::{Entry, Hash, Kind, Row, bounded, fitting, nonempty};
use super::store::Store;
use super::writer::Writer;
use crate::refusals::{Refusal, Refusals};
use crate::stamp::settled_stamp;
use crate::{Error, require_refusal_log};
use pawl_abi::disk::RefusalHeader;
use pawl_stage::Home;
use rusqlite::params;

const KEPT: usize = RefusalHeader::SLOTS as usize;

pub(super) fn catch_up(store: &Store, log: &Log, home: &Home) -> Result<(), Fault> {
    let stamp = home.refusal_log().metadata().ok().as_ref().and_then(settled_stamp);
    let known: Option<String> =
        store.connection.query_row("SELECT refusals_stamp FROM logs WHERE id = ?", [log.id], |row| row.get(0))?;
    if stamp.is_some() && stamp == known {
        return Ok(());
    }
    let newest = "kind = 'refusal' AND log = ? ORDER BY record DESC LIMIT 1";
    let last = Row::select(&store.connection, newest, [log.id])?.pop();
    let (stamp, warning, (entries, goes_on)) = match read(log, home, last.as_ref()) {
        Ok((entries, goes_on)) => {
            let lost = entries.last().or(last.as_ref().map(|last| &last.entry).filter(|_| goes_on));
            let lost = lost.and_then(|last| last.record).filter(|&last| last >= KEPT as i64);
            (stamp, lost.map(|_| format!("only the last {KEPT} refusals are on record")), (entries, goes_on))
        }
        Err(error) => (None, Some(format!("the index may lack refusals: {error}")), (Vec::new(), true)),
    };
    if entries.is_empty() && goes_on && (&stamp, &warning) == (&known, &log.refusals_warning) {
        return Ok(());
    }
    store.write(|connection| {
        let overwritten = match entries.last().and_then(|newest| newest.record) {
            _ if !goes_on => i64::MAX,
            newest => newest.map_or(-1, |newest| newest - KEPT as i64),
        };
        let forget = "DELETE FROM tool_call_ledger WHERE kind = 'refusal' AND log = ? AND record <= ?";
        connection.execute(forget, [log.id, overwritten])?;
        let mut writer = Writer::new(connection, Some(log.id), 0, last.filter(|_| goes_on).map_or(0, |last| last.id));
        for entry in entries {
            let time = entry.time_us;
            writer.insert(entry, time)?;
        }
        writer.finish()?;
        let note = "UPDATE logs SET refusals_stamp = ?, refusals_warning = ? WHERE id = ?";
        Ok(connection.execute(note, params![stamp, warning, log.id]).map(drop)?)
    })
}

/// The refusals after `last`, and true. If the ring no longer holds that one: all of them, and false.
fn read(log: &Log, home: &Home, last: Option<&Row>) -> Result<(Vec<Entry>, bool), Error> {
    require_refusal_log(home)?;
    let from = |sequence: i64| {
        let refusals = Refusals::at(home, sequence.cast_unsigned()).next(KEPT)?;
        Ok::<_, Error>(refusals.into_iter().map(|refusal| describe(log, refusal)))
    };
    let Some(Row { entry: last, .. }) = last else { return Ok((from(0)?.collect(), true)) };
    let mut entries = from(last.record.unwrap_or(0))?;
    let goes_on = entries.next().is_some_and(|first| first.ledger_id == last.ledger_id);
    Ok((if goes_on { entries.collect() } else { from(0)?.collect() }, goes_on))
}

fn describe(log: &Log, refusal: Refusal) -> Entry {
    let Refusal { sequence, time, agent, domain, domain_id, turn, explanation, law, .. } = refusal;
    // The time tells this ring from one that was begun anew.
    let name = format!("{} {} {}", log.deployment.as_deref().unwrap_or_default(), time.0, refusal.digest);
    let digest = hex::FromHex::from_hex(refusal.digest).ok().filter(|digest| *digest != [0; 32]);
    Entry {
        kind: Kind::Refusal,
        time_us: bounded(time.0),
        turn_id: turn,
        agent,
        domain,
        domain_id,
        magnitude: fitting(refusal.cost).filter(|&cost| cost > 0),
        outcome: Some(refusal.reason.into()),
        law_serial: Some(refusal.law_serial),
        record: fitting(sequence),
        digest: digest.map(Hash),
        summary: nonempty(&refusal.request),
        detail: Some(law.map_or_else(|| explanation.clone(), |citation| format!("{explanation} ({citation})"))),
        ..Entry::default()
    }
    .of_pawl(format_args!("r{sequence}-{}", hex::encode(pawl_abi::digest(name.as_bytes()).split_at(4).0)))
}
