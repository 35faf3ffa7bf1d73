//! Ordered delivery. A lane holds the messages of one port, or of one key at it, in order.
//!
//! Invariant: only a lane's first copy is ever in its port's queue. A copy stays in its lane until
//! it is removed, so a suspended one holds back its own lane and no other.

use fermata_language::{Application, Bindings, Message, Order, SendPort};

use crate::ids::Id;
use crate::records::{CopyRef, Lane};
use crate::state::{Row, State, Table};

fn entries(lane: Id) -> Row {
    Row::new(Table::Lane).id(lane)
}

/// `None` at a port that is not ordered.
pub(super) fn of(
    state: &State,
    application: &Application,
    port: &SendPort,
    message: &Message,
) -> Result<Option<Id>, String> {
    let key = match &port.order {
        Order::Unordered => return Ok(None),
        Order::Total => "".into(),
        Order::By(by) => (by
            .evaluate(&Bindings(&application.message_variables(message)), &state.limits.language))
        .and_then(|value| value.to_text())
        .map_err(|error| format!("cannot find the message's place in the order: {error}"))?,
    };
    Ok(Some(Id::hash([&application.name, &port.name, key.trim()])))
}

pub(super) fn join(state: &mut State, id: Id, copy: &CopyRef) -> Lane {
    state.last_sequence += 1;
    let lane = Lane { id, position: state.new_id(), sequence: state.last_sequence };
    state.rows.create(entries(id).id(lane.position), copy);
    lane
}

pub(crate) fn is_first(state: &State, lane: &Lane) -> bool {
    let first = state.rows.first::<CopyRef>(&entries(lane.id), Id::default());
    first.is_some_and(|(position, _)| position == lane.position)
}

/// Returns the copy that has become first by it, if any has.
pub(super) fn leave(state: &mut State, lane: &Lane) -> Option<CopyRef> {
    let was_first = is_first(state, lane);
    state.rows.delete(entries(lane.id).id(lane.position));
    was_first.then(|| state.rows.first(&entries(lane.id), lane.position))?.map(|(_, next)| next)
}
