//! An instance's life: started, given turns, suspended, ended, and at last forgotten.

use std::collections::BTreeSet;
use std::sync::Arc;

use fermata_language::{Map, Orchestration, StepId};

use super::actor::Snapshot;
use super::record::Record;
use super::{
    Activation, Actor, Actors, Frame, HeldKey, Locals, Owner, Turn, history, holders, parts,
};
use crate::ids::Id;
use crate::message_box::keys::{self, Key};
use crate::message_box::outbound::answers;
use crate::message_box::{Parcel, callers, trail};
use crate::records::{self, Status, event::Kind};
use crate::state::State;
use crate::steps::Halt;
use crate::{InstanceId, Notice, Rejection, Version};

/// How much of each variable is kept when an instance ends. Finished work has to be cheap.
const FINAL_PREVIEW_CHARS_MAX: usize = 1024;

/// Starts an instance from a message. The caller then grants it `key`.
pub(crate) fn activate(
    state: &mut State,
    version: &Arc<Version>,
    activation: Activation,
    parcel: &Parcel,
    key: Option<&Key>,
) -> InstanceId {
    let orchestration = version.application.orchestration_of(activation.step);
    let mut locals = Locals::new(Owner::Orchestration, Map::default());
    locals.keys.extend(key.map(|key| HeldKey {
        orchestration: orchestration.first(),
        correlation: key.record.correlation.as_str().into(),
        id: key.id,
    }));
    let lineage = parcel.lineage(state).derive(&[
        b"instance",
        version.application.name.as_bytes(),
        orchestration.name.as_bytes(),
        &key.map_or_else(Id::default, |key| key.id).to_bytes(),
    ]);
    let row = records::Instance {
        descent: records::Descent::activated(parcel.provenance, lineage),
        id: match key {
            Some(key) => state.new_id_beside(key.id),
            None => state.new_id(),
        },
        chain: parcel.chain,
        trace: parcel.trace,
        callers: Vec::from_iter(parcel.creditor()),
        claims: Vec::from_iter(key.map(|key| records::Claim { key: key.id, position: None })),
        ..records::Instance::default()
    };
    let instance = start(state, version, orchestration, row, locals, Some(activation));
    trail::taken(state, parcel, &version.application, orchestration, instance);
    instance
}

/// Starts an instance for a `start` step.
pub(super) fn spawn(
    state: &mut State,
    version: &Arc<Version>,
    orchestration: &str,
    arguments: Map,
    row: records::Instance,
) {
    let locals = Locals::new(Owner::Orchestration, arguments);
    start(state, version, &version.application.orchestrations[orchestration], row, locals, None);
}

fn start(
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
    Actor::new(record, version.clone(), Snapshot { root, has_begun: false, activation })
        .save(state);
    instance
}

/// Runs an instance until it waits, yields, is suspended or ends.
pub(crate) fn take_turn(
    state: &mut State,
    actors: &mut Actors,
    id: InstanceId,
) -> Result<(), Rejection> {
    let mut actor = match actors.take(id) {
        Some(actor) => actor,
        None => match Record::get(state, id) {
            Ok(record) if matches!(record.status(), Status::Running | Status::Waiting) => {
                Actor::hydrate(state, record)?
            }
            // It was woken and then ended, or it will look again when it is resumed.
            _ => return Ok(()),
        },
    };
    if let Some(flow) = Turn::take(state, &mut actor) {
        if state.turned.insert(id) {
            actor.record.commits += 1;
        }
        let ending = match flow {
            Ok(()) | Err(Halt::Return(_)) => actor.record.ending.take(),
            Err(Halt::Terminate(reason)) => Some(reason),
            Err(halt) => {
                pause(state, &mut actor, halt);
                park(actors, actor);
                return Ok(());
            }
        };
        finish(state, &mut actor.record, ending, actor.snapshot.variables());
        return Ok(());
    }
    park(actors, actor);
    Ok(())
}

/// A suspended instance may stay so for days, so it costs disk alone.
fn park(actors: &mut Actors, actor: Actor) {
    if actor.record.status() != Status::Suspended {
        actors.insert(actor);
    }
}

