//! What a node counts by itself. The work of its partitions is counted by their engines.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Duration;

use fermata_proto::v1::NodeState;
use opentelemetry::metrics::Histogram;
use parking_lot::Mutex;

use crate::refusal::Refusal;

const BUCKETS: usize = 16;

#[derive(Clone, Debug, Default)]
pub(crate) struct Latencies {
    /// One for each bound, and one for what is above them.
    pub(crate) counts: [u64; BUCKETS + 1],
    pub(crate) seconds: f64,
}

impl Latencies {
    pub(crate) const NAME: &str = "commit_seconds";
    pub(crate) const HELP: &str = "From a batch's seal to its commit";

    /// In seconds.
    pub(crate) fn bounds() -> impl Iterator<Item = f64> {
        (0..BUCKETS).map(|bucket| 0.000_25 * f64::from(1 << bucket))
    }
}

#[derive(Default)]
pub(crate) struct Metrics {
    pub(crate) commits: Mutex<Latencies>,
    /// The same for a collector, if there is one. OpenTelemetry cannot observe a histogram.
    pub(crate) exported_commits: OnceLock<Histogram<f64>>,
    pub(crate) changes: Mutex<BTreeMap<NodeState, u64>>,
    pub(crate) refusals: Mutex<BTreeMap<String, u64>>,
}

impl Metrics {
    pub(crate) fn committed(&self, latency: Duration) {
        let (seconds, mut commits) = (latency.as_secs_f64(), self.commits.lock());
        commits.counts[Latencies::bounds().take_while(|bound| *bound < seconds).count()] += 1;
        commits.seconds += seconds;
        if let Some(histogram) = self.exported_commits.get() {
            histogram.record(seconds, &[]);
        }
    }

    pub(crate) fn changed_to(&self, state: NodeState) {
        *self.changes.lock().entry(state).or_default() += 1;
    }

    pub(crate) fn refused(&self, refusal: &Refusal) {
        *self.refusals.lock().entry(refusal.code.clone()).or_default() += 1;
    }
}
