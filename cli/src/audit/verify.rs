//! `pawl verify`.

use super::{Misuse, Output, exit, with_progress};
use crate::doctor::quoted;
use crate::text::counted;
use anyhow::{Result, bail};
use pawl_audit::verify::{Evidence, GapFound, KeptCheckpoint, Report, verify};
use pawl_audit::{Error, require_deployment};
use pawl_stage::Home;
use serde::Serialize;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::ExitCode;

/// The exit status for a log that is valid and no more.
const NOT_VOUCHED: u8 = 3;
/// What a mismatch means, and what to do.
pub const MISMATCH_ADVICE: &str = "a stage was faulty or subverted: see `pawl log --type mismatch`. Once that is dealt \
    with, seal a new law, start the pipeline, archive the segments before the last, and verify with `--archived`";

/// Check the frame log: its chain and signatures, and every action against the law in force then
///
/// It needs no secret and no running pipeline. The end of the log is compared with the ledger, if there is one, and
/// with a checkpoint that you kept elsewhere. The exit status is 1 if the log is not valid, and the first bad record is
/// named. It is 3 if the log is valid but may have been cut short, since there is neither, if its oldest segments
/// are absent, or if it shows a mismatch.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pawl verify
  pawl verify --save-checkpoint /mnt/safe/pawl.json      Note how far the log goes today
  pawl verify ./frames --checkpoint /mnt/safe/pawl.json  Check that a copy still goes that far")]
pub struct Arguments {
    /// A folder of segments, or one that holds frames/ [default: the home]
    folder: Option<PathBuf>,
    /// Require the log to hold all that this checkpoint covers
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// Accept a log whose oldest segments are absent, because you know that they were archived
    #[arg(long)]
    archived: bool,
    /// If the log is valid, write a checkpoint of it, to keep elsewhere
    #[arg(long, value_name = "FILE")]
    save_checkpoint: Option<PathBuf>,
}

#[derive(Serialize)]
struct Verdict<T> {
    /// Whether the exit status is 0.
    ok: bool,
    valid: bool,
    #[serde(flatten)]
    details: T,
}

pub(super) fn run(arguments: &Arguments, home: &Home, out: &mut Output) -> Result<ExitCode> {
    if let Some(file) = arguments.folder.as_ref().filter(|folder| folder.is_file()) {
        bail!(Misuse(format!(
            "{file:?} is a file; give the folder that holds the segments, and unpack an archive first"
        )));
    }
    if arguments.folder.is_none() && !out.is_json {
        require_deployment(home)?;
    }
    let checked = with_progress(|progress| check(arguments, home, progress))?;
    let report = match checked {
        Ok(report) => report,
        Err(error) if out.is_json => {
            return exit(
                false,
                out.json(&Verdict { ok: false, valid: false, details: error }).and_then(|()| out.flush()),
            );
        }
        Err(error) => return Err(anyhow::Error::new(error).context("verification failed")),
    };
    let ok = report.is_ok(arguments.archived);
    let mut say = || {
        if out.is_json {
            return out.json(&Verdict { ok, valid: true, details: &report });
        }
        show(&report, out)?;
        if report.findings.first_segment > 1 && !arguments.archived {
            out.line("Put those segments back or, if you know that they were archived, add `--archived`.")?;
        }
        (!report.has_witness()).then(|| out.line(how_to_vouch(arguments, home))).transpose()?;
        arguments.save_checkpoint.iter().try_for_each(|path| out.line(format!("Saved a checkpoint in {path:?}.")))
    };
    let said = say().and_then(|()| out.flush());
    if ok { exit(true, said) } else { Ok(NOT_VOUCHED.into()) }
}

