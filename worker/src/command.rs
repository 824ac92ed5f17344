//! Performs the actions of `command` domains.

use crate::output::{Output, Report};
use crate::scratch;
use crate::servers::Servers;
use crate::site::{Site, Trees};
use crate::spares::Spares;
use crate::trial::try_jail;
use foldhash::HashSet;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use pawl_abi::bounds::{APPLY_TIME_MAX, EFFECT_TIME_MAX};
use pawl_actuator::Performed;
use pawl_law::kinds::command::{CommandDomain, Invocation};
use pawl_law::{Agent, Domain, Law, View, Worker};
use pawl_stage::jail::{Ending, Event, Failure, Jail, Spawner};
use pawl_stage::{Fault, Home, OrFault};
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

/// How long a jail may take to obey the order to stop, before the reply goes without its word.
const STOP_WAIT: Duration = Duration::from_millis(500);
/// How often a quiet command's thread looks whether a stop has begun.
const STOP_CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// What a pipe holds.
const READ_BYTES: usize = 64 << 10;

pub(crate) struct Commands {
    pub home: Home,
    pub law: &'static Law,
    worker: Worker,
    pub spares: Spares,
    pub trees: Trees,
    pub servers: Servers,
    /// When every command must have ended, once an orderly stop has begun.
    closing_time: OnceLock<Instant>,
    /// The folders that running commands can change.
    in_use: Mutex<Vec<PathBuf>>,
    released: Condvar,
}

/// The sole right to change some folders. Two overlays on one folder would not see each other's locks or files.
pub(crate) struct Turn<'a>(&'a Commands, Vec<PathBuf>);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.in_use.lock().unwrap_or_else(PoisonError::into_inner).retain(|folder| !self.1.contains(folder));
        self.0.released.notify_all();
    }
}

fn granted(law: &Law, worker: Worker) -> impl Iterator<Item = (&Agent, &Domain, &CommandDomain)> {
    law.grants_of(Some(worker)).filter_map(|(agent, domain)| Some((agent, domain, domain.kind.program()?)))
}

impl Commands {
    /// Tries a jail, and one with an overlay if the law has any, so that a machine that cannot build them fails now.
    /// It gives `None` if `worker` has no command to run.
    pub fn open(
        home: &Home,
        law: &'static Law,
        worker: Worker,
        pass: [u8; 32],
        spawner: Spawner,
    ) -> Result<Option<Self>, Fault> {
        scratch::sweep(home);
        let mut tried = HashSet::default();
        for (agent, domain, command) in
            granted(law, worker).filter(|(.., command)| tried.insert(command.is_read_only()))
        {
            let mut view = law.command_view(agent, command);
            // An owner can remove its own folder, which must not stop everyone's agents.
            view.folders
                .retain(|folder| !folder.changes.is_empty() && (worker == Worker::Own || folder.root.path.is_dir()));
            try_jail(home, &spawner, &view).or_lasting(format_args!("the domain {} cannot run", domain.name))?;
        }
        if tried.is_empty() {
            return Ok(None);
        }
        let trees = Trees::new(false).or_lasting("cannot watch folders; raise fs.inotify.max_user_instances")?;
        let (closing_time, in_use, released) = Default::default();
        Ok(Some(Self {
            home: home.clone(),
            law,
            worker,
            spares: Spares::new(spawner),
            trees,
            servers: Servers::new(pass),
            closing_time,
            in_use,
            released,
        }))
    }

    /// Reads the folders of the first agent's commands ahead of their first use, and tells the operator of any that fail.
    pub fn warm(&self) {
        let first = granted(self.law, self.worker).next().map(|(agent, ..)| agent.number);
        for (agent, domain, command) in
            granted(self.law, self.worker).take_while(|(agent, ..)| Some(agent.number) == first)
        {
            for folder in &self.law.command_view(agent, command).folders {
                if let Err(error) = self.trees.get(folder).and_then(|tree| tree.survey(None)) {
                    tracing::warn!("the domain {} cannot run: {error}", domain.name);
                }
            }
        }
    }

    /// Gives the commands that are running, and any still to come, as long as another effect would have.
    pub fn wind_down(&self) {
        self.closing_time.get_or_init(|| Instant::now() + EFFECT_TIME_MAX);
    }

    /// If the jail fails, the cause goes to the operator alone, since it may name what lies outside.
    pub fn perform(
        &self,
        agent: &Agent,
        domain: &Domain,
        command: &CommandDomain,
        invocation: Invocation,
        room_bytes: usize,
    ) -> Option<Performed> {
        let name = self.law.agent_name(agent.number);
        let report = self.run(agent, domain, command, invocation);
        report
            .inspect_err(|error| tracing::error!("the domain {} cannot run for {name}: {error}", domain.name))
            .ok()
            .map(|report| report.into_result(room_bytes))
    }

