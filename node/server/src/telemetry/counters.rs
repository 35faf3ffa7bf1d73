//! What a node counts by itself. The work of its partitions is counted by their engines.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Duration;

use fermata_proto::v1::NodeState;
use parking_lot::Mutex;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};

use crate::refusal::Refusal;

/// How long batches take to commit. Neither library can read the other's histogram, so there are two.
pub(crate) struct Latencies {
    pub(crate) prometheus: Histogram,
    /// Set if there is a collector.
    pub(crate) otlp: OnceLock<opentelemetry::metrics::Histogram<f64>>,
}

impl Latencies {
    pub(crate) const NAME: &str = "commit_seconds";
    pub(crate) const HELP: &str = "From a batch's seal to its commit";

    /// In seconds.
    pub(crate) fn bounds() -> impl Iterator<Item = f64> {
        exponential_buckets(0.000_25, 2.0, 16)
    }

    pub(crate) fn record(&self, latency: Duration) {
        self.prometheus.observe(latency.as_secs_f64());
        self.otlp.get().inspect(|it| it.record(latency.as_secs_f64(), &[]));
    }
}

impl Default for Latencies {
    fn default() -> Self {
        Self { prometheus: Histogram::new(Self::bounds()), otlp: OnceLock::new() }
    }
}

#[derive(Default)]
pub(crate) struct Metrics {
    pub(crate) commits: Latencies,
    pub(crate) changes: Mutex<BTreeMap<NodeState, u64>>,
    pub(crate) refusals: Mutex<BTreeMap<String, u64>>,
}

impl Metrics {
    pub(crate) fn changed_to(&self, state: NodeState) {
        *self.changes.lock().entry(state).or_default() += 1;
    }

    pub(crate) fn refused(&self, refusal: &Refusal) {
        *self.refusals.lock().entry(refusal.code.clone()).or_default() += 1;
    }
}
