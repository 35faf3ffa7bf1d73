//! The feeds through which one partition's leader hands out its deliveries.
//!
//! Invariant: the engine is told how much room a port's feeds have, under the same lock as changes
//! it. So it starts an attempt only for a worker that is there, and a message waits on disk.

use std::collections::{BTreeMap, HashMap};

use fermata_connectors::worker;
use fermata_engine::{Delivery, Failure, FailureKind, Outcome, PortId};
use fermata_language::Message;
use fermata_proto::v1;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::DropGuard;

use crate::admission::Room;
use crate::cluster::Leader;
use crate::ports::pause_points;

const OUTCOMES_PER_COMMAND: usize = 8;

#[derive(Default)]
pub(crate) struct Pool(pub(super) Mutex<Ports>);

#[derive(Default)]
pub(super) struct Ports {
    pub(super) feeds: HashMap<PortId, BTreeMap<u64, Feed>>,
    /// By their tickets.
    pub(super) leases: HashMap<PortId, HashMap<u64, Lease>>,
    /// The last id that was given to a feed or a task.
    pub(super) last_id: u64,
}

pub(super) struct Feed {
    pub(super) room: usize,
    pub(super) tasks: mpsc::UnboundedSender<v1::Task>,
    /// Each with its permit from its port's `concurrency`.
    pub(super) attempts: HashMap<u64, (Delivery, Room)>,
}

/// An attempt that a worker which polls has taken.
pub(super) struct Lease {
    pub(super) delivery: Delivery,
    pub(super) until: Instant,
    pub(super) _permit: Room,
    pub(super) _timer: DropGuard,
}

impl Feed {
    /// What this feed adds to the port's capacity. If it has more attempts than room, those count
    /// too, or the engine would subtract them from the room of other feeds.
    pub(super) fn share(&self) -> usize {
        self.room.max(self.attempts.len())
    }
}

impl Pool {
    pub(crate) fn workers(&self, port: &PortId) -> usize {
        let ports = self.0.lock();
        // A worker that polls is not connected while it works.
        let is_working = ports.leases.get(port).is_some_and(|it| !it.is_empty());
        ports.feeds.get(port).map_or(0, BTreeMap::len).max(is_working.into())
    }

    /// Gives a delivery to the feed with the most room, or else back to the engine.
    pub(crate) fn hand_out(
        &self,
        leader: &Leader,
        delivery: Delivery,
        outgoing: Result<Message, Failure>,
        permit: Room,
    ) {
        let mut task = match outgoing.and_then(|message| worker::task(&delivery, &message)) {
            Ok(task) => task,
            Err(failure) => return settle(leader, [(delivery, Outcome::Failed(failure))]),
        };
        let ports = &mut *self.0.lock();
        let feeds =
            ports.feeds.get_mut(delivery.id.port()).into_iter().flat_map(BTreeMap::values_mut);
        let feeds = feeds.filter(|feed| feed.room > feed.attempts.len());
        let Some(feed) = feeds.max_by_key(|feed| feed.room - feed.attempts.len()) else {
            return settle(leader, [(delivery, Outcome::Declined)]);
        };
        ports.last_id += 1;
        task.id = ports.last_id;
        feed.attempts.insert(task.id, (delivery, permit));
        feed.tasks.send(task).ok();
    }
}

/// Gives outcomes to the engine in small groups. One at a time would wake the partition's thread
/// for each, and all at once would keep it idle until the last response has been parsed.
pub(super) fn settle(leader: &Leader, outcomes: impl IntoIterator<Item = (Delivery, Outcome)>) {
    let mut outcomes = outcomes.into_iter().peekable();
    while outcomes.peek().is_some() {
        leader.settle(outcomes.by_ref().take(OUTCOMES_PER_COMMAND));
    }
}

impl Ports {
    pub(super) fn tell_room(&self, leader: &Leader, port: &PortId) {
        let feeds = self.feeds.get(port).into_iter().flat_map(BTreeMap::values);
        let room =
            feeds.map(Feed::share).sum::<usize>() + self.leases.get(port).map_or(0, HashMap::len);
        let port = port.clone();
        leader.tell(move |engine| engine.set_worker_room(&port, room));
    }
}

pub(super) fn with_outcome(
    leader: &Leader,
    delivery: Delivery,
    result: v1::TaskResult,
    charset: Option<String>,
) -> (Delivery, Outcome) {
    let outcome = worker::outcome(&delivery, result, charset, &leader.cluster.limits);
    pause_points::reach(&leader.cluster, "sent");
    (delivery, outcome)
}

pub(super) fn late() -> Outcome {
    unknown("the worker did not answer before its lease ran out")
}

pub(super) fn unknown(reason: &str) -> Outcome {
    Outcome::Failed(Failure::new(FailureKind::Unknown, reason))
}
