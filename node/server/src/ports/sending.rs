//! Drives every send port: applies its concurrency, map and timeout, hands batches to its sink, and
//! gives their outcomes to the engine.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use fermata_connectors::blocking::INLINE_BYTES_MAX;
use fermata_connectors::own_files::NodeFiles;
use fermata_connectors::sink::{self, Deadline, Host, Outgoing, Sink, Term};
use fermata_connectors::{recall, unstage};
use fermata_engine::{Delivery, DeliveryId, Failure, FailureKind, Outcome, PortId};
use fermata_language::{Limits, Message, Secrets, Stage};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::sleep;
use tracing::warn;

use super::volume::Volume;
use super::worker::Pool;
use super::{pause_points, stages};
use crate::admission::Room;
use crate::cluster::Leader;

/// Small messages do not wait for more than this to be sent with them.
const BATCH_BYTES_MAX: usize = 4 << 20;
/// A message that has been mapped waits this long for the others of its batch.
const LINGER: Duration = Duration::from_millis(20);

/// Holds each port, or its backup, to its `concurrency` over all the partitions that a node leads.
#[derive(Default)]
struct Limiters(Mutex<HashMap<(PortId, bool, NonZeroU32), Arc<Semaphore>>>);

fn limiter(leader: &Leader, delivery: &Delivery) -> Arc<Semaphore> {
    let (id, concurrency) = (&delivery.id, delivery.port().concurrency);
    let mut limiters = leader.cluster.state::<Limiters>().0.lock();
    let entry = limiters.entry((id.port().clone(), id.is_on_backup(), concurrency));
    entry.or_insert_with(|| Arc::new(Semaphore::new(concurrency.get() as usize))).clone()
}

/// Starts the attempts of one commit. Those of one port are adjacent, and can share a batch.
pub(crate) fn deliver(leader: &Arc<Leader>, deliveries: impl IntoIterator<Item = Delivery>) {
    let mut deliveries = deliveries.into_iter().peekable();
    while let Some(first) = deliveries.next() {
        if first.awaits_envelope() {
            leader.spawn(address(leader.clone(), first));
            continue;
        }
        let limiter = limiter(leader, &first);
        // The usual task for a worker takes less time to hand out than to spawn.
        if first.transport().endpoint.is_pulled()
            && !is_changed(&first)
            && first.size() <= INLINE_BYTES_MAX
            && first.staged.is_none()
            && let Ok(permit) = limiter.clone().try_acquire_owned()
        {
            pause_points::reach(&leader.cluster, "dispatched");
            let message = first.outgoing(&leader.cluster.limits);
            leader.state::<Pool>().hand_out(leader, first, message, permit);
            continue;
        }
        let (size_max, mut bytes, mut batch) = (batch_max(&first), first.size(), vec![first]);
        while batch.len() < size_max
            && let Some(next) = deliveries.next_if(|next| {
                is_same_queue(&batch[0], next)
                    && !next.awaits_envelope()
                    && bytes + next.size() <= BATCH_BYTES_MAX
            })
        {
            bytes += next.size();
            batch.push(next);
        }
        leader.spawn(attempt(leader.clone(), batch, limiter));
    }
}

fn batch_max(delivery: &Delivery) -> usize {
    let sink = sink::of(&delivery.transport().endpoint);
    sink.map_or(1, |it| it.batch_max().min(delivery.port().concurrency.get() as usize))
}

fn is_same_queue(one: &Delivery, other: &Delivery) -> bool {
    Arc::ptr_eq(&one.version, &other.version)
        && (one.id.port(), one.id.is_on_backup()) == (other.id.port(), other.id.is_on_backup())
}

/// Whether what is sent is other than the message's body.
fn is_changed(delivery: &Delivery) -> bool {
    !delivery.port().maps.is_empty() || !delivery.port().encode.is_empty()
}

fn may_take_long(delivery: &Delivery) -> bool {
    let port = delivery.port();
    delivery.version.application.has_xslt(&port.maps)
        || port.encode.iter().any(|it| matches!(it, Stage::Pgp(_)))
}

