//! The journal: what tracking keeps, as a log of events in compressed blocks.
//!
//! A row for each event would cost more than the work that it tells of. So events are gathered in
//! *blocks*, and blocks in *segments*, one open for each retention. A block can be found by its
//! *terms*, which are hashes of what a search may ask for. A match may be false, so the caller
//! checks the events that it is given.
//!
//! Invariant: an event needs nothing outside its segment, and a block describes the subjects of
//! its own events. So a segment can be dropped whole, whatever is kept beside it.

mod segment;
mod writer;

use std::collections::BTreeMap;

use bytes::Bytes;

use self::segment::Part;
pub(crate) use self::writer::{Owner, SubjectKey, Writer};
use super::{Row, Rows, State, Table};
use crate::Notice;
use crate::model::records::{JournalBlock, JournalSegment, JournalState, TrackedBytes};
use crate::model::{Id, Millis, time};

/// A search reads one row of each closed segment, and all the terms of an open one.
const TERMS_MAX: u32 = 1 << 18;
const SEGMENT_BYTES: std::ops::RangeInclusive<u64> = 16 << 10..=1 << 30;
/// A segment covers at most this part of its retention, and of the disk budget. That is how much
/// later than its time an event may be deleted, and how much is dropped at once.
const PARTS: u32 = 16;

pub(crate) struct Journal {
    closed: BTreeMap<Id, JournalSegment>,
    /// By their retention.
    open: BTreeMap<Millis, Writer>,
    closed_bytes: u64,
    /// Absent until the first event.
    pub(crate) state: Option<JournalState>,
    is_state_stored: bool,
    budget: u64,
    /// No segment is to be closed or deleted before this.
    due: Option<Millis>,
}

impl JournalSegment {
    fn expires_at(&self) -> Millis {
        self.last.saturating_add(self.keep)
    }

    /// When it is to be closed or, if it has been, deleted.
    fn due(&self) -> Millis {
        match self.index_bits {
            None => self.first.saturating_add(self.keep / i64::from(PARTS)) + 1,
            Some(_) => self.expires_at(),
        }
    }
}

impl Journal {
    pub(super) fn open(rows: &Rows) -> Self {
        let segments = rows.all::<JournalSegment>(&Part::Header.rows()).into_iter().map(|it| it.1);
        let (closed, open): (Vec<_>, Vec<_>) = segments.partition(|it| it.index_bits.is_some());
        Self {
            due: closed.iter().chain(&open).map(JournalSegment::due).min(),
            closed_bytes: closed.iter().map(|it| it.bytes).sum(),
            closed: closed.into_iter().map(|it| (it.id, it)).collect(),
            open: open.into_iter().map(|it| (it.keep, Writer::recover(it, rows))).collect(),
            state: rows.get(&Row::new(Table::JournalState)),
            is_state_stored: true,
            budget: u64::MAX,
        }
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.closed_bytes + self.open.values().map(Writer::bytes).sum::<u64>()
    }

    pub(crate) fn budget(&self) -> u64 {
        self.budget
    }

    pub(crate) fn set_budget(&mut self, bytes: u64) {
        self.budget = bytes;
        self.check_budget();
    }

    fn check_budget(&mut self) {
        if self.bytes() > self.budget {
            self.due = Some(0);
        }
    }

    pub(crate) fn next_due(&self) -> Option<Millis> {
        self.due
    }

    /// Every segment. Those of one retention are oldest first.
    pub(crate) fn segments(&self) -> impl DoubleEndedIterator<Item = &JournalSegment> {
        self.closed.values().chain(self.open.values().map(|it| &it.segment))
    }

    /// The writer of a segment that is open.
    fn writer_of(&self, segment: &JournalSegment) -> Option<&Writer> {
        self.open.get(&segment.keep).filter(|it| it.segment.id == segment.id)
    }

    /// The blocks of a segment that may have any of these sorted terms, oldest first. With no
    /// terms, all of them.
    pub(crate) fn blocks_with(
        &self,
        rows: &Rows,
        segment: &JournalSegment,
        terms: &[u32],
    ) -> Vec<u32> {
        let mut blocks = match terms {
            [] => (0..segment.blocks).collect(),
            _ => segment.blocks_with(rows, terms),
        };
        blocks.sort_unstable();
        blocks.dedup();
        blocks
            .extend(self.writer_of(segment).filter(|it| it.has_any(terms)).map(|_| segment.blocks));
        blocks
    }

    pub(crate) fn block(&self, rows: &Rows, segment: &JournalSegment, number: u32) -> JournalBlock {
        match self.writer_of(segment) {
            Some(writer) if number == writer.segment.blocks => writer.block(),
            _ => segment.block(rows, number),
        }
    }

