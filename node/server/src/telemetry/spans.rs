//! The queue between the partitions and the exporter.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fermata_engine::Span;
use jiff::Timestamp;
use tokio::sync::mpsc;

/// The spans that have committed, on their way out.
#[derive(Default)]
pub(crate) struct Spans {
    pub(crate) queue: OnceLock<mpsc::Sender<(u32, Span)>>,
    pub(crate) dropped: AtomicU64,
}

impl Spans {
    pub(crate) fn add(&self, partition: u32, mut span: Span) {
        span.end.get_or_insert_with(Timestamp::now);
        if self.queue.get().is_some_and(|queue| queue.try_send((partition, span)).is_err()) {
            self.dropped.fetch_add(1, Relaxed);
        }
    }

    pub(crate) fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }
}
