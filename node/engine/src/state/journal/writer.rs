//! Fills the open segment of one retention, a block at a time.
//!
//! The block that is being filled is in memory, and what each batch adds to it is one row of its
//! tail. The tail is deleted when the block is stored, so under load it costs the log alone.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;
use fermata_language::{Document, Packed};
use prost::encoding::message::encode;

use super::segment::Part;
use crate::model::records::{
    JournalBlock, JournalSegment, JournalTail, TrackedBytes, TrackedEvent, TrackedSubject,
};
use crate::model::{Id, packing};
use crate::state::{Cache, Rows};

/// A block is stored when it has this much of either. A search reads the events of a whole block
/// for each match, and bodies compress better the more there are of them.
const EVENT_BYTES_MAX: usize = 64 << 10;
const BODY_BYTES_MAX: usize = 512 << 10;
const LOCATIONS_KEPT: usize = 4_096;

/// The term of the application in which an event happens. Applications share no subject and no
/// bytes, so that one cannot erase another's.
pub(crate) type Owner = u32;

/// Tells apart the states of a subject: its id, its body, and how many properties it has.
pub(crate) type SubjectKey = (Id, Id, usize, Owner);

pub(crate) struct Writer {
    pub(super) segment: JournalSegment,
    /// An encoded `JournalBlock`.
    events: Vec<u8>,
    bodies: Vec<u8>,
    terms: Vec<u32>,
    subjects: u32,
    /// The large bodies of the open transaction. Each gets a row of its own.
    large: Vec<Packed>,
    /// How much the block had before the open transaction, and how much its tail has.
    committed: Lengths,
    logged: Lengths,
    tail_rows: u32,
    is_stored: bool,
    known_terms: HashSet<u32>,
    described: HashMap<SubjectKey, (u32, Option<TrackedBytes>)>,
    /// Where the segment has recent bodies, by their ids or hashes.
    locations: Cache<(Id, Owner), TrackedBytes>,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Lengths {
    events: usize,
    bodies: usize,
    terms: usize,
    subjects: u32,
}

impl Writer {
    pub(super) fn new(segment: JournalSegment) -> Self {
        Self {
            segment,
            events: Vec::new(),
            bodies: Vec::new(),
            terms: Vec::new(),
            subjects: 0,
            large: Vec::new(),
            committed: Lengths::default(),
            logged: Lengths::default(),
            tail_rows: 0,
            is_stored: false,
            known_terms: HashSet::new(),
            described: HashMap::new(),
            locations: Cache::new(LOCATIONS_KEPT),
        }
    }

    pub(super) fn recover(segment: JournalSegment, rows: &Rows) -> Self {
        let mut writer = Self { is_stored: true, ..Self::new(segment) };
        for (_, tail) in rows.all::<JournalTail>(&segment.rows(Part::Tail)) {
            writer.events.extend(tail.events);
            writer.bodies.extend(tail.bodies);
            tail.terms.into_iter().for_each(|term| writer.add_term(term));
            writer.tail_rows += 1;
        }
        let block = writer.block();
        writer.subjects = block.subjects.len() as u32;
        writer.segment.last = block.events.last().map_or(segment.last, |it| it.at);
        (writer.committed, writer.logged) = (writer.lengths(), writer.lengths());
        writer
    }

    pub(crate) fn add_term(&mut self, term: u32) {
        if self.known_terms.insert(term) {
            self.terms.push(term);
        }
    }

    /// The subject's index and its body, if this block has it.
    pub(crate) fn described(&self, key: &SubjectKey) -> Option<(u32, Option<TrackedBytes>)> {
        self.described.get(key).copied()
    }

    pub(crate) fn add_subject(&mut self, key: SubjectKey, subject: &TrackedSubject) -> u32 {
        encode(1, subject, &mut self.events);
        self.described.insert(key, (self.subjects, subject.body));
        self.subjects += 1;
        self.subjects - 1
    }

    pub(crate) fn add_event(&mut self, event: &TrackedEvent) {
        encode(2, event, &mut self.events);
        self.segment.last = event.at;
    }

    /// Stores bytes that have an id, such as a body, unless the segment is known to have them.
    pub(crate) fn add_body(
        &mut self,
        key: (Id, Owner),
        add: impl FnOnce(&mut Self) -> TrackedBytes,
    ) -> TrackedBytes {
        let known = self.locations.get(&key).copied();
        let location = known.unwrap_or_else(|| add(self));
        self.locations.insert(key, location, 1);
        location
    }

    pub(crate) fn add_document(&mut self, document: &Document, owner: Owner) -> TrackedBytes {
        self.add_bytes(document.bytes(), packing::packed(document), owner)
    }

