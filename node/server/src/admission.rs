//! Bounds what the requests in flight may hold. Past it they are refused as an overload.

use std::sync::Arc;
use std::time::Duration;

use fermata_connectors::blocking::INLINE_BYTES_MAX;
use fermata_language::threads::{self, CORES};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::{Instant, timeout, timeout_at};

use crate::refusal::{Kind, Refusal};

const REFUSAL_INTERVAL: Duration = Duration::from_millis(1);
/// As many refusals as this time allows may leave at once.
const REFUSAL_BURST: Duration = Duration::from_secs(1);
const REFUSAL_DELAY_MAX: Duration = Duration::from_secs(4);

/// Work that is queued for long gets written to the disk and read back, which slows all of it. So
/// only one in this many two-way callers may have just been published, and later ones wait for that.
const CALLERS_PER_NEWCOMER: usize = 8;
const NEWCOMERS_MIN: usize = 64;
/// A caller with no reply after this long waits for something other than the node, and so no longer
/// counts as a newcomer.
const NEWCOMER_TIME: Duration = Duration::from_millis(500);

/// Work on more than this takes several milliseconds.
const SMALL_BYTES_MAX: usize = 256 << 10;

/// Each kind of request has room of its own, so that none locks the others out.
pub(crate) struct Admission {
    /// The bodies of this node's requests, until they are answered.
    pub(crate) bodies: Space,
    /// The messages for the partitions that this node leads, until they have committed.
    pub(crate) intake: Space,
    /// The two-way callers that wait at those partitions.
    callers: Space,
    newcomers: Semaphore,
    /// Operators' commands.
    pub(crate) commands: Space,
    /// How many documents may be worked on at once: by whether the work may take long, and then by
    /// whether they are large. So neither runaway maps nor large documents hold up the others.
    turns: [[Arc<Semaphore>; 2]; 2],
    /// When the refusals so far would have left, one at each interval.
    paced_until: Mutex<Instant>,
}

impl Admission {
    pub(crate) fn new(callers: usize) -> Self {
        Self {
            bodies: Space::new(65_536, 4 << 10),
            intake: Space::new(4_096, 64 << 10),
            callers: Space::new(callers, 1),
            newcomers: Semaphore::new(NEWCOMERS_MIN.max(callers / CALLERS_PER_NEWCOMER)),
            commands: Space::new(1_024, 1),
            turns: [(); 2]
                .map(|()| [2, 1].map(|per_core| Semaphore::new(per_core * *CORES).into())),
            paced_until: Instant::now().into(),
        }
    }

    /// Does a two-way caller's work when it is its turn, unless `deadline` comes first.
    pub(crate) async fn serve_caller<T>(
        &self,
        deadline: Instant,
        mut work: impl Future<Output = Result<T, Refusal>> + Unpin,
    ) -> Result<T, Refusal> {
        let too_many = || overloaded("too many callers wait for a reply (--max-callers)");
        let _place = self.callers.take(0).map_err(|_| too_many())?;
        let turn =
            timeout_at(deadline.max(Instant::now() + NEWCOMER_TIME), self.newcomers.acquire());
        let turn = turn.await.map_err(|_| too_many())?;
        if let Ok(outcome) = timeout(NEWCOMER_TIME, &mut work).await {
            return outcome;
        }
        drop(turn);
        work.await
    }

    /// Reads or maps documents of this many bytes: at once if that is quick, and otherwise on
    /// another thread when it is their turn.
    pub(crate) async fn work<T: Send + 'static>(
        &self,
        may_take_long: bool,
        bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        if !may_take_long && bytes <= INLINE_BYTES_MAX {
            return work();
        }
        self.work_apart(may_take_long, bytes, work).await
    }

    /// The same, but always on another thread.
    pub(crate) async fn work_apart<T: Send + 'static>(
        &self,
        may_take_long: bool,
        bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let turns = &self.turns[usize::from(may_take_long)][usize::from(bytes > SMALL_BYTES_MAX)];
        let (turn, (done, result)) = (turns.clone().acquire_owned().await, oneshot::channel());
        threads::spawn(work, move |result| drop((turn, done.send(result))));
        let result = result.await.expect("the thread answers");
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// Holds a refusal back when there are very many, or callers that come straight back would take
    /// all the node's time.
    pub(crate) async fn pace_refusal(&self) {
        let delay = {
            let (mut paced_until, now) = (self.paced_until.lock(), Instant::now());
            let owed = paced_until.duration_since(now) + REFUSAL_INTERVAL;
            *paced_until = now + owed.min(REFUSAL_BURST + REFUSAL_DELAY_MAX);
            paced_until.duration_since(now + REFUSAL_BURST)
        };
        // Its body's room stays taken meanwhile, and must not shut out other requests.
        if !delay.is_zero() && self.bodies.free.available_permits() > self.bodies.places / 2 {
            tokio::time::sleep(delay).await;
        }
    }
}

/// A semaphore from which a request takes one permit for each `place_bytes` of its size: at least
/// one, and at most all.
pub(crate) struct Space {
    free: Arc<Semaphore>,
    places: usize,
    place_bytes: usize,
}

/// What a request has taken of a [`Space`]. Dropping it gives that back.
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
        self.free
            .clone()
            .try_acquire_many_owned(places as u32)
            .map_err(|_| overloaded("the node has too much to do"))
    }
}

fn overloaded(why: &str) -> Refusal {
    Refusal::new(Kind::Overloaded, format!("{why}; try again"))
}
