//! Rows in from other tools, and out to them.

use super::export::{Exporter, Format};
use super::fault::Fault;
use super::foreign::{Foreign, LINE_BYTES_MAX, opens_array, read_line};
use super::ingested::{self, Fate};
use super::logs::{Unsound, unsound};
use super::{Index, Row, Scope, Watcher, warnings};
use crate::{Error, Time};
use serde::Serialize;
use std::io::{self, BufReader, Read, Write};

/// Input that is taken in one transaction. It bounds memory.
const CHUNK_BYTES: usize = 1 << 20;

/// What became of the lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Intake {
    /// New rows.
    pub added: u64,
    /// Those of them that had no `time`, and were dated now.
    pub undated: u64,
    /// Rows that had been ingested before.
    pub known: u64,
    /// Bad rows.
    pub rejected: u64,
}

/// How an export went.
#[derive(Debug)]
pub struct Exported {
    /// Whether the output took all of it.
    pub written: io::Result<()>,
    /// Which logs do not verify, and what the index lacks.
    pub warnings: Vec<String>,
    /// The logs on which no answer can rest.
    pub unsound: Vec<Unsound>,
}

impl Index {
    /// Takes rows as JSON Lines. `reject` hears the number of each bad line, and why. The others are kept.
    ///
    /// Rows are stored whenever no whole line is at hand, so `input` may be a stream that never ends.
    pub fn ingest<E: From<Error> + From<io::Error>>(
        &mut self,
        input: impl Read,
        watcher: Watcher<'_>,
        mut reject: impl FnMut(u64, &str),
    ) -> Result<Intake, E> {
        let (mut input, mut line) = (BufReader::with_capacity(CHUNK_BYTES, input), Vec::new());
        let (mut intake, mut chunk, mut number) = (Intake::default(), Vec::new(), 0);
        // The lock's file marks the folder as an index, even if no row comes.
        drop(self.lock(watcher)?);
        let mut is_array = None;
        while read_line(&mut input, &mut line, LINE_BYTES_MAX)? {
            number += 1;
            is_array = is_array.or_else(|| opens_array(&line));
            if is_array == Some(true) {
                return Err(
                    Error::new("it is a JSON array; put each row on a line of its own with `jq -c '.[]'`").into()
                );
            }
            chunk.extend(Foreign::parse(&line, Time::now()).transpose().map(|row| (number, row)));
            if input.buffer().contains(&b'\n') {
                continue;
            }
            let rows: Vec<_> = chunk.iter().filter_map(|(_, row)| row.as_ref().ok()).collect();
            let mut fates = self.keep(&rows, watcher)?.into_iter();
            for (number, row) in chunk.drain(..) {
                let why = match row.map(|row| (fates.next(), row)) {
                    Ok((Some(Fate::Added), row)) => {
                        intake.undated += u64::from(row.time_us.is_none());
                        Ok(&mut intake.added)
                    }
                    Ok((Some(Fate::Known), _)) => Ok(&mut intake.known),
                    Ok((_, Foreign { ledger_id, surface, .. })) => Err(format!(
                        "{surface:?} has used the ledger_id {ledger_id:?} for another row; give this one its own"
                    )),
                    Err(why) => Err(why),
                };
                *why.map_err(|why| reject(number, &why)).unwrap_or(&mut intake.rejected) += 1;
            }
        }
        Ok(intake)
    }

    fn keep(&mut self, rows: &[&Foreign], watcher: Watcher<'_>) -> Result<Vec<Fate>, Error> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let (_lock, folder) = (self.lock(watcher)?, self.folder.clone());
        self.with_store(watcher, |store| ingested::add(store, &folder, rows))
    }

    /// Writes the rows in `scope` as they were logged or ingested.
    ///
    /// A slow reader holds up no update.
    pub fn export(
        &mut self,
        scope: &Scope,
        format: Format,
        out: impl Write,
        watcher: Watcher<'_>,
    ) -> Result<Exported, Error> {
        self.require_known(scope, watcher)?;
        let exported = self.snapshot(watcher)?.and_then(|connection| {
            let (mut warnings, unsound) = (warnings(&connection)?, unsound(&connection)?);
            let sql = format!("{} WHERE {} ORDER BY entry.id", Row::SELECT, Scope::CONDITION);
            let mut statement = connection.prepare(&sql)?;
            let mut rows = statement.query_map(scope.values(), Row::read)?.peekable();
            if rows.peek().is_none() {
                let why = if scope.is_narrowed() {
                    "check any --agent, --host, --since or --until"
                } else {
                    "the index has no rows"
                };
                warnings.push(format!("no row was exported; {why}"));
            }
            let mut exporter = Exporter::new(format, out);
            while let Ok(open) = &mut exporter
                && let Some(row) = rows.next()
            {
                if let Err(error) = open.write(&row?) {
                    exporter = Err(error);
                }
            }
            Ok(Exported { written: exporter.and_then(Exporter::finish), warnings, unsound })
        });
        exported.map_err(|error| self.explain(Fault::from(error)))
    }
}
