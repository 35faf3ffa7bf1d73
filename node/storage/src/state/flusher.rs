//! The one thread that changes the store and the snapshot. So the store cannot change while a
//! snapshot is written, and applied writes are buffered until it is done.

use std::io::Seek;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{mem, thread};

use tokio::sync::oneshot;

use super::{Applied, ConsistentSnapshot, State, Stores, rebuild};
use crate::archive::Archive;
use crate::consensus::Image;
use crate::error::{IoContext, Result};
use crate::layer::Layer;
use crate::log::index_after;
use crate::records::Progress;
use crate::store::snapshot::write_rows;

/// After this long with nothing applied, the buffered writes are flushed and their memory freed.
const QUIET: Duration = Duration::from_secs(1);
const DELETIONS_HELD_MAX: usize = 100;

pub(super) enum Job {
    /// The buffered layer has its first write, or has become large enough to flush.
    Wake,
    Snapshot(oneshot::Sender<()>),
    /// The first sender is told when the point in time is fixed, and the second gets the rows.
    ConsistentSnapshot(oneshot::Sender<()>, oneshot::Sender<Result<ConsistentSnapshot>>),
    Install(Image, oneshot::Sender<()>),
    Close,
}

/// The flusher's thread. Dropping this flushes and closes the store, and waits for that.
pub(crate) struct Flusher {
    pub(super) jobs: mpsc::Sender<Job>,
    pub(super) thread: Option<thread::JoinHandle<()>>,
}

impl Drop for Flusher {
    fn drop(&mut self) {
        self.jobs.send(Job::Close).ok();
        self.thread.take().map(thread::JoinHandle::join);
    }
}

impl State {
    pub(super) fn run_flusher(&self, jobs: &mpsc::Receiver<Job>) -> Result<()> {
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
                    if self.applied.read().buffered.bytes() as u64 > self.options.flush_bytes {
                        self.flush()?;
                    }
                }
                Err(RecvTimeoutError::Timeout) => {
                    let mut applied = self.applied.write();
                    if applied.progress.applied == seen {
                        applied.dirty = false;
                        let is_worth_it = self.is_worth_a_file(&applied.buffered);
                        drop(applied);
                        is_worth_it.then(|| self.flush()).transpose()?;
                    }
                }
                Ok(Job::Snapshot(done)) => {
                    let (stores, progress) = self.flush()?;
                    self.snapshot.write(&stores.store, &progress)?;
                    self.applied.write().log_bytes_at_snapshot = progress.log_bytes;
                    done.send(()).ok();
                }
                Ok(Job::ConsistentSnapshot(fixed, done)) => {
                    let (stores, _) = self.flush()?;
                    fixed.send(()).ok();
                    done.send(self.copy(&stores)).ok();
                }
                Ok(Job::Install(image, done)) => {
                    self.install(image)?;
                    done.send(()).ok();
                }
                Ok(Job::Close) | Err(RecvTimeoutError::Disconnected) => {
                    self.flush()?;
                    return self.close_store();
                }
            }
        }
    }

    /// Each flush adds a file to the archive, which is wasteful for a few rows. Deletions count
    /// separately, since they are small but may free much space.
    fn is_worth_a_file(&self, layer: &Layer) -> bool {
        let mut deletions =
            layer.iter().filter(|(key, value)| value.is_none() && self.options.is_archived(key));
        layer.bytes() as u64 > self.options.flush_bytes / 8
            || deletions.nth(DELETIONS_HELD_MAX).is_some()
    }

    /// A failure here, such as a full disk, fails the backup and does not stop the replica.
    fn copy(&self, stores: &Stores) -> Result<ConsistentSnapshot> {
        let path = self.snapshot_folder();
        let mut file = self.scratch_file().cannot("create a file in", &path)?;
        write_rows(&stores.store, &file, &path)?;
        file.rewind().cannot("read a file in", &path)?;
        Ok(ConsistentSnapshot::new(stores.archive.export(), file, path))
    }

    /// The archive is replaced first, so that a crash leaves it ahead.
    fn install(&self, mut image: Image) -> Result<()> {
        let (options, path) = (self.options.clone(), self.store_path.with_file_name("archive"));
        let applied_end = index_after(self.progress().applied);
        Archive::receive(&path, &mut image.bytes, applied_end, &options)?;
        self.snapshot.receive(image.bytes)?;
        self.close_store()?;
        let archive = Archive::open(&path, &options, &self.failure)?;
        let (store, at) = rebuild(&self.store_path, &self.snapshot, &options)?;
        let log_bytes = at.log_bytes;
        *self.applied.write() = Applied::new(Stores { store, archive, options }, at, log_bytes);
        Ok(())
    }

    /// Moves the buffered writes to disk, and returns the stores with the point that they reached.
    fn flush(&self) -> Result<(Arc<Stores>, Progress)> {
        let (stores, layer, mut progress) = {
            let mut applied = self.applied.write();
            applied.dirty = false;
            applied.flushing = Arc::new(mem::take(&mut applied.buffered));
            (applied.stores()?.clone(), applied.flushing.clone(), applied.progress.clone())
        };
        self.has_room.notify_one();
        let Stores { store, archive, options } = &*stores;
        archive.write(
            layer.iter().filter(|(key, _)| options.is_archived(key)),
            index_after(progress.applied),
        )?;
        progress.archive_end = archive.end().min(index_after(progress.applied));
        for (key, value) in layer.iter().filter(|(key, _)| !options.is_archived(key)) {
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
        Ok((stores, progress))
    }

    fn close_store(&self) -> Result<()> {
        let stores = self.applied.write().stores.take();
        stores.and_then(Arc::into_inner).map_or(Ok(()), |stores| stores.store.close())
    }
}