/// Saves an instance whose turn has ended short of its end.
fn pause(state: &mut State, actor: &mut Actor, halt: Halt) {
    release_unused(state, actor);
    let (record, limit) = (&mut actor.record, state.limits.state_bytes);
    match halt {
        Halt::Fault(raised) | Halt::Suspend(raised) => {
            let step = raised.step.map(|step| actor.version.application.step(step));
            let place = step.map(|it| format!(" (at {}, {})", it.label, it.location));
            suspend(
                state,
                record,
                raised.step,
                history::cut(raised.fault.to_string()) + &place.unwrap_or_default(),
            );
        }
        // An assignment cannot see what the other branches hold.
        _ if actor.snapshot.weight() > limit => {
            let reason = format!(
                "LimitExceeded: the instance's state has grown past {limit} bytes (--max-state)"
            );
            suspend(state, record, None, reason);
        }
        Halt::Yield => {
            record.wake_at = None;
            record.set_status(Status::Running);
            state.ready.wake(record.instance());
        }
        _ => {
            record.wake_at = record.next_wake(state, &actor.snapshot.root);
            record.set_status(Status::Waiting);
        }
    }
    actor.save(state);
}

/// Lets go of the keys and requests that no frame has any longer. This is all there is to
/// cancelling a step: its frame is dropped.
pub(super) fn release_unused(state: &mut State, actor: &mut Actor) {
    let (record, root) = (&mut actor.record, &actor.snapshot.root);
    if !record.requests.is_empty() {
        let awaited: BTreeSet<_> =
            root.walk().flat_map(Frame::requests).map(|it| it.copy.copy).collect();
        for request in record.requests.extract_if(.., |it| !awaited.contains(&it.copy)) {
            answers::withdraw(state, &request);
        }
    }
    if !record.claims.is_empty() {
        let (instance, locals) =
            (record.instance(), root.walk().filter_map(|frame| frame.locals.as_ref()));
        let used: BTreeSet<_> = locals.flat_map(|it| &it.keys).map(|key| key.id).collect();
        for claim in record.claims.extract_if(.., |claim| !used.contains(&claim.key)) {
            keys::release(state, &claim, instance);
        }
    }
}

pub(super) fn suspend(
    state: &mut State,
    record: &mut Record,
    step: Option<StepId>,
    reason: String,
) {
    let instance = record.instance();
    record.set_status(Status::Suspended);
    record.wake_at = None;
    let version = state.catalog.version(&record.application, record.version);
    record.stopped_at = (version.zip(step).map(|(it, id)| it.application.step(id)))
        .map(|step| format!("{}, {}", step.label, step.location));
    history::add(state, record, Kind::Suspended, step, reason.clone());
    state.notice(Notice::InstanceSuspended { instance, reason: reason.clone() });
    for caller in &record.callers {
        callers::set_trouble(state, caller, Some(format!("{instance} was suspended: {reason}")));
    }
    record.reason = reason;
}

/// Suspends an instance whose turn has been discarded, where its last turn left it.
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

/// Lets go of all that an instance holds, and leaves one record of it. With a reason, it has been
/// terminated.
pub(super) fn finish(
    state: &mut State,
    record: &mut Record,
    reason: Option<String>,
    variables: Map,
) {
    let instance = record.instance();
    let preview =
        |(name, value): (&fermata_language::Name, &fermata_language::Value)| records::Variable {
            name: name.to_string(),
            preview: value.preview(FINAL_PREVIEW_CHARS_MAX),
        };
    record.final_variables = variables.iter().map(preview).collect();
    let (status, kind, notice) = match reason.clone() {
        None => (Status::Completed, Kind::Completed, Notice::Completed { instance }),
        Some(reason) => {
            (Status::Terminated, Kind::Terminated, Notice::Terminated { instance, reason })
        }
    };
    state.notice(notice);
    for caller in std::mem::take(&mut record.callers) {
        let why = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        callers::set_trouble(
            state,
            &caller,
            Some(format!("{instance} ended without replying{why}")),
        );
    }
    record.reason = reason.unwrap_or_default();
    history::add(state, record, kind, None, record.reason.clone());
    for request in std::mem::take(&mut record.requests) {
        answers::withdraw(state, &request);
    }
    for claim in std::mem::take(&mut record.claims) {
        keys::release(state, &claim, instance);
    }
    for part in std::mem::take(&mut record.parts) {
        parts::delete(state, part);
    }
    state.bodies.release(std::mem::take(&mut record.bodies));
    record.snapshot.clear();
    holders::index(state, record, &records::Snapshot::default());
    record.descent = records::Descent::default();
    (record.wake_at, record.ending) = (None, None);
    record.set_status(status);
    record.save(state);
    state.expire_instance(instance.0);
}

/// Removes a finished instance that has been kept for long enough.
pub(crate) fn forget(state: &mut State, id: Id) {
    if let Ok(record) = Record::get(state, InstanceId(id)) {
        history::delete(state, &record);
        record.delete(state);
    }
}
