//! The Raft log: records in numbered files, of which the newest entries also stay in memory.
//!
//! A sync is cheap only if the file system has no metadata to update. So records are written
//! over bytes that are already on the disk: zeros, or a segment that has been purged.
//!
//! Invariant: an entry stays in memory at least until it has been synced.

mod contents;
mod replay;
mod segment;
#[cfg(test)]
mod tests;
mod writer;

use std::collections::VecDeque;
use std::fmt::Debug;
use std::ops::{Bound, Range, RangeBounds};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::{io, thread};

use bytes::Bytes;
use futures::{Stream, stream};
use openraft::EntryPayload;
use openraft::storage::{IOFlushed, LogState, RaftLogReader, RaftLogStorage};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use self::contents::Contents;
use self::replay::Replayed;
use self::writer::{Job, Writer};
use crate::consensus::{self, Entry, LogId, Types, Vote};
use crate::error::{Failure, IoContext, Result, StorageError};
use crate::records::{self, LogRecord, Marks};
use crate::{Options, files};

/// The most that committed entries may take in memory.
const RECENT_BYTES_MAX: usize = 4 << 20;

/// A read for replication stops once it has this much.
const REPLICATION_BYTES: usize = 1 << 20;

/// Dropping the last clone waits until the files are closed.
#[derive(Clone)]
pub(crate) struct Log {
    shared: Arc<Shared>,
    jobs: mpsc::Sender<Job>,
    /// Declared after `jobs`, because dropping the last sender is what ends the thread.
    _writer: Arc<Joined>,
}

struct Shared {
    folder: PathBuf,
    memory: Mutex<Memory>,
    failure: Failure,
}

struct Memory {
    /// As Raft has set them, which can be ahead of what is written.
    marks: Marks,
    /// Consecutive entries, up to the last.
    recent: VecDeque<Entry>,
    written: Contents,
}

struct Joined(Option<thread::JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        self.0.take().map(thread::JoinHandle::join);
    }
}

impl Log {
    /// `established` says that this log has been opened before, so an empty one means damage.
    pub(crate) fn open(
        folder: &Path,
        established: bool,
        options: &Options,
        failure: Failure,
    ) -> Result<Log> {
        files::create_folder(folder)?;
        let Replayed { contents, segments, tail, spares } = replay::replay(folder)?;
        if established && segments.is_empty() {
            return Err(StorageError::damaged(folder, "the log is missing"));
        }
        spares.iter().try_for_each(|spare| files::remove(spare))?;
        let memory = Memory { marks: contents.marks, recent: VecDeque::new(), written: contents };
        let shared = Arc::new(Shared { folder: folder.into(), memory: memory.into(), failure });
        let mut writer = Writer::open(shared.clone(), options.clone(), segments, tail)?;
        let ((jobs, queue), failure) = (mpsc::channel(), shared.failure.clone());
        let write = move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| writer.run(&queue)));
            failure.watch(outcome.unwrap_or(Err(StorageError::raft("its writer panicked")))).ok();
        };
        let thread = thread::Builder::new().name("log-writer".into()).spawn(write);
        let thread = thread.cannot("start a thread for", folder)?;
        Ok(Log { shared, jobs, _writer: Arc::new(Joined(Some(thread))) })
    }

    pub(crate) fn marks(&self) -> Marks {
        self.shared.memory.lock().marks
    }

    /// Writes the marks as they are now. The future need not be awaited for that.
    pub(crate) fn sync(&self) -> impl Future<Output = Result<()>> + use<> {
        let ((done, synced), failure) = (oneshot::channel(), self.shared.failure.clone());
        let records = vec![(self.marks().into(), Bytes::new())];
        self.jobs.send(Job { records, synced: Box::new(|outcome| drop(done.send(outcome))) }).ok();
        async move {
            match synced.await {
                Ok(outcome) => outcome,
                Err(_) => Err(failure.wait().await),
            }
        }
    }

    /// The part of `range` that the log should hold.
    fn indexes(&self, range: impl RangeBounds<u64>) -> Range<u64> {
        let Marks { purged, last, .. } = self.marks();
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => u64::MAX,
        };
        start.max(index_after(purged))..end.min(index_after(last))
    }

    /// Reads one entry at a time, so that a long range is never in memory as a whole.
    pub(crate) fn read(
        &self,
        indexes: Range<u64>,
    ) -> impl Iterator<Item = Result<Entry>> + Send + use<> {
        let shared = self.shared.clone();
        indexes.filter_map(move |index| Some(shared.failure.watch(shared.entry(index)?)))
    }
}

pub(crate) fn index_after(id: Option<records::LogId>) -> u64 {
    id.map_or(0, |id| id.index + 1)
}

fn size(entry: &Entry) -> usize {
    if let EntryPayload::Normal(batch) = &entry.payload { batch.encoded.len() } else { 0 }
}

