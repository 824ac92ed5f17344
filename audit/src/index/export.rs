//! Writing rows out, one at a time, so that an agent's text stays text wherever they are opened.

use super::row::{Entry, Row};
use crate::text::{Escaped, write_json_line};
use serde_json::Value;
use std::io::{self, Write};

/// How rows are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One object on each line, which parses back to the very text.
    JsonLines,
    /// With a header. Text is escaped as for a terminal, and what could be a formula follows a `'`.
    Csv,
}

pub(super) enum Exporter<W: Write> {
    JsonLines(W),
    Csv(Box<csv::Writer<W>>),
}

/// The keys of a row's JSON, in order.
fn keys() -> impl Iterator<Item = &'static str> {
    let columns = Entry::COLUMNS.iter().map(|column| column.trim_end_matches("_us"));
    columns.chain(["verified", "host", "deployment"])
}

/// A spreadsheet may be set to split at semicolons, whatever the quotes say, so each piece is treated as a cell.
fn cell(text: &str) -> String {
    let is_formula = |piece: &str| {
        let piece = piece.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        piece.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    let escaped = Escaped(text).to_string();
    let pieces = escaped.split(';').map(|piece| format!("{}{piece}", if is_formula(piece) { "'" } else { "" }));
    Vec::from_iter(pieces).join(";")
}

/// Keeps the kind of a failed write, so that a closed pipe is known for one.
fn unwrapped(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

impl<W: Write> Exporter<W> {
    pub fn new(format: Format, out: W) -> io::Result<Self> {
        if format == Format::JsonLines {
            return Ok(Self::JsonLines(out));
        }
        let mut csv = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(out);
        csv.write_record(keys()).map_err(unwrapped)?;
        Ok(Self::Csv(Box::new(csv)))
    }

    pub fn write(&mut self, row: &Row) -> io::Result<()> {
        match self {
            Self::JsonLines(out) => write_json_line(out, row),
            Self::Csv(csv) => {
                let values = serde_json::to_value(row)?;
                let cells = keys().map(|key| match values.get(key) {
                    Some(Value::String(text)) => cell(text),
                    Some(Value::Null) | None => String::new(),
                    Some(other) => other.to_string(),
                });
                csv.write_record(cells).map_err(unwrapped)
            }
        }
    }

    pub fn finish(self) -> io::Result<()> {
        match self {
            Self::JsonLines(mut out) => out.flush(),
            Self::Csv(mut csv) => csv.flush(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_is_a_formula() {
        for (text, shown) in [
            ("=1+1", "'=1+1"),
            ("  @SUM(A1)", "'  @SUM(A1)"),
            ("\t-2", "\\t-2"),
            ("＝1", "'＝1"),
            ("a;+1;\"=2", "a;'+1;'\"=2"),
            ("a\n=1", "a\\n=1"),
            ("write a-b=c", "write a-b=c"),
        ] {
            assert_eq!(cell(text), shown);
        }
    }

    #[test]
    fn the_header_has_every_key_of_the_json() {
        let row = Row { id: 0, log: None, entry: Entry::default(), verified: false, host: None, deployment: None };
        let json = serde_json::to_value(row).unwrap();
        assert_eq!(json.as_object().unwrap().len(), keys().count());
        assert!(keys().all(|key| json.get(key).is_some()));
    }
}
