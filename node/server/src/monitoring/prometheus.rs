//! The metrics, as Prometheus reads them.

use std::fmt;

use prometheus_client::encoding::{EncodeMetric, MetricEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use super::metrics::{self, Labels, Metric};
use crate::cluster::Cluster;
use crate::telemetry::Latencies;

pub(crate) async fn render(cluster: &Cluster) -> String {
    let (mut registry, (metrics, commits)) =
        (Registry::with_prefix("fermata"), metrics::read(cluster).await);
    registry.register(Latencies::NAME, Latencies::HELP, commits);
    for Metric { name, help, is_total, points } in metrics {
        registry.register(name, help, Points { is_total, points });
    }
    let mut text = String::new();
    text::encode(&mut text, &registry).expect("a string takes any text");
    text
}

#[derive(Debug)]
struct Points {
    is_total: bool,
    points: Vec<(Labels, u64)>,
}

impl EncodeMetric for Points {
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

impl EncodeMetric for Latencies {
    fn encode(&self, mut encoder: MetricEncoder) -> fmt::Result {
        let buckets = Vec::from_iter(Self::bounds().chain([f64::MAX]).zip(self.counts));
        encoder.encode_histogram::<NoLabelSet>(
            self.seconds,
            self.counts.iter().sum(),
            &buckets,
            None,
        )
    }

    fn metric_type(&self) -> MetricType {
        MetricType::Histogram
    }
}
