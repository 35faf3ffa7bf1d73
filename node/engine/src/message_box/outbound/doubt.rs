//! Deliveries that an at-most-once port may have made in the time that a rewind has lost.
//!
//! Invariant: such a delivery is suspended as `DeliveryInDoubt` once in each epoch, before any
//! attempt. No instance or subscriber hears of it until an operator has decided, since a handler
//! might undo a payment that was made.

use fermata_language::{Guarantee, SendPort};

use super::give_up::in_doubt;
use super::{dequeue, remove};
use crate::message_box::{copies, suspension};
use crate::model::QueueId;
use crate::model::records::message_copy::Place;
use crate::model::records::suspended::Resume;
use crate::model::records::{CopyRef, MessageCopy, Queued, Suspended};
use crate::state::{State, restore_pause};
use crate::{Failure, FailureKind};

/// Whether a rewind can put this port's deliveries in doubt. An exactly-once transport counts too,
/// since it relies on rows that a restore may have lost.
pub(crate) fn applies_to(port: &SendPort) -> bool {
    port.is_at_most_once && port.primary.endpoint.guarantee != Guarantee::NoEffect
}

/// Whether a delivery has yet to be put in doubt for the last rewind.
pub(crate) fn is_due(state: &State, copy: &MessageCopy, queued: &Queued) -> bool {
    let doubted = queued.doubted_in.max(queued.awaiter.and_then(|it| it.doubted_in));
    if !state.rewind.may_repeat(doubted) {
        return false;
    }
    let port = QueueId::of(copy, queued).port;
    // A lost message may be published again through an application that is already live.
    let is_early = || {
        state.catalog.is_stopped(&port)
            && (restore_pause::has_stopped(state, &port)
                || restore_pause::is_paused(state, &port.application))
    };
    state.catalog.send_port(&port).is_ok_and(|(_, port)| applies_to(port))
        && (state.rewind.may_repeat(copy.provenance.epoch) || is_early())
}

fn reason(state: &State, copy: &MessageCopy, queued: &Queued) -> String {
    let lost_from = *state.rewind.lost_time().start();
    let reason = format!(
        "a restore or a recovery has put the cluster back, and it does not know what it did after \
         {lost_from}"
    );
    let failure = in_doubt(Failure::new(FailureKind::Unknown, reason));
    let failure = failure.record(&QueueId::of(copy, queued).port);
    format!("{}: {}", failure.r#type, failure.message)
}

/// How a delivery in doubt is resumed: it is sent. It counts as attempted, so `terminate` gives an
/// instance that waits for it the fault `DeliveryInDoubt`.
fn doubted(state: &State, queued: Queued) -> Resume {
    Resume::SendPort(Queued {
        doubted_in: Some(state.rewind.epoch()),
        is_attempted: true,
        ..queued
    })
}

/// Suspends a queued copy as `DeliveryInDoubt`.
pub(crate) fn raise(state: &mut State, copy: MessageCopy, mut queued: Queued) {
    if queued.is_withdrawn {
        return remove(state, &copy, &mut queued);
    }
    dequeue(state, &copy, &mut queued);
    queued.was_in_doubt = queued.staged.is_some().then_some(true);
    let (reason, resume) = (reason(state, &copy, &queued), doubted(state, queued));
    suspension::suspend_copy(state, copy, reason, resume);
}

/// Puts a copy that was stored at the rewind in doubt, if need be. That includes a suspended copy,
/// which may have been resumed in the lost time.
pub(crate) fn review(state: &mut State, copy: &CopyRef) {
    let Some(copy) = copies::get(state, copy) else { return };
    let Some(queued) = copy.delivery().filter(|it| is_due(state, &copy, it)).cloned() else {
        return;
    };
    let Some(Place::Suspended(suspended)) = &copy.place else { return raise(state, copy, queued) };
    let reason = format!("{}. Before that: {}", reason(state, &copy, &queued), suspended.reason);
    let how = Suspended { reason, resume: Some(doubted(state, queued)), ..suspended.clone() };
    suspension::suspend_copy_as(state, copy, how);
}
