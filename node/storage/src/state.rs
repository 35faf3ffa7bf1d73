//! The applied state: recent writes in memory, over the store.
//!
//! One background thread, the keeper, makes every change to the store and the snapshot. So the
//! store stands still while a snapshot is written, and applied writes gather until it is done.
//! A layer that is being flushed stays readable until all of it is in the store.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{iter, mem, panic, thread};

use bytes::Bytes;
use parking_lot::RwLock;
use tokio::sync::{Notify, oneshot};

use crate::Options;
use crate::error::{Deposed, Failure, IoContext, Result, StorageError};
use crate::layer::{Changes, Layer, Merge};
use crate::records::Progress;
use crate::snapshot::SnapshotFile;
use crate::store::Store;

/// After this long with nothing applied, the gathered writes are flushed and their memory freed.
const QUIET: Duration = Duration::from_secs(1);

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
    gathered: Layer,
    flushing: Arc<Layer>,
    /// `None` while a snapshot is installed, and after closing.
    store: Option<Arc<Store>>,
    progress: Progress,
    /// Whether entries were applied since the last flush began.
    dirty: bool,
    live_bytes: u64,
    log_bytes_at_snapshot: u64,
}

enum Job {
    /// The gathered layer has its first write, or has become large enough to flush.
    Wake,
    Snapshot(oneshot::Sender<()>),
    Install(File, oneshot::Sender<()>),
    Close,
}

/// The keeper's thread. Dropping this flushes and closes the store, and waits for that.
pub(crate) struct Keeper {
    jobs: mpsc::Sender<Job>,
    thread: Option<thread::JoinHandle<()>>,
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.jobs.send(Job::Close).ok();
        self.thread.take().map(thread::JoinHandle::join);
    }
}

impl Applied {
    fn new(store: Store, progress: Progress, log_bytes_at_snapshot: u64) -> Applied {
        Applied {
            gathered: Layer::default(),
            flushing: Arc::default(),
            live_bytes: store.live_bytes(),
            store: Some(Arc::new(store)),
            progress,
            dirty: false,
            log_bytes_at_snapshot,
        }
    }

    fn store(&self) -> Result<&Arc<Store>> {
        self.store.as_ref().ok_or(StorageError::Stopped)
    }

