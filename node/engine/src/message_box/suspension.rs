//! Suspends messages.

use fermata_language::MessageId;

use super::copies;
use crate::model::message::file_name;
use crate::model::records::{MessageCopy, message_copy::Place, suspended::Resume};
use crate::model::{Id, RoutedMessage, records};
use crate::state::State;
use crate::{Notice, callers, without_unseen};

/// Makes a suspended copy. `reason` starts with its code.
pub(crate) fn suspend(
    state: &mut State,
    routed: &RoutedMessage,
    owner: &str,
    reason: String,
    resume: Option<Resume>,
) {
    suspend_as(state, routed, owner, records::Suspended { reason, resume, ..Default::default() });
}

pub(crate) fn suspend_as(
    state: &mut State,
    routed: &RoutedMessage,
    owner: &str,
    how: records::Suspended,
) {
    let (id, place) = (state.new_id(), report(state, routed, owner, how));
    copies::create(state, id, routed, owner, place, state.now);
}

/// Suspends a copy that exists. At a port, it keeps its idempotency key.
pub(crate) fn suspend_copy(state: &mut State, copy: MessageCopy, reason: String, resume: Resume) {
    let resume = Some(resume);
    suspend_copy_as(state, copy, records::Suspended { reason, resume, ..Default::default() });
}

pub(crate) fn suspend_copy_as(state: &mut State, copy: MessageCopy, how: records::Suspended) {
    let place = report(state, &copy.to_routed(state), &copy.owner, how);
    copies::relocate(state, copy, place);
}

/// Reports a suspension to the log and any caller.
fn report(
    state: &mut State,
    routed: &RoutedMessage,
    owner: &str,
    how: records::Suspended,
) -> Place {
    let reason = without_unseen(&how.reason, |it| it == owner);
    let (message, file) = (routed.message.id(), file_name(&routed.message));
    state.notice(Notice::MessageSuspended { message, file, reason: how.reason.clone() });
    let is_foreign = how.filter_fault.is_some() && owner != &**routed.message.application();
    let told = if is_foreign { "the filter of another application failed" } else { reason };
    callers::fail_caller(state, routed, "was suspended", told);
    Place::Suspended(how)
}

/// Why some copy of a message is suspended, other than these.
pub(crate) fn reason(state: &State, id: MessageId, others: &[Id]) -> Option<String> {
    copies::of_message(state, id).into_iter().find_map(|copy| match copy.place {
        Some(Place::Suspended(suspended)) if !others.contains(&copy.id) => Some(suspended.reason),
        _ => None,
    })
}
