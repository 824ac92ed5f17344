//! Pawl's speed targets, each measured beside its peer or floor in one run.

#![forbid(unsafe_code)]

mod dashboard;
mod fairness;
mod floor;
mod history;
mod https;
mod index;
mod interrupt;
mod jail;
mod load;
mod mcp;
mod opa;
mod pawl;
mod plugins;
mod report;
mod round;
mod search;
mod server;
mod servers;
#[path = "../integration-tests/harness/tls.rs"]
mod tls;
mod tree;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use nix::sys::statfs::{TMPFS_MAGIC, statfs};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use tempfile::TempDir;

/// The limit that both Pawl and its peer enforce. Requests take every magnitude up to it in turn.
const MAGNITUDE_MAX: u64 = 500;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Work {
    /// POST /action on many connections: rate and 99th percentile
    Action,
    /// POST /actions: rate
    Batch,
    /// One client: median
    Latency,
    /// A start and `pawl verify` after 10 million actions. It takes 2 GB of disk
    History,
    /// `pawl index rebuild`, `pawl trace` and the dashboard with a million frames. It takes 2 GB of disk
    Index,
    /// One client's 99th percentile while another agent floods
    Fairness,
    /// A `files` search of 50,000 files
    Search,
    /// A jailed `true`, as a command and under `pawl run`
    Jail,
    /// Reads and writes through `pawl mcp`: median and 99th percentile
    Mcp,
    /// What Pawl adds to an HTTPS request, and its memory while it streams 1 GiB
    Https,
    /// What Pawl adds to a call of a small MCP server
    Servers,
    /// A call of a small plugin: median
    Plugins,
}

/// Measures Pawl beside its peer and the floor. A missed target is reported; a wrong reply is an error.
#[derive(Parser)]
#[command(name = "targets")]
struct Options {
    /// What to measure
    #[arg(default_values = ["action", "batch", "latency", "history", "index", "fairness", "search", "mcp", "jail", "https", "servers", "plugins"])]
    work: Vec<Work>,
    /// The length of each measurement
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u64).range(1..=60))]
    seconds: u64,
    /// How often each is repeated; the median is reported
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=25))]
    rounds: u32,
    /// Measure neither peer nor floor, for profiling
    #[arg(long)]
    alone: bool,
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
    let folder = folder_on_disk()?;
    let wants = |work| options.work.contains(&work);
    if [Work::Action, Work::Batch, Work::Latency].into_iter().any(wants) {
        run_rounds(options, folder.path())?;
    }
    if wants(Work::History) {
        report::print_table("A long history", history::measure(folder.path(), options.rounds)?);
    }
    if wants(Work::Index) {
        index::measure_and_print(folder.path(), options.rounds)?;
    }
    if wants(Work::Fairness) {
        let length = Duration::from_secs(options.seconds);
        report::print_table("One client, and another agent", fairness::measure(folder.path(), options.rounds, length)?);
    }
    if wants(Work::Search) {
        let title = format!("A search of {} files", indicatif::HumanCount(tree::FILES as u64));
        report::print_table(&title, search::measure(folder.path(), options.rounds)?);
    }
    if wants(Work::Jail) {
        let length = Duration::from_secs(options.seconds);
        report::print_table("A jailed `true`", jail::measure(folder.path(), options.rounds, length)?);
    }
    if wants(Work::Mcp) {
        let length = Duration::from_secs(options.seconds);
        report::print_table("MCP on stdio", mcp::measure(folder.path(), &options.mcp_peer, options.rounds, length)?);
    }
    if wants(Work::Https) {
        https::measure_and_print(folder.path(), options.rounds, Duration::from_secs(options.seconds))?;
    }
    if wants(Work::Servers) {
        servers::measure_and_print(folder.path(), options.rounds, Duration::from_secs(options.seconds))?;
    }
    if wants(Work::Plugins) {
        plugins::measure_and_print(folder.path(), options.rounds, Duration::from_secs(options.seconds))?;
    }
    Ok(())
}

fn run_rounds(options: &Options, folder: &Path) -> Result<()> {
    let mut bench = round::Bench::start(options, folder)?;
    bench.round(Duration::from_millis(500)).context("while warming up")?;
    let mut rounds = Vec::new();
    for number in 1..=options.rounds {
        let round = bench.round(Duration::from_secs(options.seconds))?;
        eprintln!("round {number} of {}: {round}", options.rounds);
        rounds.push(round);
    }
    report::print(&rounds);
    let frames = bench.pawl.stop_and_verify()?;
    println!("Every reply was checked. `pawl verify` passes, and the log holds one frame for each: {frames}.");
    Ok(())
}

fn folder_on_disk() -> Result<TempDir> {
    let parent = env!("CARGO_TARGET_TMPDIR");
    std::fs::create_dir_all(parent)?;
    let is_in_memory = statfs(parent)?.filesystem_type() == TMPFS_MAGIC;
    ensure!(!is_in_memory, "{parent} is in memory, where a sync costs nothing; put CARGO_TARGET_DIR on a disk");
    Ok(TempDir::with_prefix_in("bench-", parent)?)
}
