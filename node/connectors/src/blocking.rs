//! Keeps slow work from holding up the runtime's other tasks.

use std::io;

/// Reading or making a document of up to this size takes less time than changing threads.
pub const INLINE_BYTES_MAX: usize = 32 << 10;

/// Does work whose time grows with `bytes`.
pub fn sized<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes <= INLINE_BYTES_MAX { work() } else { tokio::task::block_in_place(work) }
}

/// Does work that waits for a disk.
pub async fn on_disk<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
