//! Rows as tables, one for each kind of row: in Markdown for the page, and in columns for the terminal.

use crate::row::{Comparison, Row, Unit};

pub struct Table {
    /// As in the page's markers.
    pub name: &'static str,
    /// The first is the head.
    lines: Vec<Vec<String>>,
}

pub fn tables(rows: &[Row]) -> [Table; 3] {
    let table = |name, head: &[&str]| Table { name, lines: vec![head.iter().map(|&cell| cell.into()).collect()] };
    let mut targets = table("targets", &["Work", "Pawl", "Peer or floor", "Ratio", "Target", ""]);
    let mut interfaces = table("interfaces", &["Work", "Sizes", "Small", "Usual", "Large"]);
    let mut details = table("details", &["Work", "Figure"]);
    for row in rows {
        match row {
            Row::Compared(comparison @ Comparison { work, unit, pawl, other_name, other, target }) => {
                targets.lines.push(vec![
                    work.clone(),
                    unit.show(*pawl),
                    format!("{other_name}, {}", unit.show(*other)),
                    comparison.shown_ratio(),
                    target.to_string(),
                    if comparison.is_met() { "met" } else { "**missed**" }.into(),
                ]);
            }
            Row::Scaled { work, sizes, micros } => {
                let times = micros.map(|micros| Unit::Micros.show(micros));
                interfaces.lines.push([work.clone(), sizes.clone()].into_iter().chain(times).collect());
            }
            Row::Plain { work, unit, figure } => details.lines.push(vec![work.clone(), unit.show(*figure)]),
        }
    }
    [targets, interfaces, details]
}

impl Table {
    pub fn markdown(&self) -> String {
        let mut lines = Vec::from_iter(self.lines.iter().map(|cells| format!("| {} |\n", cells.join(" | "))));
        lines.insert(1, "|---".repeat(self.lines.first().map_or(0, Vec::len)) + "|\n");
        lines.concat()
    }

    fn width(&self, column: usize) -> usize {
        self.lines.iter().filter_map(|cells| Some(cells.get(column)?.chars().count())).max().unwrap_or(0)
    }
}

pub fn print(rows: &[Row]) {
    for table in tables(rows).iter().filter(|table| table.lines.len() > 1) {
        for cells in &table.lines {
            let padded = cells.iter().enumerate().map(|(nth, cell)| format!("  {cell:0$}", table.width(nth)));
            println!("{}", padded.collect::<String>().trim_end());
        }
    }
}
