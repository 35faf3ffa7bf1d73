//! A message's body, in memory or in the store.
//!
//! Invariant: a stored body has an id, and keeps no document between uses, so a list of any
//! number of messages costs no memory for their bodies.

use std::fmt;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::document::Parsed;
use crate::{Document, EvalError, Format, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BodyId(pub u128);

/// A summary of a body's bytes, with which the engine compares bodies without loading them.
#[derive(Clone, Copy, Debug)]
pub struct BodyDigest {
    pub hash: u128,
    /// The bytes contain the id of a message or an instance.
    pub has_ids: bool,
}

/// Where stored bodies are fetched from.
pub trait BodyStore: Send + Sync {
    fn fetch(&self, id: BodyId, format: &Format, size: usize) -> Option<Document>;
}

/// Clones share their state, so storing one stores them all.
#[derive(Clone)]
pub struct Body(Arc<Shared>);

struct Shared {
    id: OnceLock<BodyId>,
    digest: OnceLock<BodyDigest>,
    format: Format,
    size: usize,
    place: Mutex<Place>,
}

#[derive(Clone)]
enum Place {
    Held(Document),
    Stored(BodyId, Arc<dyn BodyStore>),
}

impl Body {
    pub fn new(document: Document) -> Self {
        let (format, size) = (document.format().clone(), document.bytes().len());
        let place = Mutex::new(Place::Held(document));
        Self(Arc::new(Shared { id: OnceLock::new(), digest: OnceLock::new(), format, size, place }))
    }

    pub fn stored(id: BodyId, format: Format, size: usize, store: Arc<dyn BodyStore>) -> Self {
        let place = Mutex::new(Place::Stored(id, store));
        Self(Arc::new(Shared { id: id.into(), digest: OnceLock::new(), format, size, place }))
    }

    /// Its id, which is assigned the first time that it is asked for.
    pub fn id_or(&self, assign: impl FnOnce() -> BodyId) -> BodyId {
        *self.0.id.get_or_init(assign)
    }

    pub fn digest(&self) -> Option<BodyDigest> {
        self.0.digest.get().copied()
    }

    /// Its digest, which is computed the first time that it is asked for.
    pub fn digest_or(&self, compute: impl FnOnce() -> BodyDigest) -> BodyDigest {
        *self.0.digest.get_or_init(compute)
    }

    /// Its document, if that is in memory and not yet in the store.
    pub fn held(&self) -> Option<Document> {
        match &*self.0.place.lock() {
            Place::Held(document) => Some(document.clone()),
            Place::Stored(..) => None,
        }
    }

    /// Drops the document from memory, for every clone, now that `store` has it.
    ///
    /// # Panics
    ///
    /// If the body has no id, and so cannot have been stored.
    pub fn unload(&self, store: Arc<dyn BodyStore>) {
        let id = *self.0.id.get().expect("a body gets its id before it is stored");
        *self.0.place.lock() = Place::Stored(id, store);
    }

    pub fn document(&self) -> Result<Document, EvalError> {
        // Cloned so that the lock is not held while the store reads a disk.
        let place = self.0.place.lock().clone();
        match place {
            Place::Held(document) => Ok(document),
            Place::Stored(id, store) => {
                store.fetch(id, self.format(), self.size()).ok_or_else(|| {
                    EvalError::new(format!(
                        "the message's body ({:032x}) is not in the store",
                        id.0
                    ))
                })
            }
        }
    }

    /// The whole body as maps, lists and single values, whatever its format.
    pub fn content(&self) -> Result<Value, EvalError> {
        Ok(match self.document()?.parsed()? {
            Parsed::Value(value) => value.clone(),
            Parsed::Xml(xml) => xml.structure(0),
        })
    }

    pub fn format(&self) -> &Format {
        &self.0.format
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        self.0.size
    }

    pub fn ptr_eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Body({}, {} bytes)", self.format(), self.size())
    }
}
