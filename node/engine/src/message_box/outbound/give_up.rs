//! Deliveries that have failed for good.

use super::{answers, dequeue, remove};
use crate::message_box::{failures, suspension, trail};
use crate::model::QueueId;
use crate::model::records::{
    MessageCopy, Queued, Suspended, provenance::Enveloped, suspended::Resume,
};
use crate::state::State;
use crate::tracking::Kind;
use crate::{Failure, callers};

/// Turns a failure into `DeliveryInDoubt`.
pub(crate) fn in_doubt(mut failure: Failure) -> Failure {
    if failure.code != "DeliveryInDoubt" {
        failure.reason += "; the message may have arrived, and is not sent again";
    }
    failure.with_code("DeliveryInDoubt")
}

/// Ends a delivery that has failed for good. An instance that waits for it gets a fault, and its
/// port may route a failed message. With neither, the copy is suspended. A staged file is always
/// suspended, since only its port can find out whether it has appeared.
pub(crate) fn give_up(state: &mut State, copy: MessageCopy, mut queued: Queued, failure: &Failure) {
    if queued.is_withdrawn {
        return remove(state, &copy, &mut queued);
    }
    let (routed, port) = (copy.to_routed(state), QueueId::of(&copy, &queued).port);
    let is_staged = queued.staged.is_some();
    queued.was_in_doubt = is_staged.then_some(true);
    let record = if is_staged { in_doubt(failure.clone()) } else { failure.clone() }.record(&port);
    let reason = format!("{}: {}", record.r#type, record.message);
    let code = record.r#type.clone();
    let definition = state.catalog.send_port(&port);
    // An interchange has spent its control numbers, so only an operator may give it up.
    let routes = definition.is_ok_and(|(_, it)| it.routes_failures)
        && !routed.message.is_failed()
        && !copy.provenance.is(Enveloped::Sealed);
    if is_staged || (queued.awaiter.is_none() && !routes) {
        dequeue(state, &copy, &mut queued);
        let (resume, kind) = (Some(Resume::SendPort(queued)), record.kind);
        return suspension::suspend_copy_as(
            state,
            copy,
            Suspended { reason, resume, kind, ..Default::default() },
        );
    }
    remove(state, &copy, &mut queued);
    if let Some(awaiter) = &queued.awaiter {
        answers::fail(state, copy.reference(), awaiter, &routed.message, record);
        trail::note_copy(state, Kind::Failed, &copy, &reason, None);
    }
    if routes {
        callers::fail_caller(state, &routed, "failed", &reason);
        failures::route(state, &routed, &copy.owner, Some(port.port), &reason, &code);
    }
}
