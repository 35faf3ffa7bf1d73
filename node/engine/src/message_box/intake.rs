//! Takes messages in from receive ports, each exactly once.

use fermata_language::{Admitted, CallerId, Draft, Message, MessageId, Name, Value};

use super::routing::{self, Audience};
use super::{Parcel, Reply, batches, callers, failures, suspension};
use crate::ids::Id;
use crate::lineage::salts;
use crate::records::{self, Provenance, suspended::Resume};
use crate::state::{Row, State, Table};
use crate::{Count, Fence, Notice, PortId, Rejection, Trace, exchange, time, traces};

/// A message that a receive port has recognised.
pub struct Publication {
    pub port: PortId,
    pub admitted: Admitted,
    pub idempotency: Option<Idempotency>,
    /// Its caller's.
    pub trace: Option<Trace>,
}

/// An idempotency key on one port, with the body that it came with.
pub struct Idempotency {
    receipt: Id,
    digest: Id,
}

impl Idempotency {
    pub fn new(port: &PortId, key: &[u8], body: &[u8]) -> Self {
        Self { receipt: receipt_of(port, key), digest: Id::hash([body]) }
    }

    /// Which of this many partitions a message with this key must be published in.
    pub fn partition(port: &PortId, key: &[u8], partitions: u32) -> u32 {
        receipt_of(port, key).partition(partitions)
    }
}

fn receipt_of(port: &PortId, key: &[u8]) -> Id {
    Id::hash([port.application.as_bytes(), port.port.as_bytes(), key])
}

#[derive(Clone, Debug)]
pub struct Published {
    pub id: MessageId,
    /// The key had been used, so this is the first message's id.
    pub is_duplicate: bool,
    /// Unless `reply` has it already, an [`Effect::Reply`](crate::Effect::Reply) is to come.
    pub is_two_way: bool,
    pub reply: Option<Reply>,
    /// The publisher must not hear of it until this is passed, or its next could overtake it.
    pub fence: Fence,
    /// Nor must it hear of a batch while the port [is splitting](crate::Engine::is_splitting) it.
    pub is_batch: bool,
}

pub(super) fn receipt_row(receipt: Id) -> Row {
    Row::new(Table::Receipt).id(receipt)
}

pub(crate) fn publish(state: &mut State, publication: Publication) -> Result<Published, Rejection> {
    let Publication { port, admitted, idempotency, trace } = publication;
    let is_two_way = state.catalog.receive_port(&port)?.1.is_two_way;
    let is_batch = admitted.batch.is_some();
    if let Some(key) = &idempotency
        && let Some(first) = state.rows.get::<records::Receipt>(&receipt_row(key.receipt))
    {
        if first.digest != key.digest {
            return Err(Rejection::KeyReused);
        }
        let (id, is_two_way) = (first.message.message(), first.is_two_way);
        return Ok(Published {
            id,
            is_duplicate: true,
            is_two_way,
            is_batch,
            fence: Fence::of(state, &first.forwards),
            reply: callers::recall(state, first)?,
        });
    }
    if state.catalog.is_stopped(&port) {
        return Err(Rejection::PortStopped(port));
    }
    let id = state.new_id();
    let caller = is_two_way.then(|| idempotency.as_ref().map_or(id, |key| key.receipt));
    if let Some(&Idempotency { receipt, digest }) = idempotency.as_ref() {
        let stored = records::Receipt {
            message: id,
            digest,
            is_two_way,
            salt: Some(salts::tag(state)),
            ..records::Receipt::default()
        };
        state.rows.create(receipt_row(receipt), &stored);
        state.expire_receipt(receipt);
    }
    state.tallies.add(&port.application, Count::MessagesReceived, 1);
    let lineage = (idempotency.as_ref())
        .map(|key| state.salts.keys.derive(&[&key.receipt.to_bytes(), &key.digest.to_bytes()]));
    let provenance = Provenance::arrived(state, &port, lineage);
    accept(state, port, id, admitted, caller, trace, provenance)?;
    exchange::admit(state)?;
    if let Some(key) = idempotency.filter(|_| !state.forwards.is_empty()) {
        let (row, forwards) = (receipt_row(key.receipt), state.forwards.clone());
        let stored = state.rows.get(&row).unwrap_or_default();
        state.rows.put(row, &records::Receipt { forwards, ..stored });
    }
    let fence = Fence::of(state, &state.forwards);
    Ok(Published {
        id: id.message(),
        is_duplicate: false,
        is_two_way,
        reply: None,
        fence,
        is_batch,
    })
}

