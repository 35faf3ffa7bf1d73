//! An instance's life: started, given turns, suspended and resumed, ended, and at last forgotten.

use std::sync::Arc;

use fermata_language::{Name, Orchestration, StepId};

use super::actor::Snapshot;
use super::record::Record;
use super::{Activation, Actor, Actors, Frame, Locals, Turn, history, parts};
use crate::engine::contain;
use crate::ids::Id;
use crate::message_box::keys;
use crate::records::{self, Status, event::Kind};
use crate::state::State;
use crate::steps::Halt;
use crate::{InstanceId, Notice, Rejection, Version};

/// How much of each variable is kept when an instance ends. Finished work has to be cheap.
const FINAL_PREVIEW_CHARS_MAX: usize = 1024;

/// Makes an instance that is ready for its first turn. The caller grants it the key in `held`.
pub(crate) fn start(
    state: &mut State,
    version: &Arc<Version>,
    orchestration: &Orchestration,
    activation: Activation,
    held: Option<(&Name, Id)>,
) -> InstanceId {
    let mut record = Record::new(records::Instance {
        id: state.new_id(),
        application: version.application.name.to_string(),
        orchestration: orchestration.name.to_string(),
        version: version.number,
        started_at: state.now,
        chain: activation.parcel.chain,
        claims: held.iter().map(|&(_, key)| records::Claim { key, position: None }).collect(),
        ..records::Instance::default()
    });
    history::add(state, &mut record, Kind::Started, None, String::new());
    let instance = record.instance();
    let keys = held.iter().map(|&(correlation, key)| (correlation.clone(), key)).collect();
    let snapshot = Snapshot {
        frame: Some(Frame::new(StepId(0))),
        locals: Locals { keys, ..Locals::default() },
        has_begun: false,
        activation: Some(activation),
    };
    Actor::new(record, version.clone(), snapshot).save(state);
    state.ready.wake(instance);
    let (application, orchestration) =
        (version.application.name.clone(), orchestration.name.clone());
    state.notice(Notice::Started { instance, application, orchestration });
    instance
}

/// Runs an instance until it waits, yields, is suspended or ends.
pub(crate) fn take_turn(
    state: &mut State,
    actors: &mut Actors,
    id: InstanceId,
) -> Result<(), Rejection> {
    let mut actor = match actors.take(&id) {
        Some(actor) => actor,
        None => match Record::get(state, id) {
            Ok(record) if matches!(record.status(), Status::Running | Status::Waiting) => {
                Actor::hydrate(state, record)?
            }
            // It was woken and then ended, or it will look again when it is resumed.
            _ => return Ok(()),
        },
    };
    if let Some(end) = Turn::take(state, &mut actor) {
        if std::mem::replace(&mut actor.batch, state.batch) != state.batch {
            actor.record.commits += 1;
        }
        let record = &mut actor.record;
        record.wake_at = None;
        match end {
            Ok(()) => {
                finish(state, &mut actor.record, Status::Completed, Some(&actor.snapshot));
                return Ok(());
            }
            Err(Halt::Wait) => {
                let frames = actor.snapshot.frame.iter().flat_map(Frame::walk);
                record.wake_at = frames.filter_map(Frame::due).min();
                record.set_status(Status::Waiting);
            }
            Err(Halt::Yield) => {
                record.set_status(Status::Running);
                state.ready.wake(id);
            }
            Err(Halt::Fault(raised)) => {
                let step = raised.step.map(|step| &actor.orchestration()[step]);
                let place = step.map(|it| format!(" (at {}, {})", it.label, it.location));
                let reason = history::cut(raised.fault.to_string()) + &place.unwrap_or_default();
                suspend(state, &mut actor.record, raised.step, reason);
            }
        }
        actor.save(state);
    }
    // A suspended instance may stay so for days, so it costs disk alone.
    if actor.record.status() != Status::Suspended {
        let memory = actor.memory();
        actors.insert(id, actor, memory);
    }
    Ok(())
}

fn suspend(state: &mut State, record: &mut Record, step: Option<StepId>, reason: String) {
    record.set_status(Status::Suspended);
    record.wake_at = None;
    history::add(state, record, Kind::Suspended, step, reason.clone());
    state.notice(Notice::InstanceSuspended { instance: record.instance(), reason: reason.clone() });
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

pub(crate) fn resume(state: &mut State, id: InstanceId) -> Result<(), Rejection> {
    let mut record = Record::get(state, id)?;
    if record.status() != Status::Suspended {
        return Err(in_wrong_state(&record, "only a suspended instance can be resumed"));
    }
    record.set_status(Status::Running);
    record.reason.clear();
    (record.effort, record.chain) = (0, 0);
    history::add(state, &mut record, Kind::Resumed, None, String::new());
    record.save(state);
    state.ready.wake(id);
    Ok(())
}

pub(crate) fn terminate(
    state: &mut State,
    actors: &mut Actors,
    id: InstanceId,
) -> Result<(), Rejection> {
    let mut record = Record::get(state, id)?;
    if record.status().has_ended() {
        return Err(in_wrong_state(&record, "it has already ended"));
    }
    // Its variables are only for show: an instance that cannot be hydrated must still end.
    let hydrate = || contain(|| Actor::hydrate(state, Record::get(state, id)?)).ok();
    let actor = actors.take(&id).or_else(hydrate);
    record.reason = "Terminated: by an operator".into();
    finish(state, &mut record, Status::Terminated, actor.as_ref().map(|it| &it.snapshot));
    Ok(())
}

fn in_wrong_state(record: &Record, why: &str) -> Rejection {
    let status = record.status().as_str_name().to_lowercase();
    Rejection::Conflict(format!("{} is {status}: {why}", record.instance()))
}

/// Lets go of all that an instance holds, and leaves one record of it.
fn finish(state: &mut State, record: &mut Record, status: Status, snapshot: Option<&Snapshot>) {
    let instance = record.instance();
    let variables = snapshot.iter().flat_map(|it| it.locals.variables.iter());
    record.final_variables = variables
        .map(|(name, value)| records::Variable {
            name: name.to_string(),
            preview: value.preview(FINAL_PREVIEW_CHARS_MAX),
        })
        .collect();
    let reason = record.reason.clone();
    let (kind, notice) = match status {
        Status::Completed => (Kind::Completed, Notice::Completed { instance }),
        _ => (Kind::Terminated, Notice::Terminated { instance, reason: reason.clone() }),
    };
    history::add(state, record, kind, None, reason);
    state.notice(notice);
    for claim in std::mem::take(&mut record.claims) {
        keys::release(state, &claim, instance);
    }
    for part in std::mem::take(&mut record.parts) {
        parts::delete(state, part);
    }
    state.bodies.release(std::mem::take(&mut record.bodies));
    record.snapshot.clear();
    record.wake_at = None;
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
