//! Carries out an instance's sends, replies and starts when its turn ends.

use std::sync::Arc;

use fermata_language::{Message, Name, Value};

use crate::instance::{Locals, Outgoing, Record, calls, status};
use crate::message_box::outbound::{self, Entry};
use crate::message_box::routing::{self, Audience};
use crate::model::RoutedMessage;
use crate::model::records::{Awaiter, Caller, Descent, Instance, Provenance, Request};
use crate::model::records::{awaiter::Wants, locals::Owner};
use crate::state::State;
use crate::tracking::{self, Kind, Note, Of};
use crate::{PortId, Version, callers};

/// Something that leaves the instance when its turn ends.
pub(crate) enum Departure {
    Plain(Outgoing),
    /// A delivery whose outcome the instance waits for.
    Awaited {
        message: Message,
        request: Request,
        wants: Wants,
    },
    /// Publishes a message to orchestrations only, since its deliveries to ports are awaited
    /// separately.
    ToOrchestrations(Message),
}

pub(super) fn carry_out(
    state: &mut State,
    record: &mut Record,
    version: &Arc<Version>,
    departure: Departure,
    descent: Descent,
) {
    let (chain, trace) = (record.chain.next(), record.trace);
    let Descent { lineage, epoch, is_volatile, is_of_alert, .. } = descent;
    let provenance = Provenance {
        sender: Some(record.id),
        lineage,
        epoch,
        is_volatile,
        is_of_alert,
        ..Provenance::default()
    };
    let routed =
        |message, owes_reply| RoutedMessage { message, chain, owes_reply, trace, provenance };
    // An orchestration with no `reply` step passes its caller on to whichever subscriber gets the
    // message.
    let delegates = !version.application.orchestrations[record.orchestration.as_str()].replies;
    match departure {
        Departure::Plain(Outgoing::Send { message, port: None }) => {
            let owes = delegates
                && record.owes(&message)
                && routing::finds_replier(state, &message)
                && record.pass_on(&message);
            routing::route(state, &routed(message, owes), Audience::All);
        }
        Departure::Plain(Outgoing::Send { message, port: Some(port) }) => {
            let port = PortId::new(version.application.name.clone(), port);
            let owes = delegates && port_replies(state, &port) && record.pass_on(&message);
            outbound::enqueue(state, &routed(message, owes), &port);
        }
        Departure::Plain(Outgoing::Reply { message, caller, status, headers }) => {
            record.callers.retain(|owed| *owed != caller);
            let (application, related) = (&*record.application, Some(caller.message));
            let note = Note { application, related, provenance, ..Note::default() };
            tracking::note(state, Kind::Replied, Of::Message(&message), note);
            callers::answer(state, &caller, status, headers, &message);
        }
        Departure::Plain(Outgoing::Start { instance, application, orchestration, arguments }) => {
            let version = match &application {
                Some(name) => state.catalog.newest(name).expect("this turn has checked it").clone(),
                None => newest_with(state, version, &orchestration),
            };
            let is_called =
                (application.is_some() && calls::is_open(state, instance.0)).then_some(true);
            let orchestration = &version.application.orchestrations[&orchestration];
            let messages = arguments.iter().filter_map(|(_, value)| Value::as_message(value));
            let passed_on = messages.filter(|it| orchestration.replies && record.pass_on(it));
            let callers = passed_on.filter_map(Caller::of).collect();
            let row = Instance {
                id: instance.0,
                chain,
                callers,
                trace,
                descent,
                is_called,
                ..Instance::default()
            };
            let locals = Locals::new(Owner::Orchestration, arguments);
            status::start(state, &version, orchestration, row, locals, None);
            let started = Instance {
                id: instance.0,
                application: version.application.name.to_string(),
                orchestration: orchestration.name.to_string(),
                ..Instance::default()
            };
            let note = Note { application: &started.application, provenance, ..Note::default() };
            tracking::note(state, Kind::Started, Of::Instance(&started), note);
        }
        Departure::Awaited { message, request, wants } => {
            let port = PortId::new(request.application, request.port);
            let owes = delegates
                && wants == Wants::Delivery
                && port_replies(state, &port)
                && record.pass_on(&message);
            let awaiter = Awaiter {
                instance: record.id,
                wants: wants.into(),
                key: request.key.or(Some(request.copy.copy)),
                doubted_in: request.doubted_in,
            };
            let entry = Entry {
                copy: request.copy,
                awaiter: Some(awaiter),
                suspended: None,
                members: Vec::new(),
            };
            outbound::enqueue_as(state, &routed(message, owes), &port, entry);
        }
        Departure::ToOrchestrations(message) => {
            routing::route(state, &routed(message, false), Audience::Orchestrations)
        }
    }
}

fn port_replies(state: &State, port: &PortId) -> bool {
    state.catalog.send_port(port).is_ok_and(|(_, port)| !port.reply.is_empty())
}

/// A new instance uses the newest version, unless that no longer takes the same parameters.
fn newest_with(state: &State, own: &Arc<Version>, orchestration: &Name) -> Arc<Version> {
    let parameters =
        |it: &Version| Some(it.application.orchestrations.get(orchestration)?.parameters.clone());
    let newest = state.catalog.newest(&own.application.name).ok();
    newest.filter(|newest| parameters(newest) == parameters(own)).unwrap_or(own).clone()
}

impl Record {
    fn owes(&self, message: &Message) -> bool {
        Caller::of(message).is_some_and(|caller| self.callers.contains(&caller))
    }

    /// Hands a message's caller over to another to answer. Returns whether this instance owed it a
    /// reply.
    fn pass_on(&mut self, message: &Message) -> bool {
        let owed = self.owes(message);
        self.callers.retain(|caller| caller.message != message.id().into());
        owed
    }
}
