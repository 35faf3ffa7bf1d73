//! What joins an instance to one of another application that it has called. Both are in the same
//! partition.
//!
//! Invariant: the row is there from the call until the caller takes the outcome or stops waiting.
//! Each side changes only that row and wakes the other, so neither touches a cached actor.

use fermata_language::{Map, Value};

use crate::InstanceId;
use crate::model::records::{Call, Instance};
use crate::model::{Id, Millis};
use crate::state::values::{Reader, Writer};
use crate::state::{Row, State, Table};

/// In `catches`, any type of fault.
pub(crate) const ANY_FAULT: &str = "";

pub(crate) const ABANDONED: &str = "Terminated: its caller no longer waits for it";

fn row(callee: Id) -> Row {
    Row::new(Table::Call).id(callee)
}

pub(crate) fn open(state: &mut State, caller: Id, callee: Id, catches: Vec<String>) {
    state.rows.create(row(callee), &Call { caller, catches, ..Call::default() });
}

pub(crate) fn is_open(state: &State, callee: Id) -> bool {
    state.rows.get::<Call>(&row(callee)).is_some()
}

fn of(state: &State, callee: &Instance) -> Option<Call> {
    callee.is_called().then(|| state.rows.get(&row(callee.id))).flatten()
}

/// Whether a callee is to stop. One that is already compensating finishes that.
pub(crate) fn is_abandoned(state: &State, callee: &Instance) -> bool {
    callee.is_called() && callee.ending.is_none() && !is_open(state, callee.id)
}

/// The types of fault that an instance's callers would take.
pub(crate) fn catches(state: &State, callee: &Instance) -> Vec<String> {
    of(state, callee).map(|it| it.catches).unwrap_or_default()
}

/// Keeps what the caller is to get once the callee has ended. A fault is a map, as a handler sees it.
pub(crate) fn keep_outcome(state: &mut State, callee: &Instance, outcome: Result<Value, Value>) {
    let Some(mut call) = of(state, callee) else { return };
    state.bodies.release(std::mem::take(&mut call.bodies));
    call.outcome.clear();
    call.is_fault = Some(outcome.is_err());
    let mut writer = Writer::new(state);
    writer.write(None, &outcome.unwrap_or_else(|fault| fault), &mut call.outcome);
    call.bodies = writer.bodies;
    state.rows.put(row(callee.id), &call);
}

/// Tells the caller that the callee has ended. One that has no outcome, or was still compensating
/// for its fault, has been terminated.
pub(crate) fn end(state: &mut State, callee: &Instance) {
    if of(state, callee).is_some_and(|it| it.outcome.is_empty() || callee.ending.is_some()) {
        let message = format!("{} has been terminated: {}", InstanceId(callee.id), callee.reason);
        let fault = [("type".into(), "CallFailed".into()), ("message".into(), message.into())];
        keep_outcome(state, callee, Err(Map::from_iter(fault).into()));
    }
    let Some(call) = of(state, callee) else { return };
    state.ready.wake(InstanceId(call.caller));
    state.rows.put(row(callee.id), &Call { ended_at: Some(state.now), ..call });
}

/// When the callee ended, and with what.
pub(crate) fn outcome(state: &State, callee: Id) -> Option<(Millis, Result<Value, Value>)> {
    let call = state.rows.get::<Call>(&row(callee))?;
    let (at, value) = (call.ended_at?, Reader::new(state).value(&call.outcome));
    Some((at, if call.is_fault() { Err(value) } else { Ok(value) }))
}

/// The caller no longer waits. A callee that has not ended finds that out in its next turn.
pub(crate) fn close(state: &mut State, callee: Id) {
    let Some(call) = state.rows.get::<Call>(&row(callee)) else { return };
    state.rows.delete(row(callee));
    state.bodies.release(call.bodies);
    if call.ended_at.is_none() {
        state.ready.wake(InstanceId(callee));
    }
}