    pub(crate) fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        match self.gathered.get(key).or_else(|| self.flushing.get(key)) {
            Some(value) => Ok(value.cloned()),
            None => self.store()?.get(key),
        }
    }

    /// The keys in `from..to`, with the tombstones among them, as seen through the layers `above`.
    pub(crate) fn merge<'a, Above: Iterator<Item = Changes<'a>>>(
        &'a self,
        above: Above,
        from: &[u8],
        to: &[u8],
    ) -> Result<impl Iterator<Item = Result<(Bytes, Option<Bytes>)>> + use<'a, Above>> {
        let layers = above
            .chain(iter::once(self.gathered.range(from, to)))
            .chain(iter::once(self.flushing.range(from, to)));
        Ok(Merge::new(layers, self.store()?.range(from, to)))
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
        (store, progress): (Store, Progress),
        store_path: PathBuf,
        snapshot: SnapshotFile,
        options: Options,
        failure: Failure,
    ) -> Result<(Arc<State>, Keeper)> {
        let log_bytes_at_snapshot = snapshot.open()?.map_or(0, |(progress, _)| progress.log_bytes);
        let (jobs, queue) = mpsc::channel();
        let state = Arc::new(State {
            applied: RwLock::new(Applied::new(store, progress, log_bytes_at_snapshot)),
            options,
            store_path,
            snapshot,
            failure,
            jobs: jobs.clone(),
            has_room: Notify::new(),
            needs_snapshot: Notify::new(),
        });
        let keeper = state.clone();
        let thread = thread::Builder::new()
            .name("state-keeper".into())
            .spawn(move || {
                let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| keeper.keep(&queue)));
                let panicked = |_| Err(StorageError::raft("the state store panicked"));
                if let Err(error) = outcome.unwrap_or_else(panicked) {
                    keeper.fail(error);
                    keeper.applied.write().store = None;
                }
            })
            .cannot("start a thread for", &state.store_path)?;
        Ok((state, Keeper { jobs, thread: Some(thread) }))
    }

    /// Reads the state at one moment. A failed read stops the replica.
    pub(crate) fn read<T>(&self, read: impl FnOnce(&Applied) -> Result<T>) -> Result<T> {
        read(&self.applied.read()).map_err(|error| match error {
            // A leadership that is about to end has met the next leader's snapshot.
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

    /// The size of all keys and values, and so about that of a snapshot.
    pub(crate) fn live_bytes(&self) -> u64 {
        self.applied.read().live_bytes
    }

    /// A file with no name, beside the snapshot.
    pub(crate) fn scratch_file(&self) -> std::io::Result<File> {
        tempfile::tempfile_in(self.snapshot.path().with_file_name(""))
    }

    /// Applies one entry as a whole, once the gathered writes have room.
    pub(crate) async fn apply<T>(&self, entry: impl FnOnce(&mut Layer, &mut Progress) -> T) -> T {
        let Options { flush_bytes, buffer_bytes, .. } = self.options;
        let exceeds = |applied: &Applied, limit| applied.gathered.bytes() as u64 > limit;
        while exceeds(&self.applied.read(), buffer_bytes.max(flush_bytes)) {
            self.has_room.notified().await;
        }
        let applied = &mut *self.applied.write();
        let was_full = exceeds(applied, flush_bytes);
        let outcome = entry(&mut applied.gathered, &mut applied.progress);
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

    pub(crate) fn open_snapshot(&self) -> Result<Option<(Progress, File)>> {
        self.failure.watch(self.snapshot.open())
    }

    /// Saves a snapshot of at least everything applied so far.
    pub(crate) async fn take_snapshot(&self) -> Result<()> {
        self.ask(Job::Snapshot).await
    }

    /// Replaces the snapshot, and the whole state, with another replica's.
    pub(crate) async fn install_snapshot(&self, file: File) -> Result<()> {
        self.ask(|done| Job::Install(file, done)).await
    }

    async fn ask(&self, job: impl FnOnce(oneshot::Sender<()>) -> Job) -> Result<()> {
        let (done, answer) = oneshot::channel();
        self.jobs.send(job(done)).ok();
        match answer.await {
            Ok(()) => Ok(()),
            Err(_) => Err(self.failure.wait().await),
        }
    }

    fn keep(&self, jobs: &mpsc::Receiver<Job>) -> Result<()> {
        loop {
            let (dirty, seen) = {
                let applied = self.applied.read();
                (applied.dirty, applied.progress.applied)
            };
            match if dirty {
                jobs.recv_timeout(QUIET)
            } else {
                Ok(jobs.recv().unwrap_or(Job::Close))
            } {
                Ok(Job::Wake) => {
                    if self.applied.read().gathered.bytes() as u64 > self.options.flush_bytes {
                        self.flush()?;
                    }
                }
                Err(RecvTimeoutError::Timeout) => {
                    if self.applied.read().progress.applied == seen {
                        self.flush()?;
                    }
                }
                Ok(Job::Snapshot(done)) => {
                    let (store, progress) = self.flush()?;
                    self.snapshot.write(&store, &progress)?;
                    self.applied.write().log_bytes_at_snapshot = progress.log_bytes;
                    done.send(()).ok();
                }
                Ok(Job::Install(file, done)) => {
                    self.snapshot.receive(file)?;
                    self.close_store()?;
                    let (store, at) = rebuild(&self.store_path, &self.snapshot, &self.options)?;
                    let log_bytes = at.log_bytes;
                    *self.applied.write() = Applied::new(store, at, log_bytes);
                    done.send(()).ok();
                }
                Ok(Job::Close) | Err(RecvTimeoutError::Disconnected) => {
                    self.flush()?;
                    return self.close_store();
                }
            }
        }
    }

    /// Moves the gathered writes into the store, and returns it with the point that it reached.
    fn flush(&self) -> Result<(Arc<Store>, Progress)> {
        let (store, layer, progress) = {
            let mut applied = self.applied.write();
            applied.dirty = false;
            applied.flushing = Arc::new(mem::take(&mut applied.gathered));
            (applied.store()?.clone(), applied.flushing.clone(), applied.progress.clone())
        };
        self.has_room.notify_one();
        for (key, value) in layer.iter() {
            store.write(key, value.map(|value| &value[..]))?;
        }
        store.seal(progress.clone())?;
        {
            let mut applied = self.applied.write();
            applied.flushing = Arc::default();
            applied.live_bytes = store.live_bytes();
        }
        store.compact(self.options.snapshot_after_bytes / 2)?;
        // The live state may have shrunk below the log.
        self.needs_snapshot.notify_one();
        Ok((store, progress))
    }

    fn close_store(&self) -> Result<()> {
        let store = self.applied.write().store.take();
        store.and_then(Arc::into_inner).map_or(Ok(()), Store::close)
    }
}
