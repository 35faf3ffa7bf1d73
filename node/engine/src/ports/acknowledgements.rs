//! Finds the sets that a partner's acknowledgement is about, in the first partition.

use fermata_language::edi::{ACKNOWLEDGEMENTS, Sealed};
use fermata_language::{Message, Value};
use jiff::SignedDuration;

use crate::PortId;
use crate::model::records::{Expiry, SentSets, sent_sets::SentSet};
use crate::model::{Id, RoutedMessage, time};
use crate::state::values::{Reader, Writer};
use crate::state::{Row, State, Table, Timer};

/// An acknowledgement that comes later is published without the properties of what was sent.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);

fn row(id: Id) -> Row {
    Row::new(Table::SentSets).id(id)
}

pub(super) fn is_one(message: &Message) -> bool {
    let kind = || message.properties().get("EdiSet")?.to_text().ok();
    message.body().format().edi_kind().is_some()
        && kind().is_some_and(|it| ACKNOWLEDGEMENTS.contains(&&*it))
}

/// Remembers the sets of an interchange, if its application has a type for their acknowledgement.
pub(super) fn expect(state: &mut State, port: &PortId, sealed: &Sealed, sent: &[RoutedMessage]) {
    let catalog = state.catalog.clone();
    let Ok(version) = catalog.newest(&port.application) else { return };
    let taken = || version.application.types.values().filter_map(|it| it.format.edi_kind());
    for (_, key) in sealed
        .keys
        .iter()
        .filter(|(kinds, _)| taken().any(|it| it.is_empty() || kinds.contains(&it)))
    {
        let mut sets = Vec::new();
        for (RoutedMessage { message, .. }, controls) in sent.iter().zip(&sealed.sets) {
            let (mut properties, own) = (Vec::new(), |name: &str| {
                fermata_language::built_in_properties().all(|it| it != name)
            });
            for (name, value) in message.properties().iter().filter(|it| own(it.0)) {
                Writer::new(state).write(Some(name), value, &mut properties);
            }
            sets.extend(controls.iter().map(|it| SentSet {
                control: it.clone(),
                message: message.id().into(),
                properties: properties.clone(),
            }));
        }
        let id = Id::hash([&*port.application, key]);
        state.rows.put(row(id), &SentSets { sets });
        let timer =
            Timer::Expiry(state.new_id(), Expiry { sent_sets: vec![id], ..Expiry::default() });
        state.set_timer(time::after(state.now, KEPT_FOR), &timer);
    }
}

/// An acknowledgement once for each set that it is about, with that set's properties. The first has
/// its own id, and is for a rejected set if there is one. There are none if nothing is known of what it names.
pub(super) fn for_each_set(state: &mut State, routed: &RoutedMessage) -> Vec<RoutedMessage> {
    let message = &routed.message;
    let Some(verdict) = message.body().document().ok().and_then(|it| it.verdict()) else {
        return Vec::new();
    };
    let mut sent: SentSets = state
        .rows
        .get(&row(Id::hash([&**message.application(), &verdict.key])))
        .unwrap_or_default();
    sent.sets.sort_by_key(|it| verdict.status(&it.control) != "rejected");
    let about = |(index, set): (usize, SentSet)| {
        let mut draft =
            message.draft().clone().with_carried(&Reader::new(state).entries(&set.properties));
        draft.properties.insert("EdiAcknowledges".into(), set.message.message().to_string().into());
        draft.properties.insert("EdiAckStatus".into(), Value::from(verdict.status(&set.control)));
        if index == 0 {
            return RoutedMessage { message: message.recast(draft), ..routed.clone() };
        }
        let provenance = routed
            .provenance
            .descend(routed.lineage(state).derive(&[b"set", set.control.as_bytes()]));
        RoutedMessage::new(
            Message::new(state.new_id().message(), message.application().clone(), draft),
            routed.trace,
            provenance,
        )
    };
    sent.sets.into_iter().enumerate().map(about).collect()
}
