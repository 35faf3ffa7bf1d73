//! Batches, and the messages that their items become.
//!
//! An item is made when it is asked for, and the same each time. So a batch costs the memory of its
//! own document, and can be published bit by bit, across restarts.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Refusal, empty_batch};
use crate::document::locate;
use crate::{
    Application, Bindings, Body, Document, Draft, EvalError, Limits, List, Map, Message, MessageId,
    MessageType, NodeItems, Nodes, Payload, Split, Structure, Value,
};

pub(crate) const BATCH_PROPERTIES: [&str; 3] = ["BatchId", "BatchIndex", "BatchSize"];

/// Each item keeps the context of its batch. One that is larger than usual may take this much in all.
const CONTEXT_BYTES_MAX: usize = 256 << 20;
const CONTEXT_BYTES_USUAL: usize = 4 << 10;

#[derive(Clone, Debug)]
pub struct Batch {
    pub split: Arc<Split>,
    /// A separate copy that is never stored, so it stays in memory and is parsed only once.
    body: Body,
    items: List,
    pub part: Option<PartOfBatch>,
}

/// Where some items belong in a batch that is too large for one message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartOfBatch {
    /// The `BatchId` and the `BatchSize` of the whole.
    pub id: String,
    pub size: u64,
    /// The `BatchIndex` of the first item.
    pub first: u64,
}

/// An item that is not a message of its type.
pub struct BadItem {
    /// The item, as far as it could be built.
    pub draft: Draft,
    /// Has the form `Code: description`.
    pub reason: String,
}

impl Batch {
    pub fn size(&self) -> usize {
        self.items.len()
    }

    /// An item's index in the whole batch.
    pub fn index_of(&self, index: usize) -> u64 {
        self.part.as_ref().map_or(0, |it| it.first) + index as u64
    }

    /// Where an item is in the batch's document, if it is an element or a row.
    fn position(&self, index: usize) -> Option<(u32, u32)> {
        let document = self.body.held().filter(|_| self.part.is_none())?;
        match (self.items.get(index)?, self.body.value().ok()?) {
            (Value::Nodes(Nodes { items: NodeItems::Elements { ordinals, .. }, .. }), _) => {
                document.position_of(document.xml().ok()?.node(*ordinals.first()?))
            }
            // Rows that have been reshaped, but not filtered, are taken to have kept their order.
            (_, Value::List(rows)) if rows.len() == self.size() => {
                locate(&document, &[index.to_string()])
            }
            _ => None,
        }
    }
}

impl Application {
    pub fn split(
        &self,
        split: &Arc<Split>,
        body: &Body,
        limits: &Limits,
    ) -> Result<Batch, Refusal> {
        let batch = body.document().map(Body::new).and_then(|body| {
            let items = split.items.evaluate(&Bindings(&self.body_variables(&body)?), limits)?;
            let is_blank = |item: &Value| matches!(item, Value::String(it) if it.trim().is_empty());
            let items = match (body.format().structure(), items.items()?) {
                (Structure::Text, lines) => {
                    lines.iter().filter(|line| !is_blank(line)).cloned().collect()
                }
                (_, items) => items,
            };
            if items.is_empty()
                && !split.allows_empty
                && let Some(objection) = empty_batch::objection(&split.items, &body)?
            {
                return Err(EvalError::new(format!(
                    "`split` selects no items, but {objection}; correct `split`, or add \
                     `allow_empty: true` if such a batch may be dropped"
                )));
            }
            Ok(Batch { split: split.clone(), body, items, part: None })
        });
        batch.map_err(|error| {
            Refusal::of(body, "InvalidMessage", &format!("cannot split it: {error}"))
        })
    }

    /// The item at `index` of the batch that came as `whole`.
    pub fn item(
        &self,
        whole: &Message,
        batch: &Batch,
        index: usize,
        limits: &Limits,
    ) -> Result<Draft, Box<BadItem>> {
        let mut properties = whole.properties().clone();
        let (id, size) = match &batch.part {
            Some(part) => (part.id.clone(), part.size),
            None => (whole.id().to_string(), batch.size() as u64),
        };
        let own = [id.into(), Value::Int(batch.index_of(index) as i64), Value::Int(size as i64)];
        for (name, value) in BATCH_PROPERTIES.into_iter().zip(own) {
            properties.insert(name.into(), value);
        }
        let mut item =
            self.make_item(batch, (index, whole.context()), properties, whole.id(), limits);
        if let Err(bad) = &mut item {
            let index = batch.index_of(index);
            bad.reason = format!("InvalidMessage: item {index} of its batch: {}", bad.reason);
        }
        item
    }

