//! `pawl notify`: tells the law's own program of each question. It reads the frame log, and holds no key.

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use pawl_audit::log::{Event, Events, Filter, OpenQuestions, What};
use pawl_audit::text::write_json_line;
use pawl_audit::{Laws, Time, Watch};
use pawl_stage::Home;
use serde::Serialize;
use std::io::{self, Seek};
use std::process::Stdio;
use std::time::Duration;

const PROGRAM_TIME_MAX: Duration = Duration::from_secs(30);
/// A busy log is read no more often than this.
const READ_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Serialize)]
struct Notice<'a> {
    /// It holds no word of the agent's, so it is safe to post as it is.
    text: String,
    #[serde(flatten)]
    question: &'a Event,
}

pub(super) fn run(home: &Home) -> Result<()> {
    nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
    let (laws, watch) = (Laws::new(home), Watch::new(&home.frames())?);
    let types = OpenQuestions::TYPES.into_iter().chain(["law"]).map(String::from).collect();
    let mut events = Events::of_latest(&home.frames(), Filter { types, ..Filter::default() }, 2)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (mut argv, mut open, mut last_told) = (Vec::new(), OpenQuestions::default(), 0);
    loop {
        let mut law_is_new = false;
        events.read(|event| {
            law_is_new |= matches!(event.what, What::Law { .. });
            open.take(event);
            anyhow::Ok(())
        })?;
        if law_is_new {
            argv = laws.last_logged()?.approval.notify.clone();
        }
        let Some((program, arguments)) = argv.split_first() else {
            eprintln!("pawl: the law in force has no `approval.notify`, so there is nobody to tell");
            return Ok(());
        };
        let waits = |event: &&Event| matches!(event.what, What::Question { expires, .. } if expires > Time::now());
        let Some(question) = open.after(last_told).find(waits) else {
            watch.wait(io::stderr())?;
            std::thread::sleep(READ_INTERVAL);
            continue;
        };
        last_told = question.record;
        if let Err(error) = runtime.block_on(tell(program, arguments, question)) {
            eprintln!("pawl: `approval.notify` failed, and the request still waits: {error:#}");
        }
    }
}

async fn tell(program: &str, arguments: &[String], event: &Event) -> Result<()> {
    let What::Question { question, agent, domain, cost, .. } = &event.what else { return Ok(()) };
    let text = format!("{agent} waits for an approval in {domain}, at a cost of {cost}: pawl approve {question}");
    let mut input = tempfile::tempfile()?;
    write_json_line(&mut input, &Notice { text: text.clone(), question: event })?;
    input.rewind()?;
    let mut command = tokio::process::Command::new(program);
    command.args(arguments).env("PAWL_TEXT", text).current_dir("/").stdin(input).stdout(Stdio::null()).process_group(0);
    let mut child = command.spawn().with_context(|| format!("cannot run {program:?}"))?;
    if tokio::time::timeout(PROGRAM_TIME_MAX, child.wait()).await.is_err() {
        child.id().map(|group| killpg(Pid::from_raw(group.cast_signed()), Signal::SIGKILL)).transpose()?;
    }
    let status = child.wait().await?;
    ensure!(status.success(), "{program:?} ended with {status}");
    Ok(())
}
