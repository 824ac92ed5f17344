//! The five stages and the helpers that the law needs, which start, stop and fail together.

use super::listeners::Listeners;
use crate::programs::{self, WORKER};
use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use pawl_abi::bounds::{BATCH_TIME_MAX, EFFECT_TIME_MAX, STOP_GRACE};
use pawl_law::Worker;
use pawl_stage::{Fault, Home, OUTBOUND, PLUGINS, Stage};
use std::future::poll_fn;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::task::Poll;
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep, timeout, timeout_at};

/// For one stage to say that it is ready.
const START_WAIT: Duration = Duration::from_secs(60);
/// For the effects in flight to end, at an orderly stop.
const DRAIN_WAIT: Duration = BATCH_TIME_MAX.saturating_add(EFFECT_TIME_MAX.saturating_mul(2));
/// Once one stage has gone, for the others to follow by themselves and say why.
const FOLLOW_WAIT: Duration = Duration::from_millis(500);

/// The same at an orderly stop, where the gate stays on while its last replies leave.
const ORDERLY_FOLLOW_WAIT: Duration = STOP_GRACE.saturating_mul(10);

/// How a set came to its end.
pub enum Ending {
    Orderly,
    /// A stage exited with status 78.
    Lasting,
    Crashed(String),
}

pub struct Set(Vec<(&'static str, Child)>);

impl Set {
    /// Starts each stage when the one before is ready. The gate inherits `listeners`.
    pub async fn start(home: &Home, listeners: &Listeners) -> Result<Result<Self, Ending>> {
        let mut set = Self(Vec::new());
        let workers = home.load_law().map(|law| law.workers()).unwrap_or_default();
        let name = |worker| match worker {
            Worker::Outbound => OUTBOUND,
            Worker::Plugins => PLUGINS,
            Worker::Own | Worker::Owner(_) => WORKER,
        };
        for stage in workers.into_iter().map(name).chain(Stage::START_ORDER.map(Stage::name)) {
            let program = programs::path(stage)?;
            let mut command = Command::new(&program);
            command
                .env_clear()
                .env(Home::VARIABLE, home.path())
                .current_dir("/")
                .stdin(Stdio::null())
                .stdout(Stdio::piped());
            if stage == Stage::Gate.name() {
                listeners.hand_to(command.as_std_mut())?;
            }
            // In a group of its own, so that Ctrl-C reaches `pawl up` alone and the stop is orderly.
            let child = command.process_group(0).kill_on_drop(true).spawn();
            let mut child = child.with_context(|| programs::cannot_start(&program))?;
            let mut output = child.stdout.take().context("a stage has no output")?;
            set.0.push((stage, child));
            if !matches!(timeout(START_WAIT, output.read_u8()).await, Ok(Ok(_))) {
                return Ok(Err(set.wind_up().await));
            }
        }
        Ok(Ok(set))
    }

    /// Waits for any stage to exit.
    pub async fn any_exit(&mut self) {
        let mut waits: Vec<_> = self.0.iter_mut().map(|(_, child)| Box::pin(child.wait())).collect();
        poll_fn(|context| {
            if waits.iter_mut().any(|wait| wait.as_mut().poll(context).is_ready()) {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
        .await;
    }

    /// Asks the gate to stop the set in order, and the worker to cut long commands short. If `impatience` ends first,
    /// the stages are killed.
    pub async fn drain(mut self, impatience: impl Future<Output = ()>) -> Ending {
        let asked = self.0.iter().filter(|(name, _)| [Stage::Gate.name(), WORKER].contains(name));
        for process in asked.filter_map(|(_, child)| child.id()) {
            let _ = kill(Pid::from_raw(process.cast_signed()), Signal::SIGTERM);
        }
        tokio::select! { () = self.any_exit() => {}, () = sleep(DRAIN_WAIT) => {}, () = pin!(impatience) => {} }
        self.wind_up().await
    }

    /// Sees that all the stages are gone, and says how it ended.
    pub async fn wind_up(mut self) -> Ending {
        let is_orderly = self
            .0
            .iter_mut()
            .any(|(_, child)| child.try_wait().is_ok_and(|status| status.is_some_and(|status| status.success())));
        let (deadline, mut exits) =
            (Instant::now() + if is_orderly { ORDERLY_FOLLOW_WAIT } else { FOLLOW_WAIT }, Vec::new());
        for (stage, child) in &mut self.0 {
            match timeout_at(deadline, child.wait()).await {
                Ok(Ok(status)) => exits.push((*stage, status)),
                _ => drop(child.kill().await),
            }
        }
        let is = |status: ExitStatus, code: u8| status.code() == Some(code.into());
        let cause = exits
            .iter()
            .filter(|(_, status)| !status.success())
            .min_by_key(|(_, status)| is(*status, Fault::LINK_BROKEN_STATUS));
        match cause {
            _ if exits.iter().any(|(_, status)| is(*status, Fault::LASTING_STATUS)) => Ending::Lasting,
            Some((stage, status)) => Ending::Crashed(format!("the {stage} ended with {status}")),
            None if exits.len() == self.0.len() => Ending::Orderly,
            None => Ending::Crashed("the stages did not respond in time, and were killed".into()),
        }
    }
}
