//! The engine's rows, in storage.

use std::collections::BTreeMap;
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

    /// After a failed read the engine has seen a row as absent, so nothing more may be proposed.
    pub(super) fn check(&self) -> Result<(), StorageError> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    fn or_nothing<T: Default>(&self, read: Result<T, StorageError>) -> T {
        read.unwrap_or_else(|error| {
            self.failure.get_or_init(|| error);
            T::default()
        })
    }
}

impl Store for LeaderStore {
    fn get(&self, key: &[u8]) -> Option<Bytes> {
        self.or_nothing(self.leadership.get(key))
    }

    fn scan(&self, from: &[u8], to: &[u8], limit: usize) -> Vec<(Bytes, Bytes)> {
        self.or_nothing(self.leadership.scan(from, to, limit))
    }

    fn write(&self, changes: BTreeMap<Bytes, Change>) {
        self.leadership.write(changes.into_iter().map(|(key, change)| match change {
            Change::Create(value) => (key, storage::Change::Create(value)),
            Change::Put(value) => (key, storage::Change::Put(value)),
            Change::Delete => (key, storage::Change::Delete),
        }));
    }
}
