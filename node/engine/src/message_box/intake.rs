//! Takes messages in from receive ports, each exactly once.

use bytes::Bytes;
use fermata_language::{Body, Document, Draft, Format, Map, Message, MessageId, Name, Value};

use super::{routing, suspension};
use crate::ids::Id;
use crate::records::{self, suspended::Resume};
use crate::state::{Row, State, Table};
use crate::{Count, Notice, PortId, Rejection, time};

/// A message that a receive port has recognised.
pub struct Publication {
    pub port: PortId,
    pub draft: Draft,
    pub file_name: Option<Name>,
    pub idempotency: Option<Idempotency>,
}

/// An idempotency key on one port, with the body that it came with.
pub struct Idempotency {
    receipt: Id,
    digest: Id,
}

impl Idempotency {
    pub fn new(port: &PortId, key: &[u8], body: &[u8]) -> Self {
        let receipt = Id::hash([port.application.as_bytes(), port.port.as_bytes(), key]);
        Self { receipt, digest: Id::hash([body]) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Published {
    pub id: MessageId,
    /// The key had been used, so this is the first message's id.
    pub is_duplicate: bool,
}

/// Files that a port has moved aside under a name that is never used again.
pub struct FileClaim {
    pub port: PortId,
    pub name: String,
    /// Oldest first.
    pub files: Vec<TakenFile>,
    /// The port's other claims that are still in its folder. The rest are gone for good, so the
    /// engine need not remember them. Unlike an idempotency key, this holds after any downtime.
    pub others: Vec<String>,
}

pub struct TakenFile {
    pub name: Name,
    pub content: FileContent,
}

pub enum FileContent {
    Admitted(Draft),
    Refused {
        bytes: Bytes,
        reason: String,
    },
    /// Too large or unreadable. The reason says where the file has been put.
    SetAside {
        reason: String,
    },
}

fn receipt_row(receipt: Id) -> Row {
    Row::new(Table::Receipt).id(receipt)
}

pub(crate) fn publish(state: &mut State, publication: Publication) -> Result<Published, Rejection> {
    let Publication { port, draft, file_name, idempotency } = publication;
    state.catalog.receive_port(&port)?;
    if let Some(key) = &idempotency
        && let Some(first) = state.rows.get::<records::Receipt>(&receipt_row(key.receipt))
    {
        let duplicate = Published { id: first.message.message(), is_duplicate: true };
        return if first.digest == key.digest { Ok(duplicate) } else { Err(Rejection::KeyReused) };
    }
    let message = arrive(state, &port, draft, file_name);
    let id = message.id();
    if let Some(Idempotency { receipt, digest }) = idempotency {
        state.rows.create(receipt_row(receipt), &records::Receipt { message: id.into(), digest });
        state.expire_receipt(receipt);
    }
    accept(state, port, message);
    Ok(Published { id, is_duplicate: false })
}

pub(crate) fn forget_receipt(state: &mut State, receipt: Id) {
    state.rows.delete(receipt_row(receipt));
}

pub(crate) fn take_files(state: &mut State, claim: FileClaim) -> Result<(), Rejection> {
    let FileClaim { port, name, files, others } = claim;
    state.catalog.receive_port(&port)?;
    let row = Row::new(Table::FileClaims).port(&port);
    let mut published: records::FileClaims = state.rows.get(&row).unwrap_or_default();
    if published.names.contains(&name) {
        return Ok(());
    }
    published.names.retain(|name| others.contains(name));
    published.names.push(name);
    state.rows.put(row, &published);

    for TakenFile { name, content } in files {
        let (bytes, reason, resume) = match content {
            FileContent::Admitted(draft) => {
                let message = arrive(state, &port, draft, Some(name));
                accept(state, port.clone(), message);
                continue;
            }
            FileContent::Refused { bytes, reason } => {
                (bytes, reason, Resume::ReceivePort(port.port.to_string()))
            }
            FileContent::SetAside { reason } => (Bytes::new(), reason, Resume::Nowhere(true)),
        };
        // It has no type, and is never parsed under this format.
        let body = Body::new(Document::stored(Format::Json, bytes));
        let draft = Draft { type_name: "".into(), properties: Map::default(), body };
        let message = arrive(state, &port, draft, Some(name));
        suspension::suspend(state, &message.into(), &port.application, reason, Some(resume));
    }
    Ok(())
}

/// Reads a refused message again, as its port is defined now.
pub(super) fn admit_again(
    state: &mut State,
    port: PortId,
    refused: &Message,
) -> Result<(), String> {
    let catalog = state.catalog.clone();
    let (application, definition) =
        catalog.receive_port(&port).map_err(|error| format!("Unrecognised: {error}"))?;
    let document = refused.body().document().map_err(|error| error.to_string())?;
    let mut draft =
        (application.admit(definition, document.bytes().clone(), &state.limits.language))
            .map_err(|refusal| refusal.to_string())?;
    for (name, value) in refused.properties().iter() {
        draft.properties.insert(name.clone(), value.clone());
    }
    accept(state, port, Message::new(refused.id(), application.name.clone(), draft));
    Ok(())
}

fn arrive(state: &mut State, port: &PortId, mut draft: Draft, file: Option<Name>) -> Message {
    draft.properties.insert("Port".into(), Value::String(port.port.clone()));
    draft.properties.insert("ReceivedAt".into(), Value::Timestamp(time::timestamp(state.now)));
    if let Some(file) = file {
        draft.properties.insert("FileName".into(), Value::String(file));
    }
    state.tallies.add(&port.application, Count::MessagesReceived, 1);
    Message::new(state.new_id().message(), port.application.clone(), draft)
}

fn accept(state: &mut State, port: PortId, message: Message) {
    let (type_name, file) = (message.type_name().clone(), file_name(&message));
    state.notice(Notice::Received { message: message.id(), type_name, port, file });
    routing::route(state, &message.into(), None);
}

pub(super) fn file_name(message: &Message) -> Option<Name> {
    message.properties().get("FileName")?.to_text().ok()
}
