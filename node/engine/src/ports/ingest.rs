//! Takes in the batches that receive ports have fetched.
//!
//! Invariant: one transaction checks that the poller is the appointed one, skips what has been seen,
//! publishes the rest and stores the cursor and the marks. So a batch that is offered again changes nothing.

use bytes::Bytes;
use fermata_language::{Draft, Map, MessageId, Name, Received};

use super::arrivals::{self, Source};
use super::inbound::new_message;
use super::intake::Idempotency;
use super::pieces::{self, Arrival};
use crate::message_box::suspension;
use crate::model::records::{
    BatchReceipts, Checkpoint, ItemReceipt, Provenance, suspended::Resume,
};
use crate::model::{Id, RoutedMessage};
use crate::state::{Row, State, Table};
use crate::{Chunk, Count, PortId, Rejection, exchange};

/// The fencing token of whoever polls a port. A new one is appointed whenever the port may have
/// changed hands, so that one which has been away cannot publish what it read back then.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PollerId {
    pub port: PortId,
    /// A port that reads a node's own disk has a poller for each volume. Otherwise it is empty.
    pub volume: String,
    pub id: u64,
}

pub struct Ingest {
    pub poller: PollerId,
    /// Never used for another batch.
    pub batch: String,
    /// Oldest first.
    pub items: Vec<IngestItem>,
    /// The other batches that the source may yet offer again. The engine forgets the rest. Unlike an
    /// item's key, this does not expire.
    pub unacknowledged: Vec<String>,
    /// The cursor that the fetch began at, which must be the stored one.
    pub fetched_from: Bytes,
    /// Replaces the stored one.
    pub cursor: Option<Bytes>,
    /// The source's notes on items that are still at its partner, by a key of its choice. `None`
    /// deletes one. They never expire.
    pub marks: Vec<(u128, Option<Bytes>)>,
}

pub struct IngestItem {
    /// Its file name.
    pub name: Option<Name>,
    /// An idempotency key. An item whose key the port has seen is skipped.
    pub key: Option<String>,
    pub content: IngestContent,
    /// What came with it, beside its bytes.
    pub properties: Map,
    /// Returned to the source, also if it offers the batch again after a crash.
    pub receipt: Bytes,
}

impl IngestItem {
    /// What to write ahead of ingesting it.
    pub fn chunks(&self) -> Vec<Chunk> {
        match &self.content {
            IngestContent::Received(received) => Chunk::of_received(received),
            _ => Vec::new(),
        }
    }
}

pub enum IngestContent {
    Received(Received),
    /// Its bytes could not be fetched. The reason says where they are.
    Unreadable {
        reason: String,
    },
    /// An operator must decide, whatever `on_failure` says.
    Suspended {
        bytes: Bytes,
        reason: String,
        is_resumable: bool,
    },
}

pub struct Ingested {
    /// For each item, the message that it became and its receipt, from when it was first taken in.
    pub receipts: Vec<(MessageId, Bytes)>,
    /// None of the messages has a later id.
    pub last: MessageId,
}

fn checkpoints(port: &PortId) -> Row {
    Row::new(Table::Checkpoint).port(port)
}

fn marks_of(poller: &PollerId) -> Row {
    Row::new(Table::Mark).port(&poller.port).name(&poller.volume)
}

pub(crate) fn marks(state: &State, poller: &PollerId) -> Vec<(u128, Bytes)> {
    let rows = state.rows.all::<Bytes>(&marks_of(poller)).into_iter();
    let key = |row: Bytes| u128::from_be_bytes(*row.last_chunk().expect("a key has 16 bytes"));
    rows.map(|(row, note)| (key(row), note)).collect()
}

/// Returns the stored cursor.
pub(crate) fn appoint(state: &mut State, poller: &PollerId) -> Bytes {
    let row = checkpoints(&poller.port).name(&poller.volume);
    let checkpoint = Checkpoint { poller: poller.id, ..state.rows.get(&row).unwrap_or_default() };
    state.rows.put(row, &checkpoint);
    checkpoint.cursor.unwrap_or_default()
}