impl Shared {
    /// Raft reads and purges on one thread, so a segment is not retired under a read.
    fn entry(&self, index: u64) -> Option<Result<Entry>> {
        let place = {
            let Memory { marks, recent, written } = &*self.memory.lock();
            let from_end = index_after(marks.last).checked_sub(index + 1)?;
            index.checked_sub(index_after(marks.purged))?;
            if let Some(entry) = recent.iter().nth_back(from_end as usize) {
                return Some(Ok(entry.clone()));
            }
            written.place(index)?
        };
        let path = segment::path(&self.folder, place.start.segment);
        let entry = segment::read(&path, place)
            .and_then(|(id, payload)| consensus::decode_entry(id, payload));
        Some(entry.reading(&path))
    }

    /// Keeps no more than `most` of the written entries, all of which must have been synced.
    fn forget_recent(&self, most: usize) {
        // Bound to a name so that they are freed after the lock is released.
        let _forgotten = {
            let Memory { marks, recent, written } = &mut *self.memory.lock();
            let end = index_after(written.marks.last);
            let synced = recent.partition_point(|entry| entry.log_id.index < end);
            let mut bytes = 0;
            let kept = recent.range(..synced).rev().take(most).take_while(|entry| {
                // One that has yet to commit would be read back to be applied.
                bytes +=
                    if entry.log_id.index < index_after(marks.committed) { size(entry) } else { 0 };
                bytes <= RECENT_BYTES_MAX
            });
            let forgotten = synced - kept.count();
            Vec::from_iter(recent.drain(..forgotten))
        };
    }
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        self.read(self.indexes(range)).collect::<Result<_>>().map_err(io::Error::other)
    }

    async fn entries_stream<R>(&mut self, range: R) -> impl Stream<Item = io::Result<Entry>> + Send
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        stream::iter(self.read(self.indexes(range)).map(|entry| entry.map_err(io::Error::other)))
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for entry in self.read(self.indexes(start..end)) {
            let entry = entry.map_err(io::Error::other)?;
            bytes += size(&entry);
            entries.push(entry);
            if bytes >= REPLICATION_BYTES {
                break;
            }
        }
        Ok(entries)
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.marks().vote.map(Into::into))
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Log;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let Marks { purged, last, .. } = self.marks();
        Ok(LogState {
            last_purged_log_id: purged.map(Into::into),
            last_log_id: last.map(Into::into),
        })
    }

    async fn get_log_reader(&mut self) -> Log {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.shared.memory.lock().marks.vote = Some((*vote).into());
        self.sync().await.map_err(io::Error::other)
    }

    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        let (marks, committed) = (&mut self.shared.memory.lock().marks, committed.map(Into::into));
        if marks.committed < committed && committed <= marks.last {
            marks.committed = committed;
        }
        Ok(())
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        Ok(self.marks().committed.map(Into::into))
    }

    async fn append<I>(&mut self, entries: I, synced: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
    {
        let mut records = Vec::new();
        for entry in entries {
            let (id, payload) = consensus::encode_entry(&entry);
            let Memory { marks, recent, .. } = &mut *self.shared.memory.lock();
            if marks.last.is_some_and(|last| last.index + 1 != id.index) {
                return Err(io::Error::other("an entry does not follow the last"));
            }
            marks.last = Some(id);
            recent.push_back(entry);
            records.push((LogRecord { entry: Some(id), ..LogRecord::default() }, payload));
        }
        let synced = Box::new(|it: Result<()>| synced.io_completed(it.map_err(io::Error::other)));
        self.jobs.send(Job { records, synced }).map_err(|_| io::Error::other("the log has stopped"))
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        let last = last.map(Into::into);
        let removed = self.indexes(index_after(last)..);
        if removed.is_empty() {
            return Ok(());
        }
        {
            let Memory { marks, recent, .. } = &mut *self.shared.memory.lock();
            marks.last = if removed.start == index_after(last) { last } else { marks.purged };
            recent.retain(|entry| entry.log_id.index < removed.start);
        }
        // Wait for the sync. A snapshot may be installed next, and a crash must not leave it beside
        // the truncated entries. Nor may new entries at those indexes be mistaken for written ones.
        self.sync().await.map_err(io::Error::other)
    }

    async fn purge(&mut self, upto: LogId) -> io::Result<()> {
        {
            let Memory { marks, recent, .. } = &mut *self.shared.memory.lock();
            if upto.index < index_after(marks.purged) {
                return Ok(());
            }
            marks.purged = Some(upto.into());
            if upto.index + 1 >= index_after(marks.last) {
                marks.last = marks.purged;
            }
            recent.retain(|entry| entry.log_id.index > upto.index);
        }
        // The segments are retired after this sync, which goes on without being awaited.
        drop(self.sync());
        Ok(())
    }
}
