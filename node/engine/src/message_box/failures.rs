//! Failed-message routing, and what else can become of a message that nothing takes.

use fermata_language::{Draft, Message, Name, Unclaimed};

use super::routing::{self, Audience};
use super::{Parcel, callers, intake, suspension, trail, without_unseen};
use crate::Notice;
use crate::records::{Provenance, hop::Kind, suspended::Resume};
use crate::state::State;

/// Publishes `draft`, which is how `failed` looked before any map, as a failed message. `occasion`
/// and the port tell this failure from the others that the same message may have.
pub(super) fn route(
    state: &mut State,
    failed: &Parcel,
    draft: Draft,
    owner: &str,
    port: Option<Name>,
    reason: &str,
    occasion: &str,
) {
    let names = ["failed", owner, port.as_deref().unwrap_or_default(), occasion];
    let lineage = failed.lineage(state).derive(&names.map(str::as_bytes));
    // Its description may quote a time or an id.
    let provenance = Provenance { is_volatile: Some(true), ..failed.provenance.descend(lineage) };
    // The owner's own ports and steps will read it.
    let reason = without_unseen(reason, |it| it == owner);
    let message =
        Message::new(state.new_id().message(), owner.into(), draft.into_failed(port, reason));
    let notice = Notice::FailureRouted {
        message: failed.message.id(),
        routed_as: message.id(),
        reason: reason.into(),
    };
    state.notice(notice);
    trail::note(state, failed, Kind::Failed, owner, || {
        format!("{reason}; routed as {}", message.id())
    });
    let parcel = Parcel { provenance, ..Parcel::new(message, failed.trace) };
    if let Err(unrouted) = routing::place(state, &parcel, Audience::All) {
        let unrouted = without_unseen(&unrouted, |it| it == owner);
        suspension::suspend(
            state,
            &parcel,
            owner,
            format!("{unrouted}; it stands for {reason}"),
            None,
        );
    }
}

/// Gives up a message that nothing has come to take.
pub(super) fn unclaimed(
    state: &mut State,
    parcel: &Parcel,
    owner: &str,
    reason: String,
    policy: Unclaimed,
    resume: Option<Resume>,
) {
    let message = &parcel.message;
    match policy {
        Unclaimed::Route if !message.is_failed() => {
            callers::disappoint(state, parcel, "failed", &reason);
            route(
                state,
                parcel,
                message.draft().clone(),
                owner,
                intake::came_by(message),
                &reason,
                &reason,
            );
        }
        Unclaimed::Suspend | Unclaimed::Route => {
            suspension::suspend(state, parcel, owner, reason, resume);
        }
        Unclaimed::Discard => {
            callers::disappoint(state, parcel, "was discarded", &reason);
            trail::note(state, parcel, Kind::Discarded, owner, || reason.clone());
            state.notice(Notice::Discarded { message: message.id(), reason });
        }
    }
}