pub(crate) fn ingest(state: &mut State, ingest: Ingest) -> Result<Ingested, Rejection> {
    let Ingest { poller, batch, items, unacknowledged, fetched_from, cursor, marks } = ingest;
    let port = &poller.port;
    state.catalog.receive_port(port)?;
    let row = checkpoints(port).name(&poller.volume);
    let superseded = || Rejection::Conflict("another node has taken over the port".into());
    let checkpoint = state.rows.get::<Checkpoint>(&row).filter(|it| it.poller == poller.id);
    let mut checkpoint = checkpoint.ok_or_else(superseded)?;
    // A folder may have been known under another volume when the batch was made.
    let mut volumes = state.rows.all::<Checkpoint>(&checkpoints(port)).into_iter();
    if let Some((_, seen)) = volumes.find(|(_, it)| it.batches.contains(&batch)) {
        let receipts = seen.receipts.into_iter().find(|it| it.batch == batch);
        return Ok(ingested(state, &receipts.unwrap_or_default()));
    }
    if checkpoint.cursor.as_deref().unwrap_or_default() != fetched_from {
        return Err(superseded());
    }

    let mut receipts = BatchReceipts { batch: batch.clone(), items: Vec::new() };
    for IngestItem { name, key, content, properties, receipt } in items {
        let key = key.map(|key| Idempotency::new(port, key.as_bytes(), &[]));
        let message = match key.as_ref().and_then(|key| key.first_use(state)) {
            Some(first) => first.message,
            None => publish(state, port, name.as_ref(), key.as_ref(), content, &properties)?,
        };
        receipts.items.push(ItemReceipt { message, receipt });
    }
    for (key, note) in marks {
        let row = marks_of(&poller).bytes(&key.to_be_bytes());
        match note {
            Some(note) => state.rows.put(row, &note),
            None => state.rows.delete(row),
        }
    }
    let ingested = ingested(state, &receipts);
    checkpoint.batches.retain(|it| unacknowledged.contains(it));
    checkpoint.receipts.retain(|it| unacknowledged.contains(&it.batch));
    checkpoint.batches.push(batch);
    checkpoint.receipts.push(receipts);
    checkpoint.cursor = cursor.or(checkpoint.cursor);
    state.rows.put(row, &checkpoint);
    exchange::admit(state).map(|()| ingested)
}

fn ingested(state: &State, batch: &BatchReceipts) -> Ingested {
    let receipts = batch.items.iter().map(|it| (it.message.message(), it.receipt.clone()));
    Ingested { receipts: receipts.collect(), last: state.ids.last().message() }
}

/// Returns the id of the message that an item becomes.
fn publish(
    state: &mut State,
    port: &PortId,
    name: Option<&Name>,
    key: Option<&Idempotency>,
    content: IngestContent,
    properties: &Map,
) -> Result<Id, Rejection> {
    state.counters.add(&port.application, Count::MessagesReceived, 1);
    let (bytes, reason, resume) = match content {
        IngestContent::Received(received) => {
            let id = state.new_id();
            let lineage = key.map(|key| key.remember(state, id, false));
            let provenance = Provenance::arrived(state, port, lineage);
            let arrival = Arrival {
                port,
                id,
                caller: None,
                trace: None,
                provenance,
                carried: properties,
                repeats: None,
                is_reread: false,
            };
            let received = pieces::check_duplicates(state, port, received, false);
            return pieces::take(state, arrival, received).map(|()| id);
        }
        IngestContent::Unreadable { reason } => (Bytes::new(), reason, Some(Resume::Nowhere(true))),
        IngestContent::Suspended { bytes, reason, is_resumable: false } => {
            (bytes, reason, Some(Resume::Nowhere(true)))
        }
        IngestContent::Suspended { bytes, reason, is_resumable: true } => {
            (bytes, reason, Some(Resume::RefusedBy(port.port.to_string())))
        }
    };
    let draft = Draft::untyped(bytes).arrived(&port.port, name).with_carried(properties);
    let message = new_message(state, port, draft);
    arrivals::note(state, port, &message, Source::default());
    let id = message.id().into();
    let lineage = key.map(|key| key.remember(state, id, false));
    let routed = RoutedMessage::new(message, None, Provenance::arrived(state, port, lineage));
    suspension::suspend(state, &routed, &port.application, reason, resume);
    Ok(id)
}
