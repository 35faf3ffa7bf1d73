//! The metrics, as Prometheus reads them.

use std::fmt;

use prometheus_client::encoding::{EncodeMetric, MetricEncoder, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use super::metrics::{self, Metric};
use crate::cluster::Cluster;
use crate::telemetry::Latencies;

pub(crate) async fn render(cluster: &Cluster) -> String {
    let mut registry = Registry::with_prefix("fermata");
    registry.register(Latencies::NAME, Latencies::HELP, cluster.metrics.commits.prometheus.clone());
    for metric in metrics::read(cluster).await {
        registry.register(metric.name, metric.help, metric);
    }
    let mut text = String::new();
    text::encode(&mut text, &registry).expect("a string takes any text");
    text
}

impl EncodeMetric for Metric {
    fn encode(&self, mut encoder: MetricEncoder) -> fmt::Result {
        let encode = |value: u64, encoder: MetricEncoder| match self.is_total {
            true => ConstCounter::new(value).encode(encoder),
            false => ConstGauge::new(value as i64).encode(encoder),
        };
        match &self.points[..] {
            [(labels, value)] if labels.is_empty() => encode(*value, encoder),
            all => all
                .iter()
                .try_for_each(|(labels, value)| encode(*value, encoder.encode_family(labels)?)),
        }
    }

    fn metric_type(&self) -> MetricType {
        if self.is_total { MetricType::Counter } else { MetricType::Gauge }
    }
}
