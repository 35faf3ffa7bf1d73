//! Batches that a port splits.
//!
//! A batch is stored whole, and publishing its items alternates with the turns of instances, so
//! that a large batch holds up nothing else. Invariant: an item is published in the transaction
//! that moves its batch's cursor past it, and a port's batches go one after another.

use std::collections::BTreeMap;
use std::sync::Arc;

use fermata_language::{BadItem, Batch, Message, MessageId, PartOfBatch};

use super::arrivals::{self, Source};
use super::inbound;
use crate::message_box::suspension;
use crate::model::records::{Provenance, batch::Part, suspended::Resume};
use crate::model::{Id, RoutedMessage, records};
use crate::state::values::{Reader, Writer};
use crate::state::{ParsedBatch, Row, State, Table, versions};
use crate::tracking::{self, Kind, Note, Of};
use crate::{PortId, Rejection, Trace};

/// How many of a port's batches stay parsed in memory. Any others are parsed again.
const PARSED_MAX: usize = 16;

fn rows(port: &PortId) -> Row {
    Row::new(Table::Batch).port(port)
}

/// Finds the batches that the last leader has left.
pub(crate) fn recover(state: &mut State) {
    for (key, _) in state.rows.all::<records::Batch>(&Row::new(Table::Batch)) {
        let port = PortId::in_key(&key[..key.len() - size_of::<u128>()]);
        state.batches.extend(port.map(|port| (port, BTreeMap::new())));
    }
}

/// Whether any batch of a port that came no later than `last` still has items to publish.
pub(crate) fn is_splitting(state: &State, port: &PortId, last: MessageId) -> bool {
    oldest(state, port).is_some_and(|(id, _)| id <= last.into())
}

fn oldest(state: &State, port: &PortId) -> Option<(Id, records::Batch)> {
    state.rows.first(&rows(port), Id::new(0))
}

pub(super) fn begin(
    state: &mut State,
    port: PortId,
    whole: Message,
    batch: Batch,
    trace: Option<Trace>,
    provenance: Provenance,
) -> Result<(), Rejection> {
    let version = state.catalog.newest(&port.application)?.clone();
    let split = state.catalog.receive_port(&port)?.1.split.as_ref();
    // The cursor is valid only under the definition that split the batch.
    if !split.is_some_and(|split| Arc::ptr_eq(split, &batch.split)) {
        return Err(Rejection::Redeployed);
    }
    let detail = format!("into {} item{}", batch.size(), if batch.size() == 1 { "" } else { "s" });
    let note = Note { detail: &detail, ..Note::at_port(&port.application, &port.port) };
    tracking::note(state, Kind::Split, Of::Message(&whole), note);
    let message = Writer::new(state).envelope(&whole);
    let id = message.id;
    let part = batch.part.clone().map(|PartOfBatch { id, size, first }| Part { id, size, first });
    let stored =
        records::Batch { message, version: version.number, next: 0, trace, provenance, part };
    state.rows.create(rows(&port).id(id), &stored);
    let parsed = state.batches.entry(port).or_insert_with(BTreeMap::new);
    if parsed.len() < PARSED_MAX {
        parsed.insert(id, ParsedBatch { version, whole, batch });
    }
    Ok(())
}

/// The port whose turn it is.
pub(crate) fn next_port(state: &mut State) -> Option<PortId> {
    let port = state.batches.front()?.0.clone();
    state.batches.to_back(&port);
    Some(port)
}

/// Publishes the next item of a port's oldest batch.
pub(crate) fn advance(state: &mut State, port: &PortId) -> Result<(), Rejection> {
    let Some((id, mut stored)) = oldest(state, port) else {
        state.batches.remove(port);
        return Ok(());
    };
    let ParsedBatch { version, whole, batch } = parse(state, port, &stored)?;
    let index = stored.next as usize;
    if index < batch.size() {
        let item = version.application.item(&whole, &batch, index, &state.limits.language);
        let lineage = stored.provenance.lineage.unwrap_or(id);
        let provenance =
            stored.provenance.descend(lineage.derive(&[b"item", &stored.next.to_be_bytes()]));
        let (draft, flaw) = match item.map_err(|bad| *bad) {
            Ok(draft) => (draft, None),
            Err(BadItem { draft, reason }) => (draft, Some(reason)),
        };
        let message = Message::new(state.new_id().message(), port.application.clone(), draft);
        arrivals::note(state, port, &message, Source { batch: Some(id), ..Source::default() });
        let routed = RoutedMessage::new(message, stored.trace, provenance);
        match flaw {
            None => inbound::route(state, port, routed, None),
            Some(reason) => inbound::refuse(state, port, &routed, reason, Some(Resume::Item(true))),
        }
    }
    stored.next += 1;
    if index + 1 < batch.size() {
        state.rows.put(rows(port).id(id), &stored);
    } else {
        end(state, port, &stored);
    }
    Ok(())
}

/// Parses a stored batch, unless it is still in memory.
fn parse(
    state: &mut State,
    port: &PortId,
    stored: &records::Batch,
) -> Result<ParsedBatch, Rejection> {
    let id = stored.message.id;
    if let Some(parsed) = state.batches.get(port).and_then(|parsed| parsed.get(&id)) {
        return Ok(parsed.clone());
    }
    let gone = || Rejection::Conflict("its application is no longer deployed".into());
    let version =
        versions::find_deployed(state, &port.application, stored.version).ok_or_else(gone)?;
    let (application, whole) = (&version.application, Reader::new(state).message(&stored.message));
    let split = application.receive_ports[&port.port].split.as_ref().expect("it has made a batch");
    let batch = application.split(split, whole.body(), &state.limits.language);
    let mut batch = batch.map_err(|refusal| Rejection::Invalid(refusal.message))?;
    batch.part =
        stored.part.clone().map(|Part { id, size, first }| PartOfBatch { id, size, first });
    let parsed = ParsedBatch { version, whole, batch };
    state.batches.entry(port.clone()).or_insert_with(BTreeMap::new).insert(id, parsed.clone());
    Ok(parsed)
}

fn end(state: &mut State, port: &PortId, stored: &records::Batch) {
    state.rows.delete(rows(port).id(stored.message.id));
    state.bodies.release([stored.message.body.id]);
    state.batches.get_mut(port).and_then(|parsed| parsed.remove(&stored.message.id));
}

/// Suspends a port's oldest batch, which cannot go on.
pub(crate) fn abandon(state: &mut State, port: &PortId, cause: &Rejection) {
    let Some((_, stored)) = oldest(state, port) else { return };
    let whole = Reader::new(state).message(&stored.message);
    let routed = RoutedMessage::new(whole, None, stored.provenance);
    let reason = format!("Unsplit: its items from {} on are not published: {cause}", stored.next);
    // Resuming it as it is would publish the whole batch as one message, with the items that have
    // already gone.
    suspension::suspend(state, &routed, &port.application, reason, Some(Resume::Nowhere(true)));
    end(state, port, &stored);
}
