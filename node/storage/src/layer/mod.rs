//! A sorted set of changes that lies over older state, and reading through several of them.
//!
//! A layer holds `Create` for a key only if nothing below it has that key. That is what lets a
//! later `Delete` remove the change instead of leaving a tombstone.

mod key;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::iter::Peekable;

use bytes::Bytes;

use self::key::Key;
use crate::error::Result;
use crate::records::{Batch, Write};

/// What a change costs in memory beyond its key and value.
const CHANGE_OVERHEAD_BYTES: usize = 128;

/// A smaller value may be a slice of some request, which it must not keep alive.
const SHARED_BYTES_MIN: usize = 32 << 10;

/// What happens to one key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Sets a key that the caller promises does not exist. If it does, deleting the key later may
    /// bring its old value back.
    Create(Bytes),
    /// Sets a key, whether or not it exists.
    Put(Bytes),
    /// Removes a key, if it exists.
    Delete,
}

impl Change {
    pub(crate) fn value(&self) -> Option<&Bytes> {
        match self {
            Change::Create(value) | Change::Put(value) => Some(value),
            Change::Delete => None,
        }
    }
}

/// Ascending keys, each with its value or, for a tombstone, none.
pub(crate) type Changes<'a> =
    Box<dyn DoubleEndedIterator<Item = (&'a [u8], Option<&'a Bytes>)> + 'a>;

#[derive(Default)]
pub(crate) struct Layer {
    changes: BTreeMap<Key, Change>,
    bytes: usize,
}

impl Layer {
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn write(&mut self, key: &[u8], change: Change) {
        let key_bytes = key.len() + CHANGE_OVERHEAD_BYTES;
        let size = |change: &Change| key_bytes + change.value().map_or(0, Bytes::len);
        self.bytes += size(&change);
        match self.changes.entry(key.into()) {
            Entry::Vacant(slot) => {
                slot.insert(change);
            }
            Entry::Occupied(mut slot) => {
                self.bytes -= size(slot.get());
                let absent_below = matches!(slot.get(), Change::Create(_));
                match change {
                    Change::Delete if absent_below => {
                        self.bytes -= key_bytes;
                        slot.remove();
                    }
                    Change::Delete => *slot.get_mut() = Change::Delete,
                    Change::Create(value) | Change::Put(value) => {
                        let set = if absent_below { Change::Create } else { Change::Put };
                        *slot.get_mut() = set(value);
                    }
                }
            }
        }
    }

    /// Takes in writes of a logged batch, whose values may be slices of its `encoded` form.
    pub(crate) fn absorb<'a>(&mut self, writes: impl Iterator<Item = &'a Write>, encoded: &[u8]) {
        // A slice keeps the whole buffer alive, so copy it unless it is most of that buffer.
        let detach = |slice: &Bytes| {
            let is_own = slice.len() >= SHARED_BYTES_MIN
                && !encoded.as_ptr_range().contains(&slice.as_ptr());
            if is_own || slice.len() > encoded.len() / 2 {
                slice.clone()
            } else {
                slice.to_vec().into()
            }
        };
        for write in writes {
            let change = match &write.value {
                Some(value) if write.created => Change::Create(detach(value)),
                Some(value) => Change::Put(detach(value)),
                None => Change::Delete,
            };
            self.write(&write.key, change);
        }
    }

    pub(crate) fn into_writes(self) -> Vec<Write> {
        let mut keys = Bytes::from(self.iter().map(|(key, _)| key).collect::<Vec<_>>().concat());
        let write = |(key, change): (Key, _)| {
            let key = keys.split_to(key.len());
            match change {
                Change::Create(value) => Write { key, value: Some(value), created: true },
                Change::Put(value) => Write { key, value: Some(value), created: false },
                Change::Delete => Write { key, value: None, created: false },
            }
        };
        self.changes.into_iter().map(write).collect()
    }

    /// `Some(None)` is a tombstone; `None` leaves the answer to the layers below.
    pub(crate) fn get(&self, key: &[u8]) -> Option<Option<&Bytes>> {
        self.changes.get(&key.into()).map(Change::value)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&[u8], Option<&Bytes>)> {
        self.changes.iter().map(|(key, change)| (&key[..], change.value()))
    }

    pub(crate) fn range(&self, from: &[u8], to: &[u8]) -> Changes<'_> {
        let range = self.changes.range(Key::from(from)..Key::from(to));
        Box::new(range.map(|(key, change)| (&key[..], change.value())))
    }
}

/// A proposed batch is read as a layer until it is applied.
impl Batch {
    pub(crate) fn get(&self, key: &[u8]) -> Option<Option<&Bytes>> {
        let found = self.writes.binary_search_by(|write| write.key[..].cmp(key)).ok()?;
        Some(self.writes[found].value.as_ref())
    }

    pub(crate) fn range(&self, from: &[u8], to: &[u8]) -> Changes<'_> {
        let position = |key| self.writes.partition_point(|write| &write.key[..] < key);
        let range = &self.writes[position(from)..position(to)];
        Box::new(range.iter().map(|write| (&write.key[..], write.value.as_ref())))
    }
}

/// Yields each key of some layers and the rows below them once, with its newest value.
pub(crate) struct Merge<'a, Rows: Iterator> {
    newest_first: Vec<Peekable<Changes<'a>>>,
    rows: Peekable<Rows>,
    is_descending: bool,
}

impl<'a, Rows: Iterator> Merge<'a, Rows> {
    /// `rows` are in the order that is asked for.
    pub(crate) fn new(
        newest_first: impl Iterator<Item = Changes<'a>>,
        rows: Rows,
        is_descending: bool,
    ) -> Self {
        let in_order = |it: Changes<'a>| -> Changes<'a> {
            if is_descending { Box::new(it.rev()) } else { it }
        };
        let newest_first = newest_first.map(|it| in_order(it).peekable()).collect();
        Self { newest_first, rows: rows.peekable(), is_descending }
    }
}

impl<Rows: Iterator<Item = Result<(Bytes, Bytes)>>> Iterator for Merge<'_, Rows> {
    type Item = Result<(Bytes, Option<Bytes>)>;

    fn next(&mut self) -> Option<Self::Item> {
        let is_descending = self.is_descending;
        let order = |a: &[u8], b: &[u8]| if is_descending { b.cmp(a) } else { a.cmp(b) };
        // Of equal keys `min_by` returns the first, which is the newest.
        let heads = self.newest_first.iter_mut().filter_map(|layer| layer.peek().copied());
        let least = heads.min_by(|a, b| order(a.0, b.0));
        let comes_first = |row: &Result<(Bytes, Bytes)>| match (row, least) {
            (Ok((stored, _)), Some((changed, _))) => order(stored, changed).is_lt(),
            _ => true,
        };
        if let Some(row) = self.rows.next_if(comes_first) {
            return Some(row.map(|(key, value)| (key, Some(value))));
        }
        let (key, value) = least?;
        self.rows.next_if(|row| row.as_ref().is_ok_and(|(stored, _)| stored == key));
        for layer in &mut self.newest_first {
            layer.next_if(|(changed, _)| *changed == key);
        }
        Some(Ok((Bytes::copy_from_slice(key), value.cloned())))
    }
}