    /// The reason for a bad item is just its cause. Its maps take the time from `batch_id`.
    fn make_item(
        &self,
        batch: &Batch,
        (index, context): (usize, Option<&Map>),
        mut properties: Map,
        batch_id: MessageId,
        limits: &Limits,
    ) -> Result<Draft, Box<BadItem>> {
        let own_type = self.item_type(batch, index);
        let item_type = own_type.unwrap_or(&self.types[&batch.split.item_types[0]]);
        let mut body = self.item_body(batch, item_type, (index, context), &mut properties, limits);
        if own_type.is_none() {
            let types = batch.split.item_types.join(", ");
            body = Err((
                body.unwrap_or_else(|it| it.0),
                format!("its root is that of none of {types}"),
            ));
        }
        let draft = |body| Draft {
            type_name: item_type.name.clone(),
            properties,
            body,
            context: context.cloned(),
        };
        let draft = match body {
            Ok(body) if batch.split.item_maps.is_empty() => return Ok(draft(body)),
            Ok(body) => draft(body),
            Err((body, reason)) => return Err(Box::new(BadItem { draft: draft(body), reason })),
        };
        let item = Message::new(batch_id, self.name.clone(), draft.clone());
        match self.map_at_port(&batch.split.item_maps, &item, limits) {
            Ok(mapped) => Ok(mapped.draft().clone()),
            Err(fault) => Err(Box::new(BadItem { draft, reason: fault.message.to_string() })),
        }
    }

    /// The only type, or of several the one whose root the item is.
    fn item_type(&self, batch: &Batch, index: usize) -> Option<&MessageType> {
        let mut types = batch.split.item_types.iter().map(|name| &self.types[name]);
        let own = || {
            let (body, element) = batch.items.get(index)?.as_element()?;
            let document = body.document().ok()?;
            let xml = document.xml().ok()?;
            let namespace = xml.namespace(element).unwrap_or_default();
            types.clone().find(|it| {
                it.root.as_deref() == Some(xml.local_name(element))
                    && it.namespace.as_deref().is_none_or(|it| it == namespace)
            })
        };
        if types.len() > 1 { own() } else { types.next() }
    }

    /// Refuses a batch for its first bad item, unless that is recoverable.
    pub(super) fn check_items(
        &self,
        batch: &Batch,
        context: Option<&Map>,
        limits: &Limits,
    ) -> Result<(), Refusal> {
        let weight = context.map_or(0, |it| Value::Map(it.clone()).weight());
        if weight > CONTEXT_BYTES_USUAL && weight.saturating_mul(batch.size()) > CONTEXT_BYTES_MAX {
            let message = format!(
                "each of {} items would keep {weight} bytes of headers; send fewer of either",
                batch.size()
            );
            return Err(Refusal::new("TooLarge", message));
        }
        if batch.split.is_recoverable {
            return Ok(());
        }
        (0..batch.size()).try_for_each(|index| {
            let item =
                self.make_item(batch, (index, context), Map::default(), MessageId(0), limits);
            let Err(cause) = item.map_err(|it| it.reason) else { return Ok(()) };
            let position = batch.position(index);
            let place = position.map(|(line, column)| format!("line {line}, column {column}: "));
            let message =
                format!("{}item {}: {cause}", place.unwrap_or_default(), batch.index_of(index));
            Err(Refusal { code: "InvalidMessage", message, position })
        })
    }

    fn item_body(
        &self,
        batch: &Batch,
        item_type: &MessageType,
        (index, context): (usize, Option<&Map>),
        properties: &mut Map,
        limits: &Limits,
    ) -> Result<Body, (Body, String)> {
        let item = batch.items.get(index).expect("the index is within the batch");
        let text = || Bytes::from(item.to_text().unwrap_or_default().to_string());
        let is_line =
            matches!(item, Value::String(_)) && !batch.body.format().structure().has_parts();
        let document = if is_line && item_type.format.has_signature() {
            // A line of text that is a document itself, as in JSON Lines.
            let line = Payload::text(&item.to_text().unwrap_or_default());
            Document::received(item_type.format.clone(), &line, limits).map_err(Into::into)
        } else {
            self.build(item_type, item, limits)
        };
        let body = Body::new(document.map_err(|it| (Draft::untyped(text()).body, it.to_string()))?);
        let mut own = Map::default();
        let checked = (self.test(item_type, &body, limits))
            .map_err(|why| format!("it is not a {}: {why}", item_type.name))
            .and_then(|()| item_type.validate(&body).map_err(|error| error.message().into()))
            .and_then(|()| self.promote(item_type, (&body, context), &mut own, limits));
        // The item's properties override the batch's, and it inherits the rest.
        own.iter().for_each(|(name, value)| drop(properties.insert(name.clone(), value.clone())));
        checked.map(|()| body.clone()).map_err(|cause| (body, cause))
    }
}
