//! The nine programs, against the hashes that their install recorded.

use super::{Findings, quoted};
use crate::seal::layout::WRITABLE_BY_OTHERS;
use anyhow::Result;
use pawl_stage::{Home, Stage};
use sha2::{Digest, Sha256};
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;

/// From the programs' folder, in the format of `sha256sum`.
const RECORD: &str = "../share/pawl/programs.sha256";

pub(super) fn check(home: &Home) -> Result<Findings> {
    let folder = crate::programs::folder()?;
    let record = match fs::read_to_string(folder.join(RECORD)) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        other => Some(other?),
    };
    let stages = Stage::START_ORDER
        .map(Stage::name)
        .into_iter()
        .chain([crate::programs::WORKER, pawl_stage::OUTBOUND, pawl_stage::PLUGINS])
        .map(|name| format!("pawl-{name}"));
    let faults = stages.chain(["pawl".to_owned()]).filter_map(|name| {
        let path = folder.join(&name);
        let shown = quoted(&path);
        let (program, metadata) = match fs::read(&path).and_then(|program| Ok((program, fs::metadata(&path)?))) {
            Ok(found) => found,
            Err(error) => return Some(format!("cannot read {shown}: {error}; install Pawl again")),
        };
        let is_recorded = |record: &String| {
            let hash = hex::encode(Sha256::digest(&program));
            record.lines().any(|line| line.split_whitespace().eq([&hash, &name]))
        };
        if record.as_ref().is_some_and(|record| !is_recorded(record)) {
            Some(format!(
                "{shown} is not the program that was installed; find out who changed it, then install Pawl again"
            ))
        } else if home.is_system() && (metadata.uid() != 0 || metadata.mode() & WRITABLE_BY_OTHERS != 0) {
            Some(format!("others than root can change {shown}; run `chown root {shown}; chmod go-w {shown}`"))
        } else {
            None
        }
    });
    let mut faults: Vec<_> = faults.collect();
    if record.is_some() {
        return Ok(Findings::new("all nine are as they were installed", faults));
    }
    let unrecorded = "no hashes were recorded for them; the package and `make install` do that";
    faults.extend(home.is_system().then(|| unrecorded.to_owned()));
    Ok(Findings::new(format!("all nine are there, though {unrecorded}"), faults))
}
