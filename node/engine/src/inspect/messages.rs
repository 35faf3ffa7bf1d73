//! Lists and shows the messages that are not yet consumed or delivered.

use std::collections::BTreeMap;

use fermata_language::{Body, Map, MessageId, Value};
use jiff::Timestamp;

use super::{Period, expect_known, page, waits};
use crate::instance::{Actor, Record, holders};
use crate::message_box::keys::Key;
use crate::message_box::outbound::ordered_queues;
use crate::message_box::{copies, held_copies, keys};
use crate::model::records::{CopyRef, MessageCopy, message_copy::Place};
use crate::model::rejection::contain;
use crate::model::{Id, time};
use crate::operator::messages;
use crate::state::{Row, Rows, State, Table};
use crate::{CauseId, Engine, InstanceId, Page, Paging, PortId, Rejection};

const BLOCKERS_MAX: usize = 5;
const HOLDERS_MAX: usize = 20;
/// A list cuts each property's value to this length.
const PROPERTY_CHARS_MAX: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MessageState {
    Held,
    Queued,
    Suspended,
    InInstance,
    Delivered,
    Consumed,
    Replied,
    Split,
    Batched,
    Failed,
    Discarded,
    Terminated,
}

impl MessageState {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Debug, Default)]
pub struct MessageQuery {
    /// The application of the message, or of the subscription that has the copy.
    pub application: Option<String>,
    pub state: Option<MessageState>,
    pub cause: Option<CauseId>,
    /// A correlation value of held messages, or a property's value of suspended ones.
    pub key: Option<String>,
    /// The port at which the copy is queued or suspended.
    pub port: Option<String>,
    pub made: Period,
}

/// One subscription's copy of a message.
#[derive(Clone, Debug)]
pub struct MessageView {
    pub id: MessageId,
    pub application: String,
    /// The application of the subscription that has the copy.
    pub owner: String,
    pub type_name: String,
    pub state: MessageState,
    pub reason: String,
    pub place: String,
    pub properties: Vec<(String, String)>,
    /// By paths such as `http.path.id`. Empty in a list.
    pub context: Vec<(String, String)>,
    pub size: u64,
    pub since: Timestamp,
    pub sender: Option<InstanceId>,
    pub cause: Option<CauseId>,
    pub failed_attempts: u32,
    pub next_attempt_at: Option<Timestamp>,
    /// The instance that holds the message, if it is in no mailbox or queue.
    pub instance: Option<InstanceId>,
    /// What a held or queued copy waits for.
    pub waits_for: String,
}

impl Engine {
    /// A page of copies.
    pub fn messages(
        &self,
        query: &MessageQuery,
        paging: &Paging,
    ) -> Result<Page<MessageView>, Rejection> {
        let state = &self.state;
        expect_known(state, query.application.as_deref())?;
        let fitting = |copy: MessageCopy| {
            let applications = [&copy.owner, &copy.message.application];
            let fits = query.application.as_ref().is_none_or(|name| applications.contains(&name))
                && query.port.as_deref().is_none_or(|port| copy.note().port == Some(port))
                && query.state.is_none_or(|state| state == state_of(&copy))
                && query.cause.is_none_or(|id| copy.cause().is_some_and(|it| it.id() == id));
            let message = (fits && copy.original().is_none()).then(|| view(state, &copy))?;
            Some(MessageView {
                properties: shortened(message.properties),
                context: Vec::new(),
                ..message
            })
        };
        if let Some(key) = &query.key {
            return contain(|| {
                let found = search(state, key, paging.size).into_iter();
                let items = found.filter_map(|(place, copy)| Some((place, fitting(copy)?)));
                Ok(Page { items: items.take(paging.size).collect(), next: None })
            });
        }
        let is_suspended = query.state == Some(MessageState::Suspended);
        let index = query.cause.map(CauseId::members);
        let index = index.or(is_suspended.then(|| Row::new(Table::SuspendedCopy)));
        let all = Row::new(Table::Copy);
        page(state, index.as_ref().unwrap_or(&all), query.made, paging, |key, value| match index {
            Some(_) => fitting(state.rows.get(&all.clone().bytes(key))?),
            None => fitting(Rows::decode(value)),
        })
    }

    /// The copies of a message in this partition, or only those suspended for `cause`, and the body
    /// of the first. Copies of `applications` sort first, and suspended ones first within each
    /// group.
    pub fn message(
        &self,
        id: MessageId,
        cause: Option<CauseId>,
        applications: &[String],
    ) -> Result<(Vec<MessageView>, Body), Rejection> {
        let state = &self.state;
        contain(|| {
            let mut copies = messages::find(state, id)?;
            messages::narrow(&mut copies, cause)?;
            copies.sort_by_key(|copy| (!applications.contains(&copy.owner), !copy.is_suspended()));
            let own = copies.iter().filter(|it| it.original().is_none()).map(|it| view(state, it));
            Ok((own.collect(), state.bodies.load(&copies[0].message.body)))
        })
    }