    fn run(
        &self,
        agent: &Agent,
        domain: &Domain,
        command: &CommandDomain,
        invocation: Invocation,
    ) -> io::Result<Report> {
        let timeout = Instant::now() + Duration::from_secs(command.timeout_seconds);
        let deadline = || self.deadline(timeout);
        let mut report = Report::new(command);
        let view = self.law.command_view(agent, command);
        let Some(_turn) = self.take_turn(&view, deadline) else {
            return Ok(report.timed_out("it waited for another command that changes the same files, and never started"));
        };

        let (jail, mut site) = self.prepare(agent, domain, command, &view, &self.trees)?;
        site.plan.argv = invocation.argv.into_iter().map(Into::into).collect();
        let ((stdout, stdout_end), (stderr, stderr_end)) = (io::pipe()?, io::pipe()?);
        jail.start(&site.plan, [sealed_input(&invocation.stdin)?.as_fd(), stdout_end.as_fd(), stderr_end.as_fd()]);
        drop((stdout_end, stderr_end));
        self.spares.renew();

        let ending = match gather(&jail, [(stdout, &mut report.stdout), (stderr, &mut report.stderr)], deadline)? {
            Some(Event::Ended(ending)) => ending,
            Some(Event::Failed(failure @ Failure::Program(_))) => return Ok(report.failed(failure)),
            Some(Event::Failed(failure)) => return Err(io::Error::other(failure)),
            _ => {
                site.abandon();
                Ending::Stopped
            }
        };
        // What a killed program leaves may be half written, so only one that ended by itself changes anything.
        Ok(match ending {
            Ending::Exited(code) => match site.finish(Instant::now() + APPLY_TIME_MAX) {
                Ok(discarded) => report.exited(code, discarded),
                Err(error) => {
                    report.exited(code, Vec::new()).failed(format_args!("not all its changes could be kept: {error}"))
                }
            },
            Ending::Signalled(signal) => report.signalled(signal),
            Ending::Passed(limit) => report.killed(limit),
            Ending::Stopped if deadline() < timeout => report.killed("Pawl is stopping or restarting"),
            Ending::Stopped => report.timed_out(&format!("it was killed after {} s", command.timeout_seconds)),
        })
    }

    /// `timeout`, or the end of a stop that has begun.
    pub fn deadline(&self, timeout: Instant) -> Instant {
        self.closing_time.get().map_or(timeout, |&closing| closing.min(timeout))
    }

    /// A jail for `command`, with all of its plan but the program.
    pub fn prepare(
        &self,
        agent: &Agent,
        domain: &Domain,
        command: &CommandDomain,
        view: &View,
        trees: &Trees,
    ) -> io::Result<(Arc<Jail>, Site)> {
        let jail = Arc::new(self.spares.take()?);
        let mut site = Site::new(&self.home, self.law.agent_name(agent.number), view, trees, &jail)?;
        if command.cache {
            site.keep(
                &self.home,
                &Path::new("caches").join(self.law.folder_name(agent)).join(&domain.name),
                &view.home.join(".cache"),
            )?;
        }
        Ok((jail, site))
    }

    /// Waits for the folders that a jail of `view` can change.
    pub fn take_turn(&self, view: &View, deadline: impl Fn() -> Instant) -> Option<Turn<'_>> {
        let changed = view.folders.iter().filter(|folder| !folder.changes.is_empty());
        let folders: Vec<_> = changed.map(|folder| folder.root.path.clone()).collect();
        let is_taken = |in_use: &[PathBuf]| {
            in_use.iter().any(|used| folders.iter().any(|own| own.starts_with(used) || used.starts_with(own)))
        };
        let mut in_use = self.in_use.lock().unwrap_or_else(PoisonError::into_inner);
        while is_taken(&in_use) {
            let patience = deadline().checked_duration_since(Instant::now())?.min(STOP_CHECK_INTERVAL);
            in_use = self.released.wait_timeout(in_use, patience).unwrap_or_else(PoisonError::into_inner).0;
        }
        in_use.extend(folders.iter().cloned());
        Some(Turn(self, folders))
    }
}

/// A file in memory that holds `text` and cannot be changed.
fn sealed_input(text: &str) -> io::Result<File> {
    let file = File::from(memfd_create("stdin", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
    file.write_all_at(text.as_bytes(), 0)?;
    fcntl_add_seals(&file, SealFlags::SEAL | SealFlags::GROW | SealFlags::SHRINK | SealFlags::WRITE)?;
    Ok(file)
}

/// Reads the two streams until the jail's last words, which it gives. At `deadline` it has the jail stopped.
fn gather(
    jail: &Jail,
    streams: [(PipeReader, &mut Output); 2],
    deadline: impl Fn() -> Instant,
) -> io::Result<Option<Event>> {
    let (mut streams, mut buffer) = (Vec::from(streams), vec![0; READ_BYTES]);
    let (mut give_up, mut last_words) = (None, None);
    loop {
        let now = Instant::now();
        if give_up.is_none() && now >= deadline() {
            jail.stop();
            give_up = Some(now + STOP_WAIT);
        }
        let Some(patience) = give_up.unwrap_or_else(&deadline).checked_duration_since(now) else {
            return Ok(last_words);
        };
        // After the last words nothing can write, so only what the pipes already hold is left.
        let patience = if last_words.is_some() {
            Duration::ZERO
        } else {
            patience.min(STOP_CHECK_INTERVAL) + Duration::from_millis(1)
        };
        let sources = streams.iter().map(|(pipe, _)| pipe.as_fd()).chain(last_words.is_none().then(|| jail.as_fd()));
        let mut sources: Vec<_> = sources.map(|source| PollFd::new(source, PollFlags::POLLIN)).collect();
        if poll(&mut sources, PollTimeout::try_from(patience).unwrap_or(PollTimeout::MAX))? == 0 && last_words.is_some()
        {
            return Ok(last_words);
        }
        let mut is_ready = sources.iter().map(|source| source.any() == Some(true)).collect::<Vec<_>>().into_iter();
        streams.retain_mut(|(pipe, output)| {
            is_ready.next() != Some(true)
                || pipe.read(&mut buffer).is_ok_and(|bytes| {
                    output.add(buffer.split_at(bytes).0);
                    bytes > 0
                })
        });
        if is_ready.next() == Some(true) {
            last_words = Some(jail.next()).filter(|event| matches!(event, Event::Ended(_) | Event::Failed(_)));
        }
    }
}
