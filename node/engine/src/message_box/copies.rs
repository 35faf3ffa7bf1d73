//! The rows of messages that are not yet consumed or delivered.
//!
//! Invariant: each copy is counted under its place, holds one reference to its body, and is in the
//! table of suspended copies if and only if it is suspended.

use fermata_language::MessageId;

use super::Parcel;
use crate::Count;
use crate::ids::Id;
use crate::records::{CopyRef, MessageCopy, message_copy::Place};
use crate::state::values::{Reader, Writer};
use crate::state::{Row, State, Table};

impl MessageCopy {
    pub(crate) fn reference(&self) -> CopyRef {
        CopyRef { message: self.message.id, copy: self.id }
    }

    pub(crate) fn parcel(&self, state: &State) -> Parcel {
        Parcel { message: Reader::new(state).message(&self.message), chain: self.chain }
    }

    pub(crate) fn is_suspended(&self) -> bool {
        matches!(self.place, Some(Place::Suspended(_)))
    }
}

impl CopyRef {
    pub(crate) fn row(&self, table: Table) -> Row {
        Row::new(table).id(self.message).id(self.copy)
    }
}

pub(crate) fn get(state: &State, copy: &CopyRef) -> Option<MessageCopy> {
    state.rows.get(&copy.row(Table::Copy))
}

pub(crate) fn of_message(state: &State, id: MessageId) -> Vec<MessageCopy> {
    let rows = state.rows.all(&Row::new(Table::Copy).id(id.into()));
    rows.into_iter().map(|(_, copy)| copy).collect()
}

pub(super) fn create(state: &mut State, id: Id, parcel: &Parcel, owner: &str, place: Place) {
    let copy = MessageCopy {
        id,
        message: Writer::new(state).envelope(&parcel.message),
        owner: owner.into(),
        since: state.now,
        chain: parcel.chain,
        place: Some(place),
    };
    state.rows.create(copy.reference().row(Table::Copy), &copy);
    account(state, &copy, 1);
}

pub(super) fn relocate(state: &mut State, mut copy: MessageCopy, place: Place) {
    account(state, &copy, -1);
    if copy.place.as_ref().map(std::mem::discriminant) != Some(std::mem::discriminant(&place)) {
        copy.since = state.now;
    }
    copy.place = Some(place);
    state.rows.put(copy.reference().row(Table::Copy), &copy);
    account(state, &copy, 1);
}

/// Its body can still be read until the transaction commits.
pub(super) fn remove(state: &mut State, copy: &MessageCopy) {
    state.rows.delete(copy.reference().row(Table::Copy));
    state.bodies.release([copy.message.body.id]);
    account(state, copy, -1);
}

fn account(state: &mut State, copy: &MessageCopy, change: i64) {
    let count = match copy.place {
        Some(Place::Held(_)) => Count::MessagesHeld,
        Some(Place::Queued(_)) => Count::MessagesQueued,
        Some(Place::Suspended(_)) | None => Count::MessagesSuspended,
    };
    state.tallies.add(&copy.owner, count, change);
    if copy.is_suspended() {
        state.rows.mark(copy.reference().row(Table::SuspendedCopy), change > 0);
    }
}
