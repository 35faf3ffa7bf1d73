//! The applied state on disk. The only module that names sled.
//!
//! It is a copy that can be rebuilt, and is checked before use. A flush ends with a seal: the
//! applied index and a checksum over all rows. Opening adds the rows up again, and a store that was
//! damaged, or killed within a flush, fails that check and is rebuilt. This is why a flush needs no
//! sled batch, which would block every read in the process for as long as it took.

pub(crate) mod snapshot;
mod values;

use std::fs::{self, File};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use prost::Message;

use self::values::Values;
use crate::error::{IoContext, Result, StorageError};
use crate::records::{Cell, Progress, Seal, Totals, Trust};
use crate::{files, frame};

const TRUST_FILE: &str = "trust";
const SEAL: &str = "seal";

/// sled divides its cache among this many shards, and panics if one gets nothing.
const CACHE_BYTES_MIN: u64 = 256;

/// sled counts a page by its size on disk; one of small rows is about this much larger in memory.
const PAGE_INFLATION: u64 = 8;

/// How long sled's own threads get to let go of its file.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Store {
    path: PathBuf,
    rows: sled::Db,
    seals: sled::Tree,
    values: Values,
    totals: Mutex<Totals>,
}

impl Store {
    /// Replaces whatever is at `path` with an empty store.
    pub(crate) fn create(path: &Path, cache_bytes: u64) -> Result<Store> {
        files::remove(path)?;
        let store = Store::start(path, cache_bytes)?;
        store.seal(Progress::default())?;
        trust(path, false)?;
        Ok(store)
    }

    /// Opens the store if it passes its check. The error says why it must be rebuilt.
    pub(crate) fn open(path: &Path, cache_bytes: u64) -> Result<(Store, Progress), String> {
        let file = path.join(TRUST_FILE);
        let Ok(Trust { synced, boot_id: booted }) = File::open(&file).and_then(frame::read_checked)
        else {
            return Err("it is missing or incomplete".into());
        };
        if !synced && (booted.is_none() || booted != boot_id()) {
            return Err("it was not synced before the system last started".into());
        }
        let verify = || {
            // Should damage crash the process, the next start must not try again.
            files::remove(&file)?;
            let mut store = Store::start(path, cache_bytes)?;
            let seal = store.seals.get(SEAL).cannot("read", path)?;
            let seal = seal.ok_or_else(|| StorageError::damaged(path, "it has no seal"))?;
            let Seal { progress, totals } = Seal::decode(&seal[..]).reading(path)?;
            store.totals = Mutex::new(totals);
            store.for_each(|_, _| Ok(()))?;
            trust(path, false)?;
            Ok((store, progress))
        };
        match panic::catch_unwind(AssertUnwindSafe(verify)) {
            Ok(Ok(opened)) => Ok(opened),
            Ok(Err(StorageError::Damaged { problem, .. })) => Err(problem),
            Ok(Err(error)) => Err(error.to_string()),
            Err(_) => Err("sled could not read it".into()),
        }
    }

    fn start(path: &Path, cache_bytes: u64) -> Result<Store> {
        let config = sled::Config::new()
            .path(path)
            .cache_capacity((cache_bytes / PAGE_INFLATION).max(CACHE_BYTES_MIN))
            // Its timer would sync the file on every tick, even on an idle node.
            .flush_every_ms(None);
        let rows = config.open().cannot("open", path)?;
        let seals = rows.open_tree(SEAL).cannot("open", path)?;
        let values = Values::open(path)?;
        Ok(Store { path: path.to_owned(), rows, seals, values, totals: Mutex::default() })
    }

    fn decode(&self, cell: &[u8]) -> Result<Cell> {
        Cell::decode(cell).reading(&self.path)
    }

    fn cells(
        &self,
        rows: sled::Iter,
    ) -> impl DoubleEndedIterator<Item = Result<(sled::IVec, Cell)>> {
        rows.map(|row| {
            let (key, cell) = row.cannot("read", &self.path)?;
            Ok((key, self.decode(&cell)?))
        })
    }