async fn address(leader: Arc<Leader>, delivery: Delivery) {
    let (may_take_long, size) = (may_take_long(&delivery), delivery.size());
    let cluster = leader.cluster.clone();
    let address = move || (delivery.address(&cluster.limits), delivery);
    let (outcome, delivery) = leader.cluster.admission.work(may_take_long, size, address).await;
    leader.settle([(delivery, outcome)]);
}

async fn attempt(leader: Arc<Leader>, batch: Vec<Delivery>, limiter: Arc<Semaphore>) {
    let mut permits =
        limiter.acquire_many_owned(batch.len() as u32).await.expect("it is never closed");
    pause_points::reach(&leader.cluster, "dispatched");
    let writes_files = batch[0].transport().endpoint.writes_files();
    let needs_volume = writes_files || batch.iter().any(|it| it.staged.is_some());
    let volume = match needs_volume.then(|| leader.cluster.outgoing_volume()) {
        Some(Err(reason)) if writes_files => {
            hold_files(&leader, reason);
            return leader.settle(batch.into_iter().map(|it| (it, Outcome::Declined)));
        }
        volume => volume.and_then(Result::ok).unwrap_or_default(),
    };
    // The maps run side by side, and a slow one leaves the rest of its batch to go without it.
    let mut maps = FuturesUnordered::from_iter(
        batch
            .into_iter()
            .enumerate()
            .map(|(index, it)| map(&leader, it).map(move |mapped| (index, mapped))),
    );
    while let Some(first) = maps.next().await {
        let mut mapped = vec![first];
        if !maps.is_empty() {
            mapped.extend(maps.by_ref().take_until(sleep(LINGER)).collect::<Vec<_>>().await);
        }
        mapped.sort_by_key(|(index, _)| *index);
        let permits = permits.split(mapped.len()).expect("each has one");
        let mapped = mapped.into_iter().map(|(_, it)| it).collect();
        let send = send(leader.clone(), mapped, volume.clone(), permits);
        if maps.is_empty() { send.await } else { leader.spawn(send) }
    }
}

/// A delivery, and its message after the port's maps and stages.
type Mapped = (Delivery, Result<Message, Failure>);

async fn map(leader: &Leader, mut delivery: Delivery) -> Mapped {
    let (may_take_long, cluster) = (may_take_long(&delivery), leader.cluster.clone());
    let size = if is_changed(&delivery) { delivery.size() } else { 0 };
    let map = move || {
        let message = stages::outgoing(&cluster, &delivery);
        if let Some(message) = message.as_ref().ok().filter(|_| is_changed(&delivery)) {
            delivery.set_sent(message);
        }
        (delivery, message)
    };
    leader.cluster.admission.work(may_take_long, size, map).await
}

async fn send(leader: Arc<Leader>, batch: Vec<Mapped>, volume: String, permits: Room) {
    let (host, mut ready) = (SinkHost::new(&leader, volume), Vec::new());
    for (delivery, message) in batch {
        let sink = sink::of(&delivery.transport().endpoint);
        if let Some(place) = &delivery.staged
            && (message.is_err() || !sink.is_some_and(|it| it.resumes_staged(place)))
            && let Some(outcome) = recall(&delivery, &host).await
        {
            leader.settle([(delivery, outcome)]);
        } else if delivery.transport().endpoint.is_pulled() {
            return leader.state::<Pool>().hand_out(&leader, delivery, message, permits);
        } else {
            match message {
                Ok(message) => ready.push(Outgoing { delivery, message }),
                Err(failure) => leader.settle([(delivery, Outcome::Failed(failure))]),
            }
        }
    }
    let Some(first) = ready.first() else { return };
    let sink = sink::of(&first.delivery.transport().endpoint).expect("`sink::to` has made it");
    let outcomes = send_in_time(sink, &ready, &host).await;
    assert_eq!(outcomes.len(), ready.len(), "a sink gives an outcome for each message");
    pause_points::reach(&leader.cluster, "sent");
    leader.settle(ready.into_iter().map(|it| it.delivery).zip(outcomes));
}

