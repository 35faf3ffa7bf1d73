//! Loads stored bodies, and keeps those in use parsed.

use std::sync::Arc;

use fermata_language::{BodyId, BodyStore, Document, Format, allowance};
use parking_lot::Mutex;

use crate::model::records::References;
use crate::model::{Id, Millis, packing};
use crate::state::{Cache, Row, Rows, Table, blobs};
use crate::{Limits, Store};

/// A document that takes more memory than this is large.
const SMALL_BYTES_MAX: usize = 4 << 20;
/// The large documents are dropped when none has been used for this long.
const LARGE_KEPT_MILLIS: Millis = 2_000;

pub(super) struct StoredBodies {
    store: Arc<dyn Store>,
    caches: Mutex<Caches>,
}

/// Large documents have a cache of their own. A loop over one makes many small ones, which must not
/// have it parsed again.
struct Caches {
    small: Cache<BodyId, Document>,
    large: Cache<BodyId, Document>,
    has_used_large: bool,
    /// When to see whether the large ones are still in use.
    due: Option<Millis>,
}

impl StoredBodies {
    pub(super) fn new(store: Arc<dyn Store>, limits: &Limits) -> Self {
        let (small, large) =
            (Cache::new(limits.body_cache_bytes), Cache::new(8 * limits.language.message_bytes));
        Self { store, caches: Caches { small, large, has_used_large: false, due: None }.into() }
    }

    pub(super) fn remember(&self, id: BodyId, document: Document) {
        let (bytes, caches) = (document.memory(), &mut *self.caches.lock());
        caches.has_used_large |= bytes > SMALL_BYTES_MAX;
        let cache = if bytes > SMALL_BYTES_MAX { &mut caches.large } else { &mut caches.small };
        cache.insert(id, document, bytes);
    }

    pub(super) fn forget(&self, id: BodyId) {
        let caches = &mut *self.caches.lock();
        caches.small.take(&id).or_else(|| caches.large.take(&id));
    }

    /// Drops the large documents, if their time is up.
    pub(super) fn tidy(&self, now: Millis) {
        let caches = &mut *self.caches.lock();
        if caches.due.is_some_and(|due| due > now) {
            return;
        }
        let is_used = std::mem::take(&mut caches.has_used_large);
        if caches.due.is_some() && !is_used {
            caches.large.clear();
        }
        caches.due = is_used.then_some(now + LARGE_KEPT_MILLIS);
    }

    pub(super) fn next_due(&self) -> Option<Millis> {
        self.caches.lock().due
    }

    fn cached(&self, id: BodyId) -> Option<Document> {
        let caches = &mut *self.caches.lock();
        caches.small.get(&id).cloned().or_else(|| {
            let found = caches.large.get(&id)?;
            caches.has_used_large = true;
            Some(found.clone())
        })
    }
}

impl BodyStore for StoredBodies {
    fn fetch(&self, id: BodyId, format: &Format, size: usize) -> Option<Document> {
        if let Some(document) = self.cached(id) {
            return Some(document);
        }
        // Loading it takes a fraction of the time that parsing does. If the allowance runs out, the
        // caller's result is thrown away, so nobody takes the body for missing.
        allowance::spend_bytes(size / 8).ok()?;
        let (rows, row) =
            (Rows::new(self.store.clone()), |table| Row::new(table).id(Id::new(id.0)));
        let make = |bytes| Document::stored(format.clone(), bytes);
        let document = match rows.get_bytes(&row(Table::Body)) {
            Some(bytes) if bytes.len() >= size => make(bytes),
            Some(compressed) => packing::unpack(compressed, size, make),
            None => {
                let hash = rows.get::<References>(&row(Table::References))?.blob?;
                packing::unpack(blobs::read(&rows, hash)?, size, make)
            }
        };
        self.remember(id, document.clone());
        Some(document)
    }
}
