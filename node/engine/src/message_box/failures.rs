//! Failed-message routing.

use fermata_language::{Draft, Message, Name};

use super::routing::{self, Audience};
use super::{Parcel, suspension, trail};
use crate::Notice;
use crate::records::hop::Kind;
use crate::state::State;

/// Publishes `draft`, which is how `failed` looked before any map, as a failed message.
pub(super) fn route(
    state: &mut State,
    failed: &Parcel,
    draft: Draft,
    owner: &str,
    port: Option<Name>,
    reason: &str,
) {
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
    let parcel = Parcel::new(message, failed.trace);
    if let Err(unrouted) = routing::place(state, &parcel, Audience::All) {
        suspension::suspend(
            state,
            &parcel,
            owner,
            format!("{unrouted}; it stands for {reason}"),
            None,
        );
    }
}
