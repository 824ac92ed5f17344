//! The tool-call ledger: a SQLite index of the logs, which can be made again from them at any time.
//!
//! No verdict reads it. `specs/index.md` has the schema.

mod export;
mod fault;
mod folder;
mod follower;
mod foreign;
mod frames;
mod ingested;
mod logs;
mod refusals;
mod row;
mod scope;
mod scribe;
mod search;
mod sources;
mod store;
mod story;
mod survey;
#[cfg(test)]
mod tests;
mod trace;
mod transfer;
mod writer;

pub use export::Format;
pub use folder::system_folder;
pub use logs::{Log, Unsound, count_rows, logs, warnings};
pub use row::{Entry, Hash, Kind, Row};
pub use rusqlite;
pub use scope::Scope;
pub(crate) use search::search_pattern;
pub(crate) use sources::LOCAL;
pub use story::{Request, State, Story};
pub use trace::Trace;
pub(crate) use trace::trace_here;
pub use transfer::{Exported, Intake};

use crate::reader::segments;
use crate::{Error, require_deployment};
use fault::Fault;
use folder::default_folder;
use frames::Warm;
use pawl_stage::Home;
use pawl_stage::journal::{FRAME_LOG, is_being_written};
use row::first_id_at;
use rusqlite::Connection;
use sources::{Hosts, Source};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use store::Store;
use trace::trace;

/// What an update is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress<'a> {
    /// Another process is updating the index.
    Waiting,
    /// A new segment is begun.
    Reading {
        /// Whose it is.
        host: &'a str,
        /// The host's segments before it.
        done: u64,
        /// All of them.
        total: u64,
    },
    /// All is read, and a new index is being sorted.
    Sorting,
    /// Something was indexed anew, and this says why. It is not escaped.
    Note(&'a str),
    /// The index is up to date.
    Finished,
}

