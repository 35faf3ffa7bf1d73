//! The outcomes of the deliveries that instances wait for.
//!
//! Invariant: a delivery that an instance waits for has a copy or an answer, never both. An answer
//! is a row of its own, so that it can arrive without touching the instance.

use fermata_language::{Message, Unclaimed};

use super::cancel;
use crate::message_box::{copies, failures, trail};
use crate::model::message::arrival_port;
use crate::model::records::signal::{Answered, Kind};
use crate::model::records::{Answer, Awaiter, CopyRef, Failure, MessageCopy};
use crate::state::values::{Reader, Writer};
use crate::state::{Row, State, Table};
use crate::tracking;
use crate::{InstanceId, PortId, exchange};

fn row(request: &CopyRef) -> Row {
    Row::new(Table::Answer).id(request.copy)
}

pub(crate) fn succeed(
    state: &mut State,
    copy: &MessageCopy,
    awaiter: &Awaiter,
    response: Option<&Message>,
) {
    let retries = copy.delivery().map(|it| it.failures).filter(|failures| *failures > 0);
    let (copy, instance) = (copy.reference(), awaiter.instance);
    send(state, Answered { copy, instance, failure: None, retries }, response);
}

/// The suffix that describes a delivery which took more than one attempt.
pub(crate) fn attempt_suffix(retries: u32) -> String {
    if retries == 0 { String::new() } else { format!(", at attempt {}", retries + 1) }
}

/// Gives the instance a failure, with the message that it has sent.
pub(super) fn fail(state: &mut State, copy: CopyRef, to: &Awaiter, sent: &Message, why: Failure) {
    let answered = Answered { copy, instance: to.instance, failure: Some(why), retries: None };
    send(state, answered, Some(sent));
}

fn send(state: &mut State, answered: Answered, message: Option<&Message>) {
    match state.remote_home(answered.instance) {
        Some(home) => {
            let routed = message.map(|message| message.clone().into());
            exchange::send(state, home, Kind::Answered(answered), routed.as_ref());
        }
        None => store(state, answered, message),
    }
}

fn store(state: &mut State, answered: Answered, message: Option<&Message>) {
    let Answered { copy, instance, failure, retries } = answered;
    let message = message.map(|message| Writer::new(state).envelope(message));
    state.rows.create(row(&copy), &Answer { at: state.now, message, failure, retries });
    state.ready.wake(InstanceId(instance));
}

/// Records that a delivery has gone to an ordered queue in another partition.
pub(super) fn expect_from(state: &mut State, request: &CopyRef, partition: u32) {
    state.rows.create(Row::new(Table::RemoteDelivery).id(request.copy), &partition);
}

/// Deletes that record, and returns the partition that the answer was expected from.
fn stop_expecting(state: &mut State, request: &CopyRef) -> Option<u32> {
    let row = Row::new(Table::RemoteDelivery).id(request.copy);
    state.rows.get(&row).inspect(|_| state.rows.delete(row))
}

/// Takes an answer from another partition. The delivery may have been withdrawn meanwhile.
pub(crate) fn arrive(state: &mut State, answered: Answered, message: Option<Message>) {
    match (stop_expecting(state, &answered.copy), message) {
        (Some(_), message) => store(state, answered, message.as_ref()),
        (None, Some(response)) if answered.failure.is_none() => unclaimed(state, response),
        (None, _) => {}
    }
}

pub(crate) fn get(state: &State, request: &CopyRef) -> Option<Answer> {
    state.rows.get(&row(request))
}

/// Removes an answer, and returns its message.
pub(crate) fn take(state: &mut State, request: &CopyRef, answer: &Answer) -> Option<Message> {
    state.rows.delete(row(request));
    let message = answer.message.as_ref()?;
    state.bodies.release([message.body.id]);
    Some(Reader::new(state).message(message))
}

/// Cancels a delivery that its instance no longer waits for. No further attempt starts.
pub(crate) fn withdraw(state: &mut State, request: &CopyRef) {
    if let Some(answer) = get(state, request) {
        let response = take(state, request, &answer).filter(|_| answer.failure.is_none());
        return response.into_iter().for_each(|it| unclaimed(state, it));
    }
    if let Some(home) = stop_expecting(state, request) {
        return exchange::send(state, home, Kind::Withdraw(*request), None);
    }
    let Some(copy) = copies::get(state, request) else { return };
    trail::note_copy(
        state,
        tracking::Kind::Discarded,
        &copy,
        "its instance no longer waits for it",
        None,
    );
    copy.delivery().cloned().into_iter().for_each(|queued| cancel(state, &copy, queued));
}

/// Applies the port's `unclaimed` policy to a response that its instance no longer waits for.
pub(crate) fn unclaimed(state: &mut State, response: Message) {
    let (owner, port) = (response.application().clone(), arrival_port(&response));
    let id = PortId::new(owner.clone(), port.unwrap_or_default());
    let policy = state.catalog.send_port(&id).map_or(Unclaimed::Suspend, |(_, it)| it.unclaimed);
    let reason = format!("Unclaimed: port {id} got this response to a request that was cancelled");
    failures::unclaimed(state, &response.into(), &owner, reason, policy, None);
}