async fn send_in_time(sink: &dyn Sink, batch: &[Outgoing], host: &SinkHost<'_>) -> Vec<Outcome> {
    let mut send = sink.send(batch, host);
    match Deadline::start(&batch[0].delivery).limit(&mut send).await {
        Ok(outcomes) => outcomes,
        Err(_) if host.has_sink_taken_timeout.load(Relaxed) => send.await,
        Err(timed_out) => vec![Outcome::Failed(timed_out); batch.len()],
    }
}

/// Has the engine keep its file deliveries queued, until this node may write files.
fn hold_files(leader: &Arc<Leader>, mut reason: String) {
    let (own, told) = (leader.clone(), reason.clone());
    let was_held = leader.call(move |engine| engine.hold_files(Some(told)));
    leader.spawn(async move {
        // Only the attempt that has begun the hold waits for its end.
        if was_held.await.unwrap_or(true) {
            return;
        }
        warn!(partition = own.partition, "{reason}");
        while let Err(latest) = own.cluster.outgoing_volume() {
            if latest != reason {
                reason.clone_from(&latest);
                own.tell(move |engine| _ = engine.hold_files(Some(latest)));
            }
            own.cluster.next_view().await;
        }
        own.tell(|engine| _ = engine.hold_files(None));
    });
}

/// Removes what has been staged for a delivery that is no longer wanted.
pub(crate) fn discard_staged(leader: &Leader, place: String) {
    unstage(place, &SinkHost::new(leader, leader.cluster.state::<Volume>().latest()));
}

/// What a sink may use for one batch.
struct SinkHost<'a> {
    leader: &'a Leader,
    volume: String,
    has_sink_taken_timeout: AtomicBool,
}

impl<'a> SinkHost<'a> {
    fn new(leader: &'a Leader, volume: String) -> Self {
        Self { leader, volume, has_sink_taken_timeout: false.into() }
    }
}

#[async_trait]
impl Host for SinkHost<'_> {
    fn limits(&self) -> &Limits {
        &self.leader.cluster.limits
    }

    fn secrets(&self) -> Secrets<'_> {
        self.leader.cluster.secrets.reader()
    }

    fn files(&self) -> &Arc<NodeFiles> {
        &self.leader.cluster.files
    }

    fn volume(&self) -> &str {
        &self.volume
    }

    fn term(&self) -> Term {
        let cluster = self.leader.cluster.membership().map_or(0, |it| it.cluster);
        Term { cluster, partition: self.leader.partition, number: self.leader.leadership.term() }
    }

    fn take_over_timeout(&self) {
        self.has_sink_taken_timeout.store(true, Relaxed);
    }

    async fn mark_staged(&self, id: &DeliveryId, place: Option<String>) -> Result<bool, Failure> {
        let id = id.clone();
        let marked = self.leader.call(move |engine| engine.mark_staged(&id, place)).await;
        pause_points::reach(&self.leader.cluster, "staged");
        marked.map(|it| it.is_ok()).map_err(|error| Failure::new(FailureKind::Unknown, error))
    }

    async fn staged(&self, tokens: Vec<String>) -> Result<Vec<Option<String>>, Failure> {
        let places =
            self.leader.call(move |engine| tokens.iter().map(|it| engine.staged(it)).collect());
        places.await.map_err(|error| Failure::new(FailureKind::Transient, error))
    }

    async fn are_pending(&self, tokens: Vec<String>) -> Result<Vec<bool>, Failure> {
        let found =
            self.leader.call(move |engine| tokens.iter().map(|it| engine.is_pending(it)).collect());
        found.await.map_err(|error| Failure::new(FailureKind::Transient, error))
    }

    fn report_overdue(&self, id: &DeliveryId, reason: String) {
        warn!(port = %id.port(), "{reason}");
        let id = id.clone();
        self.leader.tell(move |engine| engine.report_overdue(&id, reason));
    }
}
