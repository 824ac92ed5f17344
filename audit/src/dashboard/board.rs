//! What the keepers have learnt, for the views to read.

use super::keepers::{Budgets, Indexing, Kept, Verification};
use crate::log::{Event, What};
use crate::time::still_waits;
use crate::{Error, Time};
use pawl_stage::Home;
use std::path::PathBuf;
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio::sync::watch;

/// A value that one thread writes and others read.
#[derive(Default)]
pub(super) struct Shared<T>(Mutex<T>);

impl<T> Shared<T> {
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The result of a keeper's latest reading.
pub(super) struct Reading<T>(Shared<Result<Arc<T>, Error>>);

impl<T> Default for Reading<T> {
    fn default() -> Self {
        Self(Shared(Mutex::new(Err(Error::new("the log is still being read")))))
    }
}

impl<T> Reading<T> {
    pub fn get(&self) -> Result<Arc<T>, Error> {
        self.0.lock().clone()
    }

    /// Says whether the reading went well.
    pub fn set(&self, read: Result<T, Error>) -> bool {
        let went_well = read.is_ok();
        *self.0.lock() = read.map(Arc::new);
        went_well
    }
}

pub(super) struct Board {
    pub home: Home,
    /// The index's database.
    pub index: PathBuf,
    pub budgets: Reading<Budgets>,
    pub questions: Reading<Vec<Event>>,
    pub refusals: Shared<Kept>,
    pub verification: Shared<Verification>,
    pub indexing: Shared<Indexing>,
    /// One for each keeper.
    pub bells: Shared<Vec<SyncSender<()>>>,
    version: watch::Sender<u64>,
}

impl Board {
    pub fn new(home: &Home, index: PathBuf) -> Self {
        Self {
            home: home.clone(),
            index,
            budgets: Reading::default(),
            questions: Reading::default(),
            refusals: Shared::default(),
            verification: Shared::default(),
            indexing: Shared::default(),
            bells: Shared::default(),
            version: watch::Sender::new(0),
        }
    }

    /// It rises whenever a view may have changed.
    pub fn version(&self) -> u64 {
        *self.version.borrow()
    }

    pub fn mark_changed(&self) {
        self.version.send_modify(|version| *version += 1);
    }

    pub async fn changed_since(&self, seen: u64) {
        let _ = self.version.subscribe().wait_for(|&version| version != seen).await;
    }

    /// Has every keeper look again.
    pub fn ring(&self) {
        for bell in self.bells.lock().iter() {
            let _ = bell.try_send(());
        }
    }

    /// The questions that an operator could still answer, oldest first.
    pub fn waiting(&self) -> Result<Vec<Event>, Error> {
        let (is_running, now) = (self.is_running(), Time::now());
        let waits = |event: &&Event| matches!(event.what, What::Question { expires, .. } if still_waits(expires, now, is_running));
        Ok(self.questions.get()?.iter().filter(waits).cloned().collect())
    }

    pub fn is_running(&self) -> bool {
        pawl_stage::journal::is_being_written(&self.home.frames())
    }
}
