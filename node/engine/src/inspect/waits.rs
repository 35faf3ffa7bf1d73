//! Says what holds up a message, and how some work stands after an operator's action.

use fermata_language::MessageId;
use jiff::Timestamp;

use super::messages::{reason_of, state_of};
use super::search::Among;
use crate::instance::Record;
use crate::message_box::copies;
use crate::message_box::keys::Key;
use crate::message_box::outbound::ordered_queues;
use crate::model::records::message_copy::Place;
use crate::model::records::suspended::Resume;
use crate::model::records::{MessageCopy, Status, Suspended};
use crate::model::rejection::contain;
use crate::model::{QueueId, time};
use crate::operator::resend;
use crate::state::State;
use crate::tracking::trail::Entry;
use crate::{Engine, InstanceId, Rejection};

/// An instance, or one copy, delivery or arrival of a message.
#[derive(Clone, Debug, Default)]
pub struct Standing {
    pub application: String,
    /// Such as `suspended`.
    pub state: String,
    pub place: String,
    pub port: Option<String>,
    pub reason: String,
    pub waits_for: String,
    pub sender: Option<InstanceId>,
    pub since: Timestamp,
    /// Nothing holds it up, so its outcome is soon known.
    pub is_under_way: bool,
    /// A delivery keeps its place in its port's order, whenever it is resumed.
    pub is_delivery: bool,
    /// Resuming it has a port read it again.
    pub is_unread: bool,
}

impl Engine {
    pub fn instance_standing(&self, id: InstanceId) -> Result<Standing, Rejection> {
        let state = &self.state;
        let record = contain(|| Record::get(state, id))?;
        // A request that is in another partition is taken to be under way.
        let is_sending = |it| copies::get(state, it).is_none_or(|it| is_under_way(state, &it));
        Ok(Standing {
            application: record.application.clone(),
            state: record.status().as_str_name().to_lowercase(),
            reason: record.reason.clone(),
            since: time::timestamp(record.updated_at),
            is_under_way: record.status() == Status::Running
                || (record.status() == Status::Waiting && record.requests.iter().any(is_sending)),
            ..Standing::default()
        })
    }

    /// This partition's copies of a message, or its deliveries, or its arrival.
    pub fn message_standings(
        &self,
        id: MessageId,
        among: Among,
    ) -> Result<Vec<Standing>, Rejection> {
        let state = &self.state;
        let of_copy = |copy: &MessageCopy| Standing {
            application: copy.owner.clone(),
            state: state_of(copy).name(),
            place: copy.place_name(state),
            port: copy.note().port.map(Into::into),
            reason: reason_of(copy).into(),
            waits_for: of_copy(state, copy),
            sender: copy.provenance.sender.map(InstanceId),
            since: time::timestamp(copy.since),
            is_under_way: is_under_way(state, copy),
            is_delivery: copy.delivery().is_some(),
            is_unread: matches!(
                copy.place,
                Some(Place::Suspended(Suspended { resume: Some(Resume::RefusedBy(_)), .. }))
            ),
        };
        let of_event = |Entry { event, .. }: Entry| Standing {
            place: event.place(),
            application: event.application,
            port: event.port,
            is_unread: among == Among::Received,
            ..Standing::default()
        };
        contain(|| {
            Ok(match among {
                Among::All => {
                    let all = copies::of_message(state, id);
                    all.iter().filter(|it| it.original().is_none()).map(of_copy).collect()
                }
                Among::Delivered => {
                    resend::deliveries(state, id).into_iter().map(of_event).collect()
                }
                Among::Received => resend::arrival(state, id).into_iter().map(of_event).collect(),
            })
        })
    }
}

fn is_under_way(state: &State, copy: &MessageCopy) -> bool {
    /// A retry that is due sooner than this is worth waiting for.
    const SOON_MILLIS: i64 = 1_000;
    matches!(&copy.place, Some(Place::Queued(it)) if it.retry_at.is_none_or(|at| at <= state.now + SOON_MILLIS))
        && obstacle(state, copy).is_none()
}

/// What a copy waits for. Empty if it is suspended.
pub(super) fn of_copy(state: &State, copy: &MessageCopy) -> String {
    match &copy.place {
        Some(Place::Held(held)) => match Key::get(state, held.key).and_then(|it| it.holder()) {
            Some(holder) => format!("{holder} has yet to take it"),
            None => "no instance has its key".into(),
        },
        Some(Place::Queued(queued)) => {
            obstacle(state, copy).unwrap_or_else(|| match queued.retry_at {
                Some(at) => format!("its next attempt is due at {:.0}", time::timestamp(at)),
                None if state.dispatcher.is_in_flight(&QueueId::of(copy, queued), copy.id) => {
                    "an attempt is under way".into()
                }
                None => "it waits for its turn".into(),
            })
        }
        _ => String::new(),
    }
}

/// What keeps a queued copy from being attempted, other than its own failures.
pub(super) fn obstacle(state: &State, copy: &MessageCopy) -> Option<String> {
    let Some(Place::Queued(queued)) = &copy.place else { return None };
    let queue = QueueId::of(copy, queued);
    if state.dispatcher.is_in_flight(&queue, copy.id) {
        return None;
    }
    let (id, (_, port)) = (&queue.port, state.catalog.send_port(&queue.port).ok()?);
    let opens = port.window.as_ref().and_then(|it| it.closed_until(time::timestamp(state.now)));
    let ahead = queued.ordered_queue.and_then(|it| ordered_queues::ahead_of(state, &it));
    let lacks_workers =
        port.transport(queue.is_backup).endpoint.is_pulled() && !state.dispatcher.has_workers(id);
    let obstacles = [
        state.catalog.is_stopped(id).then(|| format!("port {id} is stopped")),
        ahead.map(|it| format!("behind {}", it.message.message())),
        opens.map(|at| format!("port {id} is outside its window until {at:.0}")),
        lacks_workers.then(|| format!("port {id} has no worker")),
        state.dispatcher.activity(id).1,
        queued.member_of.map(|it| format!("in the interchange {}", it.message())),
        queued.gathered_at.map(|_| "its interchange is being filled".into()),
    ];
    let obstacles = Vec::from_iter(obstacles.into_iter().flatten());
    (!obstacles.is_empty()).then(|| obstacles.join("; "))
}
