//! A least-recently-used cache, bounded by the weight of its entries, which is usually their bytes.

use std::hash::Hash;

use hashlink::LinkedHashMap;

pub(crate) struct Cache<K, V> {
    entries: LinkedHashMap<K, (V, usize)>,
    bytes: usize,
    capacity: usize,
}

impl<K: Eq + Hash, V> Cache<K, V> {
    pub(crate) fn new(capacity: usize) -> Self {
        Self { entries: LinkedHashMap::new(), bytes: 0, capacity }
    }

    pub(crate) fn get(&mut self, key: &K) -> Option<&V> {
        self.entries.to_back(key).map(|(value, _)| &*value)
    }

    pub(crate) fn take(&mut self, key: &K) -> Option<V> {
        let (value, bytes) = self.entries.remove(key)?;
        self.bytes -= bytes;
        Some(value)
    }

    pub(crate) fn clear(&mut self) {
        *self = Self::new(self.capacity);
    }

    /// The newest entry stays whatever its size, or using a large one would load it every time.
    pub(crate) fn insert(&mut self, key: K, value: V, bytes: usize) {
        self.take(&key);
        while self.bytes + bytes > self.capacity
            && let Some((_, (_, freed))) = self.entries.pop_front()
        {
            self.bytes -= freed;
        }
        self.entries.insert(key, (value, bytes));
        self.bytes += bytes;
    }
}
