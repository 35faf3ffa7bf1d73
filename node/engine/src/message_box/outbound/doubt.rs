//! Deliveries that an at-most-once port may have made in the time that a rewind has lost.
//!
//! Invariant: such a delivery is suspended as `DeliveryInDoubt` once in each era, before any
//! attempt. No instance or subscriber hears of it until an operator has decided, since a handler
//! might undo a payment that was made.

use fermata_language::{SendPort, SendTransport};

use super::{Failure, QueueId, Setback, remove, settle, step_out};
use crate::message_box::{copies, suspension};
use crate::records::{
    CopyRef, MessageCopy, Queued, Suspended, message_copy::Place, suspended::Resume,
};
use crate::rewind::standstill;
use crate::state::State;

/// A file appears once only because the rows say whether it has, so here it counts too.
pub(crate) fn applies_to(port: &SendPort) -> bool {
    port.is_at_most_once && !matches!(port.primary.transport, SendTransport::Discard)
}

pub(super) fn is_due(state: &State, copy: &MessageCopy, queued: &Queued) -> bool {
    let doubted = queued.doubted_in.max(queued.awaiter.and_then(|it| it.doubted_in));
    if !state.rewind.repeats(doubted) {
        return false;
    }
    let port = QueueId::of(copy, queued).port;
    // A lost message may be published again through an application that is already live.
    let is_early = || {
        state.catalog.is_stopped(&port)
            && (standstill::holds(state, &port) || standstill::is_on(state, &port.application))
    };
    state.catalog.send_port(&port).is_ok_and(|(_, port)| applies_to(port))
        && (state.rewind.repeats(copy.provenance.era) || is_early())
}

fn failure(state: &State) -> Failure {
    let lost_from = *state.rewind.lost_time().start();
    let reason = format!(
        "a restore or a recovery has put the cluster back, and it does not know what it did after \
         {lost_from}"
    );
    settle::in_doubt(Failure::new(Setback::Unknown, reason))
}

fn reason(state: &State, copy: &MessageCopy, queued: &Queued) -> String {
    let failure = failure(state).record(&QueueId::of(copy, queued).port);
    format!("{}: {}", failure.r#type, failure.message)
}

/// `resume` sends it. As it counts as attempted, `terminate` gives an instance that waits for it
/// the fault `DeliveryInDoubt`.
fn doubted(state: &State, queued: Queued) -> Resume {
    Resume::SendPort(Queued { doubted_in: Some(state.rewind.era()), is_attempted: true, ..queued })
}

/// The copy is queued.
pub(super) fn raise(state: &mut State, copy: MessageCopy, mut queued: Queued) {
    if queued.is_withdrawn {
        return remove(state, &copy, &mut queued);
    }
    step_out(state, &copy, &mut queued);
    queued.was_in_doubt = queued.staged.is_some().then_some(true);
    let (reason, resume) = (reason(state, &copy, &queued), doubted(state, queued));
    suspension::suspend_copy(state, copy, reason, resume);
}

/// Looks at a copy that was stored at the rewind. One that was suspended may have been resumed.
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
