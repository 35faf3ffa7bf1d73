//! Metrics, in Prometheus's format. A node counts the work of the partitions that it leads, so the
//! sum over all nodes is the cluster's.

use std::time::Duration;

use fermata_proto::v1::{self, NodeState};
use futures::future::join_all;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::calls::{Call, add_up};
use crate::cluster::Cluster;

/// A partition that has just lost its quorum must not hold up a scrape.
const COUNTS_TIMEOUT: Duration = Duration::from_secs(1);

type Labels = Vec<(&'static str, String)>;
type Count = fn(&v1::Counts) -> u64;
/// The `state` label of each count.
type States = [(&'static str, Count); 3];

const GAUGES: [(&str, &str, States); 2] = [
    (
        "instances",
        "Instances that have not ended",
        [
            ("running", |it| it.instances_running),
            ("waiting", |it| it.instances_waiting),
            ("suspended", |it| it.instances_suspended),
        ],
    ),
    (
        "messages",
        "Messages that are not yet consumed or delivered",
        [
            ("held", |it| it.messages_held),
            ("queued", |it| it.messages_queued),
            ("suspended", |it| it.messages_suspended),
        ],
    ),
];

const TOTALS: [(&str, &str, Count); 4] = [
    ("instances_completed", "Instances that have completed", |it| it.instances_completed),
    ("instances_terminated", "Instances that were terminated", |it| it.instances_terminated),
    ("messages_received", "Messages that came in by a port", |it| it.messages_received),
    ("messages_delivered", "Messages that left by a port", |it| it.messages_delivered),
];

pub(crate) struct Metrics {
    commits: Histogram,
    changes: Family<Labels, Counter>,
}

fn state_label(state: NodeState) -> Labels {
    vec![("state", state.as_str_name().trim_start_matches("NODE_STATE_").to_lowercase())]
}

impl Metrics {
    pub(crate) fn new() -> Self {
        Self {
            commits: Histogram::new(exponential_buckets(0.000_25, 2.0, 16)),
            changes: Family::default(),
        }
    }

    pub(crate) fn committed(&self, latency: Duration) {
        self.commits.observe(latency.as_secs_f64());
    }

    pub(crate) fn changed_to(&self, state: NodeState) {
        self.changes.get_or_create(&state_label(state)).inc();
    }
}

pub(crate) async fn render(cluster: &Cluster) -> String {
    let (mut registry, Metrics { commits, changes }) =
        (Registry::with_prefix("fermata"), &cluster.metrics);
    registry.register("commit_seconds", "From a batch's seal to its commit", commits.clone());
    registry.register(
        "supervisor_changes",
        "Changes of the node's state, by the new one",
        changes.clone(),
    );
    let (states, current) = (Family::<Labels, Gauge>::default(), cluster.status().state());
    for state in (1..).map_while(|number| NodeState::try_from(number).ok()) {
        states.get_or_create(&state_label(state)).set((state == current).into());
    }
    registry.register("node_state", "1 for the state that the node is in", states);

    let (leaders, led) = (cluster.leaders(), Gauge::<i64>::default());
    led.set(leaders.len() as i64);
    registry.register("partitions_led", "Partitions that the node leads", led);
    let lists = join_all(leaders.iter().map(|leader| v1::ListApplicationsRequest {}.run(leader)));
    let lists = tokio::time::timeout(COUNTS_TIMEOUT, lists).await.unwrap_or_default();
    register_counts(&mut registry, &add_up(lists.into_iter().flatten().collect()));

    let mut text = String::new();
    encode(&mut text, &registry).expect("a string takes any text");
    text
}

fn register_counts(registry: &mut Registry, applications: &[v1::Application]) {
    let all = || {
        applications
            .iter()
            .map(|it| (("application", it.name.clone()), it.counts.unwrap_or_default()))
    };
    for (name, help, states) in GAUGES {
        let family = Family::<Labels, Gauge>::default();
        for (application, counts) in all() {
            for (state, count) in states {
                family
                    .get_or_create(&vec![application.clone(), ("state", state.into())])
                    .set(count(&counts) as i64);
            }
        }
        registry.register(name, help, family);
    }
    for (name, help, count) in TOTALS {
        let family = Family::<Labels, Counter>::default();
        for (application, counts) in all() {
            family.get_or_create(&vec![application]).inc_by(count(&counts));
        }
        registry.register(name, help, family);
    }
}
