//! Spans and metrics as OTLP's messages.

use fermata_engine::{Span, SpanKind};
use jiff::Timestamp;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value};
use opentelemetry_proto::tonic::metrics::v1::{self as meter, metric::Data, number_data_point};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{self as trace, span, status::StatusCode};

use crate::cluster::Cluster;
use crate::monitoring::metrics::{Labels, Metric};
use crate::telemetry::{Latencies, cause};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const CUMULATIVE: i32 = meter::AggregationTemporality::Cumulative as i32;

fn attributes(labels: Labels) -> Vec<KeyValue> {
    let attribute = |(key, value): (&str, _)| KeyValue {
        key: key.into(),
        value: Some(AnyValue { value: Some(any_value::Value::StringValue(value)) }),
        ..KeyValue::default()
    };
    labels.into_iter().map(attribute).collect()
}

fn resource(cluster: &Cluster) -> Option<Resource> {
    let attributes = attributes(vec![
        ("service.name", std::env::var("OTEL_SERVICE_NAME").unwrap_or("fermata".into())),
        ("service.version", VERSION.into()),
        ("service.instance.id", cluster.config.name.clone()),
    ]);
    Some(Resource { attributes, ..Resource::default() })
}

fn scope() -> Option<InstrumentationScope> {
    Some(InstrumentationScope {
        name: "fermata".into(),
        version: VERSION.into(),
        ..Default::default()
    })
}

fn nanoseconds(time: Timestamp) -> u64 {
    time.as_nanosecond() as u64
}

pub(super) fn spans(cluster: &Cluster, spans: Vec<(u32, Span)>) -> ExportTraceServiceRequest {
    let spans = spans.into_iter().map(|(partition, it)| span(partition, it)).collect();
    let scope_spans = vec![trace::ScopeSpans { scope: scope(), spans, ..Default::default() }];
    let all =
        trace::ResourceSpans { resource: resource(cluster), scope_spans, ..Default::default() };
    ExportTraceServiceRequest { resource_spans: vec![all] }
}

fn span(partition: u32, mut span: Span) -> trace::Span {
    span.attributes.push(("fermata.partition", partition.to_string()));
    let kind = match span.kind {
        SpanKind::Arrival => span::SpanKind::Server,
        SpanKind::Step => span::SpanKind::Internal,
        SpanKind::Attempt => span::SpanKind::Client,
    };
    let link = span.link.map(|link| span::Link {
        trace_id: link.id().to_be_bytes().into(),
        span_id: link.span.to_be_bytes().into(),
        ..Default::default()
    });
    trace::Span {
        trace_id: span.context.id().to_be_bytes().into(),
        span_id: span.context.span.to_be_bytes().into(),
        parent_span_id: span.parent.map(|it| it.to_be_bytes().into()).unwrap_or_default(),
        name: span.name,
        kind: kind.into(),
        start_time_unix_nano: nanoseconds(span.start),
        end_time_unix_nano: nanoseconds(span.end.unwrap_or_default().max(span.start)),
        attributes: attributes(span.attributes),
        links: Vec::from_iter(link),
        status: (span.failure)
            .map(|it| trace::Status { message: cause(&it).into(), code: StatusCode::Error.into() }),
        ..Default::default()
    }
}

/// A collector that hands them to Prometheus gives them the names that `/metrics` has.
pub(super) fn metrics(
    cluster: &Cluster,
    started: Timestamp,
    metrics: Vec<Metric>,
    commits: &Latencies,
) -> ExportMetricsServiceRequest {
    let [start_time_unix_nano, time_unix_nano] = [started, Timestamp::now()].map(nanoseconds);
    let named = |name, help: &str, data| meter::Metric {
        name: format!("fermata_{name}"),
        description: help.into(),
        data: Some(data),
        ..Default::default()
    };
    let point = |(labels, value)| meter::NumberDataPoint {
        attributes: attributes(labels),
        start_time_unix_nano,
        time_unix_nano,
        value: Some(number_data_point::Value::AsInt(value as i64)),
        ..Default::default()
    };
    let numbers = metrics.into_iter().map(|Metric { name, help, is_total, points }| {
        let data_points = points.into_iter().map(point).collect();
        let data = match is_total {
            true => Data::Sum(meter::Sum {
                data_points,
                aggregation_temporality: CUMULATIVE,
                is_monotonic: true,
            }),
            false => Data::Gauge(meter::Gauge { data_points }),
        };
        named(name, help, data)
    });
    let data_points = vec![meter::HistogramDataPoint {
        start_time_unix_nano,
        time_unix_nano,
        count: commits.counts.iter().sum(),
        sum: Some(commits.seconds),
        bucket_counts: commits.counts.into(),
        explicit_bounds: Latencies::bounds().collect(),
        ..Default::default()
    }];
    let histogram =
        Data::Histogram(meter::Histogram { data_points, aggregation_temporality: CUMULATIVE });
    let metrics = numbers.chain([named(Latencies::NAME, Latencies::HELP, histogram)]).collect();
    let scope_metrics = vec![meter::ScopeMetrics { scope: scope(), metrics, ..Default::default() }];
    let all =
        meter::ResourceMetrics { resource: resource(cluster), scope_metrics, ..Default::default() };
    ExportMetricsServiceRequest { resource_metrics: vec![all] }
}
