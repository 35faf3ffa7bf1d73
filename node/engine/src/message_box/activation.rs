//! Activation: a message that starts an instance.

use std::sync::Arc;

use fermata_language::{Map, StepId};

use super::keys::Key;
use super::trail;
use crate::Version;
use crate::instance::status::start;
use crate::instance::{Activation, Locals};
use crate::model::records::{Descent, Provenance, locals::Owner};
use crate::model::{RoutedMessage, records};
use crate::state::State;

/// Starts an instance from the message that `step` takes, as the holder of `key`.
pub(crate) fn activate(
    state: &mut State,
    version: &Arc<Version>,
    step: StepId,
    routed: &RoutedMessage,
    key: Option<&mut Key>,
) {
    let orchestration = version.application.orchestration_of(step);
    let mut locals = Locals::new(Owner::Orchestration, Map::default());
    if let Some(key) = &key {
        locals.set_key(orchestration.first(), &key.record.correlation, key.id);
    }
    let key_id = key.as_ref().map(|key| key.id);
    let lineage = routed.lineage(state).derive(&[
        b"instance",
        version.application.name.as_bytes(),
        orchestration.name.as_bytes(),
        &key_id.unwrap_or_default().to_bytes(),
    ]);
    let Provenance { epoch, is_volatile, is_of_alert, .. } = routed.provenance;
    let row = records::Instance {
        descent: Descent {
            lineage: Some(lineage),
            epoch,
            is_volatile,
            is_of_alert,
            ..Descent::default()
        },
        id: match key_id {
            Some(key) => state.new_id_beside(key),
            None => state.new_id(),
        },
        chain: routed.chain,
        trace: routed.trace,
        callers: Vec::from_iter(routed.waiting_caller()),
        claims: Vec::from_iter(key_id.map(|key| records::Claim { key, position: None })),
        ..records::Instance::default()
    };
    let activation = Activation { step, message: routed.message.clone() };
    let instance = start(state, version, orchestration, row, locals, Some(activation));
    trail::taken(state, routed, (&version.application.name, &orchestration.name), instance);
    if let Some(key) = key {
        // The instance is beside its key, so there is no other partition to tell.
        key.set_holder(state, instance);
    }
}
