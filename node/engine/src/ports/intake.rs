//! Takes messages in from receive ports, each exactly once.

use fermata_language::{Admitted, CallerId, Draft, Map, Message, MessageId, Received, Value};

use super::arrivals::{self, Source};
use super::pieces::{self, Arrival};
use super::{acknowledgements, batches};
use crate::callers::idempotency_row;
use crate::message_box::routing::Audience;
use crate::message_box::{failures, near_misses, routing, suspension};
use crate::model::message::file_name;
use crate::model::records::{Provenance, signal::Kind, suspended::Resume};
use crate::model::{Id, RoutedMessage, records, time};
use crate::state::{State, salts, spans};
use crate::{Count, Fence, Notice, PortId, Rejection, Reply, Trace, callers, exchange};

/// A message that a receive port has recognised.
pub struct Publication {
    pub port: PortId,
    pub received: Received,
    pub idempotency: Option<Idempotency>,
    /// The publisher's trace context.
    pub trace: Option<Trace>,
}

/// An idempotency key on one port, with the body that it came with.
pub struct Idempotency {
    record_id: Id,
    digest: Id,
    is_of_event: bool,
}

impl Idempotency {
    pub fn new(port: &PortId, key: &[u8], body: &[u8]) -> Self {
        Self { record_id: record_id_of(port, key), digest: Id::hash([body]), is_of_event: false }
    }

    /// Whether the key is an event's id. If so, a repeat at a one-way port may have another body, as
    /// senders of webhooks count their attempts in it.
    #[must_use]
    pub fn of_event(self, is_of_event: bool) -> Self {
        Self { is_of_event, ..self }
    }

    /// Has a repeat share this too, such as a request's path. Empty for nothing more.
    #[must_use]
    pub fn of_subject(self, subject: &str) -> Self {
        let digest = if subject.is_empty() {
            self.digest
        } else {
            self.digest.derive(&[subject.as_bytes()])
        };
        Self { digest, ..self }
    }

    /// Which of this many partitions a message with this key must be published in.
    pub fn partition(port: &PortId, key: &[u8], partitions: u32) -> u32 {
        record_id_of(port, key).partition(partitions)
    }

    pub(super) fn first_use(&self, state: &State) -> Option<records::IdempotencyRecord> {
        state.rows.get(&idempotency_row(self.record_id))
    }

    /// Stores that the key has been used for `message`. Returns that message's lineage.
    pub(super) fn remember(&self, state: &mut State, message: Id, is_two_way: bool) -> Id {
        let Self { record_id, digest, .. } = *self;
        let salt = Some(salts::tag(state));
        let stored =
            records::IdempotencyRecord { message, digest, is_two_way, salt, ..Default::default() };
        state.rows.create(idempotency_row(record_id), &stored);
        state.expiry().idempotency_records.push(record_id);
        state.salts.keys.derive(&[&record_id.to_bytes(), &digest.to_bytes()])
    }
}

fn record_id_of(port: &PortId, key: &[u8]) -> Id {
    Id::hash([port.application.as_bytes(), port.port.as_bytes(), key])
}

#[derive(Clone, Debug)]
pub struct Published {
    pub id: MessageId,
    /// The key had been used, so this is the first message's id.
    pub is_duplicate: bool,
    /// It is a duplicate by [its id](Idempotency::of_event), and has another body.
    pub is_reworded: bool,
    /// Unless `reply` has it already, an [`Effect::Reply`](crate::Effect::Reply) is to come.
    pub is_two_way: bool,
    pub reply: Option<Reply>,
    /// The publisher must not be acknowledged until this is passed, or its next message could
    /// overtake this one.
    pub fence: Fence,
    /// A batch must not be acknowledged while the port [is splitting](crate::Engine::is_splitting)
    /// it.
    pub is_batch: bool,
}

pub(crate) fn publish(state: &mut State, publication: Publication) -> Result<Published, Rejection> {
    let Publication { port, received, idempotency, trace } = publication;
    let definition = state.catalog.receive_port(&port)?.1;
    let (is_two_way, is_batch) = (definition.is_two_way, definition.split.is_some());
    if let Some(key) = &idempotency
        && let Some(first) = key.first_use(state)
    {
        let is_reworded = first.digest != key.digest;
        if is_reworded && (is_two_way || !key.is_of_event) {
            return Err(Rejection::KeyReused);
        }
        let (id, is_two_way) = (first.message.message(), first.is_two_way);
        return Ok(Published {
            id,
            is_duplicate: true,
            is_reworded,
            is_two_way,
            is_batch,
            fence: Fence::of(state, &first.sent_signals),
            reply: callers::stored_reply(state, first)?,
        });
    }
    if state.catalog.is_stopped(&port) {
        return Err(Rejection::PortStopped(port));
    }
    let id = state.new_id();
    let caller = is_two_way.then(|| idempotency.as_ref().map_or(id, |key| key.record_id));
    let lineage = idempotency.as_ref().map(|key| key.remember(state, id, is_two_way));
    state.counters.add(&port.application, Count::MessagesReceived, 1);
    let provenance = Provenance::arrived(state, &port, lineage);
    let received = pieces::check_duplicates(state, &port, received, false);
    pieces::take(
        state,
        Arrival {
            port: &port,
            id,
            caller,
            trace,
            provenance,
            carried: &Map::default(),
            repeats: None,
            is_reread: false,
        },
        received,
    )?;
    exchange::admit(state)?;
    if let Some(key) = idempotency.filter(|_| !state.sent_signals.is_empty()) {
        let (row, sent_signals) = (idempotency_row(key.record_id), state.sent_signals.clone());
        let stored = state.rows.get(&row).unwrap_or_default();
        state.rows.put(row, &records::IdempotencyRecord { sent_signals, ..stored });
    }
    let (id, fence) = (id.message(), Fence::of(state, &state.sent_signals));
    Ok(Published {
        id,
        is_duplicate: false,
        is_reworded: false,
        is_two_way,
        reply: None,
        fence,
        is_batch,
    })
}

pub(crate) fn purge_idempotency_record(state: &mut State, record_id: Id) {
    let stored = state.rows.get::<records::IdempotencyRecord>(&idempotency_row(record_id));
    salts::record_expired(state, stored.as_ref().and_then(|it| it.salt));
    state.bodies.release(stored.and_then(|it| it.reply).map(|reply| reply.body.id));
    state.rows.delete(idempotency_row(record_id));
}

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

/// Makes a message of what a port has read, and routes it or, if it is a batch, begins to split it.
pub(super) fn accept(
    state: &mut State,
    port: PortId,
    id: Id,
    (admitted, source): (Admitted, Source<'_>),
    caller: Option<Id>,
    trace: Option<Trace>,
    provenance: Provenance,
) -> Result<(), Rejection> {
    let Admitted { draft, original, batch } = admitted;
    let caller = caller.map(|caller| CallerId(caller.bits()));
    let draft = with_received_at(state, draft);
    let message = Message::with_caller(id.message(), port.application.clone(), draft, caller);
    let trace = spans::arrival(state, &port, message.id(), trace);
    arrivals::note(state, &port, &message, source);
    if let Some(batch) = batch {
        log_received(state, &port, &message);
        return batches::begin(state, port, message, batch, trace, provenance);
    }
    route(state, &port, RoutedMessage::new(message, trace, provenance), original);
    Ok(())
}

fn log_received(state: &mut State, port: &PortId, message: &Message) {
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
