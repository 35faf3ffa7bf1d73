//! The applied state: recent writes in memory, over the store and the archive.
//!
//! A layer that is being flushed stays readable until all of it is in the store.

mod apply;
mod consistent_snapshot;
mod flusher;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::{iter, mem, panic, thread};

use bytes::Bytes;
use parking_lot::RwLock;
use tokio::sync::{Notify, oneshot};

pub use self::consistent_snapshot::ConsistentSnapshot;
pub(crate) use self::flusher::Flusher;
use self::flusher::Job;
use crate::archive::Archive;
use crate::consensus::{Entry, Image, ImageSize, Outcome};
use crate::error::{Deposed, Failure, IoContext, Result, StorageError};
use crate::layer::{Changes, Layer, Merge};
use crate::records::Progress;
use crate::store::Store;
use crate::store::snapshot::SnapshotFile;
use crate::{DiskBudget, Options};

pub(crate) struct State {
    applied: RwLock<Applied>,
    options: Options,
    store_path: PathBuf,
    snapshot: SnapshotFile,
    failure: Failure,
    jobs: mpsc::Sender<Job>,
    has_room: Notify,
    needs_snapshot: Notify,
}

pub(crate) struct Applied {
    buffered: Layer,
    flushing: Arc<Layer>,
    /// `None` while a snapshot is installed, and after closing.
    stores: Option<Arc<Stores>>,
    progress: Progress,
    /// Whether entries were applied since the last flush began.
    dirty: bool,
    live_bytes: u64,
    log_bytes_at_snapshot: u64,
}

/// What is on disk. Each key belongs to one of the two.
pub(crate) struct Stores {
    pub(crate) store: Store,
    pub(crate) archive: Archive,
    pub(crate) options: Options,
}

impl Applied {
    fn new(stores: Stores, progress: Progress, log_bytes_at_snapshot: u64) -> Applied {
        Applied {
            buffered: Layer::default(),
            flushing: Arc::default(),
            live_bytes: stores.store.live_bytes(),
            stores: Some(Arc::new(stores)),
            progress,
            dirty: false,
            log_bytes_at_snapshot,
        }
    }

    fn stores(&self) -> Result<&Arc<Stores>> {
        self.stores.as_ref().ok_or(StorageError::Stopped)
    }

    pub(crate) fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        match self.buffered.get(key).or_else(|| self.flushing.get(key)) {
            Some(value) => Ok(value.cloned()),
            None if self.stores()?.options.is_archived(key) => self.stores()?.archive.get(key),
            None => self.stores()?.store.get(key),
        }
    }

    /// The keys in `from..to`, with the tombstones among them, as seen through the layers `above`.
    pub(crate) fn merge<'a, Above: Iterator<Item = Changes<'a>>>(
        &'a self,
        above: Above,
        from: &[u8],
        to: &[u8],
        is_descending: bool,
    ) -> Result<impl Iterator<Item = Result<(Bytes, Option<Bytes>)>> + use<'a, Above>> {
        let layers = above
            .chain(iter::once(self.buffered.range(from, to)))
            .chain(iter::once(self.flushing.range(from, to)));
        let Stores { store, archive, options } = &**self.stores()?;
        let mut rows: Box<dyn DoubleEndedIterator<Item = _>> = if options.is_archived(from) {
            Box::new(archive.range(from, to))
        } else {
            Box::new(store.range(from, to))
        };
        if is_descending {
            rows = Box::new(rows.rev());
        }
        Ok(Merge::new(layers, rows, is_descending))
    }

    fn snapshot_is_due(&self, options: &Options) -> bool {
        let log_bytes = self.progress.log_bytes.saturating_sub(self.log_bytes_at_snapshot);
        options.snapshot_is_due(log_bytes, self.live_bytes)
    }
}

/// Replaces the store at `path` with the state in the snapshot.
pub(crate) fn rebuild(
    path: &Path,
    snapshot: &SnapshotFile,
    options: &Options,
) -> Result<(Store, Progress)> {
    let store = Store::create(path, options.cache_bytes)?;
    let progress = snapshot.read(|row| store.write(&row.key, Some(&row.value)))?;
    store.seal(progress.clone())?;
    Ok((store, progress))
}

impl State {
    pub(crate) fn start(
        (stores, progress): (Stores, Progress),
        store_path: PathBuf,
        snapshot: SnapshotFile,
        failure: Failure,
    ) -> Result<(Arc<State>, Flusher)> {
        let log_bytes_at_snapshot = snapshot.open()?.map_or(0, |(progress, _)| progress.log_bytes);
        let (jobs, queue) = mpsc::channel();
        let state = Arc::new(State {
            options: stores.options.clone(),
            applied: RwLock::new(Applied::new(stores, progress, log_bytes_at_snapshot)),
            store_path,
            snapshot,
            failure,
            jobs: jobs.clone(),
            has_room: Notify::new(),
            needs_snapshot: Notify::new(),
        });
        let shared = state.clone();
        let thread = thread::Builder::new()
            .name("state-flusher".into())
            .spawn(move || {
                let outcome =
                    panic::catch_unwind(panic::AssertUnwindSafe(|| shared.run_flusher(&queue)));
                let panicked = |_| Err(StorageError::raft("the state store panicked"));
                if let Err(error) = outcome.unwrap_or_else(panicked) {
                    shared.fail(error);
                    shared.applied.write().stores = None;
                }
            })
            .cannot("start a thread for", &state.store_path)?;
        Ok((state, Flusher { jobs, thread: Some(thread) }))
    }

