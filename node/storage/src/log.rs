//! The Raft log, in raft-log's chunk files.
//!
//! raft-log writes and syncs in order on a thread of its own, and syncs the folder when it adds or
//! removes a chunk. It groups writes only by waiting for more, which would add that wait to every
//! commit. So appends are grouped here: one sync runs at a time, and takes along everything that
//! was appended during the last.

use std::cmp::Ordering;
use std::fmt::{self, Debug};
use std::io::{self, Read, Write};
use std::ops::{Bound, Range, RangeBounds};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, stream};
use openraft::storage::{IOFlushed, LogState, RaftLogReader, RaftLogStorage};
use parking_lot::Mutex;
use prost::Message;
use raft_log::api::raft_log_writer::RaftLogWriter;
use raft_log::codeq::{Decode, Encode};
use raft_log::{RaftLog, chunked_wal};
use tokio::sync::{mpsc, oneshot};

use crate::consensus::{self, Entry, LogId, Types, Vote};
use crate::error::{Failure, IoContext, Result, StorageError};
use crate::{Options, frame, records};

/// Entries kept in memory from chunks other than the newest, which is always there.
const CACHE_BYTES: usize = 1 << 20;
const READ_BUFFER_BYTES: usize = 64 << 10;

/// A read for replication stops once it has this much.
const REPLICATION_BYTES: usize = 1 << 20;

/// After this long without an append, the commit mark is written out and the cache is emptied.
const QUIET: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub(crate) struct Log {
    files: Arc<Files>,
    unsynced: mpsc::UnboundedSender<IOFlushed<Types>>,
}

struct Files {
    path: PathBuf,
    chunks: Mutex<RaftLog<Format>>,
    failure: Failure,
}

/// The points of the log that outlive a restart.
pub(crate) struct Marks {
    pub vote: Option<records::Vote>,
    pub purged: Option<records::LogId>,
    pub committed: Option<records::LogId>,
    pub last: Option<records::LogId>,
}

impl Log {
    /// Opens a log whose torn tail has been cut. Its files close with the current runtime.
    pub(crate) async fn open(path: &Path, options: &Options, failure: Failure) -> Result<Log> {
        let folder = path.to_str().ok_or_else(|| io::Error::other("the path is not valid UTF-8"));
        let config = raft_log::Config {
            wal: chunked_wal::Config {
                read_buffer_size: Some(READ_BUFFER_BYTES),
                chunk_max_size: Some(options.chunk_bytes()),
                truncate_incomplete_record: Some(false),
                flush_batch_wait: Some(Duration::ZERO),
                ..chunked_wal::Config::new(folder.cannot("open", path)?)
            },
            log_cache_max_items: None,
            log_cache_capacity: Some(CACHE_BYTES),
        };
        let chunks = Mutex::new(RaftLog::open(Arc::new(config)).reading(path)?);
        let files = Arc::new(Files { path: path.to_owned(), chunks, failure });
        let (unsynced, queue) = mpsc::unbounded_channel();
        tokio::spawn(files.clone().sync_appends(queue));
        let log = Log { files, unsynced };

        let kept = log.indexes(..);
        if !kept.is_empty() && log.read(kept.start..kept.start + 1).next().is_none() {
            return Err(StorageError::damaged(path, "its oldest chunk is missing"));
        }
        // A killed process may have left records that were written but never synced.
        log.sync().await?;
        Ok(log)
    }

    pub(crate) async fn sync(&self) -> Result<()> {
        self.files.sync().await
    }

    pub(crate) fn marks(&self) -> Marks {
        let chunks = self.files.chunks.lock();
        let state = chunks.log_state();
        Marks {
            vote: state.vote().copied(),
            purged: state.purged().copied(),
            committed: state.committed().copied(),
            last: state.last().copied(),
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
        let files = self.files.clone();
        indexes.filter_map(move |index| {
            let stored = files.chunks.lock().read(index, index + 1).next()?;
            let entry = stored.and_then(|(id, payload)| consensus::decode_entry(id, payload.0));
            Some(files.failure.watch(entry.reading(&files.path)))
        })
    }

    fn write<T>(
        &self,
        write: impl FnOnce(&mut RaftLog<Format>) -> io::Result<T>,
    ) -> io::Result<()> {
        self.files.write(write).map(drop).map_err(io::Error::other)
    }
}

pub(crate) fn index_after(id: Option<records::LogId>) -> u64 {
    id.map_or(0, |id| id.index + 1)
}

impl Files {
    fn write<T>(&self, write: impl FnOnce(&mut RaftLog<Format>) -> io::Result<T>) -> Result<T> {
        let mut chunks = self.chunks.lock();
        // If the writing thread has stopped, its error is the cause of this one.
        let written = write(&mut chunks).or_else(|error| chunks.wait_worker_idle().and(Err(error)));
        self.failure.watch(written.cannot("write the log in", &self.path))
    }

