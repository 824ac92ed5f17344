//! What users call, on a small, a usual and a large input that nothing was tuned to. There are no targets.

mod clients;
mod files;
mod laws;
mod logs;
mod text;

use crate::Options;
use crate::row::{Row, Unit, count};
use anyhow::{Context, Result};
use std::path::Path;

/// A small, a usual and a large input.
#[derive(Clone, Copy)]
enum Sizes {
    Bytes([usize; 3]),
    Counts([usize; 3], &'static str),
}

impl Sizes {
    fn label(self) -> String {
        match self {
            Self::Bytes(sizes) => {
                sizes.map(|bytes| Unit::Bytes.show(bytes as f64).replace(".00 ", " ").replace(".0 ", " ")).join(" / ")
            }
            Self::Counts(sizes, things) => {
                format!("{} {things}", sizes.map(|size| count(size).to_string()).join(" / "))
            }
        }
    }

    /// A row for each of `works`, whose times `measure` gives for one size after another.
    fn rows<const N: usize>(
        self,
        works: [&str; N],
        mut measure: impl FnMut(usize) -> Result<[f64; N]>,
    ) -> Result<Vec<Row>> {
        let (Self::Bytes([small, usual, large]) | Self::Counts([small, usual, large], _)) = self;
        let mut at = |size| measure(size).with_context(|| format!("at size {size} of {works:?}"));
        let times = at(small)?.into_iter().zip(at(usual)?).zip(at(large)?).map(|((a, b), c)| [a, b, c]);
        let row = |(work, micros): (&str, _)| Row::Scaled { work: work.into(), sizes: self.label(), micros };
        Ok(works.into_iter().zip(times).map(row).collect())
    }
}

pub fn measure(options: &Options, folder: &Path) -> Result<Vec<Row>> {
    // Each figure is the median of as many calls as fit in this. There are too many figures for rounds.
    let length = options.rounds.length() / 2;
    let mut rows = files::measure(&folder.join("files"), length)?;
    rows.extend(clients::measure(&folder.join("clients"), length)?);
    rows.extend(laws::measure(&folder.join("laws"), length)?);
    rows.extend(logs::measure(&folder.join("logs"), length)?);
    Ok(rows)
}
