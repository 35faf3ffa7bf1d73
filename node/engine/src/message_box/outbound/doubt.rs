//! Deliveries that an at-most-once port may have made in the time that a rewind has lost.
//!
//! Invariant: such a delivery fails as `DeliveryInDoubt` once in each era, before any attempt.

use fermata_language::{SendPort, SendTransport};

use super::{Failure, QueueId, Setback, settle};
use crate::message_box::{copies, suspension};
use crate::records::{
    CopyRef, MessageCopy, Queued, Suspended, message_copy::Place, suspended::Resume,
};
use crate::state::State;

/// A file appears once only because the rows say whether it has, so here it counts too.
pub(crate) fn applies_to(port: &SendPort) -> bool {
    port.is_at_most_once && !matches!(port.primary.transport, SendTransport::Discard)
}

pub(super) fn is_due(state: &State, copy: &MessageCopy, queued: &Queued) -> bool {
    let doubted = queued.doubted_in.max(queued.awaiter.and_then(|it| it.doubted_in));
    state.rewind.repeats(copy.provenance.era.max(doubted))
        && (state.catalog.send_port(&QueueId::of(copy, queued).port))
            .is_ok_and(|(_, port)| applies_to(port))
}

fn failure(state: &State) -> Failure {
    let lost_from = *state.rewind.lost_time().start();
    let reason = format!(
        "a restore or a recovery has put the cluster back, and it does not know what it did after \
         {lost_from}"
    );
    settle::in_doubt(Failure::new(Setback::Unknown, reason))
}

/// The copy is queued.
pub(super) fn raise(state: &mut State, copy: MessageCopy, queued: Queued) {
    let (failure, doubted_in) = (failure(state), Some(state.rewind.era()));
    settle::give_up(state, copy, Queued { doubted_in, ..queued }, &failure);
}

/// Looks at a copy that was stored at the rewind. One that was suspended may have been resumed.
pub(crate) fn review(state: &mut State, copy: &CopyRef) {
    let Some(copy) = copies::get(state, copy) else { return };
    let Some(queued) = copy.delivery().filter(|it| is_due(state, &copy, it)).cloned() else {
        return;
    };
    let Some(Place::Suspended(suspended)) = &copy.place else { return raise(state, copy, queued) };
    let failure = failure(state).record(&QueueId::of(&copy, &queued).port);
    let reason =
        format!("{}: {}. Before that: {}", failure.r#type, failure.message, suspended.reason);
    let queued = Queued { doubted_in: Some(state.rewind.era()), ..queued };
    let how = Suspended { reason, resume: Some(Resume::SendPort(queued)), ..suspended.clone() };
    suspension::suspend_copy_as(state, copy, how);
}
