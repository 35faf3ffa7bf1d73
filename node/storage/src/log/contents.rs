//! The index of the log: where each entry is in the segments, built from their records.

use std::collections::VecDeque;

use super::index_after;
use super::segment::Place;
use crate::records::{LogRecord, Marks};

#[derive(Default)]
pub(super) struct Contents {
    pub marks: Marks,
    /// The places of consecutive entries, up to the last.
    places: VecDeque<Place>,
}

impl Contents {
    pub(super) fn add(&mut self, record: &LogRecord, place: Place) {
        let end = index_after(self.marks.last);
        if let Some(marks) = record.marks {
            match end.checked_sub(index_after(marks.last)) {
                Some(cut) => self.places.truncate(self.places.len().saturating_sub(cut as usize)),
                // The log has been purged beyond its end.
                None => self.places.clear(),
            }
            self.marks = marks;
            self.places.drain(..self.places.len().saturating_sub(self.entries()));
        }
        if let Some(entry) = record.entry {
            self.places.push_back(place);
            self.marks.last = Some(entry);
        }
    }

    /// A segment is missing here, and may have replaced any entry before it.
    pub(super) fn skip(&mut self) {
        self.places.clear();
    }

    pub(super) fn is_whole(&self) -> bool {
        self.places.len() == self.entries()
    }

    pub(super) fn place(&self, index: u64) -> Option<Place> {
        let from_end = index_after(self.marks.last).checked_sub(index + 1)?;
        self.places.iter().nth_back(from_end as usize).copied()
    }

    /// The oldest segment that holds an entry.
    pub(super) fn first_segment(&self) -> Option<u64> {
        self.places.front().map(|place| place.start.segment)
    }

    fn entries(&self) -> usize {
        (index_after(self.marks.last) - index_after(self.marks.purged)) as usize
    }
}
