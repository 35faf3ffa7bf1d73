//! Creates, suspends and purges instances. None of this runs a step.

use std::sync::Arc;

use fermata_language::{Orchestration, StepId};

use super::record::Record;
use super::snapshot::Snapshot;
use super::{Activation, Actor, Frame, Locals, history};
use crate::model::records::{Status, event::Kind};
use crate::model::{Id, records};
use crate::state::State;
use crate::{InstanceId, Notice, Rejection, Version, callers};

/// Creates an instance, and makes it ready for its first turn.
pub(crate) fn start(
    state: &mut State,
    version: &Arc<Version>,
    orchestration: &Orchestration,
    row: records::Instance,
    locals: Locals,
    activation: Option<Activation>,
) -> InstanceId {
    let application = &version.application;
    let mut record = Record::new(records::Instance {
        application: application.name.to_string(),
        orchestration: orchestration.name.to_string(),
        version: version.number,
        started_at: state.now,
        ..row
    });
    let instance = record.instance();
    history::add(state, &mut record, Kind::Started, None, String::new());
    state.notice(Notice::Started {
        instance,
        application: application.name.clone(),
        orchestration: orchestration.name.clone(),
    });
    match record.chain.enter(state, application, orchestration) {
        Ok(()) => state.ready.wake(instance),
        Err(reason) => suspend(state, &mut record, None, reason),
    }
    let root = Frame::layer(orchestration.first(), locals, Some(orchestration.first()));
    let snapshot = Snapshot { root, has_begun: false, activation };
    Actor { record, version: version.clone(), snapshot, parts: Default::default() }.save(state);
    instance
}

pub(crate) fn suspend(
    state: &mut State,
    record: &mut Record,
    step: Option<StepId>,
    reason: String,
) {
    let instance = record.instance();
    record.set_status(Status::Suspended);
    (record.wake_at, record.failure_kind) = (None, None);
    let version = state.catalog.version(&record.application, record.version);
    record.stopped_at = (version.zip(step).map(|(it, id)| it.application.step(id)))
        .map(|step| format!("{}, {}", step.label, step.location));
    history::add(state, record, Kind::Suspended, step, reason.clone());
    state.notice(Notice::InstanceSuspended { instance, reason: reason.clone() });
    for caller in &record.callers {
        let why = format!("{instance} was suspended: {reason}");
        callers::set_stall_reason(state, caller, Some(why));
    }
    record.reason = reason;
}

/// Suspends an instance whose turn has been rolled back, as its previous turn left it.
pub(crate) fn suspend_as_stored(
    state: &mut State,
    id: InstanceId,
    error: &Rejection,
) -> Result<(), Rejection> {
    let mut record = Record::get(state, id)?;
    suspend(state, &mut record, None, format!("InternalError: {error}"));
    record.save(state);
    Ok(())
}

/// Removes a finished instance that has been kept for long enough.
pub(crate) fn purge(state: &mut State, id: Id) {
    if let Ok(record) = Record::get(state, InstanceId(id)) {
        history::delete(state, &record);
        record.delete(state);
    }
}