pub(crate) fn forget_receipt(state: &mut State, receipt: Id) {
    let stored = state.rows.get::<records::Receipt>(&receipt_row(receipt));
    salts::receipt_expired(state, stored.as_ref().and_then(|it| it.salt));
    state.bodies.release(stored.and_then(|it| it.reply).map(|reply| reply.body.id));
    state.rows.delete(receipt_row(receipt));
}

/// Makes a message of what has just come in by a port.
pub(super) fn stamp(state: &mut State, port: &PortId, draft: Draft) -> Message {
    Message::new(state.new_id().message(), port.application.clone(), dated(state, draft))
}

fn dated(state: &State, mut draft: Draft) -> Draft {
    draft.properties.insert("ReceivedAt".into(), Value::from(time::timestamp(state.now)));
    draft
}

/// A port cannot read what it has taken, and nobody is there to be told. Unless `resume` says
/// otherwise, resuming has the port read it again.
pub(super) fn refuse(
    state: &mut State,
    port: &PortId,
    parcel: &Parcel,
    reason: String,
    resume: Option<Resume>,
) {
    let message = &parcel.message;
    if state.catalog.routes_failures(port) {
        let name = Some(port.port.clone());
        let draft = message.draft().clone();
        failures::route(state, parcel, draft, &port.application, name, &reason, "refused");
    } else {
        let resume = resume.or_else(|| Some(Resume::RefusedBy(port.port.to_string())));
        suspension::suspend(state, parcel, &port.application, reason, resume);
    }
}

pub(super) fn accept(
    state: &mut State,
    port: PortId,
    id: Id,
    admitted: Admitted,
    caller: Option<Id>,
    trace: Option<Trace>,
    provenance: Provenance,
) -> Result<(), Rejection> {
    let Admitted { draft, original, batch } = admitted;
    let caller = caller.map(|caller| CallerId(caller.bits()));
    let message =
        Message::with_caller(id.message(), port.application.clone(), dated(state, draft), caller);
    let trace = traces::arrival(state, &port, message.id(), trace);
    match batch {
        Some(batch) => {
            tell_received(state, &port, &message);
            return batches::begin(state, port, message, batch, trace, provenance);
        }
        None => {
            announce(state, &port, Parcel { provenance, ..Parcel::new(message, trace) }, original)
        }
    }
    Ok(())
}

fn tell_received(state: &mut State, port: &PortId, message: &Message) {
    let (type_name, file) = (message.type_name().clone(), file_name(message));
    state.notice(Notice::Received { message: message.id(), type_name, port: port.clone(), file });
}

/// Routes what has come in by a port. `original` is how it looked before the port's map.
pub(super) fn announce(state: &mut State, port: &PortId, parcel: Parcel, original: Option<Draft>) {
    tell_received(state, port, &parcel.message);
    let parcel = Parcel { owes_reply: parcel.message.caller().is_some(), ..parcel };
    if !state.catalog.routes_failures(port) {
        return routing::route(state, &parcel, Audience::All);
    }
    if let Err(reason) = routing::place(state, &parcel, Audience::All) {
        let told = super::without_unseen(&reason, |it| it == &*port.application);
        callers::disappoint(state, &parcel, "failed", told);
        let message = &parcel.message;
        let properties = message.properties().clone();
        let draft = Draft { properties, ..original.unwrap_or_else(|| message.draft().clone()) };
        failures::route(
            state,
            &parcel,
            draft,
            &port.application,
            Some(port.port.clone()),
            &reason,
            "unrouted",
        );
    }
}

pub(super) fn file_name(message: &Message) -> Option<Name> {
    message.properties().get("FileName")?.to_text().ok()
}

pub(super) fn came_by(message: &Message) -> Option<Name> {
    message.properties().get("Port")?.to_text().ok()
}
