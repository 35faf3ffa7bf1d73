//! Gives a node's metrics and spans to Prometheus and to an OpenTelemetry collector.

mod metrics;
mod otlp;
mod prometheus;

pub(crate) use self::otlp::Exporter;
pub(crate) use self::prometheus::render;
