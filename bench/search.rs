//! A search of a large tree through the gate, beside ripgrep.

use crate::client::ask;
use crate::load::post_as;
use crate::pawl::Pawl;
use crate::row::{Row, Target, count};
use crate::server::timed_output;
use crate::timing::timed;
use crate::{Options, tree};
use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::json;
use std::path::Path;
use std::process::Command;

/// Each matches few enough lines for one page, so the whole tree is read. The flag is `ignore_case`.
const SEARCHES: [(&str, &str, bool); 3] = [
    ("a word", "ratchet_slip", false),
    ("a word in any case", "fixme", true),
    ("a regular expression", r"\w+_[a-z]{4}_\d+ ", false),
];

/// Lines as ripgrep prints them, and the microseconds that finding them took.
type Found = (Vec<String>, f64);

#[derive(Deserialize)]
struct Reply {
    result: Page,
}

#[derive(Deserialize)]
struct Page {
    matches: Vec<Match>,
    truncated: bool,
}

#[derive(Deserialize)]
struct Match {
    path: String,
    line: u64,
    text: String,
}

pub fn measure(options: &Options, folder: &Path) -> Result<Vec<Row>> {
    let (mut pawl, root) = (Pawl::start(folder)?, folder.join("work"));
    tree::generate(&root, tree::FILES)?;
    let mut rows = Vec::new();
    for (name, pattern, ignore_case) in SEARCHES {
        let [own, other] = options.rounds.medians(|_| {
            let (mut found, own_us) = through_gate(&mut pawl, pattern, ignore_case)?;
            let (mut wanted, other_us) = ripgrep(&root, pattern, ignore_case)?;
            found.sort();
            wanted.sort();
            let counts = (found.len(), wanted.len());
            ensure!(
                found == wanted && !found.is_empty(),
                "Pawl and ripgrep differ on {pattern:?}, with {counts:?} lines"
            );
            Ok([own_us, other_us])
        })?;
        let work = format!("A search of {} files for {name}", count(tree::FILES));
        rows.push(Row::time(work, own).against("`rg`", other, Target::AtMost(1.5)));
    }
    pawl.stop_and_verify().map(|()| rows)
}

/// From connecting until the reply is parsed.
fn through_gate(pawl: &mut Pawl, pattern: &str, ignore_case: bool) -> Result<Found> {
    let action =
        json!({ "domain": "files", "op": "search", "args": { "pattern": pattern, "ignore_case": ignore_case } });
    let request = post_as(&pawl.token("rival")?, "/action", &action.to_string());
    let (Reply { result }, micros) = timed(|| Ok(serde_json::from_str(&ask(&mut pawl.connect()?, &request)?.0)?))?;
    pawl.authorized += 1;
    ensure!(!result.truncated, "the matches of {pattern:?} take more than one page");
    Ok((result.matches.iter().map(|Match { path, line, text }| format!("./{path}:{line}:{text}")).collect(), micros))
}

/// From its start to its exit. It uses every core and does not sort, though Pawl must.
fn ripgrep(root: &Path, pattern: &str, ignore_case: bool) -> Result<Found> {
    let mut rg = Command::new("rg");
    rg.args(["--no-config", "--no-require-git", "--no-ignore-parent", "--no-ignore-global", "--line-number"]);
    rg.args(ignore_case.then_some("--ignore-case")).args(["--regexp", pattern, "."]).current_dir(root);
    let (printed, micros) = timed_output(&mut rg)?;
    Ok((printed.lines().map(str::to_owned).collect(), micros))
}
