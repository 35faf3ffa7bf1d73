//! The rows of messages that are not yet consumed or delivered.
//!
//! Invariant: each copy is counted under its place, holds one reference to its body, and is in the
//! table of suspended copies if and only if it is suspended.

use fermata_language::{Message, MessageId};

use super::Parcel;
use crate::Count;
use crate::ids::Id;
use crate::records::{
    CopyRef, MessageCopy, Queued, Suspended, message_copy::Place, suspended::Resume,
};
use crate::state::values::{Reader, Writer};
use crate::state::{Row, State, Table, Use};
use crate::time::Millis;

impl MessageCopy {
    pub(crate) fn reference(&self) -> CopyRef {
        CopyRef { message: self.message.id, copy: self.id }
    }

    pub(crate) fn parcel(&self, state: &State) -> Parcel {
        Parcel {
            message: Reader::new(state).message(&self.message),
            chain: self.chain,
            owes_reply: self.owes_reply,
            trace: self.trace,
        }
    }

    /// Its state at a send port, where it is queued or suspended.
    pub(crate) fn delivery(&self) -> Option<&Queued> {
        match self.place.as_ref()? {
            Place::Queued(queued)
            | Place::Suspended(Suspended { resume: Some(Resume::SendPort(queued)), .. }) => {
                Some(queued)
            }
            _ => None,
        }
    }

    /// The copy at a key's home, if this is only an offer of it. Operators see that one.
    pub(crate) fn original(&self) -> Option<CopyRef> {
        if let Some(Place::Held(held)) = &self.place { held.original } else { None }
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

pub(super) fn create(
    state: &mut State,
    id: Id,
    parcel: &Parcel,
    owner: &str,
    place: Place,
    since: Millis,
) -> MessageCopy {
    let copy = MessageCopy {
        id,
        message: Writer::new(state).envelope(&parcel.message),
        owner: owner.into(),
        since,
        chain: parcel.chain,
        place: Some(place),
        owes_reply: parcel.owes_reply,
        trace: parcel.trace,
    };
    state.rows.create(copy.reference().row(Table::Copy), &copy);
    account(state, &copy, 1);
    copy
}

/// The caller then relocates or removes the copy.
pub(super) fn replace_message(state: &mut State, copy: &mut MessageCopy, message: &Message) {
    let old = std::mem::replace(&mut copy.message, Writer::new(state).envelope(message));
    state.bodies.release([old.body.id]);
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
        _ if copy.original().is_some() => return,
        Some(Place::Held(_)) => Count::MessagesHeld,
        Some(Place::Queued(_)) => Count::MessagesQueued,
        Some(Place::Suspended(_)) | None => Count::MessagesSuspended,
    };
    state.tallies.add(&copy.owner, count, change);
    if let Some(port) = copy.delivery().map(|queued| queued.port.clone()) {
        let of = if copy.is_suspended() { Use::Stuck { port } } else { Use::Queued { port } };
        state.tallies.add_use(&copy.owner, of, change);
    }
    if copy.is_suspended() {
        state.rows.mark(copy.reference().row(Table::SuspendedCopy), change > 0);
    }
}
