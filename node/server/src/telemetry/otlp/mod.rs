//! Sends spans and metrics to an OpenTelemetry collector.
//!
//! Invariant: nothing waits for the collector. Spans that it cannot take in time are dropped, and
//! counted.

mod collector;
mod encode;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use clap::builder::{OsStr, Resettable};
use fermata_engine::Span;
use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::collector::{Collector, Protocol};
use super::metrics;
use crate::NodeError;
use crate::cluster::Cluster;
use crate::config::wait;

const QUEUE_MAX: usize = 16_384;
const BATCH_MAX: usize = 2_048;
/// Between two requests, unless a whole batch is waiting.
const GATHER: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(1);
/// How long a stopping node waits for its last spans to leave.
const LAST_CALL: Duration = Duration::from_secs(1);

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Telemetry")]
pub(crate) struct OtlpFlags {
    /// The collector for traces and metrics, such as http://localhost:4318 [default: none is sent]
    #[arg(long, env = "FERMATA_OTLP_ENDPOINT", value_name = "URL", hide_default_value = true)]
    #[arg(default_value = standard("OTEL_EXPORTER_OTLP_ENDPOINT", None))]
    otlp_endpoint: Option<String>,

    /// How to speak to it
    #[arg(long, env = "FERMATA_OTLP_PROTOCOL", value_name = "PROTOCOL")]
    #[arg(default_value = standard("OTEL_EXPORTER_OTLP_PROTOCOL", Some("http/protobuf")))]
    otlp_protocol: Protocol,

    /// Headers for it, with percent-encoded values
    #[arg(long, env = "FERMATA_OTLP_HEADERS", value_name = "NAME=VALUE,…")]
    #[arg(default_value = standard("OTEL_EXPORTER_OTLP_HEADERS", None))]
    #[arg(hide_env_values = true, hide_default_value = true)]
    otlp_headers: Option<String>,

    /// How often it gets the metrics
    #[arg(long, env = "FERMATA_OTLP_INTERVAL", value_name = "DURATION", default_value = "15s")]
    #[arg(value_parser = wait)]
    otlp_interval: Duration,

    /// The share of messages that start a trace, of those that come without one
    #[arg(long, env = "FERMATA_TRACE_RATIO", value_name = "0..1", default_value = "1")]
    #[arg(value_parser = ratio)]
    trace_ratio: f64,
}

/// OpenTelemetry's own variable serves as a flag's default.
fn standard(variable: &str, usual: Option<&str>) -> Resettable<OsStr> {
    let value = std::env::var(variable).ok().filter(|it| !it.is_empty());
    value.or(usual.map(Into::into)).map(OsStr::from).into()
}

fn ratio(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|it| (0.0..=1.0).contains(it)).ok_or("write a number from 0 to 1")
}

impl OtlpFlags {
    fn endpoint(&self) -> Option<&str> {
        self.otlp_endpoint.as_deref().filter(|it| !it.is_empty())
    }

    pub(crate) fn traced_share(&self) -> Option<f64> {
        self.endpoint().map(|_| self.trace_ratio)
    }
}

/// The spans that have committed, on their way out.
#[derive(Default)]
pub(crate) struct Spans {
    queue: OnceLock<mpsc::Sender<(u32, Span)>>,
    dropped: AtomicU64,
}

impl Spans {
    pub(crate) fn add(&self, partition: u32, mut span: Span) {
        span.end.get_or_insert_with(Timestamp::now);
        if self.queue.get().is_some_and(|queue| queue.try_send((partition, span)).is_err()) {
            self.dropped.fetch_add(1, Relaxed);
        }
    }

    pub(in crate::telemetry) fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }
}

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
        let collector =
            Collector::new(endpoint, flags.otlp_protocol, headers).map_err(NodeError::Setup)?;
        let ((queue, spans), finishing) = (mpsc::channel(QUEUE_MAX), CancellationToken::new());
        cluster.spans.queue.set(queue).ok();
        let (cluster, finished) = (cluster.clone(), finishing.clone());
        let task = tokio::spawn(async move {
            let metrics = finished.run_until_cancelled(send_metrics(&cluster, &collector));
            tokio::join!(metrics, send_spans(&cluster, &collector, spans, &finished));
        });
        Ok(Some(Self { finishing, task }))
    }

    pub(crate) async fn finish(self) {
        self.finishing.cancel();
        timeout(LAST_CALL, self.task).await.ok();
    }
}

async fn send_metrics(cluster: &Cluster, collector: &Collector) {
    let started = Timestamp::now();
    loop {
        sleep(cluster.config.otlp.otlp_interval).await;
        let (metrics, commits) = metrics::read(cluster).await;
        collector.send_metrics(encode::metrics(cluster, started, metrics, &commits)).await;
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
        let pause = match collector.send_spans(encode::spans(cluster, batch)).await {
            true if spans.len() >= BATCH_MAX => continue,
            true => GATHER,
            false => {
                cluster.spans.dropped.fetch_add(count as u64, Relaxed);
                RETRY
            }
        };
        finished.run_until_cancelled(sleep(pause)).await;
    }
}
