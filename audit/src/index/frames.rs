//! Bringing the index up to date with one frame log, which may have grown, lost its oldest segments or been replaced.

use super::fault::Fault;
use super::follower::{Follower, Stop, set_fault};
use super::logs::{Log, UNREAD, of_host};
use super::sources::{LOCAL, Source};
use super::store::Store;
use super::survey::{Known, Survey, known};
use super::writer::forget;
use super::{Progress, Watcher};
use crate::Error;
use crate::laws::law_of;
use crate::reader::{Ending, JournalReader};
use pawl_stage::journal::FRAME_LOG;
use rusqlite::{Connection, OptionalExtension, params};

/// A follower that is kept between calls, so that a growing segment is not read from its start each time.
pub(super) struct Warm {
    follower: Follower,
    log: i64,
    /// Of the segment in hand.
    inode: u64,
}

/// A log that cannot be read is no failure: its rows stay, with a warning.
pub(super) fn catch_up(
    store: &Store,
    source: &Source,
    warm: Option<Warm>,
    watcher: Watcher<'_>,
) -> Result<Option<Warm>, Fault> {
    match follow(store, source, warm, watcher) {
        Err(Fault::Other(error)) => {
            let log = of_host(store, &source.host)?;
            let (fault, warning) = unread(log.fault.clone(), &error);
            report(store, &log, fault, warning).map(|()| None)
        }
        other => other,
    }
}

/// The fault and the warning of a log that `error` kept from being read to its end.
fn unread(fault: Option<String>, error: &Error) -> (Option<String>, Option<String>) {
    match (fault, &error.place) {
        (None, Some(_)) => (Some(error.to_string()), None),
        (fault, _) => (fault, Some(format!("{UNREAD}: {error}"))),
    }
}

fn follow(store: &Store, source: &Source, warm: Option<Warm>, watcher: Watcher<'_>) -> Result<Option<Warm>, Fault> {
    let mut log = of_host(store, &source.host)?;
    let mut survey = Survey::new(&source.frames, known(&store.connection, log.id)?)?;
    if survey.is_unchanged() && log.warning == archived(&survey) {
        return Ok(warm);
    }
    let warm = warm.filter(|warm| warm.log == log.id && is_usable(warm, &survey));
    let is_warm = warm.is_some();
    let mut follower = match resume(store, &log, &survey, warm)? {
        Some(follower) => follower,
        None => {
            if !survey.known.is_empty() {
                let note = format!("{}: its segments are not those that were indexed, so it is indexed anew", log.host);
                watcher(Progress::Note(&note));
                store.write(|connection| Ok(begin_anew(connection, &log, &survey)?))?;
                log = of_host(store, &source.host)?;
            }
            begin(store, &log, source)?
        }
    };

    let (resumed, total) = (survey.known.keys().next_back().copied(), survey.found.len() as u64);
    let first = survey.found.keys().next().copied().unwrap_or(1);
    let Stop { breach, ending } = follower.read(store, |number| {
        watcher(Progress::Reading { host: &source.host, done: number.saturating_sub(first).min(total), total });
    })?;
    survey.known = known(&store.connection, log.id)?;
    let is_whole = ending == Ok(Ending::Whole);
    let (fault, warning) = match ending {
        Ok(Ending::Whole) => (breach, archived(&survey)),
        Ok(Ending::Unfinished(error)) if source.host == LOCAL => {
            (breach.or(Some(error.to_string())), archived(&survey))
        }
        // A copy of a running host may end in the middle of a batch.
        Ok(Ending::Unfinished(error)) => (breach, Some(error.to_string())),
        Err(error) => unread(breach, &error),
    };
    let read = of_host(store, &source.host)?;
    report(store, &read, fault, warning)?;
    if read.lost_record.is_some_and(|lost| log.records < lost && lost <= read.records) {
        seek_lost(store, log.id, &survey)?;
    }

    // A stamp says that all of the segment has been checked since the file last changed.
    let last = survey.known.keys().next_back().copied();
    let is_checked = |number| (is_whole || Some(number) != last) && !(is_warm && Some(number) == resumed);
    stamp(store, log.id, &survey, is_checked)?;
    let inode = survey.last_known().filter(|_| is_whole).map(|(found, _)| found.inode);
    Ok(inode.map(|inode| Warm { follower, log: log.id, inode }))
}

