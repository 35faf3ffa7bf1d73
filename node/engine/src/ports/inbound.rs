//! Hands the message box what has come in by a port, or what the port has refused.

use fermata_language::{Draft, Message, Value};

use super::acknowledgements;
use crate::message_box::routing::Audience;
use crate::message_box::{failures, near_misses, routing, suspension};
use crate::model::message::file_name;
use crate::model::records::{signal::Kind, suspended::Resume};
use crate::model::{Id, RoutedMessage, time};
use crate::state::State;
use crate::{Notice, PortId, callers, exchange};

/// Gives an id and `ReceivedAt` to what has just come in by a port.
pub(super) fn new_message(state: &mut State, port: &PortId, draft: Draft) -> Message {
    Message::new(state.new_id().message(), port.application.clone(), with_received_at(state, draft))
}

pub(crate) fn with_received_at(state: &State, mut draft: Draft) -> Draft {
    draft.properties.insert("ReceivedAt".into(), Value::from(time::timestamp(state.now)));
    draft
}

/// Routes as failed, or suspends, what a port cannot read and has no publisher to refuse it to.
/// Unless `resume` says otherwise, resuming has the port read it again.
pub(super) fn refuse(
    state: &mut State,
    port: &PortId,
    routed: &RoutedMessage,
    reason: String,
    resume: Option<Resume>,
) {
    if state.catalog.routes_failures(port) {
        let name = Some(port.port.clone());
        failures::route(state, routed, &port.application, name, &reason, "refused");
    } else {
        let resume = resume.or_else(|| Some(Resume::RefusedBy(port.port.to_string())));
        suspension::suspend(state, routed, &port.application, reason, resume);
    }
}

pub(super) fn log_received(state: &mut State, port: &PortId, message: &Message) {
    let (type_name, file) = (message.type_name().clone(), file_name(message));
    state.notice(Notice::Received { message: message.id(), type_name, port: port.clone(), file });
}

/// Routes what has come in by a port. `original` is how it looked before the port's map.
pub(crate) fn route(
    state: &mut State,
    port: &PortId,
    routed: RoutedMessage,
    original: Option<Draft>,
) {
    if !acknowledgements::is_one(&routed.message) {
        return route_here(state, port, routed, original);
    } else if let Some(first) = state.remote_home(Id::default()) {
        return exchange::send(
            state,
            first,
            Kind::Acknowledged(port.port.to_string()),
            Some(&routed),
        );
    }
    // Send ports get an acknowledgement once, and orchestrations once for each set.
    let mut about_sets = acknowledgements::for_each_set(state, &routed).into_iter();
    route_here(state, port, about_sets.next().unwrap_or(routed), original);
    about_sets.for_each(|it| routing::route(state, &it, Audience::Orchestrations));
}

fn route_here(state: &mut State, port: &PortId, routed: RoutedMessage, original: Option<Draft>) {
    log_received(state, port, &routed.message);
    let routed = RoutedMessage { owes_reply: routed.message.caller().is_some(), ..routed };
    if !state.catalog.routes_failures(port) {
        return routing::route(state, &routed, Audience::All);
    }
    if let Err(reason) = routing::place(state, &routed, Audience::All) {
        let told = near_misses::without_unseen(&reason, |it| it == &*port.application);
        callers::fail_caller(state, &routed, "failed", told);
        let message = &routed.message;
        let properties = message.properties().clone();
        let draft = Draft { properties, ..original.unwrap_or_else(|| message.draft().clone()) };
        let failed = RoutedMessage { message: message.recast(draft), ..routed };
        let name = Some(port.port.clone());
        failures::route(state, &failed, &port.application, name, &reason, "unrouted");
    }
}
