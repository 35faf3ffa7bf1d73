//! The task that serves one polling port on one node: lease, fetch, commit, acknowledge.
//!
//! Invariant: it takes a new id whenever another node may have polled, or it does not know whether a
//! batch has committed. The engine takes batches only under the latest id that it has granted a
//! lease to, so a node that has been away cannot publish what it read back then.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use fermata_connectors::source::{
    Batch, Fetched, Item, Labels, Poll, Receipt, Source, SourceConfig,
};
use fermata_engine::PortId;
use fermata_language::Window;
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use crate::cluster::Cluster;
use crate::peer::{Ingest, LeasePort, ReportPort, ingest};
use crate::ports::pause_points;
use crate::refusal::Kind;

/// How soon a port that has been started is noticed, and the first pause after an error.
const PAUSE: Duration = Duration::from_millis(250);
/// After an error the pause doubles up to this. It outlasts the lease, so another node gets to try.
const BACKOFF_MAX: Duration = Duration::from_secs(3);
/// A fetch that takes longer shows as a failure until it ends, as when a share hangs.
const FETCH_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Definition {
    pub(super) config: Arc<dyn SourceConfig>,
    pub(super) window: Option<Window>,
    /// It reads a node's `--files`, so one node polls on each volume and not just one in all.
    pub(super) is_per_volume: bool,
}

/// When a port last began to poll, and whether it found nothing to take.
pub(super) type LastPoll = Option<(Instant, Result<bool, String>)>;

pub(super) struct Poller {
    cluster: Arc<Cluster>,
    port: PortId,
    id: u64,
    /// The id under which the source has last fetched.
    fetched_as: Option<u64>,
    cursor: Bytes,
    /// The id under which it last reported, and the failure that it reported.
    reported: (u64, Option<String>),
}

impl Poller {
    pub(super) fn new(cluster: Arc<Cluster>, port: PortId) -> Self {
        let (id, cursor) = (rand::random(), Bytes::new());
        Self { cluster, port, id, fetched_as: None, cursor, reported: (0, None) }
    }

    pub(super) async fn run(
        mut self,
        definition: watch::Receiver<Option<Definition>>,
        last_poll: watch::Sender<LastPoll>,
    ) {
        let (stopping, mut pause) = (self.cluster.stopping.clone(), PAUSE);
        let mut open: Option<(Arc<dyn SourceConfig>, Box<dyn Source>)> = None;
        while !stopping.is_cancelled() {
            let (began, definition) = (Instant::now(), definition.borrow().clone());
            // Outside its window, a port is as if it were stopped.
            let definition =
                definition.filter(|it| it.window.iter().all(|it| it.is_open(Timestamp::now())));
            let mut found = Ok(true);
            if let Some(definition @ Definition { config, .. }) = &definition {
                open.take_if(|(known, _)| **known != **config);
                let (_, source) = open.get_or_insert_with(|| {
                    self.id = rand::random();
                    (config.clone(), config.open(&self.port, self.cluster.files.clone()))
                });
                found = self.poll(definition, &mut **source, last_poll.receiver_count() > 0).await;
                pause = match &found {
                    Ok(_) => config.interval(),
                    Err(error) => {
                        let code = config.labels().failure_code;
                        self.report(definition, Some(format!("{code}: {error}"))).await;
                        self.id = rand::random();
                        (2 * pause.min(BACKOFF_MAX)).clamp(PAUSE, BACKOFF_MAX)
                    }
                };
                // Whoever waits for the port hears of a stuck item once the rest are done.
                if found == Ok(true) {
                    found = source.stuck().map_or(found, Err);
                }
            } else {
                pause = PAUSE;
            }
            let found = found.map_err(|error| format!("port {}: {error}", self.port));
            last_poll.send_replace(Some((began, found)));
            if let Some((_, source)) = &mut open {
                source.tidy(definition.is_none()).await;
            }
            stopping.run_until_cancelled(sleep(pause)).await;
        }
    }

    /// Takes batches until there are no more, and returns whether there was nothing to take or to
    /// wait for. Without the lease it only looks, and only if someone wants to know.
    async fn poll(
        &mut self,
        definition: &Definition,
        source: &mut dyn Source,
        is_asked: bool,
    ) -> Result<bool, String> {
        let cluster = self.cluster.clone();
        let poll = |is_fresh_start, cursor| Poll {
            is_fresh_start,
            cursor,
            secrets: cluster.secrets.reader(),
            limits: &cluster.limits,
        };
        while let Some(lease) = self.lease(definition).await? {
            let is_fresh_start = self.fetched_as.replace(self.id) != Some(self.id);
            let mut poll = poll(is_fresh_start, self.cursor.clone());
            let fetched = self.report_if_slow(definition, source.fetch(&mut poll)).await;
            match fetched.map_err(|error| poll.secrets.hide(&error))? {
                Fetched::Batch(batch) => {
                    pause_points::reach(&cluster, "fetched");
                    let Some(receipts) = self.commit(lease, batch).await? else { return Ok(false) };
                    pause_points::reach(&cluster, "committed");
                    let acked = self.report_if_slow(definition, source.ack(receipts)).await;
                    acked.map_err(|error| poll.secrets.hide(&error))?;
                    pause_points::reach(&cluster, "acknowledged");
                }
                Fetched::Again => {}
                Fetched::Done { is_empty, problem } => {
                    self.report(definition, problem.map(|it| poll.secrets.hide(&it))).await;
                    return Ok(is_empty);
                }
            }
        }
        if !is_asked || !cluster.is_awake() {
            return Ok(false);
        }
        let mut poll = poll(true, self.cursor.clone());
        let is_empty = self.report_if_slow(definition, source.is_empty(&mut poll)).await;
        is_empty.map_err(|error| poll.secrets.hide(&error))
    }

