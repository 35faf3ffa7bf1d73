//! Gathers sets of X12 and EDIFACT into interchanges, in the first partition.
//!
//! Invariant: control numbers are taken in the transaction that queues their interchange, and only
//! for sets that have been mapped and addressed. So none is repeated or skipped, and each attempt to
//! send an interchange has the same bytes.

use fermata_language::edi::{self, Sealed};
use fermata_language::{Body, Draft, Message, SendPort};

use super::acknowledgements;
use crate::message_box::outbound::give_up::give_up;
use crate::message_box::outbound::{self, Entry, dequeue, get_queued, leave_order, remove};
use crate::message_box::{copies, trail};
use crate::model::records::provenance::Enveloped;
use crate::model::records::{
    ControlNumbers, CopyRef, Gathering, MessageCopy, Provenance, Queued, message_copy::Place,
};
use crate::model::{Id, QueueId, RoutedMessage, time};
use crate::state::{Row, State, Table, Timer};
use crate::tracking::Kind;
use crate::{Failure, PortId};

fn row(id: Id) -> Row {
    Row::new(Table::Gathering).id(id)
}

fn gathered(id: Id) -> Row {
    Row::new(Table::Gathered).id(id)
}

/// Has a copy, whose set has been `addressed`, wait for its interchange.
pub(super) fn gather(
    state: &mut State,
    mut copy: MessageCopy,
    mut queued: Queued,
    addressed: &Message,
) {
    let port = QueueId::of(&copy, &queued).port;
    let destination = addressed
        .body()
        .document()
        .map_err(|it| it.to_string())
        .and_then(|it| edi::destination(&it));
    let id = match destination {
        Ok(it) => Id::hash([&*port.application, &port.port, &it.envelope]),
        Err(why) => return give_up(state, copy, queued, &Failure::permanent(why)),
    };
    let (size, room) = (addressed.body().size() as u64, state.limits.language.message_bytes as u64);
    if state.rows.get::<Gathering>(&row(id)).is_some_and(|it| it.bytes + size > room) {
        close(state, id);
    }
    let catalog = state.catalog.clone();
    // An acknowledgement has come addressed, and waits for nothing.
    let envelope = catalog
        .send_port(&port)
        .ok()
        .and_then(|it| it.1.envelope.as_ref())
        .filter(|_| copy.provenance.lacks_address());
    dequeue(state, &copy, &mut queued);
    leave_order(state, &mut queued);
    copies::replace_message(state, &mut copy, addressed);
    copy.provenance.enveloped = Some(Enveloped::Addressed.into());
    let position = state.new_id();
    state.rows.create(gathered(id).id(position), &copy.reference());
    copies::relocate(state, copy, Place::Queued(Queued { gathered_at: Some(position), ..queued }));

    let mut gathering: Gathering = state.rows.get(&row(id)).unwrap_or_default();
    (gathering.count, gathering.bytes) = (gathering.count + 1, gathering.bytes + size);
    let Some(envelope) = envelope.filter(|it| gathering.count < it.count) else {
        return close(state, id);
    };
    let due = gathering.due.or(Some(time::after(state.now, envelope.wait)));
    state.move_timer(&Timer::Gathering(id), &mut gathering.due, due);
    state.rows.put(row(id), &gathering);
}

/// Makes an interchange of the sets that have been gathered, and are still wanted.
pub(crate) fn close(state: &mut State, id: Id) {
    if let Some(mut gathering) = state.rows.get::<Gathering>(&row(id)) {
        state.move_timer(&Timer::Gathering(id), &mut gathering.due, None);
        state.rows.delete(row(id));
    }
    let mut members = Vec::new();
    for (key, copy) in state.rows.all::<CopyRef>(&gathered(id)) {
        state.rows.delete(Row::from(&key));
        let position = Some(Id::from_tail(&key));
        members.extend(get_queued(state, &copy).filter(|it| it.1.gathered_at == position));
    }
    let Some((first, its_own)) = members.first() else { return };
    let (port, sent) = (
        QueueId::of(first, its_own).port,
        Vec::from_iter(members.iter().map(|it| it.0.to_routed(state))),
    );
    let sealed = match seal(state, &port, &sent) {
        Ok(sealed) => sealed,
        Err(why) => {
            return members.into_iter().for_each(|(copy, queued)| {
                give_up(state, copy, queued, &Failure::permanent(&why))
            });
        }
    };
    acknowledgements::expect(state, &port, &sealed, &sent);

    let (mut draft, envelope) =
        (sent[0].message.draft().clone(), sealed.document.envelope_properties());
    envelope
        .iter()
        .for_each(|(name, value)| drop(draft.properties.insert(name.clone(), value.clone())));
    let message = Message::new(
        state.new_id().message(),
        sent[0].message.application().clone(),
        Draft { body: Body::new(sealed.document), ..draft },
    );
    let provenance = Provenance {
        enveloped: Some(Enveloped::Sealed.into()),
        epoch: sent[0].provenance.epoch,
        is_of_alert: sent.iter().find_map(|it| it.provenance.is_of_alert),
        ..Provenance::default()
    };
    let routed = RoutedMessage::new(message, sent[0].trace, provenance);
    let mut entry = Entry::new(state, &routed);
    for (copy, mut queued) in members {
        trail::note_copy(state, Kind::Batched, &copy, "", Some(routed.message.id().into()));
        if queued.awaiter.is_some() || copy.owes_reply {
            entry.members.push(copy.reference());
            copies::relocate(
                state,
                copy,
                Place::Queued(Queued {
                    gathered_at: None,
                    member_of: Some(routed.message.id().into()),
                    ..queued
                }),
            );
        } else {
            remove(state, &copy, &mut queued);
        }
    }
    match entry.members.is_empty() {
        true => outbound::enqueue_as(state, &routed, &port, entry),
        false => outbound::enqueue_here(state, &routed, &port, entry),
    }
}

fn seal(state: &mut State, port: &PortId, sent: &[RoutedMessage]) -> Result<Sealed, String> {
    let documents = sent
        .iter()
        .map(|it| it.message.body().document())
        .collect::<Result<Vec<_>, _>>()
        .map_err(|it| it.to_string())?;
    let row =
        Row::new(Table::ControlNumbers).id(Id::hash([edi::destination(&documents[0])?.partners]));
    let stored: ControlNumbers = state.rows.get(&row).unwrap_or_default();
    // Each `start` counts once, since the numbers go round.
    let start = start_of(state, port).max(stored.start);
    let before = if start > stored.start { start - 1 } else { 0 };
    let mut numbers = edi::ControlNumbers {
        interchange: stored.interchange.max(before),
        group: stored.group.max(before),
        set: stored.set,
    };
    let sealed = edi::seal(&documents, &mut numbers, time::timestamp(state.now))?;
    let edi::ControlNumbers { interchange, group, set } = numbers;
    state.rows.put(row, &ControlNumbers { interchange, group, set, start });
    Ok(sealed)
}

/// A port with no envelope sends acknowledgements, perhaps to the partner of one that has.
fn start_of(state: &State, port: &PortId) -> u32 {
    let Ok((version, own)) = state.catalog.send_port(port) else { return 0 };
    let start = |it: &SendPort| Some(it.envelope.as_ref()?.start);
    let highest = || version.application.send_ports.values().filter_map(start).max();
    start(own).or_else(highest).unwrap_or(0)
}
