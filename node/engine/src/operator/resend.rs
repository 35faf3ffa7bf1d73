//! Sends a delivered message again, or puts a received one through again, from what is tracked.
//!
//! Invariant: a repeat is a new message. It has an id and idempotency keys of its own, so no partner
//! takes it for a retry.

use std::collections::BTreeMap;
use std::sync::Arc;

use fermata_language::{Draft, Limits, Map, Message, MessageId, Payload, Received, Unpack};

use super::messages::repaired;
use crate::message_box::{copies, outbound};
use crate::model::records::Provenance;
use crate::model::{Id, RoutedMessage};
use crate::ports::pieces::{self, Arrival};
use crate::state::State;
use crate::tracking::trail::{self, Entry};
use crate::tracking::{self, Kind, Note, Of};
use crate::{Catalog, Count, PortId, Rejection, exchange};

/// A message's latest delivery at each port.
pub(crate) fn deliveries(state: &State, id: MessageId) -> Vec<Entry> {
    let entries = trail::of(state, id.into()).entries.into_iter();
    let made = entries.filter(|it| matches!(it.event.kind(), Kind::Delivered | Kind::Batched));
    BTreeMap::from_iter(made.map(|it| (port_of(&it), it))).into_values().collect()
}

pub(crate) fn arrival(state: &State, id: MessageId) -> Option<Entry> {
    let mut entries = trail::of(state, id.into()).entries.into_iter();
    entries.rfind(|it| matches!(it.event.kind(), Kind::Received | Kind::Republished))
}

fn port_of(Entry { event, .. }: &Entry) -> PortId {
    PortId::new(&*event.application, event.port())
}

fn not_kept(id: MessageId) -> Rejection {
    Rejection::Conflict(format!(
        "the body of {id} is not kept: it has been erased, or its `track` has `bodies: false`"
    ))
}

/// Returns the new message's id.
pub(crate) fn resend(
    state: &mut State,
    id: MessageId,
    port: &PortId,
) -> Result<MessageId, Rejection> {
    let delivery = deliveries(state, id).into_iter().find(|it| port_of(it) == *port);
    let delivery = delivery.ok_or_else(|| {
        Rejection::NotFound(format!("no delivery of {id} by port {port} is tracked"))
    })?;
    let interchange = delivery.event.related.map(Id::message);
    if let Some(interchange) = interchange.filter(|it| !copies::of_message(state, *it).is_empty()) {
        return Err(Rejection::Conflict(format!(
            "{id} is in the interchange {interchange}, which has yet to be delivered"
        )));
    }
    state.catalog.send_port(port)?;
    let draft = delivery.draft(state).ok_or_else(|| not_kept(id))?;
    let message =
        Message::new(state.new_id().message(), delivery.subject.application.into(), draft);
    let provenance = Provenance {
        enveloped: delivery.event.enveloped,
        is_resent: Some(true),
        ..Provenance::arrived(state, port, None)
    };
    let by = state.by_operator();
    let note = Note {
        detail: &by,
        related: Some(id.into()),
        ..Note::at_port(&port.application, &port.port)
    };
    tracking::note(state, Kind::Resent, Of::Message(&message), note);
    let routed = RoutedMessage::new(message, None, provenance);
    outbound::enqueue(state, &routed, port);
    exchange::admit(state).map(|()| routed.message.id())
}

/// A received message on its way in again. The host [reads](Self::read) it, as it does a new one.
pub struct Republication {
    original: MessageId,
    port: PortId,
    catalog: Arc<Catalog>,
    properties: Map,
    content: Content,
}

enum Content {
    /// It was all that its port was given, and passes the port's stages and maps again.
    Unread(Payload),
    Read(Received),
}

impl Republication {
    pub(crate) fn new(state: &State, id: MessageId) -> Result<Self, Rejection> {
        let entry = arrival(state, id)
            .ok_or_else(|| Rejection::NotFound(format!("no arrival of {id} is tracked")))?;
        let (port, Entry { event, subject, .. }) = (port_of(&entry), &entry);
        let is_split = state.catalog.receive_port(&port)?.1.split.is_some();
        let content = match entry.read(state, event.bytes.filter(|_| event.is_alone())) {
            Some(bytes) => Content::Unread(Payload {
                bytes,
                charset: event.charset.clone(),
                context: subject.context(state),
            }),
            None => {
                let draft = entry.draft(state).ok_or_else(|| not_kept(id))?;
                let is_item = draft.properties.get("BatchId").is_some();
                if draft.type_name.is_empty() || (is_split && !is_item) {
                    return Err(Rejection::Conflict(format!(
                        "{id} is part of a file or an archive; republish the messages that it has become"
                    )));
                }
                Content::Read(recognised(state, id, &port, draft)?.into())
            }
        };
        Ok(Self {
            original: id,
            port,
            catalog: state.catalog.clone(),
            properties: subject.properties(state),
            content,
        })
    }

    pub fn read(self, unpack: Unpack<'_>, limits: &Limits) -> Result<Self, Rejection> {
        let Content::Unread(payload) = &self.content else { return Ok(self) };
        let (application, port) = self.catalog.receive_port(&self.port)?;
        let text = |name| self.properties.get(name)?.to_text().ok();
        let file = text("ArchiveName").or_else(|| text("FileName"));
        let received =
            application.receive(port, payload, file.as_ref(), unpack, limits).for_caller(port);
        let received = received.map_err(|it| Rejection::Invalid(it.to_string()))?;
        Ok(Self { content: Content::Read(received), ..self })
    }
}

/// The message as the newest version checks and promotes it.
fn recognised(
    state: &State,
    id: MessageId,
    port: &PortId,
    draft: Draft,
) -> Result<Draft, Rejection> {
    let bytes = draft.body.document()?.bytes().clone();
    repaired(state, &Message::new(id, port.application.clone(), draft), bytes)
}

/// Returns the new message's id.
pub(crate) fn republish(
    state: &mut State,
    republication: Republication,
) -> Result<MessageId, Rejection> {
    let Republication { original, port, properties, content: Content::Read(received), .. } =
        republication
    else {
        return Err(Rejection::Internal("the message has not been read".into()));
    };
    let id = state.new_id();
    // Nobody waits for the reply, but a `reply` step must find a caller.
    let caller = state.catalog.receive_port(&port)?.1.is_two_way.then_some(id);
    state.counters.add(&port.application, Count::MessagesReceived, 1);
    let provenance = Provenance::arrived(state, &port, None);
    let arrival = Arrival {
        port: &port,
        id,
        caller,
        trace: None,
        provenance,
        carried: &properties,
        repeats: Some(original.into()),
        is_reread: false,
    };
    let received = pieces::check_duplicates(state, &port, received, true);
    pieces::take(state, arrival, received)?;
    exchange::admit(state).map(|()| id.message())
}
