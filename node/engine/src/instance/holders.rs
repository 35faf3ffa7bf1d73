//! The index from a message's id to the instances that hold the message.
//!
//! Invariant: the index has an entry for each message in an instance's own row, and for each in one
//! of its parts. It shares a table with the index by correlation value.

use std::collections::BTreeSet;

use fermata_language::MessageId;

use crate::InstanceId;
use crate::model::records::{Token, frame::Progress as Stored, token::Kind};
use crate::model::{Id, records};
use crate::state::{Row, Rows, State, Table};

fn entries(message: Id) -> Row {
    Row::new(Table::InstanceByKey).id(message)
}

fn messages_in<'a>(tokens: impl IntoIterator<Item = &'a Token>) -> impl Iterator<Item = Id> {
    tokens.into_iter().filter_map(|token| match &token.kind {
        Some(Kind::Message(envelope)) => Some(envelope.id),
        _ => None,
    })
}

/// Updates the index for the snapshot that an instance's row is about to get.
pub(crate) fn index(state: &mut State, row: &mut records::Instance, snapshot: &records::Snapshot) {
    let mut held =
        Vec::from_iter(messages_in(snapshot.activation.iter().flat_map(|it| &it.message)));
    for frame in &snapshot.frames {
        if let Some(locals) = &frame.locals {
            let outgoing = locals.held.iter().flat_map(|it| &it.subject);
            held.extend(messages_in(
                locals.variables.iter().chain(&locals.completed).chain(outgoing),
            ));
        }
        match &frame.progress {
            Some(Stored::Awaiting(it)) => held.extend(messages_in(&it.failed)),
            Some(Stored::Iterating(it) | Stored::Undoing(it)) => held.extend(messages_in(&it.list)),
            _ => {}
        }
    }
    held.sort_unstable();
    held.dedup();
    for (these, others, is_held) in [(&row.messages, &held, false), (&held, &row.messages, true)] {
        for message in these.iter().filter(|it| others.binary_search(it).is_err()) {
            state.rows.mark(entries(*message).id(row.id), is_held);
        }
    }
    row.messages = held;
}

pub(crate) fn index_part(state: &mut State, instance: Id, part: Id, tokens: &[Token]) {
    messages_in(tokens).for_each(|message| state.rows.put(entries(message).id(part), &instance));
}

pub(super) fn forget_part(state: &mut State, part: Id, tokens: &[Token]) {
    messages_in(tokens).for_each(|message| state.rows.delete(entries(message).id(part)));
}

pub(crate) fn of(state: &State, message: MessageId) -> BTreeSet<InstanceId> {
    let entries = entries(message.into());
    let found = state.rows.scan(&entries, &entries, usize::MAX).into_iter();
    // A part's entry names its instance.
    let holder =
        found.map(|(key, it)| if it.is_empty() { Id::from_tail(&key) } else { Rows::decode(it) });
    holder.map(InstanceId).collect()
}
