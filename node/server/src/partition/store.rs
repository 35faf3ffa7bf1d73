//! The engine's rows, in storage.

use std::sync::OnceLock;

use bytes::Bytes;
use fermata_engine::{Change, Store};
use fermata_storage::{self as storage, Leadership, StorageError};

pub(super) struct LeaderStore {
    pub(super) leadership: Leadership,
    failure: OnceLock<StorageError>,
}

impl LeaderStore {
    pub(super) fn new(leadership: Leadership) -> Self {
        Self { leadership, failure: OnceLock::new() }
    }

    /// Why a read has failed, if one has. Nothing more may be proposed then.
    pub(super) fn failure(&self) -> Option<&StorageError> {
        self.failure.get()
    }

    /// Unwinds the engine when a read fails, since it would mistake the failure for a missing row.
    fn or_unwind<T>(&self, read: Result<T, StorageError>) -> T {
        read.unwrap_or_else(|error| {
            self.failure.get_or_init(|| error);
            std::panic::resume_unwind(Box::new("the partition's rows cannot be read"))
        })
    }
}

impl Store for LeaderStore {
    fn get(&self, key: &[u8]) -> Option<Bytes> {
        self.or_unwind(self.leadership.get(key))
    }

    fn scan(&self, from: &[u8], to: &[u8], limit: usize) -> Vec<(Bytes, Bytes)> {
        self.or_unwind(self.leadership.scan(from, to, limit))
    }

    fn scan_back(&self, from: &[u8], to: &[u8], limit: usize) -> Vec<(Bytes, Bytes)> {
        self.or_unwind(self.leadership.scan_back(from, to, limit))
    }

    fn write(&self, changes: &mut dyn Iterator<Item = (&[u8], Change)>) {
        self.leadership.write(changes.map(|(key, change)| match change {
            Change::Create(value) => (key, storage::Change::Create(value)),
            Change::Put(value) => (key, storage::Change::Put(value)),
            Change::Delete => (key, storage::Change::Delete),
        }));
    }
}
