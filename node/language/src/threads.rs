//! The threads that do documents' work.
//!
//! A compiled XSD cannot leave its thread, so each thread compiles its own copy of those that it
//! meets. Work goes to the thread that has been idle for the shortest time, and a thread is started
//! only if none is idle. So there are as few copies as the load allows, and short work never queues
//! behind long work.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};
use std::thread;

use parking_lot::{Condvar, Mutex};
use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::Limits;

/// The node's share of the processor.
pub static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

/// A thread ends, and frees its schemas, when the others have done this many jobs without it.
const IDLE_JOBS_MAX: u64 = 100_000;

static THREADS: Mutex<Threads> = Mutex::new(Threads { idle: Vec::new(), count: 0, jobs: 0 });
static ONE_IS_IDLE: Condvar = Condvar::new();

thread_local! {
    static IS_OURS: Cell<bool> = const { Cell::new(false) };
}

struct Threads {
    /// Each is a pool of one thread, since a pool can run work that borrows from its caller. With
    /// the number of its last job.
    idle: Vec<(Arc<ThreadPool>, u64)>,
    count: usize,
    jobs: u64,
}

/// A thread that is ours until this is dropped.
struct Taken(Arc<ThreadPool>);

impl Taken {
    /// It waits if `count_max` threads are all busy.
    fn new(count_max: usize) -> Self {
        let mut threads = THREADS.lock();
        ONE_IS_IDLE.wait_while(&mut threads, |it| it.idle.is_empty() && it.count >= count_max);
        Self(threads.idle.pop().map(|(pool, _)| pool).unwrap_or_else(|| {
            let pool = ThreadPoolBuilder::new().num_threads(1).stack_size(Limits::STACK_BYTES);
            let pool = pool.thread_name(|_| "documents".into());
            threads.count += 1;
            Arc::new(pool.start_handler(|_| IS_OURS.set(true)).build().expect("a thread starts"))
        }))
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        let Threads { idle, count, jobs } = &mut *THREADS.lock();
        *jobs += 1;
        *count -= idle.extract_if(.., |(_, last)| *jobs - *last > IDLE_JOBS_MAX).count();
        idle.push((self.0.clone(), *jobs));
        ONE_IS_IDLE.notify_one();
    }
}

/// Starts `work`, and gives its result or its panic to `done`. The caller keeps to six for each
/// core at a time.
pub fn spawn<T>(
    work: impl FnOnce() -> T + Send + 'static,
    done: impl FnOnce(thread::Result<T>) + Send + 'static,
) {
    let taken = Taken::new(usize::MAX);
    taken.0.clone().spawn(move || {
        let result = catch_unwind(AssertUnwindSafe(work));
        drop(taken);
        done(result);
    });
}

/// Does `work` on one of these threads, which may be the caller's, and waits for it.
pub(crate) fn run<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    if IS_OURS.get() { work() } else { Taken::new(7 * *CORES + 2).0.install(work) }
}

/// Frees a value of many megabytes without holding up the caller.
pub(crate) fn free(value: impl Send + 'static) {
    if !IS_OURS.get() {
        // If no thread starts, it is freed here.
        thread::Builder::new().name("freeing".into()).spawn(move || drop(value)).ok();
    }
}
