//! The entries of a large map that is changed a little at a time, as in a loop.
//!
//! A copy shares all that it has not changed. So making one is cheap however large the map is, and
//! so is finding what has changed, which lets the engine store only that.

use std::sync::Arc;

use imbl::ordmap::DiffItem;

use super::Value;
use crate::Name;

#[derive(Clone, Default)]
pub(super) struct Persistent {
    /// By a number that grows with each new key.
    entries: imbl::OrdMap<u64, Entry>,
    numbers: imbl::HashMap<Name, u64>,
    next: u64,
    /// The same for all copies of one map.
    family: Arc<()>,
}

/// Two are equal if one is a clone of the other.
#[derive(Clone)]
struct Entry(Arc<(Name, Value)>);

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Persistent {
    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn get(&self, key: &str) -> Option<&Value> {
        self.entries.get(self.numbers.get(key)?).map(|entry| &entry.0.1)
    }

    pub(super) fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = &(Name, Value)> + ExactSizeIterator + Clone {
        self.entries.iter().map(|(_, entry)| &*entry.0)
    }

    pub(super) fn insert(&mut self, key: Name, value: Value) -> Option<Value> {
        let number = self.numbers.get(&key).copied().unwrap_or_else(|| {
            self.numbers.insert(key.clone(), self.next);
            self.next += 1;
            self.next - 1
        });
        self.entries.insert(number, Entry(Arc::new((key, value)))).map(|old| old.0.1.clone())
    }

    pub(super) fn remove(&mut self, key: &str) -> Option<Value> {
        self.entries.remove(&self.numbers.remove(key)?).map(|old| old.0.1.clone())
    }

    /// Gives the keys that are gone since `earlier`, and calls `set` for each entry that is new or
    /// changed. `None` unless it has been made from `earlier`, or differs from it as if it had.
    pub(super) fn changes_since(
        &self,
        earlier: &Self,
        mut set: impl FnMut(&Name, &Value),
    ) -> Option<Vec<Name>> {
        if !Arc::ptr_eq(&self.family, &earlier.family) {
            return None;
        }
        let mut removed = Vec::new();
        for difference in earlier.entries.diff(&self.entries) {
            let (key, value) = match difference {
                DiffItem::Remove(_, old) => {
                    removed.push(old.0.0.clone());
                    continue;
                }
                DiffItem::Add(number, new) if *number >= earlier.next => &*new.0,
                DiffItem::Update { old: (_, old), new: (_, new) } if old.0.0 == new.0.0 => &*new.0,
                // Setting it would not put it in its place.
                _ => return None,
            };
            set(key, value);
        }
        Some(removed)
    }
}
