//! The outcomes of the deliveries that instances wait for.
//!
//! Invariant: a delivery that an instance waits for has a copy or an answer, never both. An answer
//! is a row of its own, so that it can arrive without touching the instance.

use fermata_language::Message;

use super::{QueueId, remove};
use crate::InstanceId;
use crate::message_box::{copies, suspension};
use crate::records::{Answer, Awaiter, CopyRef, Failure, MessageCopy, Queued, message_copy::Place};
use crate::state::values::{Reader, Writer};
use crate::state::{Row, State, Table};

fn row(request: &CopyRef) -> Row {
    Row::new(Table::Answer).id(request.copy)
}

pub(super) fn succeed(
    state: &mut State,
    copy: &MessageCopy,
    awaiter: &Awaiter,
    response: Option<&Message>,
) {
    let response = response.map(|message| Writer::new(state).envelope(message));
    leave(state, copy, awaiter, &Answer { at: state.now, response, failure: None });
}

pub(super) fn fail(state: &mut State, copy: &MessageCopy, awaiter: &Awaiter, failure: Failure) {
    leave(state, copy, awaiter, &Answer { at: state.now, response: None, failure: Some(failure) });
}

fn leave(state: &mut State, copy: &MessageCopy, awaiter: &Awaiter, answer: &Answer) {
    state.rows.create(row(&copy.reference()), answer);
    state.ready.wake(InstanceId(awaiter.instance));
}

pub(crate) fn get(state: &State, request: &CopyRef) -> Option<Answer> {
    state.rows.get(&row(request))
}

/// Removes an answer, and returns its response.
pub(crate) fn take(state: &mut State, request: &CopyRef, answer: &Answer) -> Option<Message> {
    state.rows.delete(row(request));
    let response = answer.response.as_ref()?;
    state.bodies.release([response.body.id]);
    Some(Reader::new(state).message(response))
}

/// The instance no longer waits. What has not started never does, and nothing is tried again.
pub(crate) fn withdraw(state: &mut State, request: &CopyRef) {
    if let Some(answer) = get(state, request) {
        return take(state, request, &answer).into_iter().for_each(|it| unclaimed(state, it));
    }
    let Some(copy) = copies::get(state, request) else { return };
    let Some(mut queued) = copy.delivery().cloned() else { return };
    if state.dispatcher.is_in_flight(&QueueId::of(&copy, &queued), copy.id) {
        copies::relocate(state, copy, Place::Queued(Queued { is_withdrawn: true, ..queued }));
    } else {
        remove(state, &copy, &mut queued);
    }
}

pub(super) fn unclaimed(state: &mut State, response: Message) {
    let reason = "Unclaimed: this is the response to a request that had been cancelled".into();
    let owner = response.application().clone();
    suspension::suspend(state, &response.into(), &owner, reason, None);
}
