//! The rows of messages that are not yet consumed or delivered.
//!
//! Invariant: each copy is counted under its place, holds one reference to its body, and is in the
//! indexes of suspended copies if and only if it is suspended.

use std::collections::BTreeSet;

use fermata_language::{Message, MessageId};
use prost::Message as _;

use super::{keys, trail};
use crate::model::records::message_copy::Place;
use crate::model::records::suspended::Resume;
use crate::model::records::{CopyRef, MessageCopy, Queued, Suspended};
use crate::model::{Id, Millis, RoutedMessage};
use crate::state::values::{Reader, Writer};
use crate::state::{Row, State, Table, Use};
use crate::{Count, PortId};

/// A suspended copy can be found by the values of this many of its properties.
const VALUES_MAX: usize = 32;

impl MessageCopy {
    pub(crate) fn reference(&self) -> CopyRef {
        CopyRef { message: self.message.id, copy: self.id }
    }

    pub(crate) fn to_routed(&self, state: &State) -> RoutedMessage {
        RoutedMessage {
            message: Reader::new(state).message(&self.message),
            chain: self.chain,
            owes_reply: self.owes_reply,
            trace: self.trace,
            provenance: self.provenance,
        }
    }

    /// The copy's state at a send port, if it is queued or suspended there.
    pub(crate) fn delivery(&self) -> Option<&Queued> {
        match self.place.as_ref()? {
            Place::Queued(queued)
            | Place::Suspended(Suspended { resume: Some(Resume::SendPort(queued)), .. }) => {
                Some(queued)
            }
            _ => None,
        }
    }

    /// If this copy is an offer to a remote holder: the original at the key's home, which is the
    /// one that operators see.
    pub(crate) fn original(&self) -> Option<CopyRef> {
        if let Some(Place::Held(held)) = &self.place { held.original } else { None }
    }

    /// Where the copy is, in words, such as `port shop/erp`.
    pub(crate) fn place_name(&self, state: &State) -> String {
        let owner = &self.owner;
        match self.place.as_ref().expect("a copy has a place") {
            Place::Held(held) => {
                let key = keys::Key::get(state, held.key).expect("a key with messages exists");
                format!("mailbox of {owner}/{}, {key}", key.record.orchestration)
            }
            Place::Queued(queued) => format!("port {owner}/{}", queued.port),
            Place::Suspended(suspended) => suspended.place(owner),
        }
    }

    pub(crate) fn is_suspended(&self) -> bool {
        matches!(self.place, Some(Place::Suspended(_)))
    }
}

impl CopyRef {
    /// The copy that an index's key ends with.
    pub(crate) fn from_tail(key: &[u8]) -> Self {
        Self { message: Id::from_tail(&key[..key.len() - 16]), copy: Id::from_tail(key) }
    }

    pub(crate) fn row(&self, table: Table) -> Row {
        Row::new(table).id(self.message).id(self.copy)
    }
}

/// Where the suspended copies that have a property of this value are listed.
pub(crate) fn by_value(value: &str) -> Row {
    Row::new(Table::CopyByValue).id(Id::hash([keys::normalized_value(value)]))
}

/// Where the copies that may hold up an ordered queue of this port are listed.
pub(crate) fn blockers(port: &PortId) -> Row {
    Row::new(Table::Blocker).port(port)
}

pub(crate) fn get(state: &State, copy: &CopyRef) -> Option<MessageCopy> {
    state.rows.get(&copy.row(Table::Copy))
}

/// Caches a copy, which must equal its row, so that the next [`take`] need not decode it.
pub(crate) fn cache(state: &mut State, copy: MessageCopy) {
    let bytes = copy.encoded_len();
    state.copy_cache.insert(copy.id, copy, bytes);
}

/// Like [`get`], but takes the copy out of the cache if it is there. The row stays.
pub(super) fn take(state: &mut State, copy: &CopyRef) -> Option<MessageCopy> {
    let cached = state.copy_cache.take(&copy.copy).filter(|it| it.reference() == *copy);
    cached.or_else(|| get(state, copy))
}

pub(crate) fn of_message(state: &State, id: MessageId) -> Vec<MessageCopy> {
    let rows = state.rows.all(&Row::new(Table::Copy).id(id.into()));
    rows.into_iter().map(|(_, copy)| copy).collect()
}

pub(super) fn create(
    state: &mut State,
    id: Id,
    routed: &RoutedMessage,
    owner: &str,
    place: Place,
    since: Millis,
) -> MessageCopy {
    let copy = MessageCopy {
        id,
        message: Writer::new(state).envelope(&routed.message),
        owner: owner.into(),
        since,
        chain: routed.chain,
        place: Some(place),
        owes_reply: routed.owes_reply,
        trace: routed.trace,
        provenance: routed.provenance,
    };
    state.rows.create(copy.reference().row(Table::Copy), &copy);
    account(state, &copy, 1);
    trail::parked(state, &copy);
    copy
}

/// Gives a copy another message. The caller must then relocate or remove the copy.
pub(crate) fn replace_message(state: &mut State, copy: &mut MessageCopy, message: &Message) {
    account(state, copy, -1);
    let old = std::mem::replace(&mut copy.message, Writer::new(state).envelope(message));
    state.bodies.release([old.body.id]);
    account(state, copy, 1);
}

pub(crate) fn relocate(state: &mut State, mut copy: MessageCopy, place: Place) {
    account(state, &copy, -1);
    let is_news = match (&copy.place, &place) {
        (Some(Place::Suspended(old)), Place::Suspended(new)) => old.reason != new.reason,
        (old, _) => {
            old.as_ref().map(std::mem::discriminant) != Some(std::mem::discriminant(&place))
        }
    };
    if is_news {
        copy.since = state.now;
    }
    copy.place = Some(place);
    state.copy_cache.take(&copy.id);
    state.rows.put(copy.reference().row(Table::Copy), &copy);
    account(state, &copy, 1);
    if is_news {
        trail::parked(state, &copy);
    }
}

/// Deletes a copy. Its body can still be read until the transaction commits.
pub(crate) fn remove(state: &mut State, copy: &MessageCopy) {
    state.copy_cache.take(&copy.id);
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
    state.counters.add(&copy.owner, count, change);
    if let Some(port) = copy.delivery().map(|queued| queued.port.clone()) {
        let of = if copy.is_suspended() { Use::Suspended { port } } else { Use::Queued { port } };
        state.counters.add_use(&copy.owner, of, change);
    }
    let ids = [copy.message.id, copy.id];
    let mark = |state: &mut State, index: Row| {
        state.rows.mark(index.id(ids[0]).id(ids[1]), change > 0);
    };
    let may_block =
        |it: &&Queued| it.ordered_queue.is_some() && (it.failures > 0 || copy.is_suspended());
    if let Some(queued) = copy.delivery().filter(may_block) {
        mark(state, blockers(&PortId::new(&*copy.owner, &*queued.port)));
    }
    if let Some(cause) = copy.cause() {
        cause.account(state, &ids, change);
        mark(state, Row::new(Table::SuspendedCopy));
        let message = Reader::new(state).message(&copy.message);
        let values = message.properties().iter().filter_map(|(_, value)| value.to_text().ok());
        for index in values.take(VALUES_MAX).map(|it| by_value(&it)).collect::<BTreeSet<_>>() {
            mark(state, index);
        }
    }
}
