//! The applied state on disk. The only module that names sled.
//!
//! Nothing here is the truth, so nothing is believed unchecked. A flush ends with a seal: the
//! applied index and a checksum over all rows. Opening adds the rows up again, and a store that was
//! damaged, or killed within a flush, fails that check and is rebuilt. This is why a flush needs no
//! sled batch, which would block every read in the process for as long as it took.

use std::fs::{self, File};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use prost::Message;

use crate::error::{IoContext, Result, StorageError};
use crate::records::{Progress, Seal, Tally, Trust};
use crate::{files, frame};

const TRUST_FILE: &str = "trust";
const SEAL: &str = "seal";

/// sled divides its cache among this many shards, and panics if one gets nothing.
const CACHE_BYTES_MIN: u64 = 256;

/// How long sled's own threads get to let go of its file.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Store {
    path: PathBuf,
    rows: sled::Db,
    seals: sled::Tree,
    tally: Mutex<Tally>,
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

    /// Opens the store if it proves whole. The error says why it must be rebuilt.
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
            let Seal { progress, tally } = Seal::decode(&seal[..]).reading(path)?;
            store.tally = Mutex::new(tally);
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
            .cache_capacity(cache_bytes.max(CACHE_BYTES_MIN))
            // Its timer would sync the file on every tick, even on an idle node.
            .flush_every_ms(None);
        let rows = config.open().cannot("open", path)?;
        let seals = rows.open_tree(SEAL).cannot("open", path)?;
        Ok(Store { path: path.to_owned(), rows, seals, tally: Mutex::default() })
    }

    pub(crate) fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        Ok(self.rows.get(key).cannot("read", &self.path)?.map(Bytes::from_owner))
    }

    pub(crate) fn range<'a>(
        &'a self,
        from: &[u8],
        to: &[u8],
    ) -> impl Iterator<Item = Result<(Bytes, Bytes)>> + use<'a> {
        self.rows.range(from..to).map(|row| {
            let (key, value) = row.cannot("read", &self.path)?;
            Ok((Bytes::from_owner(key), Bytes::from_owner(value)))
        })
    }

    /// Visits all rows in order, and then fails if they were not the rows that were written.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        let mut tally = Tally::default();
        for row in self.rows.iter() {
            let (key, value) = row.cannot("read", &self.path)?;
            tally.add(&key, &value);
            visit(&key, &value)?;
        }
        if tally != *self.tally.lock() {
            let problem = "its rows do not match the checksum of the last finished flush";
            return Err(StorageError::damaged(&self.path, problem));
        }
        Ok(())
    }

    /// Sets or removes one row.
    pub(crate) fn write(&self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        let old = match value {
            Some(value) => self.rows.insert(key, value),
            None => self.rows.remove(key),
        };
        let mut tally = self.tally.lock();
        if let Some(old) = old.cannot("write", &self.path)? {
            tally.subtract(key, &old);
        }
        if let Some(value) = value {
            tally.add(key, value);
        }
        Ok(())
    }

    /// Records that the rows are now the state at `progress`, and hands them to the system.
    pub(crate) fn seal(&self, progress: Progress) -> Result<()> {
        let seal = Seal { progress, tally: *self.tally.lock() }.encode_to_vec();
        self.seals
            .insert(SEAL, seal)
            .and_then(|_| self.rows.flush())
            .cannot("write", &self.path)?;
        Ok(())
    }

    /// The size of all keys and values.
    pub(crate) fn live_bytes(&self) -> u64 {
        self.tally.lock().bytes
    }

    /// Closes and syncs the store, so that it can be believed after the system restarts.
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

/// Where the system has none, only a store that was closed is believed.
fn boot_id() -> Option<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
}

impl Tally {
    fn add(&mut self, key: &[u8], value: &[u8]) {
        self.bytes = self.bytes.wrapping_add((key.len() + value.len()) as u64);
        self.checksum = self.checksum.wrapping_add(checksum(key, value));
    }

    fn subtract(&mut self, key: &[u8], value: &[u8]) {
        self.bytes = self.bytes.wrapping_sub((key.len() + value.len()) as u64);
        self.checksum = self.checksum.wrapping_sub(checksum(key, value));
    }
}

/// A product, so that two rows cannot swap their values unnoticed.
fn checksum(key: &[u8], value: &[u8]) -> u64 {
    let odd = |bytes| u64::from(crc32fast::hash(bytes)) * 2 + 1;
    odd(key).wrapping_mul(odd(value).wrapping_add(1 << 40))
}