    async fn sync(&self) -> Result<()> {
        let (done, synced) = oneshot::channel();
        self.write(|chunks| chunks.flush(true, Some(Synced(done))))?;
        match synced.await {
            Ok(outcome) => self.failure.watch(outcome.cannot("sync the log in", &self.path)),
            Err(stopped) => self.write(|_| Err(io::Error::other(stopped))),
        }
    }

    async fn sync_appends(
        self: Arc<Self>,
        mut unsynced: mpsc::UnboundedReceiver<IOFlushed<Types>>,
    ) -> Result<()> {
        let mut group = Vec::new();
        loop {
            let next = unsynced.recv_many(&mut group, usize::MAX);
            if tokio::time::timeout(QUIET, next).await.is_err() {
                self.write(|chunks| chunks.flush(false, None))?;
                self.chunks.lock().drain_cache_evictable();
                unsynced.recv_many(&mut group, usize::MAX).await;
            }
            if group.is_empty() {
                return Ok(());
            }
            let outcome = self.sync().await;
            for append in group.drain(..) {
                append.io_completed(outcome.clone().map_err(io::Error::other));
            }
            outcome?;
        }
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
            if let openraft::EntryPayload::Normal(batch) = &entry.payload {
                bytes += batch.0.encoded_len();
            }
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
        self.write(|chunks| chunks.save_vote((*vote).into()))?;
        self.sync().await.map_err(io::Error::other)
    }

    /// The mark leaves with the next append, or when the log goes quiet, and is never waited for.
    /// Following the last entry, it also shows that damage to that entry is not a torn tail.
    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        let marks = self.marks();
        match committed.map(records::LogId::from) {
            Some(id) if marks.committed < Some(id) && Some(id) <= marks.last => {
                self.write(|chunks| chunks.commit(id))
            }
            _ => Ok(()),
        }
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        Ok(self.marks().committed.map(Into::into))
    }

    async fn append<I>(&mut self, entries: I, synced: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
    {
        let encoded = entries.into_iter().map(|entry| consensus::encode_entry(&entry));
        self.write(|chunks| chunks.append(encoded.map(|(id, payload)| (id, Encoded(payload)))))?;
        self.unsynced.send(synced).map_err(|_| io::Error::other("the log has stopped"))
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        let first_removed = index_after(last.map(Into::into));
        let removed = self.indexes(first_removed..);
        if removed.is_empty() {
            return Ok(());
        }
        self.write(|chunks| chunks.truncate(removed.start))?;
        // A snapshot may be installed next, and must not be found beside the tail that it replaces.
        self.sync().await.map_err(io::Error::other)
    }

    async fn purge(&mut self, upto: LogId) -> io::Result<()> {
        // The chunks are removed after this sync, which commits need not wait for.
        self.write(|chunks| chunks.purge(upto.into()).and_then(|_| chunks.flush(true, None)))
    }
}

/// The types that raft-log stores.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Format;

impl raft_log::Types for Format {
    type LogId = records::LogId;
    type LogPayload = Encoded;
    type Vote = records::Vote;
    type Callback = Synced;
    type UserData = Encoded;

    fn log_index(id: &records::LogId) -> u64 {
        id.index
    }

    fn payload_size(payload: &Encoded) -> u64 {
        payload.0.len() as u64
    }
}

pub(crate) struct Synced(oneshot::Sender<io::Result<()>>);

impl raft_log::Callback for Synced {
    fn send(self, outcome: io::Result<()>) {
        self.0.send(outcome).ok();
    }
}

/// An entry's payload, which is cached as it is on disk so that its size in memory is known.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Encoded(Bytes);

impl Debug for Encoded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

impl Encode for Encoded {
    fn encode<W: Write>(&self, out: W) -> io::Result<usize> {
        frame::write(out, &self.0)
    }
}

impl Decode for Encoded {
    fn decode<R: Read>(input: R) -> io::Result<Self> {
        frame::read(input).map(Encoded)
    }
}

macro_rules! framed {
    ($($record:ty),*) => {$(
        impl Encode for $record {
            fn encode<W: Write>(&self, out: W) -> io::Result<usize> {
                frame::write(out, &Message::encode_to_vec(self))
            }
        }

        impl Decode for $record {
            fn decode<R: Read>(input: R) -> io::Result<Self> {
                Ok(Message::decode(frame::read(input)?)?)
            }
        }
    )*};
}
framed!(records::LogId, records::Vote);

impl PartialOrd for records::Vote {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Vote::from(*self).partial_cmp(&Vote::from(*other))
    }
}
