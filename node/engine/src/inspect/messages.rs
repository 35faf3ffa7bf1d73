//! Lists and shows the messages that are not yet consumed or delivered.

use bytes::Bytes;
use fermata_language::MessageId;
use jiff::Timestamp;

use super::{Page, Paging, expect_known, page};
use crate::engine::contain;
use crate::message_box::keys::Key;
use crate::message_box::suspension;
use crate::records::{MessageCopy, message_copy::Place, suspended::Resume};
use crate::state::{Row, Rows, State, Table};
use crate::{Engine, Rejection, time};

const PROPERTY_CHARS_MAX: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MessageState {
    Held,
    Queued,
    Suspended,
}

#[derive(Clone, Debug, Default)]
pub struct MessageQuery {
    /// That of the message, or of the subscription that has the copy.
    pub application: Option<String>,
    pub state: Option<MessageState>,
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
    pub size: u64,
    pub since: Timestamp,
}

impl Engine {
    /// Oldest first.
    pub fn messages(
        &self,
        query: &MessageQuery,
        paging: &Paging,
    ) -> Result<Page<MessageView>, Rejection> {
        let state = &self.state;
        expect_known(state, query.application.as_deref())?;
        let is_indexed = query.state == Some(MessageState::Suspended);
        let table = Row::new(if is_indexed { Table::SuspendedCopy } else { Table::Copy });
        page(state, &table, paging, |key, value| {
            let copy: MessageCopy = match is_indexed {
                true => state.rows.get(&Row::new(Table::Copy).bytes(key))?,
                false => Rows::decode(value),
            };
            let applications = [&copy.owner, &copy.message.application];
            let fits = query.application.as_ref().is_none_or(|name| applications.contains(&name));
            let message = (fits && copy.original().is_none()).then(|| view(state, &copy))?;
            query.state.is_none_or(|state| state == message.state).then_some(message)
        })
    }

    /// Every copy of a message in this partition.
    pub fn message(&self, id: MessageId) -> Result<Vec<MessageView>, Rejection> {
        let state = &self.state;
        contain(|| {
            Ok(suspension::find(state, id)?
                .iter()
                .filter(|it| it.original().is_none())
                .map(|it| view(state, it))
                .collect())
        })
    }

    pub fn message_body(&self, id: MessageId) -> Result<Bytes, Rejection> {
        contain(|| {
            let body = self.state.bodies.load(&suspension::find(&self.state, id)?[0].message.body);
            Ok(body.document()?.bytes().clone())
        })
    }
}

fn view(state: &State, copy: &MessageCopy) -> MessageView {
    let owner = &copy.owner;
    let port = |name: &str| format!("port {owner}/{name}");
    let (message_state, reason, place) = match copy.place.as_ref().expect("a copy has a place") {
        Place::Held(held) => {
            let key = Key::get(state, held.key).expect("a key with messages exists");
            let place = format!("mailbox of {owner}/{}, {key}", key.record.orchestration);
            (MessageState::Held, "", place)
        }
        Place::Queued(it) => (MessageState::Queued, it.last_failure.as_str(), port(&it.port)),
        Place::Suspended(suspended) => {
            let place = match &suspended.resume {
                Some(Resume::RefusedBy(name)) => port(name),
                Some(Resume::SendPort(queued)) => port(&queued.port),
                Some(Resume::Orchestration(name)) => format!("orchestration {owner}/{name}"),
                Some(Resume::Nowhere(_) | Resume::Item(_)) | None => "the message box".into(),
            };
            (MessageState::Suspended, suspended.reason.as_str(), place)
        }
    };
    let message = copy.parcel(state).message;
    let properties = message.properties().iter().map(|(name, value)| {
        let text = value.to_text().unwrap_or_default();
        (name.to_string(), text.chars().take(PROPERTY_CHARS_MAX).collect())
    });
    MessageView {
        id: message.id(),
        application: copy.message.application.clone(),
        owner: owner.clone(),
        type_name: copy.message.r#type.clone(),
        state: message_state,
        reason: reason.into(),
        place,
        properties: properties.collect(),
        size: copy.message.body.size,
        since: time::timestamp(copy.since),
    }
}
