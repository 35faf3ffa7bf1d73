//! The sizes that bound a replica's memory and disk.

use std::sync::Arc;

use crate::disk_budget::DiskBudget;

const MIB: u64 = 1 << 20;

/// A start reads the whole log, so its size is capped even when the state is larger still.
const LOG_BYTES_MAX: u64 = 2048 * MIB;

const SEGMENT_BYTES_MAX: u64 = 8 * MIB;
const SEGMENT_BYTES_MIN: u64 = 4096;

/// Settings of one replica. The sizes may change from one start to the next.
#[derive(Clone, Debug)]
pub struct Options {
    /// The first bytes, none of them 0, of the keys that go to the archive: those that pile up and
    /// are seldom scanned. A scan that covers archived keys must stay within one first byte.
    pub archived: &'static [u8],
    /// Those of them whose rows are few and large, so that the number of their deletions says
    /// nothing of the space that a merge would free.
    pub bulky: &'static [u8],
    pub archive_cache_bytes: u64,
    /// Roughly the memory of sled's page cache. Larger values are left to the system's cache.
    pub cache_bytes: u64,
    /// Applied writes are flushed when this much is buffered, or when writing pauses.
    pub flush_bytes: u64,
    /// Commits wait while this much is buffered behind a flush or a snapshot. A value below
    /// `flush_bytes` counts as `flush_bytes`.
    pub buffer_bytes: u64,
    /// The least log size at which a snapshot is considered. One is taken when the log has also
    /// outgrown the live state.
    pub snapshot_after_bytes: u64,
    /// Decides whether a snapshot that another replica sends has room.
    pub disk_budget: Arc<DiskBudget>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            archived: &[],
            bulky: &[],
            archive_cache_bytes: 24 * MIB,
            cache_bytes: 8 * MIB,
            flush_bytes: 8 * MIB,
            buffer_bytes: 32 * MIB,
            snapshot_after_bytes: 64 * MIB,
            disk_budget: Arc::default(),
        }
    }
}

impl Options {
    pub(crate) fn is_archived(&self, key: &[u8]) -> bool {
        key.first().is_some_and(|first| self.archived.contains(first))
    }

    /// A purge frees whole segments, so a log spans several by the time of a snapshot.
    pub(crate) fn segment_bytes(&self) -> u64 {
        (self.snapshot_after_bytes / 4).clamp(SEGMENT_BYTES_MIN, SEGMENT_BYTES_MAX)
    }

    /// How much of a purged log is kept to be written over: enough to reach the next snapshot.
    pub(crate) fn spare_bytes(&self) -> u64 {
        self.snapshot_after_bytes.saturating_add(2 * self.segment_bytes())
    }

    pub(crate) fn snapshot_is_due(&self, log_bytes: u64, live_bytes: u64) -> bool {
        log_bytes > live_bytes.min(LOG_BYTES_MAX).max(self.snapshot_after_bytes)
    }
}
