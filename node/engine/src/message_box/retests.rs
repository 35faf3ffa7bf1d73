//! Tests a failed filter again, when an operator resumes its copy.
//!
//! Invariant: a copy that then does not match is dropped only if another subscription has had the
//! message, or still has a suspended copy of it.

use super::routing::Audience;
use super::{copies, filter_faults, outbound, routing, suspension, trail};
use crate::PortId;
use crate::model::RoutedMessage;
use crate::model::records::message_copy::Place;
use crate::model::records::suspended::{FilterFault, Resume};
use crate::model::records::{MessageCopy, Suspended};
use crate::model::subscriptions::{Matches, SubscriberId};
use crate::state::State;
use crate::tracking::Kind;

fn suspension_of(copy: &MessageCopy) -> Option<&Suspended> {
    let Some(Place::Suspended(suspended)) = &copy.place else { return None };
    suspended.filter_fault.is_some().then_some(suspended)
}

/// The message's other copies in this partition whose filters have failed.
fn siblings(state: &State, copy: &MessageCopy) -> Vec<MessageCopy> {
    let mut others = copies::of_message(state, copy.message.id.message());
    others.retain(|it| it.id != copy.id && suspension_of(it).is_some());
    others
}

/// Marks the siblings of a copy that is about to be delivered or terminated, so that they may be
/// dropped if their filters do not match.
pub(crate) fn release_siblings(state: &mut State, copy: &MessageCopy) {
    if suspension_of(copy).is_none() {
        return;
    }
    for sibling in siblings(state, copy) {
        let mut suspended = suspension_of(&sibling).expect("its filter has failed").clone();
        suspended.set_filter_fault(FilterFault::Taken);
        copies::relocate(state, sibling, Place::Suspended(suspended));
    }
}

/// Tests a resumed copy's filter again, if it had failed. Returns the copy if it is to go on, or
/// `None` if it was dropped or suspended again.
pub(crate) fn retest(
    state: &mut State,
    copy: MessageCopy,
    routed: &RoutedMessage,
) -> Option<MessageCopy> {
    let Some(suspended) = suspension_of(&copy).cloned() else { return Some(copy) };
    let application = copy.owner.as_str().into();
    let own = match &suspended.resume {
        Some(Resume::SendPort(it)) => SubscriberId::Port(PortId::new(application, &*it.port)),
        Some(Resume::Orchestration(name)) => {
            SubscriberId::Orchestration { application, name: name.as_str().into() }
        }
        _ => return Some(copy),
    };
    let catalog = state.catalog.clone();
    let Matches { matching, failed } =
        catalog.subscriptions.matching(&routed.message, &state.limits.language);
    if matching.iter().any(|it| it.subscriber_id() == own) {
        release_siblings(state, &copy);
        return Some(copy);
    }
    let failure = failed.iter().find(|(it, _)| it.subscriber_id() == own);
    let reason = match (failure, suspended.filter_fault()) {
        (Some((subscription, error)), _) => filter_faults::reason(subscription, error),
        _ if !catalog.subscriptions.all().iter().any(|it| it.subscriber_id() == own) => {
            format!(
                "NoSubscriber: {own} no longer subscribes; deploy it again, or terminate this copy"
            )
        }
        (None, FilterFault::Unknown) => format!(
            "NoSubscriber: the filter of {own} does not match it; terminate this copy if the \
             message's trail shows that another subscription has it"
        ),
        (None, fault) => {
            let is_last = fault == FilterFault::Untaken && siblings(state, &copy).is_empty();
            let why = format!("at {own}, whose filter does not match it");
            trail::note_copy(state, Kind::Discarded, &copy, &why, None);
            match copy.delivery() {
                Some(queued) => outbound::terminate(state, &copy, queued.clone()),
                None => copies::remove(state, &copy),
            }
            if is_last {
                routing::route(state, routed, Audience::All);
            }
            return None;
        }
    };
    suspension::suspend_copy_as(state, copy, Suspended { reason, ..suspended });
    None
}
