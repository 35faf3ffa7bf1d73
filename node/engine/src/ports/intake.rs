//! Takes messages in from receive ports, each exactly once.

use fermata_language::{Map, MessageId, Received};

use super::pieces::{self, Arrival};
use crate::callers::idempotency_row;
use crate::model::records::Provenance;
use crate::model::{Id, records};
use crate::state::{State, salts};
use crate::{Count, Fence, PortId, Rejection, Reply, Trace, callers, exchange};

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
