//! The file of ingested rows. No log holds them, so it only grows, and the index is a copy of it.

use super::fault::Fault;
use super::folder::{open_private, unwritable};
use super::foreign::{Foreign, LINE_BYTES_MAX, read_line};
use super::row::{Entry, Row};
use super::store::Store;
use super::writer::Writer;
use crate::stamp::Stamp;
use crate::text::write_json_line;
use crate::{Error, Time};
use pawl_stage::disk::{Disk, RealDisk};
use rusqlite::{Connection, params};
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

const FILE: &str = "ingested.jsonl";
/// A kept line has its invisible characters escaped, and a few more keys.
const KEPT_LINE_BYTES_MAX: usize = 8 * LINE_BYTES_MAX;

/// What became of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Added,
    Known,
    /// Its surface has used its ledger id for another row.
    Conflicting,
}

fn stamp_of(path: &Path) -> Result<Option<String>, Error> {
    match path.metadata() {
        Ok(file) => Ok(Some(Stamp::of(&file).to_string())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::unreadable(path, error)),
    }
}

fn insert(connection: &Connection, writer: &mut Writer<'_>, row: &Foreign) -> rusqlite::Result<Fate> {
    let twin = "kind = 'ingested' AND ledger_id = ? AND surface = ?";
    let twin: Option<Entry> = Row::select(connection, twin, [&row.ledger_id, &row.surface])?.pop().map(|row| row.entry);
    match twin {
        Some(twin) if row.repeats(&twin) => Ok(Fate::Known),
        Some(_) => Ok(Fate::Conflicting),
        None => writer.insert(row.entry(), Time(row.ingested_us)).map(|_| Fate::Added),
    }
}

/// Reads the file again, unless it is as it was when the index last matched it.
///
/// Rows that the file has lost are kept, since the index may be their last copy.
pub(super) fn catch_up(store: &Store, folder: &Path) -> Result<(), Fault> {
    let path = folder.join(FILE);
    let stamp = stamp_of(&path)?;
    if stamp == store.connection.query_row("SELECT stamp FROM ingested", [], |row| row.get(0))? {
        return Ok(());
    }
    store.write(|connection| {
        let (in_file, damage) = if stamp.is_some() { load(connection, &path)? } else { (0, None) };
        let all = "SELECT count(*) FROM tool_call_ledger WHERE kind = 'ingested'";
        let lost = connection.query_row(all, [], |row| row.get::<_, u64>(0))?.saturating_sub(in_file);
        let loss = (lost > 0).then(|| {
            format!(
                "{} has lost {lost} row(s), which only the index still has; restore the file, or save them with \
                 `pawl index export` before `pawl index rebuild` drops them",
                path.display()
            )
        });
        let warning = loss.into_iter().chain(damage).reduce(|loss, damage| format!("{loss}. {damage}"));
        Ok(connection.execute("UPDATE ingested SET stamp = ?, warning = ?", params![stamp, warning]).map(drop)?)
    })
}

/// Gives how many different rows the file has, and a warning if any line is left out.
fn load(connection: &Connection, path: &Path) -> Result<(u64, Option<String>), Fault> {
    let mut seen = HashSet::new();
    let unreadable = |error| Error::unreadable(path, error);
    let (mut file, mut line) = (BufReader::new(File::open(path).map_err(unreadable)?), Vec::new());
    let (mut writer, mut number, mut first_bad, mut bad) = (Writer::new(connection, None, 0, 0), 0_u64, None, 0_u64);
    while read_line(&mut file, &mut line, KEPT_LINE_BYTES_MAX).map_err(unreadable)? {
        number += 1;
        let row = serde_json::from_slice(&line).ok().filter(|row: &Foreign| row.require_own_names().is_ok());
        let fate = row.as_ref().map(|row| insert(connection, &mut writer, row)).transpose()?;
        seen.extend(row.filter(|_| fate != Some(Fate::Conflicting)).map(|row| (row.surface, row.ledger_id)));
        if !line.is_empty() && fate.is_none_or(|fate| fate == Fate::Conflicting) {
            (first_bad, bad) = (first_bad.or(Some(number)), bad + 1);
        }
    }
    writer.finish()?;
    let warning = first_bad.map(|first| {
        format!(
            "{}:{first}: {bad} damaged line(s) are left out; delete them, and ingest those rows again",
            path.display()
        )
    });
    Ok((seen.len() as u64, warning))
}

/// Adds the rows that are new. They are on disk in the file before the index shows them.
pub(super) fn add(store: &Store, folder: &Path, rows: &[&Foreign]) -> Result<Vec<Fate>, Fault> {
    let path = folder.join(FILE);
    store.write(|connection| {
        let last = "SELECT coalesce(max(id), 0) FROM tool_call_ledger WHERE kind = 'ingested' AND id >= ?";
        let now = super::first_id_at(Time(rows.first().map_or(0, |row| row.ingested_us)));
        let mut writer = Writer::new(connection, None, 0, connection.query_row(last, [now], |row| row.get(0))?);
        let fates: Vec<_> = rows.iter().map(|row| insert(connection, &mut writer, row)).collect::<Result<_, _>>()?;
        writer.finish()?;
        if fates.contains(&Fate::Added) {
            let new = rows.iter().zip(&fates).filter(|(_, fate)| **fate == Fate::Added).map(|(row, _)| *row);
            (append(&open_private(&path)?, new).and_then(|()| RealDisk.sync_folder(folder)))
                .map_err(|error| unwritable(&path, error))?;
            connection.execute("UPDATE ingested SET stamp = ?", [stamp_of(&path)?])?;
        }
        Ok(fates)
    })
}

fn append<'a>(mut file: &File, mut rows: impl Iterator<Item = &'a Foreign>) -> io::Result<()> {
    let (bytes, mut last) = (file.metadata()?.len(), [b'\n']);
    file.read_at(&mut last, bytes.saturating_sub(1))?;
    // A crash may have left part of a line.
    let mut lines = if last == [b'\n'] { Vec::new() } else { vec![b'\n'] };
    rows.try_for_each(|row| write_json_line(&mut lines, row))?;
    file.write_all(&lines).and_then(|()| file.sync_all()).inspect_err(|_| drop(file.set_len(bytes)))
}
