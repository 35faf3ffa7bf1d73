//! A key as a layer holds it. Nearly all are short, and those are stored inline in the tree's
//! nodes and compare a word at a time, so that a search follows no pointer and calls no `memcmp`.

use std::cmp::Ordering;
use std::ops::Deref;

/// Enough for a table's prefix and two ids.
const INLINE_BYTES: usize = 39;

/// Sorts as its bytes do.
#[derive(PartialEq, Eq)]
pub(crate) struct Key {
    /// The first bytes, padded with zeros, and then their count. A long key counts one more.
    head: [u8; INLINE_BYTES + 1],
    long: Option<Box<[u8]>>,
}

impl From<&[u8]> for Key {
    fn from(bytes: &[u8]) -> Self {
        let (mut head, inline) = ([0; INLINE_BYTES + 1], bytes.len().min(INLINE_BYTES));
        head[..inline].copy_from_slice(&bytes[..inline]);
        head[INLINE_BYTES] = bytes.len().min(INLINE_BYTES + 1) as u8;
        Self { head, long: (bytes.len() > INLINE_BYTES).then(|| bytes.into()) }
    }
}

impl Deref for Key {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.long.as_deref().unwrap_or_else(|| &self.head[..self.head[INLINE_BYTES].into()])
    }
}

impl Ord for Key {
    fn cmp(&self, other: &Self) -> Ordering {
        for (own, others) in self.head.as_chunks().0.iter().zip(other.head.as_chunks().0) {
            if own != others {
                return u64::from_be_bytes(*own).cmp(&u64::from_be_bytes(*others));
            }
        }
        self.long.cmp(&other.long)
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
