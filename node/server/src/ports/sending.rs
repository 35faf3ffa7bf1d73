//! Drives every send port: applies its concurrency, map and timeout, hands batches to its sink, and
//! gives their outcomes to the engine.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use async_trait::async_trait;
use fermata_connectors::blocking::INLINE_BYTES_MAX;
use fermata_connectors::own_files::NodeFiles;
use fermata_connectors::sink::{self, Deadline, Host, Outgoing, Sink, Term};
use fermata_connectors::{recall, unstage};
use fermata_engine::{Delivery, DeliveryId, Failure, FailureKind, Outcome, PortId};
use fermata_language::{Limits, Message, Secrets, Stage};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tracing::warn;

use super::volume::Volume;
use super::worker::Pool;
use super::{pause_points, stages};
use crate::cluster::Leader;

/// Small messages do not wait for more than this to be sent with them.
const BATCH_BYTES_MAX: usize = 1 << 20;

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
            && first.port().maps.is_empty()
            && first.port().encode.is_empty()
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
    // XSLT maps and keys can be slow, and apart they run in parallel.
    let sink = sink::of(&delivery.transport().endpoint).filter(|_| !may_take_long(delivery));
    sink.map_or(1, |it| it.batch_max().min(delivery.port().concurrency.get() as usize))
}

fn is_same_queue(one: &Delivery, other: &Delivery) -> bool {
    Arc::ptr_eq(&one.version, &other.version)
        && (one.id.port(), one.id.is_on_backup()) == (other.id.port(), other.id.is_on_backup())
}

fn may_take_long(delivery: &Delivery) -> bool {
    let port = delivery.port();
    delivery.version.application.has_xslt(&port.maps)
        || port.encode.iter().any(|it| matches!(it, Stage::Pgp(_)))
}

async fn address(leader: Arc<Leader>, delivery: Delivery) {
    let address = || delivery.address(&leader.cluster.limits);
    let outcome =
        leader.cluster.admission.work(may_take_long(&delivery), delivery.size(), address).await;
    leader.settle([(delivery, outcome)]);
}

async fn attempt(leader: Arc<Leader>, batch: Vec<Delivery>, limiter: Arc<Semaphore>) {
    let permits = limiter.acquire_many_owned(batch.len() as u32).await.expect("it is never closed");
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
    let (host, mut ready) = (SinkHost::new(&leader, volume), Vec::new());
    for mut delivery in batch {
        let message = mapped(&leader, &delivery).await;
        if !delivery.port().maps.is_empty() || !delivery.port().encode.is_empty() {
            let document = message.as_ref().ok().and_then(|it| it.document_to_send().ok());
            delivery.sent = document.map(|it| it.bytes().clone());
        }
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

async fn mapped(leader: &Leader, delivery: &Delivery) -> Result<Message, Failure> {
    let map = || stages::outgoing(&leader.cluster, delivery);
    leader.cluster.admission.work(may_take_long(delivery), delivery.size(), map).await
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
