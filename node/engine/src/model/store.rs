//! The engine's view of storage: ordered keys and opaque values.

use std::collections::BTreeMap;
use std::ops::Bound;

use bytes::Bytes;
use parking_lot::RwLock;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// A put that promises that the key does not exist, so that a later delete can cancel it.
    Create(Bytes),
    Put(Bytes),
    Delete,
}

/// Reads see every write, committed or not.
///
/// No method returns an error. A store whose disk has failed may answer anything, but must ensure
/// that nothing written afterwards commits.
pub trait Store: Send + Sync {
    fn get(&self, key: &[u8]) -> Option<Bytes>;
    /// The first `limit` rows from `from` up to, but not including, `to`.
    fn scan(&self, from: &[u8], to: &[u8], limit: usize) -> Vec<(Bytes, Bytes)>;
    /// The last `limit` of those rows, last first.
    fn scan_back(&self, from: &[u8], to: &[u8], limit: usize) -> Vec<(Bytes, Bytes)>;
    fn write(&self, changes: &mut dyn Iterator<Item = (&[u8], Change)>);
}

/// The store of an engine that runs in virtual time.
#[derive(Default)]
pub struct MemoryStore(RwLock<BTreeMap<Bytes, Bytes>>);

impl Store for MemoryStore {
    fn get(&self, key: &[u8]) -> Option<Bytes> {
        self.0.read().get(key).cloned()
    }

    fn scan(&self, from: &[u8], to: &[u8], limit: usize) -> Vec<(Bytes, Bytes)> {
        let rows = self.0.read();
        let range = rows.range::<[u8], _>((Bound::Included(from), Bound::Excluded(to)));
        range.take(limit).map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    fn scan_back(&self, from: &[u8], to: &[u8], limit: usize) -> Vec<(Bytes, Bytes)> {
        let rows = self.0.read();
        let range = rows.range::<[u8], _>((Bound::Included(from), Bound::Excluded(to)));
        range.rev().take(limit).map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    fn write(&self, changes: &mut dyn Iterator<Item = (&[u8], Change)>) {
        let mut rows = self.0.write();
        for (key, change) in changes {
            let key = Bytes::copy_from_slice(key);
            match change {
                Change::Create(value) => {
                    // On disk, creating a key that exists would bring the old row back after a
                    // delete.
                    assert!(rows.insert(key.clone(), value).is_none(), "{key:?} already exists");
                }
                Change::Put(value) => drop(rows.insert(key, value)),
                Change::Delete => drop(rows.remove(&key)),
            }
        }
    }
}