    pub(crate) fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        let values = self.values.reader();
        let cell = self.rows.get(key).cannot("read", &self.path)?;
        cell.map(|cell| values.read(self.decode(&cell)?)).transpose()
    }

    pub(crate) fn range<'a>(
        &'a self,
        from: &[u8],
        to: &[u8],
    ) -> impl DoubleEndedIterator<Item = Result<(Bytes, Bytes)>> + use<'a> {
        let values = self.values.reader();
        self.cells(self.rows.range(from..to)).map(move |row| {
            let (key, cell) = row?;
            Ok((Bytes::from_owner(key), values.read(cell)?))
        })
    }

    /// Visits all rows in order, and then fails if they were not the rows that were written.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(&[u8], Bytes) -> Result<()>) -> Result<()> {
        let values = self.values.reader();
        let mut totals = Totals::default();
        for row in self.cells(self.rows.iter()) {
            let (key, cell) = row?;
            totals.add(&key, &cell);
            visit(&key, values.read(cell)?)?;
        }
        if totals != *self.totals.lock() {
            let problem = "its rows do not match the checksum of the last finished flush";
            return Err(StorageError::damaged(&self.path, problem));
        }
        Ok(())
    }

    /// Sets or removes one row.
    pub(crate) fn write(&self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        let cell = value.map(|value| self.values.write(value)).transpose()?;
        let old = match &cell {
            Some(cell) => self.rows.insert(key, cell.encode_to_vec()),
            None => self.rows.remove(key),
        };
        let mut totals = self.totals.lock();
        if let Some(old) = old.cannot("write", &self.path)? {
            totals.subtract(key, &self.decode(&old)?);
        }
        if let Some(cell) = &cell {
            totals.add(key, cell);
        }
        Ok(())
    }

    /// Gives back the space of dead values, once they outweigh the live ones by `slack_bytes`.
    pub(crate) fn compact(&self, slack_bytes: u64) -> Result<()> {
        if self.values.bytes().saturating_sub(2 * self.live_bytes()) <= slack_bytes {
            return Ok(());
        }
        self.values.compact(|| {
            for row in self.cells(self.rows.iter()) {
                let (key, cell) = row?;
                if cell.place.is_some() {
                    let value = self.values.reader().read(cell)?;
                    self.write(&key, Some(&value))?;
                }
            }
            self.rows.flush().map(drop).cannot("write", &self.path)
        })
    }

    /// Records that the rows are now the state at `progress`, and writes them without a sync.
    pub(crate) fn seal(&self, progress: Progress) -> Result<()> {
        let seal = Seal { progress, totals: *self.totals.lock() }.encode_to_vec();
        self.seals
            .insert(SEAL, seal)
            .and_then(|_| self.rows.flush())
            .cannot("write", &self.path)?;
        Ok(())
    }

    /// The size of all keys and values.
    pub(crate) fn live_bytes(&self) -> u64 {
        self.totals.lock().bytes
    }

    /// Closes and syncs the store, so that it can be used after the machine reboots.
    pub(crate) fn close(self) -> Result<()> {
        let Store { path, rows, seals, .. } = self;
        drop((rows, seals));
        // sled has no call that waits for its threads; they are done when its lock is free.
        let file = File::open(path.join("db")).cannot("close", &path)?;
        let deadline = Instant::now() + RELEASE_TIMEOUT;
        while file.try_lock().is_err() {
            if Instant::now() > deadline {
                return Ok(());
            }
            thread::sleep(Duration::from_millis(1));
        }
        file.unlock().cannot("close", &path)?;
        files::sync_tree(&path)?;
        trust(&path, true)
    }
}

fn trust(folder: &Path, synced: bool) -> Result<()> {
    let path = folder.join(TRUST_FILE);
    let trust = Trust { synced, boot_id: boot_id() };
    files::replace(&path, |out| frame::write_checked(out, &trust).cannot("write", &path))
}

/// Where the system has no boot id, only a store that was closed cleanly is reused.
fn boot_id() -> Option<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
}

impl Totals {
    fn add(&mut self, key: &[u8], cell: &Cell) {
        self.bytes = self.bytes.wrapping_add(key.len() as u64 + cell.value_bytes());
        self.checksum = self.checksum.wrapping_add(checksum(key, cell));
    }

    fn subtract(&mut self, key: &[u8], cell: &Cell) {
        self.bytes = self.bytes.wrapping_sub(key.len() as u64 + cell.value_bytes());
        self.checksum = self.checksum.wrapping_sub(checksum(key, cell));
    }
}

/// A product, so that two rows cannot swap their values unnoticed. Its factors are never zero.
fn checksum(key: &[u8], cell: &Cell) -> u64 {
    let odd = |checksum: u32| u64::from(checksum) * 2 + 1;
    odd(crc32fast::hash(key)).wrapping_mul(odd(cell.checksum))
}
