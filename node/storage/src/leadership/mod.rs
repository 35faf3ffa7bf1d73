//! One term as leader: its writes that are not applied yet, over the applied state.
//!
//! While the term lasts, every change to the partition passes through here. A proposed batch stays
//! readable until it has been applied, and batches are forgotten oldest first, so a read never
//! misses a write and never sees an older one.

mod gaps;
pub(crate) mod proposer;

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{iter, mem};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot, watch};

use self::gaps::{Gaps, successor};
use crate::error::{Deposed, Result, StorageError};
use crate::layer::{Change, Layer};
use crate::records::{Batch, BatchName};
use crate::state::{ConsistentSnapshot, State};

/// Walking fewer tombstones than this is cheaper than seeking past them.
const GAP_TOMBSTONES_MIN: usize = 4;

/// The right to write to a partition during one term. Clones share one open batch.
///
/// The methods need no async runtime. Reads see every write of this term, committed or not; once
/// the term is over they fail with [`StorageError::Deposed`].
#[derive(Clone)]
pub struct Leadership(Arc<Term>);

struct Term {
    number: u64,
    state: Arc<State>,
    proposals: mpsc::UnboundedSender<Proposal>,
    /// `None` once the term is over.
    unapplied: Mutex<Option<Unapplied>>,
    is_over: watch::Sender<bool>,
}

#[derive(Default)]
struct Unapplied {
    open: Layer,
    newest_first: VecDeque<Arc<Batch>>,
    last_batch: BatchName,
    gaps: Gaps,
}

pub(crate) struct Proposal {
    /// `None` asks only whether this node still leads.
    pub batch: Option<Arc<Batch>>,
    /// Dropped unless the proposal commits.
    pub committed: oneshot::Sender<()>,
}

/// Resolves once a batch and all before it are synced and applied. Dropping it cancels nothing.
#[must_use = "nothing may be acknowledged before its commit"]
#[derive(Debug)]
pub struct Commit(oneshot::Receiver<()>);

impl Future for Commit {
    type Output = Result<(), Deposed>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context).map_err(|_| Deposed)
    }
}

impl Leadership {
    /// Begins a term over a state to which the whole log has been applied.
    pub(crate) fn begin(
        number: u64,
        state: Arc<State>,
    ) -> (Leadership, mpsc::UnboundedReceiver<Proposal>) {
        let (proposals, queue) = mpsc::unbounded_channel();
        let last_batch = state.progress().last_batch;
        let unapplied = Mutex::new(Some(Unapplied { last_batch, ..Unapplied::default() }));
        (
            Leadership(Arc::new(Term {
                number,
                state,
                proposals,
                unapplied,
                is_over: watch::Sender::default(),
            })),
            queue,
        )
    }

    /// The Raft term, which is greater for each new leader of the partition.
    pub fn term(&self) -> u64 {
        self.0.number
    }

    /// The value of `key`.
    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>, StorageError> {
        let unapplied = self.0.unapplied.lock();
        let Unapplied { open, newest_first, .. } = unapplied.as_ref().ok_or(Deposed)?;
        match open.get(key).or_else(|| newest_first.iter().find_map(|batch| batch.get(key))) {
            Some(value) => Ok(value.cloned()),
            None => self.0.state.read(|applied| applied.get(key)),
        }
    }