    /// A few of the instances that hold a message, and the body that the first has. Unless
    /// `applications` is empty, only their instances count.
    pub fn held_message(
        &self,
        id: MessageId,
        applications: &[String],
    ) -> Result<(Vec<MessageView>, Body), Rejection> {
        let state = &self.state;
        let holding = |instance| {
            let record = Record::get(state, instance).ok().filter(|it| !it.status().has_ended());
            let record = record
                .filter(|it| applications.is_empty() || applications.contains(&it.application))?;
            let Actor { record, snapshot, .. } = contain(|| Actor::load(state, record)).ok()?;
            let (message, holding) = snapshot.messages().into_iter().find(|it| it.0.id() == id)?;
            let view = MessageView {
                id,
                application: message.application().to_string(),
                owner: record.application.clone(),
                type_name: message.type_name().to_string(),
                state: MessageState::InInstance,
                reason: String::new(),
                place: format!("instance {instance}, {holding}"),
                properties: properties(message.properties()),
                context: context(message.context()),
                size: message.body().size() as u64,
                since: time::timestamp(record.updated_at),
                sender: None,
                cause: None,
                failed_attempts: 0,
                next_attempt_at: None,
                instance: Some(instance),
                waits_for: String::new(),
            };
            Some((view, message.body().clone()))
        };
        contain(|| {
            let found = holders::of(state, id).into_iter().filter_map(holding);
            let (views, bodies): (_, Vec<_>) = found.take(HOLDERS_MAX).unzip();
            let none = || Rejection::NotFound(format!("no instance holds {id}"));
            Ok((views, bodies.into_iter().next().ok_or_else(none)?))
        })
    }

    /// A few of the messages that have failed at an ordered port, and are first in their ordered queues.
    pub fn blockers(&self, port: &PortId) -> Vec<MessageId> {
        let state = &self.state;
        let is_first = |copy: &MessageCopy| {
            let entry = copy.delivery().and_then(|it| it.ordered_queue);
            entry.is_some_and(|entry| ordered_queues::is_first(state, &entry))
        };
        let failed = listed(state, &copies::blockers(port), 4 * BLOCKERS_MAX);
        failed.filter(is_first).take(BLOCKERS_MAX).map(|it| it.message.id.message()).collect()
    }
}

fn listed<'a>(
    state: &'a State,
    index: &Row,
    limit: usize,
) -> impl Iterator<Item = MessageCopy> + use<'a> {
    let rows = state.rows.scan(index, index, limit).into_iter();
    rows.filter_map(|(key, _)| copies::get(state, &CopyRef::from_tail(&key)))
}

/// The copies that match a value, by their positions in a list. Held copies need no index, since a
/// key's id can be computed for each correlation. The values of a key that has several are
/// separated by commas.
pub(super) fn search(state: &State, value: &str, limit: usize) -> BTreeMap<Vec<u8>, MessageCopy> {
    let mut found: Vec<_> = listed(state, &copies::by_value(value), limit).collect();
    for application in state.catalog.applications().map(|it| &it.application) {
        for orchestration in application.orchestrations.values() {
            for correlation in orchestration.correlations.values() {
                let names = [&*application.name, &*orchestration.name, &*correlation.name];
                let id = keys::id(names.into_iter().chain(value.splitn(correlation.by.len(), ',')));
                let Some(key) = Key::get(state, id) else { continue };
                let after =
                    |copy: &MessageCopy| held_copies::next(state, &key, copy.id.successor());
                let first = held_copies::next(state, &key, Id::default());
                found.extend(std::iter::successors(first, after).take(limit));
            }
        }
    }
    let place = |copy: &MessageCopy| copy.reference().row(Table::Copy).as_bytes()[1..].to_vec();
    found.into_iter().map(|copy| (place(&copy), copy)).collect()
}

pub(super) fn state_of(copy: &MessageCopy) -> MessageState {
    match copy.place.as_ref().expect("a copy has a place") {
        Place::Held(_) => MessageState::Held,
        Place::Queued(_) => MessageState::Queued,
        Place::Suspended(_) => MessageState::Suspended,
    }
}

/// Why a copy is suspended, or how its last attempt has failed.
pub(super) fn reason_of(copy: &MessageCopy) -> &str {
    match &copy.place {
        Some(Place::Queued(it)) => &it.last_failure,
        Some(Place::Suspended(it)) => &it.reason,
        _ => "",
    }
}

fn view(state: &State, copy: &MessageCopy) -> MessageView {
    let message = copy.to_routed(state).message;
    MessageView {
        id: message.id(),
        application: copy.message.application.clone(),
        owner: copy.owner.clone(),
        type_name: copy.message.r#type.clone(),
        state: state_of(copy),
        reason: reason_of(copy).into(),
        place: copy.place_name(state),
        properties: properties(message.properties()),
        context: context(message.context()),
        size: copy.message.body.size,
        since: time::timestamp(copy.since),
        sender: copy.provenance.sender.map(InstanceId),
        cause: copy.cause().map(|it| it.id()),
        failed_attempts: copy.delivery().map_or(0, |it| it.failures),
        next_attempt_at: copy.delivery().and_then(|it| it.retry_at).map(time::timestamp),
        instance: None,
        waits_for: waits::of_copy(state, copy),
    }
}

pub(super) fn context(context: Option<&Map>) -> Vec<(String, String)> {
    fn flatten(prefix: &str, map: &Map, all: &mut Vec<(String, String)>) {
        for (name, value) in map.iter() {
            match value {
                Value::Map(inner) => flatten(&format!("{prefix}{name}."), inner, all),
                _ => all.push((
                    format!("{prefix}{name}"),
                    value.to_text().unwrap_or_default().to_string(),
                )),
            }
        }
    }
    let mut all = Vec::new();
    context.into_iter().for_each(|it| flatten("", it, &mut all));
    all
}

pub(super) fn properties(properties: &Map) -> Vec<(String, String)> {
    let all = properties.iter();
    all.map(|(name, it)| (name.to_string(), it.to_text().unwrap_or_default().to_string())).collect()
}

fn shortened(mut properties: Vec<(String, String)>) -> Vec<(String, String)> {
    for (_, value) in &mut properties {
        if let Some((end, _)) = value.char_indices().nth(PROPERTY_CHARS_MAX) {
            *value = format!("{}…", &value[..end]);
        }
    }
    properties
}
