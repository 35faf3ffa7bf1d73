//! Disk space for the snapshots that a node's replicas are sent.
//!
//! Invariant: a chunk is written only if the rest of its snapshot, its installation and those of
//! all other snapshots under way would still leave the reserve free.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::warn;

/// How long a refusal is remembered. A leader retries its snapshot much sooner than this.
const REFUSAL_KEPT: Duration = Duration::from_secs(10);

/// Shared by all replicas on a disk.
#[derive(Debug, Default)]
pub struct DiskBudget {
    reserve: u64,
    ledger: Mutex<Ledger>,
}

#[derive(Debug, Default)]
struct Ledger {
    next_claim: u64,
    /// The bytes that each snapshot under way has yet to write.
    claims: BTreeMap<u64, u64>,
    /// By partition: when a snapshot was last refused, and the bytes that it needed.
    refused: BTreeMap<u32, (Instant, u64)>,
}

impl DiskBudget {
    /// `reserve` bytes are to stay free.
    pub fn new(reserve: u64) -> Self {
        Self { reserve, ledger: Mutex::default() }
    }

    /// The bytes needed by the largest snapshot that was recently refused for lack of room, or 0.
    pub fn awaited_bytes(&self) -> u64 {
        let ledger = self.ledger.lock();
        let recent = ledger.refused.values().filter(|(at, _)| at.elapsed() < REFUSAL_KEPT);
        recent.map(|(_, bytes)| *bytes).max().unwrap_or(0)
    }

    pub(crate) fn claim(&self, partition: u32) -> Claim<'_> {
        let mut ledger = self.ledger.lock();
        ledger.next_claim += 1;
        Claim { budget: self, partition, number: ledger.next_claim }
    }
}

/// The room for one snapshot, until this is dropped.
pub(crate) struct Claim<'a> {
    budget: &'a DiskBudget,
    partition: u32,
    number: u64,
}

impl Claim<'_> {
    /// Fails unless the disk of `folder` has room for `bytes` more.
    pub(crate) fn expect_room(&self, folder: &Path, bytes: u64) -> io::Result<()> {
        let disk = rustix::fs::statvfs(folder)?;
        let (free, partition) = (disk.f_bavail.saturating_mul(disk.f_frsize), self.partition);
        let mut ledger = self.budget.ledger.lock();
        ledger.claims.remove(&self.number);
        let needed = ledger.claims.values().fold(bytes, |sum, it| sum.saturating_add(*it));
        let needed = needed.saturating_add(self.budget.reserve);
        let earlier = ledger.refused.remove(&partition);
        if needed <= free {
            ledger.claims.insert(self.number, bytes);
            return Ok(());
        }
        ledger.refused.insert(partition, (Instant::now(), bytes));
        let message =
            "too little disk is free to receive a snapshot; free some, and it is sent again";
        if earlier.is_none_or(|(at, _)| at.elapsed() >= REFUSAL_KEPT) {
            warn!(event = "snapshot_refused", partition, free, needed, "{message}");
        }
        Err(io::Error::new(io::ErrorKind::StorageFull, message))
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.budget.ledger.lock().claims.remove(&self.number);
    }
}
