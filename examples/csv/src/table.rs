//! The arithmetic, which needs no host. Numbers are decimals, so that a sum of prices is exact.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use csv::{Reader, ReaderBuilder, StringRecord, Writer};
use rust_decimal::Decimal;
use serde::Serialize;

/// A column with more distinct values than this is no category, so they are not listed.
const VALUES_LISTED: usize = 20;

/// A CSV file whose first line names its columns. It is read once, a row at a time.
pub struct Table<'a> {
    reader: Reader<&'a [u8]>,
    names: Vec<String>,
}

#[derive(Serialize)]
pub struct Description {
    rows: u64,
    columns: Vec<Column>,
}

#[derive(Serialize)]
struct Column {
    name: String,
    empty: u64,
    /// Present if every cell that is not empty is a number.
    #[serde(flatten)]
    numbers: Option<Numbers>,
    /// Present if the column is text, and has few.
    #[serde(skip_serializing_if = "Option::is_none")]
    values: Option<BTreeSet<String>>,
}

#[derive(Serialize)]
struct Numbers {
    min: String,
    max: String,
    mean: String,
    sum: String,
}

/// One row for each group, the largest first.
pub struct Totals {
    pub columns: Vec<String>,
    pub groups: Vec<Vec<String>>,
}

impl<'a> Table<'a> {
    /// The delimiter is whichever of tab, semicolon and comma the first line has most of.
    pub fn new(content: &'a [u8]) -> Result<Self, String> {
        let first_line = || content.iter().take_while(|&&byte| byte != b'\n');
        let uses = |delimiter: &u8| first_line().filter(|&byte| byte == delimiter).count();
        let delimiter = b"\t;,".iter().copied().max_by_key(uses).unwrap_or(b',');
        let mut reader = ReaderBuilder::new().delimiter(delimiter).from_reader(content);
        let header = reader.headers().map_err(|error| error.to_string())?;
        let names: Vec<_> = header.iter().map(|name| name.trim().to_owned()).collect();
        if names.is_empty() {
            return Err("the file is empty".into());
        }
        Ok(Self { reader, names })
    }

    pub fn describe(mut self) -> Result<Description, String> {
        let mut tallies: Vec<_> = self.names.iter().map(|_| Tally::default()).collect();
        let (mut rows, mut row) = (0, StringRecord::new());
        while self.read(&mut row)? {
            rows += 1;
            for (tally, cell) in tallies.iter_mut().zip(&row) {
                tally.add(cell.trim());
            }
        }
        let columns = self.names.into_iter().zip(tallies).map(|(name, tally)| tally.finish(name, rows)).collect();
        Ok(Description { rows, columns })
    }

    /// Groups are ordered by their first sum, or by their rows if nothing is summed. An empty cell adds nothing.
    pub fn total(mut self, by: &[String], sum: &[String]) -> Result<Totals, String> {
        let (keys, summed) = (self.positions(by)?, self.positions(sum)?);
        let mut groups = BTreeMap::<Vec<String>, (u64, Vec<Decimal>)>::new();
        let mut row = StringRecord::new();
        while self.read(&mut row)? {
            let key = keys.iter().map(|&column| row[column].trim().to_owned()).collect();
            let (rows, sums) = groups.entry(key).or_insert_with(|| (0, vec![Decimal::ZERO; summed.len()]));
            *rows += 1;
            for (sum, &column) in sums.iter_mut().zip(&summed) {
                *sum = add(*sum, row[column].trim()).map_err(|problem| {
                    let line = row.position().map_or(0, csv::Position::line);
                    format!("line {line}, column {}: {problem}", self.names[column])
                })?;
            }
        }

        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by_key(|(_, (rows, sums))| Reverse((sums.first().copied(), *rows)));
        let groups = groups.into_iter().map(|(mut cells, (rows, sums))| {
            cells.push(rows.to_string());
            cells.extend(sums.iter().map(Decimal::to_string));
            cells
        });
        Ok(Totals { columns: [by, &["rows".into()], sum].concat(), groups: groups.collect() })
    }

    /// It refuses a row with more or fewer cells than there are columns.
    fn read(&mut self, row: &mut StringRecord) -> Result<bool, String> {
        self.reader.read_record(row).map_err(|error| error.to_string())
    }

    fn positions(&self, wanted: &[String]) -> Result<Vec<usize>, String> {
        let position = |name: &String| {
            let found = self.names.iter().position(|other| other == name);
            found.ok_or_else(|| format!("there is no column {name}; there are {}", self.names.join(", ")))
        };
        wanted.iter().map(position).collect()
    }
}

impl Totals {
    pub fn to_csv(&self) -> Result<Vec<u8>, String> {
        let mut writer = Writer::from_writer(Vec::new());
        for row in [&self.columns].into_iter().chain(&self.groups) {
            writer.write_record(row).map_err(|error| error.to_string())?;
        }
        writer.into_inner().map_err(|error| error.to_string())
    }
}

fn add(sum: Decimal, cell: &str) -> Result<Decimal, &'static str> {
    if cell.is_empty() {
        return Ok(sum);
    }
    sum.checked_add(cell.parse().map_err(|_| "this is not a number")?).ok_or("the sum is too large")
}

/// What has been seen of one column.
#[derive(Default)]
struct Tally {
    filled: u64,
    is_text: bool,
    range: Option<(Decimal, Decimal)>,
    sum: Decimal,
    values: BTreeSet<String>,
}

impl Tally {
    fn add(&mut self, cell: &str) {
        if cell.is_empty() {
            return;
        }
        self.filled += 1;
        if self.values.len() <= VALUES_LISTED && !self.values.contains(cell) {
            self.values.insert(cell.to_owned());
        }
        self.is_text = self.is_text || self.add_number(cell).is_none();
    }

    /// Numbers too large to add up are taken for text, such as serial numbers.
    fn add_number(&mut self, cell: &str) -> Option<()> {
        let number: Decimal = cell.parse().ok()?;
        self.sum = self.sum.checked_add(number)?;
        self.range = Some(self.range.map_or((number, number), |(min, max)| (min.min(number), max.max(number))));
        Some(())
    }

    fn finish(self, name: String, rows: u64) -> Column {
        let numbers = self.range.filter(|_| !self.is_text).map(|(min, max)| Numbers {
            min: min.to_string(),
            max: max.to_string(),
            mean: (self.sum / Decimal::from(self.filled)).round_dp(self.sum.scale() + 4).normalize().to_string(),
            sum: self.sum.to_string(),
        });
        let values = (self.is_text && self.values.len() <= VALUES_LISTED).then_some(self.values);
        Column { name, empty: rows - self.filled, numbers, values }
    }
}
