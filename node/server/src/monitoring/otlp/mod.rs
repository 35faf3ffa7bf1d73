//! Sends spans and metrics to an OpenTelemetry collector.
//!
//! Invariant: nothing waits for the collector. Spans that it cannot take in time are dropped, and
//! counted. The SDK's batch processor does not give that count, so the queue is our own.

mod collector;
mod convert;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fermata_engine::Span;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::collector::Collector;
use self::convert::Instruments;
use super::metrics;
use crate::NodeError;
use crate::cluster::Cluster;

const QUEUE_MAX: usize = 16_384;
const BATCH_MAX: usize = 2_048;
/// Between two requests, unless a whole batch is waiting.
const GATHER: Duration = Duration::from_millis(100);
const AFTER_FAILURE: Duration = Duration::from_secs(1);
/// How long a stopping node waits for its last spans to leave.
const FLUSH_MAX: Duration = Duration::from_secs(1);

pub(crate) struct Exporter {
    finishing: CancellationToken,
    task: JoinHandle<()>,
}

impl Exporter {
    /// `None` if there is no collector.
    pub(crate) fn start(cluster: &Arc<Cluster>) -> Result<Option<Self>, NodeError> {
        let flags = &cluster.config.otlp;
        let Some(endpoint) = flags.endpoint() else { return Ok(None) };
        let headers = flags.otlp_headers.as_deref().unwrap_or_default();
        let resource = convert::resource(&cluster.config.name);
        let collector = Collector::new(endpoint, flags.otlp_protocol, headers, &resource)
            .map_err(NodeError::Setup)?;
        let instruments = Instruments::new(resource);
        cluster.metrics.commits.otlp.set(instruments.commit_seconds()).ok();
        let ((queue, spans), finishing) = (mpsc::channel(QUEUE_MAX), CancellationToken::new());
        cluster.spans.queue.set(queue).ok();
        let (cluster, finished) = (cluster.clone(), finishing.clone());
        let task = tokio::spawn(async move {
            let metrics =
                finished.run_until_cancelled(send_metrics(&cluster, &collector, instruments));
            tokio::join!(metrics, send_spans(&cluster, &collector, spans, &finished));
        });
        Ok(Some(Self { finishing, task }))
    }

    pub(crate) async fn finish(self) {
        self.finishing.cancel();
        timeout(FLUSH_MAX, self.task).await.ok();
    }
}

async fn send_metrics(cluster: &Cluster, collector: &Collector, mut instruments: Instruments) {
    loop {
        sleep(cluster.config.otlp.otlp_interval).await;
        let metrics = metrics::read(cluster).await;
        collector.send_metrics(&instruments.collect(metrics)).await;
    }
}

async fn send_spans(
    cluster: &Cluster,
    collector: &Collector,
    mut spans: mpsc::Receiver<(u32, Span)>,
    finished: &CancellationToken,
) {
    loop {
        let mut batch = Vec::new();
        let count = tokio::select! {
            biased;
            count = spans.recv_many(&mut batch, BATCH_MAX) => count,
            () = finished.cancelled() => return,
        };
        let taken = collector.send_spans(batch.into_iter().map(convert::span).collect()).await;
        cluster.spans.dropped.fetch_add(count as u64 - taken, Relaxed);
        let pause = match taken {
            0 => AFTER_FAILURE,
            _ if spans.len() >= BATCH_MAX => continue,
            _ => GATHER,
        };
        finished.run_until_cancelled(sleep(pause)).await;
    }
}
