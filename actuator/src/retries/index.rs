//! The index of retry keys on disk. It exists only once a key has been used.

use pawl_abi::disk::Retry;
use pawl_abi::{Digest, digest};
use pawl_stage::disk::{Disk, DiskFile};
use redb::{BackendError, Database, Error, ReadableDatabase, ReadableTable, StorageBackend, TableDefinition};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use zerocopy::{FromBytes, Immutable, IntoBytes};

const VERSION: u64 = 1;
const CACHE_BYTES: usize = 2 << 20;
/// By key and position.
const RETRIES: TableDefinition<(&Digest, u32), &[u8]> = TableDefinition::new("retries");
/// `version` and `count`.
const FACTS: TableDefinition<&str, u64> = TableDefinition::new("facts");

type Result<T> = std::result::Result<T, Error>;

/// The database checks nothing as it reads, and a key that is missed would let an effect run again.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Checked(Retry, Digest);

#[derive(Debug)]
struct Backend(Box<dyn DiskFile>);

impl StorageBackend for Backend {
    fn len(&self) -> std::result::Result<u64, BackendError> {
        Ok(self.0.size()?)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> std::result::Result<(), BackendError> {
        Ok(self.0.read_exact_at(out, offset)?)
    }

    fn set_len(&self, len: u64) -> std::result::Result<(), BackendError> {
        Ok(self.0.set_size(len)?)
    }

    fn sync_data(&self) -> std::result::Result<(), BackendError> {
        Ok(self.0.sync()?)
    }

    fn write(&self, offset: u64, data: &[u8]) -> std::result::Result<(), BackendError> {
        Ok(self.0.write_all_at(data, offset)?)
    }
}

fn database(file: Box<dyn DiskFile>) -> Result<Database> {
    Ok(Database::builder().set_cache_size(CACHE_BYTES).create_with_backend(Backend(file))?)
}

fn as_io(error: Error) -> io::Error {
    if let Error::Io(error) = error { error } else { io::Error::other(error) }
}

fn commit<'a>(database: &Database, retries: impl Iterator<Item = &'a Retry>, count: u64) -> Result<()> {
    let mut transaction = database.begin_write()?;
    // Without it, a start after a crash would read the whole index.
    transaction.set_quick_repair(true);
    {
        let (mut table, mut facts) = (transaction.open_table(RETRIES)?, transaction.open_table(FACTS)?);
        for retry in retries {
            table.insert((&retry.key.key, retry.position), Checked(*retry, digest(retry.as_bytes())).as_bytes())?;
        }
        facts.insert("version", VERSION)?;
        facts.insert("count", count)?;
    }
    Ok(transaction.commit()?)
}

pub(super) struct Index {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    database: Option<Database>,
    count: u64,
}

impl Index {
    pub fn open(disk: Arc<dyn Disk>, path: PathBuf) -> Result<Self> {
        let database = match disk.open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok(Self { disk, path, database: None, count: 0 });
            }
            file => database(file?)?,
        };
        // Its name may be in memory alone, if the last start was killed as it made the file.
        disk.sync_folder(path.parent().unwrap_or(&path))?;
        let facts = database.begin_read()?.open_table(FACTS)?;
        let (Some(VERSION), Some(count)) =
            (facts.get("version")?.map(|v| v.value()), facts.get("count")?.map(|v| v.value()))
        else {
            return Err(Error::Corrupted("its version is unknown".into()));
        };
        Ok(Self { disk, path, database: Some(database), count })
    }

    /// How many of the log's `Retry` records it has taken in.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Takes in `retries`, durably, which brings it to `count`.
    pub fn absorb<'a>(&mut self, retries: impl Iterator<Item = &'a Retry>, count: u64) -> Result<()> {
        let opened = match self.database.take() {
            Some(opened) => opened,
            None => {
                let mut fill = |file| database(file).and_then(|empty| commit(&empty, [].iter(), 0)).map_err(as_io);
                database(self.disk.replace(&self.path, &mut fill)?)?
            }
        };
        commit(self.database.insert(opened), retries, count)?;
        self.count = count;
        Ok(())
    }

    /// The records of one key. The entries on both sides are checked too, since one of them may be its own, damaged.
    pub fn find(&self, key: &Digest) -> Result<Vec<Retry>> {
        let Some(database) = &self.database else { return Ok(Vec::new()) };
        let (table, mut found) = (database.begin_read()?.open_table(RETRIES)?, Vec::new());
        let (before, from) = (table.range(..(key, 0))?.next_back(), table.range((key, 0)..)?);
        for (entry, is_before) in before.into_iter().map(|entry| (entry, true)).chain(from.map(|entry| (entry, false)))
        {
            let (place, value) = entry?;
            let is_whole = |Checked(retry, sum): &Checked| {
                *sum == digest(retry.as_bytes()) && place.value() == (&retry.key.key, retry.position)
            };
            let Checked(retry, _) = Checked::read_from_bytes(value.value())
                .ok()
                .filter(is_whole)
                .ok_or_else(|| Error::Corrupted("an entry does not match its checksum".into()))?;
            if retry.key.key == *key {
                found.push(retry);
            } else if !is_before {
                break;
            }
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pawl_abi::wire::RetryKey;
    use pawl_stage::disk::RealDisk;
    use zerocopy::FromZeros;

    #[test]
    fn a_damaged_entry_is_an_error_and_never_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let (path, keys) = (folder.path().join("keys.redb"), [[0x31; 32], [0x55; 32], [0x77; 32]]);
        let open = || Index::open(Arc::new(RealDisk), path.clone()).unwrap();
        let retries = keys.map(|key| Retry { key: RetryKey { key, request: [1; 32] }, ..Retry::new_zeroed() });
        open().absorb(retries.iter(), 3).unwrap();
        assert_eq!(
            (open().count(), open().find(&keys[1]).unwrap(), open().find(&[0x56; 32]).unwrap()),
            (3, vec![retries[1]], vec![])
        );

        let whole = std::fs::read(&path).unwrap();
        let places: Vec<_> = memchr::memmem::find_iter(&whole, &keys[1]).collect();
        assert_eq!(places.len(), 2, "as the key, and within the value");
        for (at, flip) in places.into_iter().flat_map(|at| [(at, 0x01), (at, 0x02), (at, 0x80), (at, 0x40)]) {
            let mut damaged = whole.clone();
            damaged[at] ^= flip;
            std::fs::write(&path, damaged).unwrap();
            // Debug builds of the database check it all as they open it.
            assert!(Index::open(Arc::new(RealDisk), path.clone()).and_then(|index| index.find(&keys[1])).is_err());
        }
    }
}
