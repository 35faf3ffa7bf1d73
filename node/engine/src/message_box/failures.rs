//! Failed-message routing, and the `unclaimed` policy for a message that nothing takes.

use fermata_language::{Message, Name, Unclaimed};

use super::routing::Audience;
use super::{routing, suspension};
use crate::model::RoutedMessage;
use crate::model::message::arrival_port;
use crate::model::records::{Provenance, suspended::Resume};
use crate::state::State;
use crate::tracking::{self, Kind, Note, Of};
use crate::{Notice, callers, without_unseen};

/// Publishes a failed message in the place of `failed`. `occasion` and the port tell this failure
/// from the others that the same message may have.
pub(crate) fn route(
    state: &mut State,
    failed: &RoutedMessage,
    owner: &str,
    port: Option<Name>,
    reason: &str,
    occasion: &str,
) {
    let names = ["failed", owner, port.as_deref().unwrap_or_default(), occasion];
    let lineage = failed.lineage(state).derive(&names.map(str::as_bytes));
    // The failure's description may quote a time or an id.
    let provenance = Provenance { is_volatile: Some(true), ..failed.provenance.descend(lineage) };
    // The owner's ports and steps will read the reason, so it must not describe other applications.
    let reason = without_unseen(reason, |it| it == owner);
    let draft = failed.message.draft().clone().into_failed(port.clone(), reason);
    let message = Message::new(state.new_id().message(), owner.into(), draft);
    let (id, routed_as) = (failed.message.id(), message.id());
    state.notice(Notice::FailureRouted { message: id, routed_as, reason: reason.into() });
    let note = Note {
        port: port.as_deref(),
        related: Some(routed_as.into()),
        ..note(failed, owner, reason)
    };
    tracking::note(state, Kind::Failed, Of::Message(&failed.message), note);
    let routed = RoutedMessage::new(message, failed.trace, provenance);
    if let Err(unrouted) = routing::place(state, &routed, Audience::All) {
        let unrouted = without_unseen(&unrouted, |it| it == owner);
        let reason = format!("{unrouted}; it stands for {reason}");
        suspension::suspend(state, &routed, owner, reason, None);
    }
}

/// Applies the `unclaimed` policy to a message that nothing has taken.
pub(super) fn unclaimed(
    state: &mut State,
    routed: &RoutedMessage,
    owner: &str,
    reason: String,
    policy: Unclaimed,
    resume: Option<Resume>,
) {
    let message = &routed.message;
    match policy {
        Unclaimed::Route if !message.is_failed() => {
            callers::fail_caller(state, routed, "failed", &reason);
            route(state, routed, owner, arrival_port(message), &reason, &reason);
        }
        Unclaimed::Suspend | Unclaimed::Route => {
            suspension::suspend(state, routed, owner, reason, resume);
        }
        Unclaimed::Discard => {
            callers::fail_caller(state, routed, "was discarded", &reason);
            tracking::note(
                state,
                Kind::Discarded,
                Of::Message(message),
                note(routed, owner, &reason),
            );
            state.notice(Notice::Discarded { message: message.id(), reason });
        }
    }
}

fn note<'a>(routed: &RoutedMessage, application: &'a str, detail: &'a str) -> Note<'a> {
    Note { application, detail, provenance: routed.provenance, ..Note::default() }
}
