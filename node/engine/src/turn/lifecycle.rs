//! Gives an instance a turn, and then saves, suspends or ends it.

use std::collections::BTreeSet;

use fermata_language::{Map, Value};

use super::{Halt, Raised, RunSteps, Turn};
use crate::instance::status::suspend;
use crate::instance::{
    Actor, Actors, Frame, Progress, Record, Unwound, calls, history, holders, parts,
};
use crate::message_box::claims;
use crate::message_box::outbound::answers;
use crate::model::records::{self, Status, event::Kind};
use crate::state::State;
use crate::tracking::{self, Note, Of};
use crate::{InstanceId, Notice, Rejection, callers};

/// How much of each variable is kept when an instance ends. Finished work has to be cheap.
const FINAL_PREVIEW_CHARS_MAX: usize = 1024;

/// Runs an instance until it waits, yields, is suspended or ends.
pub(crate) fn take_turn(
    state: &mut State,
    actors: &mut Actors,
    id: InstanceId,
    run: RunSteps,
) -> Result<(), Rejection> {
    let mut actor = match actors.take(id) {
        Some(actor) => actor,
        None => match Record::get(state, id) {
            Ok(record) if matches!(record.status(), Status::Running | Status::Waiting) => {
                Actor::load(state, record)?
            }
            Ok(mut record)
                if record.status() == Status::Suspended && calls::is_abandoned(state, &record) =>
            {
                finish(state, &mut record, Some(calls::ABANDONED.into()), Map::default());
                return Ok(());
            }
            // The instance has ended since it was woken, or is suspended and will get a turn on
            // `resume`.
            _ => return Ok(()),
        },
    };
    let Some(flow) = Turn::take(state, &mut actor, run) else {
        actors.insert(actor);
        return Ok(());
    };
    if state.turned.insert(id) {
        actor.record.commits += 1;
    }
    let ending = match flow {
        Ok(()) | Err(Halt::Return(_)) if actor.record.ending.is_some() => {
            actor.record.ending.take()
        }
        Ok(()) | Err(Halt::Return(_)) => {
            let value = if let Err(Halt::Return(value)) = flow { value } else { Value::Null };
            calls::keep_outcome(state, &actor.record, Ok(value));
            None
        }
        Err(Halt::Fault(raised)) if is_caught_by_caller(state, &actor.record, &raised) => {
            pass_to_caller(state, &mut actor, &raised);
            save_unfinished(state, &mut actor, Halt::Yield);
            actors.insert(actor);
            return Ok(());
        }
        Err(Halt::Terminate(reason)) => Some(reason),
        Err(halt) => {
            save_unfinished(state, &mut actor, halt);
            // A suspension may last for days, so it is not worth a place in the cache.
            if actor.record.status() != Status::Suspended {
                actors.insert(actor);
            }
            return Ok(());
        }
    };
    finish(state, &mut actor.record, ending, actor.snapshot.variables());
    Ok(())
}

fn is_caught_by_caller(state: &State, record: &Record, raised: &Raised) -> bool {
    let takes = |kind: &String| [calls::ANY_FAULT, &raised.fault.kind].contains(&kind.as_str());
    record.ending.is_none() && calls::catches(state, record).iter().any(takes)
}

/// Leaves the instance to compensate its completed scopes, and then to end with that fault.
fn pass_to_caller(state: &mut State, actor: &mut Actor, raised: &Raised) {
    calls::keep_outcome(state, &actor.record, Err(raised.value(&actor.version.application)));
    let root = &mut actor.snapshot.root;
    let completed = Unwound::of(std::slice::from_ref(root)).all();
    root.undo(completed);
    actor.snapshot.has_begun = true;
    actor.record.ending =
        Some(history::cut(format!("{}; its caller has taken the fault", raised.fault)));
}

/// Saves an instance that has not ended after its turn.
fn save_unfinished(state: &mut State, actor: &mut Actor, halt: Halt) {
    release_unused(state, actor);
    let (record, limit) = (&mut actor.record, state.limits.state_bytes);
    match halt {
        Halt::Fault(raised) | Halt::Suspend(raised) => {
            let step = raised.step.map(|step| actor.version.application.step(step));
            let place = step.map(|it| format!(" (at {}, {})", it.label, it.location));
            let reason = history::cut(raised.fault.to_string()) + &place.unwrap_or_default();
            suspend(state, record, raised.step, reason);
            record.failure_kind = raised.failure_kind;
        }
        // An assignment checks only its own branch's size, so the total is checked here.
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

/// Releases the keys and withdraws the requests that no frame has any longer. So dropping a frame
/// is enough to cancel its step.
pub(crate) fn release_unused(state: &mut State, actor: &mut Actor) {
    let (record, root) = (&mut actor.record, &actor.snapshot.root);
    if !record.requests.is_empty() {
        let awaited: BTreeSet<_> =
            root.walk().flat_map(Frame::requests).map(|it| it.copy.copy).collect();
        for request in record.requests.extract_if(.., |it| !awaited.contains(&it.copy)) {
            answers::withdraw(state, &request);
        }
    }
    if !record.callees.is_empty() {
        let callee =
            |it: &Frame| if let Progress::Calling(id) = it.progress { Some(id) } else { None };
        let awaited: BTreeSet<_> = root.walk().filter_map(callee).collect();
        record
            .callees
            .extract_if(.., |it| !awaited.contains(it))
            .for_each(|it| calls::close(state, it));
    }
    if !record.claims.is_empty() {
        let instance = record.instance();
        let used: BTreeSet<_> =
            root.all_locals().flat_map(|it| &it.keys).map(|key| key.id).collect();
        for claim in record.claims.extract_if(.., |claim| !used.contains(&claim.key)) {
            claims::release(state, &claim, instance);
        }
    }
}

/// Ends an instance: releases all that it holds, and keeps only its record. With a reason it is
/// terminated, and without one completed.
pub(crate) fn finish(
    state: &mut State,
    record: &mut Record,
    reason: Option<String>,
    variables: Map,
) {
    let instance = record.instance();
    let previews = variables.iter().map(|(name, value)| records::Variable {
        name: name.to_string(),
        preview: value.preview(FINAL_PREVIEW_CHARS_MAX),
    });
    record.final_variables = previews.collect();
    let (status, kind, notice) = match reason.clone() {
        None => (Status::Completed, Kind::Completed, Notice::Completed { instance }),
        Some(reason) => {
            (Status::Terminated, Kind::Terminated, Notice::Terminated { instance, reason })
        }
    };
    state.notice(notice);
    for caller in std::mem::take(&mut record.callers) {
        let why = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        let why = format!("{instance} ended without replying{why}");
        callers::set_stall_reason(state, &caller, Some(why));
    }
    record.reason = reason.unwrap_or_default();
    history::add(state, record, kind, None, record.reason.clone());
    for request in std::mem::take(&mut record.requests) {
        answers::withdraw(state, &request);
    }
    std::mem::take(&mut record.callees).into_iter().for_each(|it| calls::close(state, it));
    calls::end(state, record);
    for claim in std::mem::take(&mut record.claims) {
        claims::release(state, &claim, instance);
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
    let ending = if status == Status::Completed {
        tracking::Kind::Completed
    } else {
        tracking::Kind::Terminated
    };
    let note = Note { application: &record.application, detail: &record.reason, ..Note::default() };
    tracking::note(state, ending, Of::Instance(record), note);
    record.save(state);
    state.expiry().instances.push(instance.0);
}