    async fn report_if_slow<T>(
        &mut self,
        definition: &Definition,
        work: impl Future<Output = T>,
    ) -> T {
        let mut work = pin!(work);
        loop {
            if let Ok(result) = timeout(FETCH_PATIENCE, &mut work).await {
                return result;
            }
            let Labels { failure_code, place, .. } = definition.config.labels();
            self.report(definition, Some(format!("{failure_code}: reading {place} does not end")))
                .await;
        }
    }

    /// `None` if another node has it, or the cluster takes no messages just now.
    async fn lease(&mut self, definition: &Definition) -> Result<Option<LeasePort>, String> {
        let cluster = &self.cluster;
        if let Ok(partitions) = cluster.partitions().await {
            let lease = LeasePort {
                application: self.port.application.to_string(),
                port: self.port.port.to_string(),
                volume: self.volume(definition).await?,
                node_id: cluster.node_id,
                poller: self.id,
            };
            let asked = cluster.call(self.port.partition(partitions), lease.clone());
            if let Some(Ok(answer)) = cluster.stopping.run_until_cancelled(asked).await
                && answer.is_granted
            {
                self.cursor = answer.cursor.unwrap_or_else(|| self.cursor.clone());
                return Ok(Some(lease));
            }
        }
        self.id = rand::random();
        Ok(None)
    }

    /// `None` if the cluster may not have taken the batch, which the source will then offer again.
    async fn commit(
        &mut self,
        lease: LeasePort,
        batch: Batch,
    ) -> Result<Option<Vec<Receipt>>, String> {
        let Batch { id, origin, items, unacknowledged, cursor } = batch;
        let call = Ingest {
            lease: Some(lease),
            batch: id,
            items: items.into_iter().map(Into::into).collect(),
            unacknowledged,
            fetched_from: self.cursor.clone(),
            cursor: cursor.clone(),
        };
        match self.cluster.call(self.home(), call).await {
            Ok(answer) => {
                self.cursor = cursor.unwrap_or_else(|| self.cursor.clone());
                let mut messages = answer.messages.into_iter();
                let receipt = |data| Receipt { message: messages.next().unwrap_or_default(), data };
                Ok(Some(answer.receipts.into_iter().map(receipt).collect()))
            }
            Err(refusal)
                if matches!(refusal.kind(), Kind::Internal | Kind::Invalid | Kind::TooLarge) =>
            {
                Err(format!("cannot publish {origin}: {}", refusal.message))
            }
            Err(_) => {
                self.id = rand::random();
                Ok(None)
            }
        }
    }

    /// A failure is repeated for as long as it lasts, so that a new leader hears of it too.
    async fn report(&mut self, definition: &Definition, failure: Option<String>) {
        if failure.is_none() && self.reported == (self.id, None) {
            return;
        }
        let items = definition.config.labels().items;
        match &failure {
            _ if failure == self.reported.1 => {}
            Some(cause) => warn!(port = %self.port, cause, "cannot take {items}"),
            None => info!(port = %self.port, "takes {items} again"),
        }
        self.reported = (self.id, failure.clone());
        let cluster = &self.cluster;
        if cluster.partitions().await.is_err() {
            return;
        }
        let node = &cluster.config.name;
        let report = ReportPort {
            application: self.port.application.to_string(),
            port: self.port.port.to_string(),
            volume: self.volume(definition).await.unwrap_or_else(|_| node.clone()),
            failure: failure
                .map(|it| if cluster.has_peers() { format!("{it} (on {node})") } else { it }),
        };
        cluster.stopping.run_until_cancelled(cluster.call(self.home(), report)).await;
    }

    async fn volume(&self, definition: &Definition) -> Result<String, String> {
        match definition.is_per_volume {
            true => self.cluster.volume().await.map_err(|error| error.to_string()),
            false => Ok(String::new()),
        }
    }

    fn home(&self) -> u32 {
        self.port.partition(self.cluster.membership().map_or(1, |it| it.partitions()))
    }
}

impl From<Item> for ingest::Item {
    fn from(Item { name, bytes, key, unreadable, earlier_receipt, earlier_bytes }: Item) -> Self {
        Self { name, bytes, key, unreadable, earlier_receipt, earlier_bytes }
    }
}

impl From<ingest::Item> for Item {
    fn from(item: ingest::Item) -> Self {
        let ingest::Item { name, bytes, key, unreadable, earlier_receipt, earlier_bytes } = item;
        Self { name, bytes, key, unreadable, earlier_receipt, earlier_bytes }
    }
}