    /// Large bytes are packed here, unless that has been done. They are known by their hash.
    pub(crate) fn add_bytes(
        &mut self,
        bytes: &Bytes,
        packed: Option<&Packed>,
        owner: Owner,
    ) -> TrackedBytes {
        let size = bytes.len() as u64;
        let Some(packed) = packed.cloned().or_else(|| packing::pack(bytes)) else {
            let offset = Some(self.bodies.len() as u32);
            self.bodies.extend_from_slice(bytes);
            return TrackedBytes { size, pack: Some(self.segment.blocks), offset };
        };
        let hash = (Id::new(packed.hash), owner);
        let location = self.locations.get(&hash).copied().unwrap_or_else(|| {
            let pack = Some(self.segment.large_bodies + self.large.len() as u32);
            self.large.push(packed);
            TrackedBytes { size, pack, offset: None }
        });
        self.locations.insert(hash, location, 1);
        location
    }

    pub(super) fn block(&self) -> JournalBlock {
        Rows::decode(Bytes::copy_from_slice(&self.events))
    }

    pub(super) fn read(&self, at: &TrackedBytes) -> Bytes {
        Bytes::copy_from_slice(&self.bodies[at.range()])
    }

    /// Whether the block has any of these terms or, if there are none, anything at all.
    pub(super) fn has_any(&self, terms: &[u32]) -> bool {
        !self.events.is_empty()
            && (terms.is_empty() || terms.iter().any(|it| self.known_terms.contains(it)))
    }

    /// What the segment takes on disk, with its tail.
    pub(super) fn bytes(&self) -> u64 {
        self.segment.bytes + (self.events.len() + self.bodies.len()) as u64
    }

    fn lengths(&self) -> Lengths {
        let (events, bodies, terms) = (self.events.len(), self.bodies.len(), self.terms.len());
        Lengths { events, bodies, terms, subjects: self.subjects }
    }

    pub(super) fn has_changed(&self) -> bool {
        self.events.len() != self.committed.events
    }

    pub(super) fn commit(&mut self, rows: &mut Rows, has_blobs: bool) {
        self.committed = self.lengths();
        for body in std::mem::take(&mut self.large) {
            self.segment.add_large(rows, body, has_blobs);
            self.is_stored = false;
        }
        if self.events.len() >= EVENT_BYTES_MAX || self.bodies.len() >= BODY_BYTES_MAX {
            self.store_block(rows);
        }
    }

    pub(super) fn rollback(&mut self) {
        self.events.truncate(self.committed.events);
        self.bodies.truncate(self.committed.bodies);
        self.terms.drain(self.committed.terms..).for_each(|it| _ = self.known_terms.remove(&it));
        self.subjects = self.committed.subjects;
        self.large.clear();
        self.forget();
    }

    /// Has what follows stored anew, since what was stored may be gone.
    pub(super) fn forget(&mut self) {
        self.described.clear();
        self.locations.clear();
    }

    pub(super) fn seal(&mut self, rows: &mut Rows) {
        let from = std::mem::replace(&mut self.logged, self.committed);
        if from != self.logged {
            let tail = JournalTail {
                events: Bytes::copy_from_slice(&self.events[from.events..]),
                bodies: Bytes::copy_from_slice(&self.bodies[from.bodies..]),
                terms: self.terms[from.terms..].into(),
            };
            rows.create(self.segment.row(Part::Tail, self.tail_rows), &tail);
            self.tail_rows += 1;
        }
        if !std::mem::replace(&mut self.is_stored, true) {
            self.segment.save(rows);
        }
    }

    /// Stores the block as it is, and begins the next.
    pub(super) fn store_block(&mut self, rows: &mut Rows) {
        if self.events.is_empty() {
            return;
        }
        let mut terms = std::mem::take(&mut self.terms);
        terms.sort_unstable();
        self.segment.add_block(rows, &self.events, &self.bodies, terms);
        self.delete_tail(rows);
        for (buffer, usual) in
            [(&mut self.events, EVENT_BYTES_MAX), (&mut self.bodies, BODY_BYTES_MAX)]
        {
            buffer.clear();
            buffer.shrink_to(2 * usual);
        }
        (self.subjects, self.committed, self.logged, self.is_stored) = Default::default();
        self.known_terms.clear();
        self.described.clear();
    }

    pub(super) fn delete_tail(&mut self, rows: &mut Rows) {
        let numbers = 0..std::mem::take(&mut self.tail_rows);
        numbers.for_each(|number| rows.delete(self.segment.row(Part::Tail, number)));
    }
}
