//! Drives the send ports whose messages are pulled, by workers that connect to the API.
//!
//! ```text
//! each partition's leader: pool ──feed──▶ the worker's node: session ──stream──▶ worker
//! ```
//!
//! A session offers all its worker's credit to every partition, so that a busy one can use it all.
//! What arrives beyond the credit waits for a moment, and then goes back for another worker.

mod feed;
mod pool;
mod session;

pub(crate) use self::pool::Pool;
pub(crate) use self::session::Session;

/// The most bytes of tasks in one message of a stream. A larger task is sent alone.
const BATCH_BYTES_MAX: usize = 1 << 20;

/// No task has this id. A session's last request declines it to give back every task that is still
/// on its way, which would otherwise fail with the feed.
const ALL_TASKS: u64 = 0;
