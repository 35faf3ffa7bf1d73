//! Copies that are suspended because their subscription's filter could not be evaluated.
//!
//! Nobody knows whether the subscription wants such a message, so it gets a suspended copy, and
//! `resume` has `retests` test the filter again.

use fermata_language::EvalError;

use super::outbound::Entry;
use super::{outbound, suspension};
use crate::model::RoutedMessage;
use crate::model::records::Suspended;
use crate::model::records::suspended::{FilterFault, Resume};
use crate::model::subscriptions::{SubscriberId, Subscription};
use crate::state::State;

pub(crate) fn reason(subscriber: impl std::fmt::Display, error: &EvalError) -> String {
    format!("ExpressionError: the filter of {subscriber} failed: {error}")
}

/// Gives each of these subscriptions a suspended copy. At an ordered port, that copy holds back
/// later messages.
pub(super) fn suspend_all(
    state: &mut State,
    failed: &[(&Subscription, EvalError, RoutedMessage)],
    is_taken: bool,
) {
    let may_be_apart = state.share.partitions > 1
        && failed.len() > 1
        && failed.iter().any(|(it, ..)| it.is_ordered());
    let fault = match (is_taken, may_be_apart) {
        (true, _) => FilterFault::Taken,
        (false, true) => FilterFault::Unknown,
        (false, false) => FilterFault::Untaken,
    };
    for (subscription, error, routed) in failed {
        suspend(state, routed, subscription.subscriber_id(), reason(subscription, error), fault);
    }
}

pub(crate) fn suspend(
    state: &mut State,
    routed: &RoutedMessage,
    subscriber: SubscriberId,
    reason: String,
    fault: FilterFault,
) {
    let mut suspended =
        Suspended { reason, filter_fault: Some(fault.into()), ..Suspended::default() };
    match subscriber {
        SubscriberId::Port(port) => {
            let entry = Entry { suspended: Some(suspended), ..Entry::new(state, routed) };
            outbound::enqueue_as(state, routed, &port, entry);
        }
        SubscriberId::Orchestration { application, name } => {
            suspended.resume = Some(Resume::Orchestration(name.to_string()));
            suspension::suspend_as(state, routed, &application, suspended);
        }
    }
}
