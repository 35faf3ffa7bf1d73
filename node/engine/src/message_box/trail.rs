//! A message's trail: what has become of each of its copies.
//!
//! Most messages have one subscriber and never fail, and a trail would cost more than their
//! delivery. So a message gets a trail only once it has several subscribers, or is suspended.

use fermata_language::{Application, MessageId, Orchestration};

use crate::InstanceId;
use crate::instance::history;
use crate::model::records::{CopyRef, Hop, MessageCopy, Provenance, hop::Kind};
use crate::model::{Id, RoutedMessage};
use crate::state::{Row, Rows, State, Table};

/// The most entries of a trail that are read from one partition.
const HOPS_MAX: usize = 1_000;

impl Provenance {
    pub(crate) fn followed(self) -> Self {
        Self { is_followed: Some(true), ..self }
    }
}

impl RoutedMessage {
    pub(crate) fn followed(&self) -> Self {
        Self { provenance: self.provenance.followed(), ..self.clone() }
    }
}

pub(crate) fn note(
    state: &mut State,
    routed: &RoutedMessage,
    kind: Kind,
    application: &str,
    detail: impl FnOnce() -> String,
) {
    if routed.provenance.is_followed() {
        add(state, routed.message.id().into(), kind, application, detail());
    }
}

pub(crate) fn note_copy(
    state: &mut State,
    copy: &MessageCopy,
    kind: Kind,
    detail: impl FnOnce() -> String,
) {
    if copy.provenance.is_followed() {
        add(state, copy.message.id, kind, &copy.owner, detail());
    }
}

fn add(state: &mut State, message: Id, kind: Kind, application: &str, detail: String) {
    let id = CopyRef { message, copy: state.new_id() };
    let (application, detail) = (application.into(), history::cut(detail));
    let hop = Hop { at: state.now, kind: kind.into(), application, detail };
    state.rows.create(id.row(Table::Hop), &hop);
    state.expiry().hops.push(id);
}

pub(crate) fn taken(
    state: &mut State,
    routed: &RoutedMessage,
    application: &Application,
    orchestration: &Orchestration,
    instance: InstanceId,
) {
    let name = &application.name;
    note(state, routed, Kind::Taken, name, || {
        format!("by {instance} of {name}/{}", orchestration.name)
    });
}

pub(crate) fn read(state: &State, message: MessageId) -> Vec<Hop> {
    let hops = Row::new(Table::Hop).id(message.into());
    state.rows.scan(&hops, &hops, HOPS_MAX).into_iter().map(|(_, hop)| Rows::decode(hop)).collect()
}
