//! A store whose batches can be taken back until they have committed.

use std::collections::BTreeMap;

use bytes::Bytes;
use fermata_engine::{Change, MemoryStore, Store};
use parking_lot::Mutex;

/// The rows that a batch has changed, as they were before it.
pub(crate) type Undo = BTreeMap<Vec<u8>, Change>;

#[derive(Default)]
pub(crate) struct UndoableStore {
    rows: MemoryStore,
    open: Mutex<Undo>,
}

impl UndoableStore {
    pub(crate) fn seal(&self) -> Undo {
        std::mem::take(&mut self.open.lock())
    }

    /// Undoes the latest batch that has not been undone yet.
    pub(crate) fn undo(&self, batch: Undo) {
        self.rows.write(&mut batch.iter().map(|(key, change)| (&key[..], change.clone())));
    }
}

impl Store for UndoableStore {
    fn get(&self, key: &[u8]) -> Option<Bytes> {
        self.rows.get(key)
    }

    fn scan(&self, from: &[u8], to: &[u8], limit: usize) -> Vec<(Bytes, Bytes)> {
        self.rows.scan(from, to, limit)
    }

    fn scan_back(&self, from: &[u8], to: &[u8], limit: usize) -> Vec<(Bytes, Bytes)> {
        self.rows.scan_back(from, to, limit)
    }

    fn write(&self, changes: &mut dyn Iterator<Item = (&[u8], Change)>) {
        let (mut open, changes) = (self.open.lock(), Vec::from_iter(changes));
        for (key, _) in &changes {
            let before = || self.rows.get(key).map_or(Change::Delete, Change::Put);
            open.entry(key.to_vec()).or_insert_with(before);
        }
        self.rows.write(&mut changes.into_iter());
    }
}
