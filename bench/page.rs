//! Keeps each work's latest rows, and writes them between the markers in docs/performance.md.

use crate::row::Row;
use crate::server::output_of;
use crate::timing::Rounds;
use crate::{SCRATCH, Work, plot, table};
use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs");
const PAGE: &str = "performance.md";
const PLOT: &str = "performance.svg";

#[derive(Serialize, Deserialize)]
struct Kept {
    rounds: Rounds,
    rows: Vec<Row>,
}

fn file_of(work: Work) -> PathBuf {
    Path::new(SCRATCH).join(format!("rows-{}.json", work.name()))
}

pub fn keep(work: Work, rounds: Rounds, rows: Vec<Row>) -> Result<()> {
    Ok(fs::write(file_of(work), serde_json::to_vec(&Kept { rounds, rows })?)?)
}

fn latest(work: Work) -> Result<Kept> {
    let read = || anyhow::Ok(serde_json::from_slice(&fs::read(file_of(work))?)?);
    read().with_context(|| format!("the page needs the rows of `make bench ARGS={}`", work.name()))
}

pub fn rewrite() -> Result<()> {
    let (mut rows, mut methods) = (Vec::new(), BTreeSet::new());
    for &work in Work::value_variants() {
        let Kept { rounds: Rounds { count, seconds }, rows: more } = latest(work)?;
        methods.insert(format!("{count} round{} of {seconds} s", if count == 1 { "" } else { "s" }));
        rows.extend(more);
    }
    let [targets, interfaces, details] = table::tables(&rows);
    let origin = format!("Measured on {}, in {}.", machine()?, Vec::from_iter(methods).join(" or "));
    let lead = format!("{origin}\n\n![Each ratio against its target]({PLOT})\n\n");

    let docs = Path::new(DOCS);
    let mut page = fs::read_to_string(docs.join(PAGE))?;
    for (table, lead) in [(targets, lead.as_str()), (interfaces, ""), (details, "")] {
        page = fill(&page, table.name, &format!("{lead}{}", table.markdown()))?;
    }
    fs::write(docs.join(PLOT), plot::draw(&rows))?;
    fs::write(docs.join(PAGE), page)?;
    println!("\nWrote docs/{PAGE} and docs/{PLOT}.");
    Ok(())
}

fn fill(page: &str, name: &str, text: &str) -> Result<String> {
    let (begin, end) = (format!("<!-- bench: {name} -->"), format!("<!-- bench: end of {name} -->"));
    let around = page.split_once(&begin).and_then(|(before, rest)| Some((before, rest.split_once(&end)?.1)));
    let (before, after) = around.with_context(|| format!("docs/{PAGE} needs a line {begin}, and then {end}"))?;
    Ok(format!("{before}{begin}\n\n{text}\n{end}{after}"))
}

fn machine() -> Result<String> {
    let cpus = fs::read_to_string("/proc/cpuinfo")?;
    let model = cpus.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1.trim()));
    let cores = std::thread::available_parallelism()?.get();
    let types = output_of(Command::new("df").args(["--output=fstype", SCRATCH]))?;
    let file_system = types.lines().last().context("`df` named no file system")?.trim();
    let (model, plural) = (model.unwrap_or(std::env::consts::ARCH), if cores == 1 { "" } else { "s" });
    Ok(format!("{model} with {cores} core{plural} and {file_system}"))
}