    /// The first `limit` rows from `from` (inclusive) to `to` (exclusive), in ascending order.
    pub fn scan(
        &self,
        from: &[u8],
        to: &[u8],
        limit: usize,
    ) -> Result<Vec<(Bytes, Bytes)>, StorageError> {
        let mut unapplied = self.0.unapplied.lock();
        let Unapplied { open, newest_first, gaps, .. } = unapplied.as_mut().ok_or(Deposed)?;
        self.0.state.read(|applied| {
            let mut rows = Vec::new();
            let mut dead = TombstoneRun::default();
            let mut resume: Option<Vec<u8>> = None;
            'seek: while rows.len() < limit {
                let resumed = resume.take();
                let from = resumed.as_deref().unwrap_or(from);
                if from >= to {
                    break;
                }
                let proposed = newest_first.iter().map(|batch| batch.range(from, to));
                let above = iter::once(open.range(from, to)).chain(proposed);
                for found in applied.merge(above, from, to, false)? {
                    match found? {
                        (key, Some(value)) => {
                            dead.finish(gaps);
                            rows.push((key, value));
                            if rows.len() == limit {
                                break;
                            }
                        }
                        (key, None) => {
                            if let Some(end) = dead.extend(key, gaps) {
                                resume = Some(end);
                                continue 'seek;
                            }
                        }
                    }
                }
                break;
            }
            dead.finish(gaps);
            Ok(rows)
        })
    }

    /// The last `limit` rows of the same range, in descending order.
    pub fn scan_back(
        &self,
        from: &[u8],
        to: &[u8],
        limit: usize,
    ) -> Result<Vec<(Bytes, Bytes)>, StorageError> {
        let unapplied = self.0.unapplied.lock();
        let Unapplied { open, newest_first, .. } = unapplied.as_ref().ok_or(Deposed)?;
        if from >= to {
            return Ok(Vec::new());
        }
        self.0.state.read(|applied| {
            let proposed = newest_first.iter().map(|batch| batch.range(from, to));
            let found =
                applied.merge(iter::once(open.range(from, to)).chain(proposed), from, to, true)?;
            let rows =
                found.filter_map(|it| it.map(|(key, value)| Some((key, value?))).transpose());
            rows.take(limit).collect()
        })
    }

    /// Adds changes to the open batch, in order. The iterator must not call this leadership.
    pub fn write(&self, changes: impl IntoIterator<Item = (impl AsRef<[u8]>, Change)>) {
        let mut unapplied = self.0.unapplied.lock();
        let Some(Unapplied { open, gaps, .. }) = unapplied.as_mut() else { return };
        for (key, change) in changes {
            if change.value().is_some() {
                gaps.fill(key.as_ref());
            }
            open.write(key.as_ref(), change);
        }
    }

    /// The memory that the open batch takes; zero only if it is empty.
    pub fn open_bytes(&self) -> usize {
        self.0.unapplied.lock().as_ref().map_or(0, |unapplied| unapplied.open.bytes())
    }

    /// Seals the open batch as one log entry, without blocking. An empty batch writes no entry: it
    /// waits for the earlier ones and confirms that this node still leads.
    ///
    /// The caller bounds how many commits are outstanding, as each holds its batch in memory and
    /// is one more layer for reads. Commits slow down when the disk falls behind.
    pub fn propose(&self) -> Commit {
        let (committed, commit) = oneshot::channel();
        if let Some(unapplied) = self.0.unapplied.lock().as_mut() {
            // Sent under the lock, so that batches are queued in the order of their names.
            let batch = unapplied.seal(self.0.number);
            self.0.proposals.send(Proposal { batch, committed }).ok();
        }
        Commit(commit)
    }

    /// Fixes a point in time no earlier than the last commit. The inner future gives its rows.
    pub async fn consistent_snapshot(
        &self,
    ) -> Result<impl Future<Output = Result<ConsistentSnapshot, StorageError>> + use<>, StorageError>
    {
        self.0.state.consistent_snapshot().await
    }

    /// Waits for the batches proposed so far, and leaves the open one alone.
    pub(crate) fn barrier(&self) -> Commit {
        let (committed, commit) = oneshot::channel();
        self.0.proposals.send(Proposal { batch: None, committed }).ok();
        Commit(commit)
    }

    /// The oldest proposed batch has been applied.
    pub(crate) fn forget_oldest(&self) {
        // Bound to a name so that it is freed after the lock is released.
        let _batch = self.0.unapplied.lock().as_mut().and_then(|term| term.newest_first.pop_back());
    }

    /// Discards all that has not been proposed. If this replica still leads, it offers a new
    /// leadership once the rest has been applied.
    pub fn end(&self) {
        self.0.unapplied.lock().take();
        self.0.is_over.send_replace(true);
    }

    pub fn is_over(&self) -> bool {
        *self.0.is_over.borrow()
    }

    pub async fn ended(&self) {
        self.0.is_over.subscribe().wait_for(|is_over| *is_over).await.ok();
    }
}

impl Unapplied {
    fn seal(&mut self, term: u64) -> Option<Arc<Batch>> {
        let writes = mem::take(&mut self.open).into_writes();
        if writes.is_empty() {
            return None;
        }
        let predecessor = self.last_batch;
        let sequence = if predecessor.term == term { predecessor.sequence + 1 } else { 1 };
        self.last_batch = BatchName { term, sequence };
        let batch = Arc::new(Batch { name: self.last_batch, predecessor, writes });
        self.newest_first.push_front(batch.clone());
        Some(batch)
    }
}

/// The tombstones that a scan has passed since its last row.
#[derive(Default)]
struct TombstoneRun {
    first_and_last: Option<(Bytes, Bytes)>,
    length: usize,
}

impl TombstoneRun {
    /// Passes a tombstone. If that is in a known gap, returns the gap's end for the scan to seek.
    fn extend(&mut self, key: Bytes, gaps: &Gaps) -> Option<Vec<u8>> {
        let end = gaps.around(&key).map(|(_, end)| end.to_vec());
        self.length += if end.is_some() { GAP_TOMBSTONES_MIN } else { 1 };
        let first = self.first_and_last.take().map_or_else(|| key.clone(), |(first, _)| first);
        self.first_and_last = Some((first, key));
        end
    }

    fn finish(&mut self, gaps: &mut Gaps) {
        let TombstoneRun { first_and_last, length } = mem::take(self);
        if let Some((first, last)) = first_and_last.filter(|_| length >= GAP_TOMBSTONES_MIN) {
            gaps.add(&first, successor(&last));
        }
    }
}