    /// `None` if they were not kept, or have been erased.
    pub(crate) fn read(
        &self,
        rows: &Rows,
        segment: &JournalSegment,
        at: &TrackedBytes,
    ) -> Option<Bytes> {
        match (self.writer_of(segment), at.pack?) {
            (Some(writer), pack) if at.offset.is_some() && pack == writer.segment.blocks => {
                Some(writer.read(at))
            }
            (_, pack) => segment.read(rows, pack, at),
        }
    }

    /// Replaces a block, and destroys some bytes of its segment. It cannot be rolled back, so the
    /// caller commits at once.
    pub(crate) fn erase(
        &mut self,
        rows: &mut Rows,
        (segment, number): (&JournalSegment, u32),
        block: &JournalBlock,
        doomed: Vec<TrackedBytes>,
    ) {
        if let Some(writer) =
            self.open.get_mut(&segment.keep).filter(|it| it.segment.id == segment.id)
        {
            writer.store_block(rows);
            writer.forget();
        }
        segment.erase(rows, number, block, doomed);
    }

    pub(super) fn commit(&mut self, rows: &mut Rows, has_blobs: bool) {
        let bytes_max =
            (self.budget / u64::from(PARTS)).clamp(*SEGMENT_BYTES.start(), *SEGMENT_BYTES.end());
        let mut full = Vec::new();
        for writer in self.open.values_mut().filter(|it| it.has_changed()) {
            writer.commit(rows, has_blobs);
            if writer.segment.terms >= TERMS_MAX || writer.bytes() >= bytes_max {
                full.push(writer.segment.keep);
            }
        }
        full.into_iter().for_each(|keep| self.close(rows, keep));
    }

    fn close(&mut self, rows: &mut Rows, keep: Millis) {
        let Some(mut writer) = self.open.remove(&keep) else { return };
        writer.store_block(rows);
        let mut segment = writer.segment;
        segment.close(rows);
        segment.save(rows);
        self.closed_bytes += segment.bytes;
        self.closed.insert(segment.id, segment);
    }

    pub(super) fn rollback(&mut self) {
        self.open.values_mut().filter(|it| it.has_changed()).for_each(Writer::rollback);
    }

    pub(super) fn seal(&mut self, rows: &mut Rows) {
        self.open.values_mut().for_each(|writer| writer.seal(rows));
        self.check_budget();
        if let Some(state) = self.state.filter(|_| !self.is_state_stored) {
            rows.put(Row::new(Table::JournalState), &state);
            self.is_state_stored = true;
        }
    }

    fn delete(&mut self, rows: &mut Rows, segment: &JournalSegment) {
        if self.closed.remove(&segment.id).is_some() {
            self.closed_bytes -= segment.bytes;
        } else if let Some(mut writer) = self.open.remove(&segment.keep) {
            writer.delete_tail(rows);
        }
        segment.delete(rows);
    }

    fn note_dropped(&mut self, until: Millis) {
        let state = self.state.get_or_insert(JournalState { began_at: until, dropped_until: None });
        if state.dropped_until < Some(until) {
            (state.dropped_until, self.is_state_stored) = (Some(until), false);
        }
    }
}

impl State {
    /// Where the events go that are kept for this long. `None` while tracking has no disk at all.
    pub(crate) fn journal_writer(&mut self, keep: Millis) -> Option<&mut Writer> {
        let now = self.now;
        if self.journal.budget == 0 {
            self.journal.note_dropped(now);
            return None;
        }
        if !self.journal.open.contains_key(&keep) {
            let segment = JournalSegment {
                id: self.new_id(),
                keep,
                first: now,
                last: now,
                ..Default::default()
            };
            let journal = &mut self.journal;
            journal.due = journal.due.into_iter().chain([segment.due()]).min();
            journal.open.insert(keep, Writer::new(segment));
            if journal.state.is_none() {
                journal.state = Some(JournalState { began_at: now, dropped_until: None });
                journal.is_state_stored = false;
            }
        }
        self.journal.open.get_mut(&keep)
    }

    /// Closes or deletes a segment whose time is up or else, over the budget, deletes the oldest.
    /// Returns whether there was one. It cannot be rolled back, and so commits.
    pub(crate) fn tidy_journal(&mut self) -> bool {
        let (journal, rows) = (&mut self.journal, &mut self.rows);
        if journal.due.is_none_or(|due| due > self.now) {
            return false;
        }
        let due = journal.segments().find(|it| it.due() <= self.now).copied();
        match (due, journal.segments().min_by_key(|it| it.last).copied()) {
            (Some(segment), _) if segment.expires_at() > self.now => {
                journal.close(rows, segment.keep)
            }
            (Some(segment), _) => journal.delete(rows, &segment),
            (_, Some(oldest)) if journal.bytes() > journal.budget => {
                journal.delete(rows, &oldest);
                journal.note_dropped(oldest.last);
                self.notice(Notice::TrackingDropped { until: time::timestamp(oldest.last) });
            }
            _ => {
                let next = journal.segments().map(JournalSegment::due).min();
                journal.due = next;
                return false;
            }
        }
        self.commit();
        true
    }
}
