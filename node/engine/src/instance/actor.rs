//! An instance in memory, and how it is loaded and saved.

use std::sync::Arc;

use prost::Message as _;

use super::holders;
use super::parts::Parts;
use super::record::Record;
use super::snapshot::{self, Snapshot};
use crate::state::{Cache, Rows, State};
use crate::{InstanceId, Limits, Rejection, Version};

/// An actor that takes more memory than this is large.
const SMALL_BYTES_MAX: usize = 1 << 20;

pub(crate) struct Actor {
    pub(crate) record: Record,
    pub(crate) version: Arc<Version>,
    pub(crate) snapshot: Snapshot,
    pub(crate) parts: Parts,
}

impl Actor {
    /// Loads an instance that has not ended.
    pub(crate) fn load(state: &State, record: Record) -> Result<Self, Rejection> {
        let version = state.catalog.version(&record.application, record.version);
        let version =
            version.ok_or_else(|| Rejection::Internal("its version is unreadable".into()))?;
        let parts = Parts::load(state, &record.parts);
        let snapshot = snapshot::read(state, &parts, &Rows::decode(record.snapshot.clone()));
        Ok(Self { record, version: version.clone(), snapshot, parts })
    }

    /// Writes what has changed: the record, and the large values that are new or have grown.
    pub(crate) fn save(&mut self, state: &mut State) {
        let (stored, bodies) =
            snapshot::write(state, self.record.id, &mut self.parts, &self.snapshot);
        holders::index(state, &mut self.record, &stored);
        state.bodies.release(std::mem::replace(&mut self.record.bodies, bodies));
        self.record.parts = self.parts.ids();
        self.record.snapshot = stored.encode_to_vec().into();
        self.record.save(state);
    }
}

/// The cache of loaded instances. Large ones have a separate cache: loading one costs far more than
/// its turn, so a few busy ones must neither evict each other nor be evicted by many small ones.
pub(crate) struct Actors {
    small: Cache<InstanceId, Actor>,
    large: Cache<InstanceId, Actor>,
}

impl Actors {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self {
            small: Cache::new(limits.actor_cache_bytes),
            large: Cache::new(4 * limits.state_bytes),
        }
    }

    pub(crate) fn take(&mut self, id: InstanceId) -> Option<Actor> {
        self.small.take(&id).or_else(|| self.large.take(&id))
    }

    pub(crate) fn insert(&mut self, actor: Actor) {
        const FIXED_BYTES: usize = 2048;
        // A value takes a few times its encoded size.
        let memory = FIXED_BYTES + 4 * actor.snapshot.weight();
        let cache = if memory > SMALL_BYTES_MAX { &mut self.large } else { &mut self.small };
        cache.insert(actor.record.instance(), actor, memory);
    }
}
