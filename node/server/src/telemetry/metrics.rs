//! Metrics, in Prometheus's format.

use std::time::Duration;

use fermata_engine::{Count, Counts};
use fermata_language::Name;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels = Vec<(&'static str, String)>;

/// The `state` label of each count.
type States = [(&'static str, Count); 3];

const GAUGES: [(&str, &str, States); 2] = [
    (
        "instances",
        "Instances that have not ended",
        [
            ("running", Count::InstancesRunning),
            ("waiting", Count::InstancesWaiting),
            ("suspended", Count::InstancesSuspended),
        ],
    ),
    (
        "messages",
        "Messages that are not yet consumed or delivered",
        [
            ("held", Count::MessagesHeld),
            ("queued", Count::MessagesQueued),
            ("suspended", Count::MessagesSuspended),
        ],
    ),
];

const TOTALS: [(&str, &str, Count); 4] = [
    ("instances_completed", "Instances that have completed", Count::InstancesCompleted),
    ("instances_terminated", "Instances that were terminated", Count::InstancesTerminated),
    ("messages_received", "Messages that came in by a port", Count::MessagesReceived),
    ("messages_delivered", "Messages that left by a port", Count::MessagesDelivered),
];

pub(crate) struct Metrics {
    commits: Histogram,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        Self { commits: Histogram::new(exponential_buckets(0.000_25, 2.0, 16)) }
    }

    pub(crate) fn committed(&self, latency: Duration) {
        self.commits.observe(latency.as_secs_f64());
    }

    /// The engine keeps the applications' counts, so they are read for each scrape.
    pub(crate) fn render(&self, applications: &[(Name, Counts)]) -> String {
        let mut registry = Registry::with_prefix("fermata");
        registry.register(
            "commit_seconds",
            "From a batch's seal to its commit",
            self.commits.clone(),
        );
        for (name, help, states) in GAUGES {
            let family = Family::<Labels, Gauge>::default();
            for (application, counts) in applications {
                for (state, count) in states {
                    let labels =
                        vec![("application", application.to_string()), ("state", state.into())];
                    family.get_or_create(&labels).set(counts[count] as i64);
                }
            }
            registry.register(name, help, family);
        }
        for (name, help, count) in TOTALS {
            let family = Family::<Labels, Counter>::default();
            for (application, counts) in applications {
                family
                    .get_or_create(&vec![("application", application.to_string())])
                    .inc_by(counts[count]);
            }
            registry.register(name, help, family);
        }
        let mut text = String::new();
        encode(&mut text, &registry).expect("a string takes any text");
        text
    }
}
