//! Ordered delivery. An ordered queue holds the messages of one port, or of one key at that port.
//!
//! Invariant: only the first copy of an ordered queue is ever in the port's queue. A copy stays in
//! its ordered queue until it is removed, so a suspended copy holds back only the copies behind it
//! there.

use fermata_language::{Application, Bindings, Order, SendPort};

use crate::model::records::{CopyRef, OrderedEntry};
use crate::model::{Id, RoutedMessage};
use crate::state::{Row, State, Table};

fn entries(queue: Id) -> Row {
    Row::new(Table::OrderedQueue).id(queue)
}

/// The id of a message's ordered queue, or `None` at a port that is not ordered.
pub(super) fn of(
    state: &State,
    application: &Application,
    port: &SendPort,
    RoutedMessage { message, provenance, .. }: &RoutedMessage,
) -> Result<Option<Id>, String> {
    let key = match &port.order {
        Order::Unordered => return Ok(None),
        // Interchanges have an order of their own, so that none waits behind a later set.
        order if let Some(stage) = provenance.enveloped => {
            let partner =
                message.properties().get("EdiReceiver").filter(|_| matches!(order, Order::By(_)));
            format!("\0{stage} {}", partner.and_then(|it| it.to_text().ok()).unwrap_or_default())
                .into()
        }
        Order::Total => "".into(),
        Order::By(by) => (by
            .evaluate(&Bindings(&application.message_variables(message)), &state.limits.language))
        .and_then(|value| value.to_text())
        .map_err(|error| format!("cannot find the message's place in the order: {error}"))?,
    };
    Ok(Some(Id::hash([&application.name, &port.name, key.trim()])))
}

pub(super) fn join(state: &mut State, id: Id, copy: &CopyRef) -> OrderedEntry {
    state.last_sequence += 1;
    let entry = OrderedEntry { id, position: state.new_id(), sequence: state.last_sequence };
    state.rows.create(entries(id).id(entry.position), copy);
    entry
}

pub(crate) fn is_first(state: &State, entry: &OrderedEntry) -> bool {
    let first = state.rows.first::<CopyRef>(&entries(entry.id), Id::default());
    first.is_some_and(|(position, _)| position == entry.position)
}

/// Removes an entry. If it was first, returns the copy that is first now.
pub(super) fn leave(state: &mut State, entry: &OrderedEntry) -> Option<CopyRef> {
    let was_first = is_first(state, entry);
    state.rows.delete(entries(entry.id).id(entry.position));
    was_first.then(|| state.rows.first(&entries(entry.id), entry.position))?.map(|(_, next)| next)
}

/// The copy that an entry waits behind.
pub(crate) fn ahead_of(state: &State, entry: &OrderedEntry) -> Option<CopyRef> {
    let (position, first) = state.rows.first(&entries(entry.id), Id::default())?;
    (position != entry.position).then_some(first)
}
