//! The database file, which is used only while it is as Pawl left it. The caller holds the folder's lock.

use super::fault::Fault;
use super::folder::{open_private, unwritable};
use crate::Error;
use crate::stamp::SETTLING;
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::statvfs::statvfs;
use nix::sys::time::TimeSpec;
use pawl_stage::disk::{Disk, RealDisk};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior};
use std::cell::Cell;
use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Of the schema, and of all that is kept in it. An index of any other version is rebuilt.
const VERSION: u32 = 2;
pub(super) const DATABASE: &str = "index.sqlite";
/// Says how Pawl left the database: its inode and, unless a write was under way, its size and time.
const SEAL: &str = "index.seal";
const JOURNAL: &str = "index.sqlite-wal";
const CACHE_KIB: i64 = 64 << 10;
/// The ledger or the frame log may share the disk, and requests wait while that is full.
const FREE_BYTES_MIN: u64 = 256 << 20;
/// For SQLite's own brief locks.
const BUSY_WAIT: Duration = Duration::from_secs(10);

pub(super) struct Store {
    folder: PathBuf,
    pub connection: Connection,
    pub inode: u64,
    is_unsealed: Cell<bool>,
}

fn connect(folder: &Path, access: OpenFlags) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(folder.join(DATABASE), access | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(BUSY_WAIT)?;
    // A close happens outside the lock, so it must change nothing.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.set_prepared_statement_cache_capacity(64);
    Ok(connection)
}

pub(super) fn read_only(folder: &Path) -> rusqlite::Result<Connection> {
    connect(folder, OpenFlags::SQLITE_OPEN_READ_ONLY)
}

fn seal_of(folder: &Path) -> Option<String> {
    let journal_bytes = folder.join(JOURNAL).metadata().map_or(0, |journal| journal.len());
    // The time of modification, since a seal dates that back and need not wait for the file to settle.
    let file = folder.join(DATABASE).metadata().ok()?;
    Some(format!("{} {} {}.{} {journal_bytes}", file.ino(), file.len(), file.mtime(), file.mtime_nsec()))
}

fn write_seal(folder: &Path, seal: &str) -> Result<(), Error> {
    let path = folder.join(SEAL);
    let mut file = open_private(&path)?;
    file.set_len(0).and_then(|()| file.write_all(seal.as_bytes())).map_err(|error| unwritable(&path, error))
}

/// Deletes the database, and nothing that could not be made again.
pub(super) fn discard(folder: &Path) -> Result<(), Error> {
    let paths = [SEAL, DATABASE, JOURNAL, "index.sqlite-shm"].map(|name| folder.join(name));
    paths.iter().try_for_each(|path| RealDisk.remove(path).map_err(|error| unwritable(path, error)))
}

impl Store {
    /// Opens the database, or makes an empty one if there is none. `open` is kept if it is still that file.
    pub fn open(folder: &Path, open: Option<Self>) -> Result<Self, Fault> {
        let Ok(inode) = folder.join(DATABASE).metadata().map(|file| file.ino()) else {
            drop(open);
            return Self::create(folder);
        };
        let seal = fs::read_to_string(folder.join(SEAL)).ok();
        let is_unsealed = seal == Some(inode.to_string());
        if !is_unsealed && seal != seal_of(folder) {
            return Err(Fault::Damaged("it is not as Pawl left it".into()));
        }
        let store = match open.filter(|open| open.inode == inode) {
            Some(open) => open,
            None => Self::connect(folder, inode)?,
        };
        store.is_unsealed.set(is_unsealed);
        match store.connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
            VERSION => Ok(store),
            other => Err(Fault::Damaged(format!("its format is version {other}, and this release writes {VERSION}"))),
        }
    }

    fn connect(folder: &Path, inode: u64) -> Result<Self, Fault> {
        let connection = connect(folder, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.pragma_update(None, "synchronous", "NORMAL")?;
        connection.pragma_update(None, "cache_size", -CACHE_KIB)?;
        Ok(Self { folder: folder.to_owned(), connection, inode, is_unsealed: Cell::new(false) })
    }

    fn create(folder: &Path) -> Result<Self, Fault> {
        discard(folder)?;
        // SQLite gives its other files this one's mode.
        let path = folder.join(DATABASE);
        let inode = open_private(&path)?.metadata().map_err(|error| unwritable(&path, error))?.ino();
        let store = Self::connect(folder, inode)?;
        store.connection.pragma_update(None, "page_size", 8192)?;
        store.connection.pragma_update(None, "journal_mode", "WAL")?;
        store.write(|connection| {
            connection.execute_batch(include_str!("schema.sql"))?;
            Ok(connection.pragma_update(None, "user_version", VERSION)?)
        })?;
        Ok(store)
    }

    fn require_room(&self, bytes: u64) -> Result<(), Fault> {
        let disk = statvfs(&self.folder).map_err(|error| Fault::Unusable(error.to_string()))?;
        let needed = FREE_BYTES_MIN.saturating_add(bytes);
        if disk.blocks_available().saturating_mul(disk.fragment_size()) < needed {
            return Err(Fault::Unusable(format!("its disk has less than {} MiB free", needed >> 20)));
        }
        Ok(())
    }

    /// Runs `work` in one transaction.
    pub fn write<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Fault>) -> Result<T, Fault> {
        self.require_room(0)?;
        if !self.is_unsealed.get() {
            write_seal(&self.folder, &self.inode.to_string())?;
            self.is_unsealed.set(true);
        }
        let transaction = Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        let result = work(&transaction)?;
        transaction.commit()?;
        Ok(result)
    }

    /// Adds the indexes that only queries need, if they are missing. `sorting` is called first.
    pub fn add_lookups(&self, sorting: impl FnOnce()) -> Result<(), Fault> {
        if self.connection.prepare_cached("SELECT 1 FROM sqlite_schema WHERE name = 'by_ledger_id'")?.exists([])? {
            return Ok(());
        }
        // They are about half the size of the rest, and are written twice.
        self.require_room(self.folder.join(DATABASE).metadata().map_or(0, |file| file.len()))?;
        sorting();
        self.write(|connection| Ok(connection.execute_batch(include_str!("lookups.sql"))?))
    }

    /// Notes how the file is left. While a reader keeps the journal from being emptied, that waits for a later call.
    pub fn seal(&self) -> Result<(), Fault> {
        if !self.is_unsealed.get() {
            return Ok(());
        }
        self.connection.busy_timeout(Duration::ZERO)?;
        let is_busy = self.connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
        self.connection.busy_timeout(BUSY_WAIT)?;
        if is_busy? {
            return Ok(());
        }
        // Dated back, so that even a write in this very tick shows. By name: closing a descriptor drops SQLite's locks.
        let (path, then) = (self.folder.join(DATABASE), Duration::from_micros(pawl_stage::now_us()));
        let then = TimeSpec::from_duration(then.saturating_sub(SETTLING));
        utimensat(AT_FDCWD, &path, &then, &then, UtimensatFlags::FollowSymlink)
            .map_err(|error| unwritable(&path, error))?;
        write_seal(&self.folder, &seal_of(&self.folder).unwrap_or_default())?;
        self.is_unsealed.set(false);
        Ok(())
    }
}
