//! The copies in a key's mailbox, oldest first.

use fermata_language::Message;

use super::copies;
use super::keys::Key;
use crate::model::records::message_copy::Place;
use crate::model::records::{CopyRef, MessageCopy};
use crate::model::{Id, RoutedMessage, records, time};
use crate::state::{CursorKey, Row, State, Table, Use};

fn mailbox(key: Id) -> Row {
    Row::new(Table::Mailbox).id(key)
}

pub(super) fn hold(
    state: &mut State,
    key: &mut Key,
    routed: &RoutedMessage,
    original: Option<CopyRef>,
    since: time::Millis,
) -> MessageCopy {
    let (id, place) = (state.new_id(), Place::Held(records::Held { key: key.id, original }));
    let copy = copies::create(state, id, routed, &key.record.application, place, since);
    state.rows.create(mailbox(key.id).id(id), &copy.reference());
    count(state, key, 1);
    copy
}

fn count(state: &mut State, key: &mut Key, change: i64) {
    let records::Key { application, orchestration, correlation, messages, .. } = &mut key.record;
    *messages = messages.saturating_add_signed(change);
    let of = Use::Held { orchestration: orchestration.clone(), correlation: correlation.clone() };
    state.counters.add_use(application, of, change);
}

/// The oldest message under a key for which `wants` returns something.
pub(crate) fn find<T>(
    state: &mut State,
    key: &Key,
    reader: CursorKey,
    wants: impl Fn(&State, &Message) -> Option<T>,
) -> Option<(MessageCopy, RoutedMessage, T)> {
    let mut from = state.cursors.take(&reader).unwrap_or_default();
    let mut found = None;
    while found.is_none()
        && let Some(copy) = next(state, key, from)
    {
        let routed = copy.to_routed(state);
        let wanted = wants(state, &routed.message);
        from = if wanted.is_some() { copy.id } else { copy.id.successor() };
        found = wanted.map(|wanted| (copy, routed, wanted));
    }
    if key.record.messages > 1 {
        state.cursors.insert(reader, from, 1);
    }
    found
}

/// The oldest message under a key, from position `from` on.
pub(crate) fn next(state: &State, key: &Key, from: Id) -> Option<MessageCopy> {
    if key.record.messages == 0 {
        return None;
    }
    let (_, entry) = state.rows.first(&mailbox(key.id), from.max(key.record.floor))?;
    Some(copies::get(state, &entry).expect("a mailbox holds copies that exist"))
}

pub(super) fn remove(state: &mut State, key: &mut Key, copy: &MessageCopy) {
    state.rows.delete(mailbox(key.id).id(copy.id));
    count(state, key, -1);
    if key.record.messages == 0 {
        key.record.floor = state.ids.last();
    }
    copies::remove(state, copy);
}
