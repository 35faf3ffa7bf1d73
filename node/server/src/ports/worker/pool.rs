//! The feeds through which one partition's leader hands out its deliveries.
//!
//! Invariant: the engine is told how much room a port's feeds have, under the same lock as changes
//! it. So it starts an attempt only for a worker that is there, and a message waits on disk.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use fermata_connectors::worker;
use fermata_engine::{Delivery, Failure, FailureKind, Outcome, PortId};
use fermata_language::{Message, SendEndpoint};
use fermata_proto::v1;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::leases::Lease;
use super::{ALL_TASKS, BATCH_BYTES_MAX};
use crate::admission::Room;
use crate::cluster::Leader;
use crate::peer::{FeedRequest, FeedResponse};
use crate::ports::pause_points;
use crate::refusal::Refusal;

const OUTCOMES_PER_COMMAND: usize = 8;

#[derive(Default)]
pub(crate) struct Pool(pub(super) Mutex<Ports>);

#[derive(Default)]
pub(super) struct Ports {
    feeds: HashMap<PortId, BTreeMap<u64, Feed>>,
    /// By their tickets.
    pub(super) leases: HashMap<PortId, HashMap<u64, Lease>>,
    /// The last id that was given to a feed or a task.
    last_id: u64,
}

struct Feed {
    room: usize,
    tasks: mpsc::UnboundedSender<v1::Task>,
    /// Each with its permit from its port's `concurrency`.
    attempts: HashMap<u64, (Delivery, Room)>,
}

impl Feed {
    /// What this feed adds to the port's capacity. If it has more attempts than room, those count
    /// too, or the engine would subtract them from the room of other feeds.
    fn share(&self) -> usize {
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

/// Keeps a feed in the pool. Dropping it fails the feed's unfinished attempts.
struct Registration {
    leader: Arc<Leader>,
    port: PortId,
    id: u64,
}

impl Leader {
    /// Serves one session until its requests end, or this node no longer leads.
    pub(crate) fn feed(
        self: &Arc<Self>,
        first: FeedRequest,
        rest: impl Stream<Item = FeedRequest> + Send + 'static,
    ) -> Result<BoxStream<'static, FeedResponse>, Refusal> {
        self.restoring.expect_not()?;
        let (port, catalog) =
            (PortId::new(&*first.application, &*first.port), self.catalog.borrow().clone());
        let definition = catalog.send_port(&port)?.1;
        if !definition.endpoints().any(SendEndpoint::is_pulled) {
            return Err(Refusal::conflict(format!("the port {port} does not have `send: worker`")));
        }
        let (tasks, mut handed) = mpsc::unbounded_channel();
        let registration = {
            let ports = &mut *self.state::<Pool>().0.lock();
            ports.last_id += 1;
            let feed = Feed { room: 0, tasks, attempts: HashMap::new() };
            ports.feeds.entry(port.clone()).or_default().insert(ports.last_id, feed);
            Registration { leader: self.clone(), port, id: ports.last_id }
        };
        let requests = stream::iter([first]).chain(rest);
        self.spawn(requests.for_each(move |request| {
            registration.on_request(request);
            std::future::ready(())
        }));
        let batches = stream::poll_fn(move |context| {
            handed.poll_recv(context).map(|first| {
                let (mut bytes, mut tasks) = (first.as_ref()?.body.len(), Vec::from_iter(first));
                while bytes < BATCH_BYTES_MAX
                    && let Ok(task) = handed.try_recv()
                {
                    bytes += task.body.len();
                    tasks.push(task);
                }
                Some(FeedResponse { tasks, refusal: None })
            })
        });
        Ok(stream::iter([FeedResponse::default()]).chain(batches).boxed())
    }
}

impl Registration {
    fn on_request(
        &self,
        FeedRequest { room, results, declined, expired, leased, .. }: FeedRequest,
    ) {
        let (leader, mut outcomes, mut answered) = (&self.leader, Vec::new(), Vec::new());
        {
            let ports = &mut *leader.state::<Pool>().0.lock();
            let feeds = ports.feeds.get_mut(&self.port).expect("it is in the pool");
            let feed = feeds.get_mut(&self.id).expect("it is in the pool");
            let (share, is_last) = (feed.share(), declined.contains(&ALL_TASKS));
            for terms in &leased {
                let Some(attempt) = feed.attempts.remove(&terms.id) else { continue };
                let lease = Lease::start(leader, &self.port, terms, attempt);
                ports.leases.entry(self.port.clone()).or_default().insert(terms.ticket, lease);
            }
            let mut end = |id| feed.attempts.remove(&id).map(|(delivery, _permit)| delivery);
            let declined = declined.into_iter().filter_map(&mut end);
            outcomes.extend(declined.map(|it| (it, Outcome::Declined)));
            outcomes.extend(expired.into_iter().filter_map(&mut end).map(|it| (it, late())));
            answered.extend(results.into_iter().filter_map(|it| Some((end(it.id)?, it))));
            if is_last {
                outcomes.extend(feed.attempts.drain().map(|(_, (it, _))| (it, Outcome::Declined)));
            }
            feed.room = room as usize;
            if feed.share() != share || !leased.is_empty() {
                ports.tell_room(leader, &self.port);
            }
        }
        let answered = answered
            .into_iter()
            .map(|(delivery, result)| with_outcome(leader, delivery, result, None));
        settle(leader, outcomes.into_iter().chain(answered));
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut ports = self.leader.state::<Pool>().0.lock();
        let feeds = ports.feeds.get_mut(&self.port).expect("it is in the pool");
        let attempts =
            feeds.remove(&self.id).into_iter().flat_map(|feed| feed.attempts.into_values());
        ports.tell_room(&self.leader, &self.port);
        let lost = || unknown("the worker went away before it answered");
        settle(&self.leader, attempts.map(|(it, _)| (it, lost())));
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

fn unknown(reason: &str) -> Outcome {
    Outcome::Failed(Failure::new(FailureKind::Unknown, reason))
}
