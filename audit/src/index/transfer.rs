//! Rows in from other tools, and out to them.

use super::export::{Exporter, Format};
use super::fault::Fault;
use super::foreign::{Foreign, LINE_BYTES_MAX, read_line};
use super::ingested::{self, Fate};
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
    /// Rows that had been ingested before.
    pub known: u64,
    /// Bad rows.
    pub rejected: u64,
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
        while read_line(&mut input, &mut line, LINE_BYTES_MAX)? {
            number += 1;
            chunk.extend(Foreign::parse(&line, Time::now()).transpose().map(|row| (number, row)));
            if input.buffer().contains(&b'\n') {
                continue;
            }
            let rows: Vec<_> = chunk.iter().filter_map(|(_, row)| row.as_ref().ok()).collect();
            let mut fates = self.keep(&rows, watcher)?.into_iter();
            for (number, row) in chunk.drain(..) {
                let why = match row.map(|row| (fates.next(), row)) {
                    Ok((Some(Fate::Added), _)) => Ok(&mut intake.added),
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

    /// Writes the rows in `scope` as they were logged or ingested, and gives the [`warnings`].
    ///
    /// A slow reader holds up no update.
    pub fn export<E: From<Error> + From<io::Error>>(
        &mut self,
        scope: &Scope,
        format: Format,
        out: impl Write,
        watcher: Watcher<'_>,
    ) -> Result<Vec<String>, E> {
        let snapshot = self.snapshot(watcher)?;
        let mut exporter = Exporter::new(format, out)?;
        let written = snapshot.and_then(|connection| {
            let (mut warnings, mut is_empty) = (warnings(&connection)?, true);
            let sql = format!("{} WHERE {} ORDER BY entry.id", Row::SELECT, Scope::CONDITION);
            for row in connection.prepare(&sql)?.query_map(scope.values(), Row::read)? {
                is_empty = false;
                if let Err(error) = exporter.write(&row?) {
                    return Ok(Err(error));
                }
            }
            warnings
                .extend(is_empty.then(|| "no row was exported; check any --agent, --host, --since or --until".into()));
            Ok(exporter.finish().map(|()| warnings))
        });
        Ok(written.map_err(|error| self.explain(Fault::from(error)))??)
    }
}
