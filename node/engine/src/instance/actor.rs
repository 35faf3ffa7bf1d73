//! An instance in memory, and its way to and from its rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use fermata_language::{Map, Name, Orchestration, StepId, Value};
use prost::Message as _;

use super::parts::Parts;
use super::record::Record;
use super::{Frame, snapshot};
use crate::ids::Id;
use crate::message_box::Parcel;
use crate::state::{Rows, State};
use crate::{Rejection, Version};

pub(crate) struct Actor {
    pub(crate) record: Record,
    pub(crate) version: Arc<Version>,
    pub(crate) snapshot: Snapshot,
    pub(super) parts: Parts,
    /// For each mailbox and step, the first position that the step has not turned down. A step
    /// looks at each message once, however long the messages that it does not want stay there.
    pub(super) cursors: BTreeMap<(Id, StepId), Id>,
    /// The batch of its last turn.
    pub(super) batch: u64,
}

/// What running an instance changes.
pub(crate) struct Snapshot {
    /// `None` once the last step is done.
    pub(crate) frame: Option<Frame>,
    pub(crate) locals: Locals,
    /// Its variables have their initial values.
    pub(super) has_begun: bool,
    pub(super) activation: Option<Activation>,
}

#[derive(Default)]
pub(crate) struct Locals {
    pub(crate) variables: Map,
    /// The key that each correlation has been initialized with.
    pub(crate) keys: BTreeMap<Name, Id>,
}

/// The message that starts an instance, and the `receive` that takes it.
pub(crate) struct Activation {
    pub(crate) step: StepId,
    pub(crate) parcel: Parcel,
}

impl Actor {
    pub(super) fn new(record: Record, version: Arc<Version>, snapshot: Snapshot) -> Self {
        let (parts, cursors) = (Parts::default(), BTreeMap::new());
        Self { record, version, snapshot, parts, cursors, batch: 0 }
    }

    /// Loads an instance that has not ended.
    pub(crate) fn hydrate(state: &State, record: Record) -> Result<Self, Rejection> {
        let version = state.catalog.version(&record.application, record.version);
        let version =
            version.ok_or_else(|| Rejection::Internal("its version is unreadable".into()))?;
        let parts = Parts::load(state, &record.parts);
        let stored = Rows::decode(record.snapshot.clone());
        let snapshot = snapshot::read(state, &parts, &stored, record.chain);
        Ok(Self { parts, ..Self::new(record, version.clone(), snapshot) })
    }

    pub(crate) fn orchestration(&self) -> &Orchestration {
        &self.version.application.orchestrations[self.record.orchestration.as_str()]
    }

    /// Writes what has changed: the record, and the large values that are new or have grown.
    pub(super) fn save(&mut self, state: &mut State) {
        let (stored, bodies) = snapshot::write(state, &mut self.parts, &self.snapshot);
        state.bodies.release(std::mem::replace(&mut self.record.bodies, bodies));
        self.record.parts = self.parts.ids();
        self.record.snapshot = stored.encode_to_vec().into();
        self.record.save(state);
    }

    /// About the memory that it takes. A value takes a few times its encoded size.
    pub(super) fn memory(&self) -> usize {
        const FIXED_BYTES: usize = 2048;
        FIXED_BYTES + 4 * Value::Map(self.snapshot.locals.variables.clone()).weight()
    }
}
