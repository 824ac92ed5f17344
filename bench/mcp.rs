//! Reads and writes through `pawl mcp`, beside the reference file server, which keeps no log. Both speak on pipes.

use crate::Options;
use crate::pawl::Pawl;
use crate::row::{Row, Target};
use crate::session::Session;
use crate::timing::{percentile, repeat};
use anyhow::{Result, ensure};
use serde_json::json;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const SMALL_BYTES: usize = 4 << 10;
const LARGE_BYTES: usize = 1 << 20;
const WARM_UP: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
enum Job {
    Read(usize),
    Write(usize),
}

/// Each job, with the targets for its median and its 99th percentile.
const ROWS: [(&str, Job, [f64; 2]); 3] = [
    ("read of 4 KiB", Job::Read(SMALL_BYTES), [1.0, 0.5]),
    ("write of 4 KiB", Job::Write(SMALL_BYTES), [1.0, 0.5]),
    ("read of 1 MiB", Job::Read(LARGE_BYTES), [0.5, 0.5]),
];

/// Like source code, it has line breaks and quotes for JSON to escape.
fn text(seed: u64, bytes: usize) -> String {
    let lines = (seed..).map(|nth| format!("    let value_{nth} = lookup(\"key\", {nth}).unwrap_or_default();\n"));
    lines.flat_map(String::into_bytes).take(bytes).map(char::from).collect()
}

/// An MCP server of files.
struct Files {
    session: Session,
    folder: PathBuf,
    /// The names of its tools that read and write.
    tools: [&'static str; 2],
}

impl Files {
    fn start(command: &mut Command, folder: PathBuf, tools: [&'static str; 2]) -> Result<Self> {
        for bytes in [SMALL_BYTES, LARGE_BYTES] {
            fs::write(folder.join(bytes.to_string()), text(0, bytes))?;
        }
        Ok(Self { session: Session::start(command)?, folder, tools })
    }

    /// The median and the 99th percentile of one call after another.
    fn run(&mut self, job: Job, length: Duration) -> Result<[f64; 2]> {
        let (Self { session, folder, tools: [read, write] }, Job::Read(bytes) | Job::Write(bytes)) = (self, job);
        let stored = text(0, bytes);
        let mut times = repeat(length, || match job {
            Job::Read(_) => session.read(read, json!(folder.join(bytes.to_string())), &stored),
            Job::Write(_) => {
                let (path, content) = (folder.join("written"), text(session.calls, bytes));
                let (_, micros) = session.call(write, json!({ "path": path, "content": content }))?;
                ensure!(fs::read_to_string(path)? == content, "{write} left other text than it was given");
                Ok(micros)
            }
        })?;
        Ok([percentile(&mut times, 50)?, percentile(&mut times, 99)?])
    }
}

pub fn measure(options: &Options, folder: &Path) -> Result<Vec<Row>> {
    let (mut pawl, peers_folder) = (Pawl::start(folder)?, folder.join("peer"));
    fs::create_dir(&peers_folder)?;
    let tools = ["files_read", "files_write"];
    let mut own = Files::start(pawl.command().args(["mcp", "--agent", "rival"]), folder.join("work"), tools)?;
    let tools = ["read_text_file", "write_file"];
    let mut peer = Files::start(Command::new(&options.mcp_peer).arg(&peers_folder), peers_folder, tools)?;

    let mut rows = Vec::new();
    for (name, job, [median_most, p99_most]) in ROWS {
        // Node compiles as it runs, so it gets longer to warm up than the rounds give it.
        peer.run(job, WARM_UP)?;
        let [median, p99, peers_median, peers_p99] = options.rounds.medians(|length| {
            let ([median, p99], [peers_median, peers_p99]) = (own.run(job, length)?, peer.run(job, length)?);
            Ok([median, p99, peers_median, peers_p99])
        })?;
        let row = |what, own, peer: f64, most| {
            Row::time(format!("MCP {name}, {what}"), own).against("file server", peer, Target::AtMost(most))
        };
        rows.extend([
            row("median", median, peers_median, median_most),
            row("99th percentile", p99, peers_p99, p99_most),
        ]);
    }
    pawl.authorized += own.session.calls;
    pawl.stop_and_verify().map(|()| rows)
}