/// Takes out a log's rows, and notes the furthest that it has ever been read.
fn begin_anew(connection: &Connection, log: &Log, survey: &Survey) -> rusqlite::Result<()> {
    let (record, (segment, hash)) = match (log.lost_record, survey.known.last_key_value()) {
        (Some(lost), _) if lost >= log.records => (lost, lost_batch(connection, log.id)?),
        (_, Some((&number, known))) => (log.records, (number, known.hash)),
        (_, None) => return forget(connection, log.id),
    };
    forget(connection, log.id)?;
    let note = "INSERT INTO logs (host, lost_record, lost_segment, lost_hash) VALUES (?, ?, ?, ?)";
    connection.execute(note, params![log.host, record, segment, hash]).map(drop)
}

fn lost_batch(connection: &Connection, log: i64) -> rusqlite::Result<(u64, pawl_abi::Digest)> {
    connection.query_row("SELECT lost_segment, lost_hash FROM logs WHERE id = ?", [log], |row| row.try_into())
}

/// Drops that note if the log has the very batch again, or starts after its segment, which has a warning of its own.
/// To have grown as long by another way is not enough.
fn seek_lost(store: &Store, log: i64, survey: &Survey) -> Result<(), Fault> {
    let (segment, hash) = lost_batch(&store.connection, log)?;
    let is_accounted_for = match survey.found.get(&segment) {
        Some(found) => survey.reader_after(found, &Known { hash, stamp: None })?.is_some(),
        None => survey.found.keys().next().is_some_and(|&first| first > segment),
    };
    if !is_accounted_for {
        return Ok(());
    }
    let clear = "UPDATE logs SET lost_record = NULL, lost_segment = NULL, lost_hash = NULL WHERE id = ?";
    store.write(|connection| Ok(connection.execute(clear, [log]).map(drop)?))
}

/// Only while the segment grows. When it comes to rest, or stirs again, it is read from its start.
fn is_usable(Warm { follower: Follower { reader, .. }, inode, .. }: &Warm, survey: &Survey) -> bool {
    survey.last_known().is_some_and(|(found, known)| {
        found.stamp.is_none()
            && known.stamp.is_none()
            && found.inode == *inode
            && known.hash == reader.head().hash
            && reader.is_in_place()
    })
}

fn resume(store: &Store, log: &Log, survey: &Survey, warm: Option<Warm>) -> Result<Option<Follower>, Fault> {
    let Some((found, known)) = survey.last_known() else { return Ok(None) };
    if !survey.confirms_ended()? {
        return Ok(None);
    }
    if let Some(warm) = warm {
        return Ok(Some(warm.follower));
    }
    let Some(reader) = survey.reader_after(found, known)? else { return Ok(None) };
    Follower::resume(store, log.id, reader, law_of(&found.segment)?).map(Some)
}

fn begin(store: &Store, log: &Log, source: &Source) -> Result<Follower, Fault> {
    let reader = JournalReader::whole(&source.frames, &FRAME_LOG)?;
    let key = params![hex::encode(reader.deployment()), log.id];
    let twin = "SELECT host FROM logs WHERE deployment = ? AND id <> ?";
    if let Some(host) = store.connection.query_row(twin, key, |row| row.get::<_, String>(0)).optional()? {
        return Err(Error::new(format!("it is the same deployment as {host}; `pawl index remove` one of them")).into());
    }
    store.write(|connection| Ok(connection.execute("UPDATE logs SET deployment = ? WHERE id = ?", key)?))?;
    Ok(Follower::begin(log.id, reader))
}

fn archived(survey: &Survey) -> Option<String> {
    let first = survey.known.keys().next().filter(|&&first| first > 1)?;
    Some(format!("the segments before {first} are archived or missing, so the index lacks their records"))
}

fn report(store: &Store, log: &Log, fault: Option<String>, warning: Option<String>) -> Result<(), Fault> {
    if (&log.fault, &log.warning) == (&fault, &warning) {
        return Ok(());
    }
    store.write(|connection| {
        connection.execute("UPDATE logs SET warning = ? WHERE id = ?", params![warning, log.id])?;
        Ok(set_fault(connection, log.id, fault.as_deref())?)
    })
}

fn stamp(store: &Store, log: i64, survey: &Survey, is_checked: impl Fn(u64) -> bool) -> Result<(), Fault> {
    let mut changes = Vec::new();
    for (&number, found) in &survey.found {
        let stamp = found.stamp.as_ref().filter(|_| is_checked(number));
        if survey.known.get(&number).is_some_and(|known| known.stamp.as_ref() != stamp) {
            changes.push((stamp, log, number));
        }
    }
    if changes.is_empty() {
        return Ok(());
    }
    store.write(|connection| {
        let mut update = connection.prepare_cached("UPDATE segments SET stamp = ? WHERE log = ? AND number = ?")?;
        Ok(changes.into_iter().try_for_each(|change| update.execute(change).map(drop))?)
    })
}
