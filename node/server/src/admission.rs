//! Bounds what the requests in flight may hold. Past it they are refused as an overload.

use std::sync::Arc;
use std::thread::available_parallelism;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use crate::refusal::{Kind, Refusal};

const REFUSAL_INTERVAL: Duration = Duration::from_micros(250);
const REFUSAL_DELAY_MAX: Duration = Duration::from_secs(1);

/// Reading or making a document of up to this size takes less time than changing threads.
pub(crate) const INLINE_BYTES_MAX: usize = 32 << 10;

/// Does work that grows with `bytes` so that it holds up no other task.
pub(crate) fn sized<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes <= INLINE_BYTES_MAX { work() } else { tokio::task::block_in_place(work) }
}

/// Each kind of request has room of its own, so that none locks the others out.
pub(crate) struct Admission {
    /// The bodies of this node's requests, until they are answered.
    pub(crate) bodies: Space,
    /// The messages for the partitions that this node leads, until they have committed.
    pub(crate) intake: Space,
    /// The two-way callers that wait at those partitions.
    pub(crate) callers: Space,
    /// Operators' commands.
    pub(crate) commands: Space,
    /// One for each XSLT process that may run.
    transformers: Semaphore,
    /// When the next refusal is due.
    next_refusal: Mutex<Instant>,
}

impl Admission {
    pub(crate) fn new(callers: usize) -> Self {
        Self {
            bodies: Space::new(65_536, 4 << 10),
            intake: Space::new(4_096, 64 << 10),
            callers: Space::new(callers, 1),
            commands: Space::new(1_024, 1),
            transformers: Semaphore::new(2 * available_parallelism().map_or(1, usize::from)),
            next_refusal: Instant::now().into(),
        }
    }

    /// Does work that may wait for an XSLT process, when it is its turn.
    pub(crate) async fn with_xslt<T>(&self, work: impl FnOnce() -> T) -> T {
        let _turn = self.transformers.acquire().await;
        tokio::task::block_in_place(work)
    }

    /// Reads or maps documents of this many bytes.
    pub(crate) async fn work<T>(
        &self,
        has_xslt: bool,
        bytes: usize,
        work: impl FnOnce() -> T,
    ) -> T {
        if has_xslt { self.with_xslt(work).await } else { sized(bytes, work) }
    }

    /// Holds a refusal back when there are very many, or callers that come straight back would take
    /// all the node's time.
    pub(crate) async fn pace_refusal(&self) {
        let (now, due);
        {
            let mut next = self.next_refusal.lock();
            (now, due) = (Instant::now(), *next);
            *next = (due.max(now) + REFUSAL_INTERVAL).min(now + REFUSAL_DELAY_MAX);
        }
        tokio::time::sleep_until(due).await;
    }
}

/// A number of places, of which a thing takes at least one and at most all.
pub(crate) struct Space {
    free: Arc<Semaphore>,
    places: usize,
    place_bytes: usize,
}

/// Dropping it gives the places back.
pub(crate) type Room = OwnedSemaphorePermit;

impl Space {
    fn new(places: usize, place_bytes: usize) -> Self {
        Self { free: Arc::new(Semaphore::new(places)), places, place_bytes }
    }

    pub(crate) fn take(&self, bytes: usize) -> Result<Room, Refusal> {
        self.acquire(self.places_for(bytes))
    }

    pub(crate) fn grow(&self, room: &mut Room, bytes: usize) -> Result<(), Refusal> {
        room.merge(self.acquire(self.places_for(bytes).saturating_sub(room.num_permits()))?);
        Ok(())
    }

    fn places_for(&self, bytes: usize) -> usize {
        (bytes / self.place_bytes).clamp(1, self.places)
    }

    fn acquire(&self, places: usize) -> Result<Room, Refusal> {
        self.free.clone().try_acquire_many_owned(places as u32).map_err(|_| {
            Refusal::new(Kind::Overloaded, "Overloaded", "the node has too much to do; try again")
        })
    }
}
