//! Ranges of keys that a scan found to hold only tombstones.
//!
//! A queue is read from its front, where its tombstones stay until they have been flushed through
//! every layer. Without this memory each scan would walk them all again, and draining a queue would
//! take quadratic time.
//!
//! Gaps do not overlap, and no key in one exists. Forgetting a gap is always safe.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};

/// Far more than the queues that are drained at one time. Past it, all gaps are forgotten.
const GAPS_MAX: usize = 4096;

/// Maps a gap's first key to the key just after its last.
#[derive(Default)]
pub(crate) struct Gaps(BTreeMap<Vec<u8>, Vec<u8>>);

/// The least key that is greater than `key`.
pub(crate) fn successor(key: &[u8]) -> Vec<u8> {
    [key, &[0]].concat()
}

impl Gaps {
    /// The bounds of the gap that `key` is in.
    pub(crate) fn around(&self, key: &[u8]) -> Option<(&[u8], &[u8])> {
        let (start, end) = self.0.range::<[u8], _>((Unbounded, Included(key))).next_back()?;
        (key < &end[..]).then_some((start, end))
    }

    /// Notes that no key exists in `start..end`.
    pub(crate) fn add(&mut self, start: &[u8], mut end: Vec<u8>) {
        let start = self.around(start).map_or(start, |(earlier, _)| earlier).to_vec();
        let covered = (Included(start.clone()), Excluded(end.clone()));
        for (_, covered_end) in self.0.extract_if(covered, |_, _| true) {
            end = end.max(covered_end);
        }
        self.insert(start, end);
    }

    /// Notes that `key` now exists.
    pub(crate) fn fill(&mut self, key: &[u8]) {
        let Some((start, end)) = self.around(key) else { return };
        let (start, end) = (start.to_vec(), end.to_vec());
        self.0.remove(&start);
        self.insert(start, key.to_vec());
        self.insert(successor(key), end);
    }

    fn insert(&mut self, start: Vec<u8>, end: Vec<u8>) {
        if self.0.len() == GAPS_MAX {
            self.0.clear();
        }
        if start < end {
            self.0.insert(start, end);
        }
    }
}
