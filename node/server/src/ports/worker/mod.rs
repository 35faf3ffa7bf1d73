//! Drives the send ports whose messages are pulled, by workers that connect to the API.
//!
//! ```text
//! each partition's leader: pool ──feed──▶ the worker's node: session ──stream──▶ worker
//! ```
//!
//! A session offers all its worker's credit to every partition, so that a busy one can use it all.
//! What arrives beyond the credit waits for a moment, and then goes back for another worker.
//!
//! A worker that polls over HTTP has no stream. Each `fetch` opens feeds for itself, and leaves the
//! tasks that it takes with their leaders as `leases`.

mod feed;
mod fetch;
mod leases;
mod pool;
mod registration;
mod session;

use std::time::Duration;

pub(crate) use self::fetch::{TaskId, fetch};
pub(crate) use self::pool::Pool;
pub(crate) use self::session::Session;

/// The most bytes of tasks in one message of a stream. A larger task is sent alone.
const BATCH_BYTES_MAX: usize = 1 << 20;

/// No task has this id. A session's last request declines it to give back every task that is still
/// on its way, which would otherwise fail with the feed.
const ALL_TASKS: u64 = 0;

const LEASE_MAX: Duration = Duration::from_secs(365 * 24 * 3600);

fn lease_length(lease: Option<prost_types::Duration>) -> Duration {
    lease.and_then(|it| Duration::try_from(it).ok()).unwrap_or_default().min(LEASE_MAX)
}
