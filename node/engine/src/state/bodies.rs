//! Messages' bodies: stored once, counted by the rows that refer to them, and loaded on use.
//!
//! Invariant: a [`Body`] that holds its document is not stored yet, and one that loads it on use
//! is. A stored body has at least one reference, and a `References` row only if it has more. A
//! row that is shorter than its body is compressed.

mod formats;
mod stored;

use std::collections::BTreeMap;
use std::sync::Arc;

use fermata_language::{Body, BodyDigest};

use self::formats::Formats;
use self::stored::StoredBodies;
use super::{Cache, Row, Rows, State, Table};
use crate::model::content::digest_of;
use crate::model::{Id, Millis, packing, records};
use crate::{Change, Limits, Store};

const COUNTS_KEPT: usize = 4_096;

pub(crate) struct Bodies {
    stored: Arc<StoredBodies>,
    pub(crate) formats: Formats,
    /// What the open transaction does to each body. Only the net change is written.
    changes: BTreeMap<Id, Pending>,
    /// The reference counts of bodies in use. Most have no `References` row, and a lookup that
    /// misses reads every layer of the store.
    counts: Cache<Id, u64>,
}

#[derive(Default)]
struct Pending {
    references: i64,
    unstored: Option<Body>,
}

impl Bodies {
    pub(super) fn new(store: Arc<dyn Store>, limits: &Limits) -> Self {
        let formats = Formats::new(store.clone());
        let stored = Arc::new(StoredBodies::new(store, limits));
        Self { stored, formats, changes: BTreeMap::new(), counts: Cache::new(COUNTS_KEPT) }
    }

    /// Frees the memory of large bodies that are no longer in use.
    pub(crate) fn tidy(&self, now: Millis) {
        self.stored.tidy(now);
    }

    /// When to call [`Self::tidy`] at the latest.
    pub(crate) fn next_due(&self) -> Option<Millis> {
        self.stored.next_due()
    }

    pub(crate) fn load(&self, body: &records::BodyRef) -> Body {
        let unstored = self.changes.get(&body.id).and_then(|pending| pending.unstored.clone());
        unstored.unwrap_or_else(|| {
            let format = self.formats.load(&body.format);
            let loaded =
                Body::stored(body.id.body(), format, body.size as usize, self.stored.clone());
            if let Some(hash) = body.digest {
                loaded.digest_or(|| BodyDigest { hash: hash.bits(), has_ids: body.has_ids() });
            }
            loaded
        })
    }

    /// Counts one reference fewer to each of these bodies.
    pub(crate) fn release(&mut self, bodies: impl IntoIterator<Item = Id>) {
        for id in bodies {
            self.changes.entry(id).or_default().references -= 1;
        }
    }

    pub(super) fn commit(&mut self, rows: &mut Rows, may_pack: bool) {
        self.formats.commit(rows);
        for (id, pending) in std::mem::take(&mut self.changes) {
            if pending.references == 0 {
                continue;
            }
            let body_row = Row::new(Table::Body).id(id);
            let count_row = Row::new(Table::References).id(id);
            let before = match pending.unstored.and_then(|body| Some((body.held()?, body))) {
                Some((document, body)) => {
                    let packed = may_pack.then(|| packing::packed(&document)).flatten();
                    let row = packed.map(|it| &it.compressed).filter(|it| it.len() < body.size());
                    let row = row.unwrap_or(document.bytes()).clone();
                    rows.change(body_row.clone(), Change::Create(row));
                    self.stored.remember(id.body(), document);
                    body.unload(self.stored.clone());
                    0
                }
                None => self.counts.take(&id).unwrap_or_else(|| {
                    rows.get(&count_row).map_or(1, |it: records::References| it.count)
                }),
            };
            let count = before.saturating_add_signed(pending.references);
            match (before > 1, count > 1) {
                (false, true) => rows.create(count_row, &records::References { count }),
                (true, true) => rows.put(count_row, &records::References { count }),
                (true, false) => rows.delete(count_row),
                (false, false) => {}
            }
            if count == 0 {
                rows.delete(body_row);
                self.stored.forget(id.body());
            } else {
                self.counts.insert(id, count, 1);
            }
        }
    }

    pub(super) fn rollback(&mut self) {
        self.formats.rollback();
        self.changes.clear();
    }
}

impl State {
    /// Counts one more reference to a body, which the caller is about to write into a row.
    pub(crate) fn retain_body(&mut self, body: &Body) -> records::BodyRef {
        let id = Id::new(body.id_or(|| self.new_id().body()).0);
        let pending = self.bodies.changes.entry(id).or_default();
        pending.references += 1;
        let mut digest = body.digest();
        if body.held().is_some() {
            digest = Some(digest_of(body));
            pending.unstored = Some(body.clone());
        }
        records::BodyRef {
            id,
            format: self.bodies.formats.reference(body.format()),
            size: body.size() as u64,
            digest: digest.map(|it| Id::new(it.hash)),
            has_ids: digest.and_then(|it| it.has_ids.then_some(true)),
        }
    }
}