/// What to run so that something vouches for the end.
fn how_to_vouch(arguments: &Arguments, home: &Home) -> String {
    let named = arguments.folder.as_ref().map(|folder| format!(" {}", quoted(folder))).unwrap_or_default();
    let pawl = if home.is_system() || !named.is_empty() {
        "pawl".into()
    } else {
        format!("pawl --home {}", quoted(home.path()))
    };
    let archived = if arguments.archived { " --archived" } else { "" };
    let (verify, ledger) =
        (format!("{pawl} verify{named}{archived}"), arguments.folder.as_ref().map_or(home.clone(), Home::new).ledger());
    if ledger.read_dir().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
        return format!(
            "Run `sudo {verify}`, which can read the ledger. Or have that run with `--save-checkpoint FILE`, take the \
             file, and run `{verify} --checkpoint FILE`."
        );
    }
    let if_lost = if named.is_empty() {
        format!(" If this is no copy, the ledger is lost: see `{pawl} repair --dry-run`.")
    } else {
        String::new()
    };
    format!(
        "Have `pawl verify --save-checkpoint FILE` run where the ledger is, before the log is copied, and then run \
         `{verify} --checkpoint FILE`. Or stop the pipeline, and copy ledger/ along with frames/.{if_lost}"
    )
}

fn check(arguments: &Arguments, home: &Home, progress: &dyn Fn(u64, u64)) -> Result<Report, Error> {
    let home = arguments.folder.as_ref().map_or(home.clone(), Home::new);
    let (frames, ledger) = match &arguments.folder {
        Some(segments) if !home.frames().exists() => (segments.clone(), None),
        _ => (home.frames(), Some(home.ledger())),
    };
    let kept = arguments.checkpoint.as_deref().map(KeptCheckpoint::load).transpose()?;
    let evidence = Evidence { frames: &frames, ledger: ledger.as_deref(), checkpoint: kept.as_ref() };
    let verified = verify(evidence, progress)?;
    if let Some(path) = &arguments.save_checkpoint {
        verified.checkpoint()?.save(path)?;
    }
    Ok(verified.report)
}

fn show(report: &Report, out: &mut Output) -> io::Result<()> {
    let found = &report.findings;
    out.line(format!(
        "Verified {} ({}) under {}: {} in {}, {}.",
        counted(found.frames, "frame"),
        counted(found.units, "unit"),
        counted(found.laws, "law"),
        counted(report.records, "record"),
        counted(found.segments, "segment"),
        counted(found.signatures, "signature"),
    ))?;
    out.line(format!("Deployment {}.", report.deployment))?;
    if found.first_segment > 1 {
        let (first, absent) = (found.first_segment, found.absent_records);
        out.line(format!(
            "Records 1 to {absent} are absent: segments before {first} are archived or missing, so its snapshot was \
             taken as given."
        ))?;
    }
    if let Some(GapFound { verified_to_engagement, resumes_after_engagement }) = found.gap {
        out.line(format!(
            "GAP: `pawl repair` began this log after action {resumes_after_engagement}, with the ledger's accounts. \
             The log before it verified only up to action {verified_to_engagement}."
        ))?;
    }
    let remarks = [
        ("Ledgers rebuilt by `pawl repair`", found.ledgers_rebuilt, String::new()),
        (
            "Forfeits",
            found.forfeits,
            format!(" ({} spent, and never performed)", counted(found.forfeited_units, "unit")),
        ),
        ("Frames with no outcome", report.frames_without_outcome, " (still running, or cut off by a crash)".into()),
        ("Unfinished batches set aside", found.set_asides, String::new()),
        ("Mismatches", found.mismatches, format!(" ({MISMATCH_ADVICE})")),
        ("Records after the last signature", report.unsigned_records, String::new()),
        ("Debits in flight", report.in_flight, String::new()),
    ];
    for (what, count, meaning) in remarks.iter().filter(|(_, count, _)| *count > 0) {
        out.line(format!("{what}: {count}{meaning}."))?;
    }
    if !report.clean && !report.running {
        out.line("The log does not end with an orderly stop, as after a crash or in any copy of a running pipeline.")?;
    }
    if report.ledger_agrees {
        out.line("The ledger agrees.")?;
    }
    match (report.checkpoint_record, report.end_vouched) {
        (Some(record), true) => out.line(format!("The kept checkpoint agrees, up to record {record}.")),
        (Some(record), false) => out.line(format!(
            "The kept checkpoint agrees, up to record {record}. Only a ledger or a later one could show a cut past that."
        )),
        (None, false) => out.line(
            "With no ledger to read and no --checkpoint, this cannot vouch for the end: later records may have been cut off.",
        ),
        (None, true) => Ok(()),
    }
}