/// Hears an update's progress.
pub type Watcher<'a> = &'a mut dyn FnMut(Progress<'_>);

/// The index of a home's logs, and of any that were added. Any number of processes may have it open.
pub struct Index {
    home: Home,
    folder: PathBuf,
    store: Option<Store>,
    warm: HashMap<String, Warm>,
}

impl Index {
    /// The index in `folder`, or else in this user's usual one. It fails if there is neither an index nor a log.
    pub fn open(home: &Home, folder: Option<&Path>) -> Result<Self, Error> {
        if !folder.map_or_else(|| default_folder(home), Path::to_owned).join(folder::LOCK).exists() {
            require_deployment(home)?;
            segments(&home.frames(), &FRAME_LOG)?;
        }
        Self::create(home, folder)
    }

    /// The same, for a user who may have no deployment.
    pub fn create(home: &Home, folder: Option<&Path>) -> Result<Self, Error> {
        let folder = folder.map_or_else(|| Ok(default_folder(home)), std::path::absolute);
        let folder = folder.map_err(|error| Error::new(format!("cannot use the folder of --index: {error}")))?;
        folder::make_private(&folder, home)?;
        Ok(Self { home: home.clone(), folder, store: None, warm: HashMap::new() })
    }

    /// The database file.
    pub fn path(&self) -> PathBuf {
        self.folder.join(store::DATABASE)
    }

    /// Indexes what is new in the logs. When nothing is, it writes nothing.
    pub fn catch_up(&mut self, watcher: Watcher<'_>) -> Result<(), Error> {
        self.query(watcher, |_| Ok(()))
    }

    /// Catches up, then runs `query`. If that meets damage, the index is rebuilt and `query` runs again.
    pub fn query<T>(
        &mut self,
        watcher: Watcher<'_>,
        mut query: impl FnMut(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        let _lock = self.lock(watcher)?;
        self.with_store(watcher, |store| Ok(query(&store.connection)?))
    }

    /// Catches up, then traces an id through its last `count` rows. A slow trace holds up no update.
    pub fn trace(&mut self, id: &str, scope: &Scope, count: u32, watcher: Watcher<'_>) -> Result<Trace, Error> {
        self.require_known(scope, watcher)?;
        let frames = self.home.frames();
        self.query_unlocked(watcher, |connection| trace(connection, id, scope, count, is_being_written(&frames)))
    }

    /// Fails if `scope` names a host or an agent that there never was, for which an empty answer would mislead.
    fn require_known(&mut self, scope: &Scope, watcher: Watcher<'_>) -> Result<(), Error> {
        let hosts = Hosts::load(&self.folder)?;
        let sources = Vec::from_iter([Source::local(&self.home)].into_iter().chain(hosts.sources()));
        if let Some(host) = scope.host.as_ref().filter(|host| sources.iter().all(|source| source.host != **host)) {
            return Err(Error::new(format!("no host {host:?} was added; `pawl index update` lists the hosts")));
        }
        let has_a_row = "SELECT EXISTS (SELECT 1 FROM tool_call_ledger WHERE agent = ?)";
        if let Some(agent) = scope.agent.as_ref().filter(|agent| !sources.iter().any(|source| source.knows(agent)))
            && !self.query_unlocked(watcher, |connection| {
                connection.query_row(has_a_row, [agent], |row| row.get::<_, bool>(0))
            })?
        {
            return Err(Error::new(format!(
                "no law has had an agent {agent:?}, and no row has; `pawl status` lists the agents"
            )));
        }
        Ok(())
    }

    /// As [`Self::query`], but `query` runs without the lock unless it meets damage.
    fn query_unlocked<T>(
        &mut self,
        watcher: Watcher<'_>,
        mut query: impl FnMut(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        let answer = self.snapshot(watcher)?.and_then(|connection| query(&connection));
        answer.or_else(|_| self.query(watcher, query))
    }

    /// Catches up, and gives a connection that goes on seeing the index as it is then.
    fn snapshot(&mut self, watcher: Watcher<'_>) -> Result<rusqlite::Result<Connection>, Error> {
        let _lock = self.lock(watcher)?;
        self.with_store(watcher, |_| Ok(()))?;
        let connection = self.read()?;
        // The first read fixes what the transaction sees, before another process can begin an update.
        Ok(connection.execute_batch("BEGIN").and_then(|()| logs(&connection)).map(|_| connection))
    }

    fn read(&self) -> Result<Connection, Error> {
        read(&self.path())
    }

    /// Makes the index again, from the logs and the file of ingested rows.
    pub fn rebuild(&mut self, watcher: Watcher<'_>) -> Result<(), Error> {
        let _lock = self.lock(watcher)?;
        self.discard()?;
        self.with_store(watcher, |_| Ok(()))
    }

    /// From now on, also reads the copy of a home or the segments in `folder`. It gives the host's name.
    pub fn add(&mut self, folder: &Path, host: Option<&str>, watcher: Watcher<'_>) -> Result<String, Error> {
        let _lock = self.lock(watcher)?;
        // An index that is missing or damaged has no records to lose.
        let indexed = self.read().ok().and_then(|connection| logs(&connection).ok()).unwrap_or_default();
        Hosts::load(&self.folder)?.add(&self.home, folder, host, &indexed)
    }

    /// Undoes [`Self::add`]. The next update takes out the host's rows.
    pub fn remove(&mut self, host: &str, watcher: Watcher<'_>) -> Result<(), Error> {
        let _lock = self.lock(watcher)?;
        Hosts::load(&self.folder)?.remove(host)
    }

    fn lock(&self, watcher: Watcher<'_>) -> Result<std::fs::File, Error> {
        folder::make_private(&self.folder, &self.home)?;
        folder::lock(&self.folder, || watcher(Progress::Waiting))
    }

    fn discard(&mut self) -> Result<(), Error> {
        (self.store, self.warm) = (None, HashMap::new());
        store::discard(&self.folder)
    }

    /// Runs `work` on an index that is up to date, and once more on a new one if that is damaged. It needs the lock.
    fn with_store<T>(
        &mut self,
        watcher: Watcher<'_>,
        mut work: impl FnMut(&Store) -> Result<T, Fault>,
    ) -> Result<T, Error> {
        let mut result = self.attempt(watcher, &mut work);
        if let Err(Fault::Damaged(why)) = &result {
            watcher(Progress::Note(&format!("rebuilding the index {:?}: {why}", self.path())));
            self.discard()?;
            result = self.attempt(watcher, &mut work);
        }
        result.map_err(|fault| self.explain(fault))
    }

    fn explain(&self, fault: Fault) -> Error {
        let path = self.path();
        match fault {
            Fault::Damaged(why) => {
                Error::new(format!("the index {path:?} is damaged: {why}; run `pawl index rebuild`"))
            }
            Fault::Unusable(why) => Error::new(format!(
                "cannot use the index {path:?}: {why}; make room or mend the disk, or name another folder with --index"
            )),
            Fault::Other(error) => error,
        }
    }

    fn attempt<T>(
        &mut self,
        watcher: Watcher<'_>,
        work: &mut impl FnMut(&Store) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let mut warm = std::mem::take(&mut self.warm);
        let inode = self.store.as_ref().map(|store| store.inode);
        let store = Store::open(&self.folder, self.store.take())?;
        if inode != Some(store.inode) {
            warm.clear();
        }
        let (known, hosts) = (logs(&store.connection)?, Hosts::load(&self.folder)?);
        // A home with no deployment has no log to miss.
        let has_own = self.home.frames().exists() || known.iter().any(|log| log.host == LOCAL) || self.home.is_system();
        let sources: Vec<_> = has_own.then(|| Source::local(&self.home)).into_iter().chain(hosts.sources()).collect();
        for log in known.iter().filter(|log| sources.iter().all(|source| source.host != log.host)) {
            store.write(|connection| Ok(writer::forget(connection, log.id)?))?;
        }
        for source in sources {
            let follower = frames::catch_up(&store, &source, warm.remove(&source.host), watcher)?;
            let log = logs::of_host(&store, &source.host)?;
            if log.deployment.is_some() {
                refusals::catch_up(&store, &log, &source.home)?;
            }
            self.warm.extend(follower.map(|follower| (source.host, follower)));
        }
        ingested::catch_up(&store, &self.folder)?;
        store.add_lookups(|| watcher(Progress::Sorting))?;
        watcher(Progress::Finished);
        let result = work(&store)?;
        store.seal()?;
        self.store = Some(store);
        Ok(result)
    }
}

/// A read-only connection to the database at `path`, which never waits for an update. A rebuild replaces the file, so
/// do not keep it long.
pub(crate) fn read(path: &Path) -> Result<Connection, Error> {
    store::read_only(path.parent().unwrap_or(path)).map_err(|error| Error::unreadable(path, error))
}
