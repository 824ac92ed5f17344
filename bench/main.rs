//! Pawl's speed targets, each measured beside its peer or floor in one run.

#![forbid(unsafe_code)]

mod actions;
mod added;
mod answers;
mod client;
mod crowd;
mod dashboard;
mod fairness;
mod floor;
mod history;
mod https;
mod index;
mod interfaces;
mod interrupt;
mod jail;
mod load;
mod mcp;
mod memory;
mod opa;
mod page;
mod pawl;
mod plot;
mod plugins;
mod process;
mod row;
mod search;
mod server;
mod servers;
mod session;
mod table;
mod timing;
#[path = "../integration-tests/harness/tls.rs"]
mod tls;
mod tree;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use nix::sys::statfs::{TMPFS_MAGIC, statfs};
use row::Row;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;
use tempfile::TempDir;

/// The limit that both Pawl and its peer enforce. Requests take every magnitude up to it in turn.
const MAGNITUDE_MAX: u64 = 500;
/// Under the target folder. Deployments are made here, and each work's latest rows kept.
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Work {
    /// POST /action on many connections: rate and 99th percentile
    Action,
    /// POST /actions: rate
    Batch,
    /// One client: median
    Latency,
    /// The rate with 4,096 agents and 1,024 domains
    Crowd,
    /// Reads and writes through `pawl mcp`: median and 99th percentile
    Mcp,
    /// A jailed `true`, as a command and under `pawl run`
    Jail,
    /// A `files` search of 50,000 files
    Search,
    /// A start and `pawl verify` after 10 million actions. It takes 2 GB of disk
    History,
    /// One client's 99th percentile while another agent floods
    Fairness,
    /// What Pawl adds to an HTTPS request, and its memory while it streams 1 GiB
    Https,
    /// What Pawl adds to a call of a small MCP server, jailed and remote
    Servers,
    /// A call of a small plugin: median
    Plugins,
    /// `pawl index rebuild`, `pawl trace` and the dashboard with a million frames. It takes 2 GB of disk
    Index,
    /// What users call, each on three sizes of input. It has no targets
    Interfaces,
    // Last, so that an ordinary user gets every other figure.
    /// The memory of the five stages, idle and under load. Only root can read it
    Memory,
}

impl Work {
    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn measure(self, options: &Options, folder: &Path) -> Result<Vec<Row>> {
        let measure = match self {
            Self::Action => actions::single,
            Self::Batch => actions::batched,
            Self::Latency => actions::one_client,
            Self::Crowd => crowd::measure,
            Self::Mcp => mcp::measure,
            Self::Jail => jail::measure,
            Self::Search => search::measure,
            Self::History => history::measure,
            Self::Fairness => fairness::measure,
            Self::Https => https::measure,
            Self::Servers => servers::measure,
            Self::Plugins => plugins::measure,
            Self::Index => index::measure,
            Self::Interfaces => interfaces::measure,
            Self::Memory => memory::measure,
        };
        measure(options, folder)
    }
}

/// Measures Pawl beside its peers and the floor. A missed target is reported; a wrong reply is an error.
#[derive(Parser)]
#[command(name = "targets")]
struct Options {
    /// What to measure. With none, it measures everything and rewrites the figures in docs/performance.md
    work: Vec<Work>,
    #[command(flatten)]
    rounds: timing::Rounds,
    /// Leave out the peer or floor of action, batch and latency, for profiling. No rows are kept
    #[arg(long, conflicts_with = "page")]
    alone: bool,
    /// Measure only what is named, then rewrite those figures from the latest rows of every work
    #[arg(long)]
    page: bool,
    /// Open Policy Agent's program
    #[arg(long, env = "OPA", default_value = "opa")]
    opa: PathBuf,
    /// The program of npm's @modelcontextprotocol/server-filesystem
    #[arg(long, default_value = "mcp-server-filesystem")]
    mcp_peer: PathBuf,
    /// Be a relay of the floor, with this many after it
    #[arg(long, hide = true)]
    relay: Option<u32>,
    /// Be the small MCP server
    #[arg(long, hide = true)]
    serve_mcp: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let outcome = match options.relay {
        Some(after) => floor::relay(after),
        None if options.serve_mcp => servers::serve(),
        None => run(&options),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("bench: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<()> {
    ensure!(!cfg!(debug_assertions), "this is a debug build; run `make bench`");
    interrupt::listen()?;
    let (scratch, is_whole) = (folder_on_disk()?, options.work.is_empty() && !options.page);
    for &work in if is_whole { Work::value_variants() } else { &options.work } {
        let (name, start) = (work.name(), Instant::now());
        let folder = TempDir::with_prefix_in(format!("{name}-"), &scratch)?.keep();
        sync(&folder)?;
        let rows = work.measure(options, &folder).with_context(|| format!("in `{name}`"))?;
        println!("\n{name}, in {} s, with every reply checked and the log verified", start.elapsed().as_secs());
        table::print(&rows);
        if !options.alone {
            page::keep(work, options.rounds, rows)?;
        }
    }
    if options.page || (is_whole && !options.alone) {
        page::rewrite()?;
    }
    Ok(())
}

fn folder_on_disk() -> Result<TempDir> {
    fs::create_dir_all(SCRATCH)?;
    let is_in_memory = statfs(SCRATCH)?.filesystem_type() == TMPFS_MAGIC;
    ensure!(!is_in_memory, "{SCRATCH} is in memory, where a sync costs nothing; put CARGO_TARGET_DIR on a disk");
    Ok(TempDir::with_prefix_in("bench-", fs::canonicalize(SCRATCH)?)?)
}

/// Otherwise the kernel writes out what was prepared while something is measured.
fn sync(folder: &Path) -> Result<()> {
    Ok(nix::unistd::syncfs(File::open(folder)?)?)
}