    /// Reads the state at one moment. A failed read stops the replica.
    pub(crate) fn read<T>(&self, read: impl FnOnce(&Applied) -> Result<T>) -> Result<T> {
        read(&self.applied.read()).map_err(|error| match error {
            // The next leader's snapshot is being installed, so this leadership is about to end.
            StorageError::Stopped => Deposed.into(),
            error => self.fail(error),
        })
    }

    fn fail(&self, error: StorageError) -> StorageError {
        let error = match error {
            StorageError::Damaged { path, problem } if path == self.store_path => {
                StorageError::Rebuildable { path, problem }
            }
            error => error,
        };
        self.failure.set(&error);
        error
    }

    pub(crate) fn progress(&self) -> Progress {
        self.applied.read().progress.clone()
    }

    /// Fails, and stops the replica, unless it is safe to write new entries from `index` on.
    pub(crate) fn expect_writable(&self, index: u64) -> Result<()> {
        self.failure.watch(self.applied.read().stores()?.archive.expect_before(index))
    }

    /// About the size of a snapshot.
    pub(crate) fn live_bytes(&self) -> u64 {
        self.applied.read().live_bytes
    }

    pub(crate) fn disk_budget(&self) -> &DiskBudget {
        &self.options.disk_budget
    }

    pub(crate) fn snapshot_folder(&self) -> PathBuf {
        self.snapshot.path().with_file_name("")
    }

    /// A file with no name, beside the snapshot.
    pub(crate) fn scratch_file(&self) -> std::io::Result<File> {
        tempfile::tempfile_in(self.snapshot_folder())
    }

    /// Applies one entry as a whole, once the buffered writes have room.
    pub(crate) async fn apply(&self, entry: &Entry) -> Outcome {
        let Options { flush_bytes, buffer_bytes, .. } = self.options;
        let exceeds = |applied: &Applied, limit| applied.buffered.bytes() as u64 > limit;
        while exceeds(&self.applied.read(), buffer_bytes.max(flush_bytes)) {
            self.has_room.notified().await;
        }
        let applied = &mut *self.applied.write();
        let was_full = exceeds(applied, flush_bytes);
        let is_archived =
            applied.stores.as_ref().is_some_and(|it| entry.log_id.index < it.archive.end());
        let is_done = |key: &[u8]| is_archived && self.options.is_archived(key);
        let outcome = apply::apply(entry, &mut applied.buffered, &mut applied.progress, is_done);
        if !mem::replace(&mut applied.dirty, true) || (!was_full && exceeds(applied, flush_bytes)) {
            self.jobs.send(Job::Wake).ok();
        }
        if applied.snapshot_is_due(&self.options) {
            self.needs_snapshot.notify_one();
        }
        outcome
    }

    /// Waits until the log has outgrown the live state.
    pub(crate) async fn snapshot_due(&self) {
        loop {
            self.needs_snapshot.notified().await;
            if self.applied.read().snapshot_is_due(&self.options) {
                return;
            }
        }
    }

    pub(crate) fn open_snapshot(&self) -> Result<Option<(Progress, Image)>> {
        // The snapshot is opened first, since the archive must not be older than it.
        let Some((progress, file)) = self.failure.watch(self.snapshot.open())? else {
            return Ok(None);
        };
        let snapshot = file.metadata().cannot("read", self.snapshot.path())?.len();
        let applied = self.applied.read();
        let archive = &applied.stores()?.archive;
        let size = ImageSize { archive: archive.live_bytes(), snapshot };
        Ok(Some((progress, Image { bytes: Box::new(archive.export().chain(file)), size })))
    }

    /// Saves a snapshot of at least everything applied so far.
    pub(crate) async fn take_snapshot(&self) -> Result<()> {
        self.ask(Job::Snapshot).await
    }

    /// Resolves once a point in time that covers everything applied so far is fixed. The inner
    /// future gives the rows at that point.
    pub(crate) async fn consistent_snapshot(
        &self,
    ) -> Result<impl Future<Output = Result<ConsistentSnapshot>> + use<>> {
        let (done, rows) = oneshot::channel();
        self.ask(|fixed| Job::ConsistentSnapshot(fixed, done)).await?;
        Ok(async { rows.await.unwrap_or(Err(StorageError::Stopped)) })
    }

    /// Replaces the snapshot, and the whole state, with another replica's.
    pub(crate) async fn install_snapshot(&self, image: Image) -> Result<()> {
        self.ask(|done| Job::Install(image, done)).await
    }

    async fn ask(&self, job: impl FnOnce(oneshot::Sender<()>) -> Job) -> Result<()> {
        let (done, answer) = oneshot::channel();
        self.jobs.send(job(done)).ok();
        match answer.await {
            Ok(()) => Ok(()),
            Err(_) => Err(self.failure.wait().await),
        }
    }
}
