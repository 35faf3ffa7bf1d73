//! Activation: a message that starts an instance.

use std::sync::Arc;

use fermata_language::Map;

use super::keys::Key;
use super::trail;
use crate::instance::status::start;
use crate::instance::{Activation, HeldKey, Locals};
use crate::model::records::locals::Owner;
use crate::model::{Id, RoutedMessage, records};
use crate::state::State;
use crate::{InstanceId, Version};

/// Starts an instance from a message. The caller then grants it `key`.
pub(crate) fn activate(
    state: &mut State,
    version: &Arc<Version>,
    activation: Activation,
    routed: &RoutedMessage,
    key: Option<&Key>,
) -> InstanceId {
    let orchestration = version.application.orchestration_of(activation.step);
    let mut locals = Locals::new(Owner::Orchestration, Map::default());
    locals.keys.extend(key.map(|key| HeldKey {
        orchestration: orchestration.first(),
        correlation: key.record.correlation.as_str().into(),
        id: key.id,
    }));
    let lineage = routed.lineage(state).derive(&[
        b"instance",
        version.application.name.as_bytes(),
        orchestration.name.as_bytes(),
        &key.map_or_else(Id::default, |key| key.id).to_bytes(),
    ]);
    let row = records::Instance {
        descent: records::Descent::activated(routed.provenance, lineage),
        id: match key {
            Some(key) => state.new_id_beside(key.id),
            None => state.new_id(),
        },
        chain: routed.chain,
        trace: routed.trace,
        callers: Vec::from_iter(routed.waiting_caller()),
        claims: Vec::from_iter(key.map(|key| records::Claim { key: key.id, position: None })),
        ..records::Instance::default()
    };
    let instance = start(state, version, orchestration, row, locals, Some(activation));
    trail::taken(state, routed, &version.application, orchestration, instance);
    instance
}
